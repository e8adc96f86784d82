"""How the chance of being censored depends on some predictors, by a Cox model."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from statcv.base.arrays import Codes, Floats, Mask
from statcv.numerics import newton
from statcv.numerics.likelihoods.partial_likelihood import Hazards, PartialLikelihood, PartialLoss
from statcv.numerics.likelihoods.risk_sets import RiskSets
from statcv.numerics.linear.basis import orthonormalise

_FEW_COLUMNS = 10
_CENSORED_FOR_EACH_COLUMN = 5
_SCREENING_LEVEL = 0.001


class CensoringFit(NamedTuple):
    """Each row's log hazard of being censored, and the p value of their all being equal."""

    log_hazards: Floats
    p_value: float


def _risk_sets(time: Floats, ended: Mask) -> RiskSets:
    """Return the risk sets of censoring. An event comes before a censoring at the same time.

    All who are left at the last time are censored then whatever their predictors, which says nothing.
    """
    ranks = np.unique(time, return_inverse=True)[1]
    is_censored = ~ended & (time < time.max())
    return RiskSets(2.0 * ranks + ~ended, is_censored, np.zeros(len(time), dtype=np.intp))


def _as_counts(weights: Floats) -> Floats:
    """Scale weights for a test. Those that differ hold less information than their sum suggests."""
    return weights * weights.sum() / (weights @ weights)


def dependence(time: Floats, ended: Mask, weights: Floats, x: Floats) -> CensoringFit | None:
    """Fit censoring to the columns ``x`` and test it by the likelihood ratio, if there is anything to fit.

    Where the columns are too many for the censored rows to bear, only those that clearly matter are taken.
    """
    sets = _risk_sets(time, ended)
    if not (len(sets.events) and x.shape[1]):
        return None
    weights = _as_counts(weights)[sets.rows]
    x = x - x[sets.rows[0]]
    x = x - weights @ x[sets.rows] / weights.sum()
    most = max(_FEW_COLUMNS, len(sets.events) // _CENSORED_FOR_EACH_COLUMN)
    if x.shape[1] > most:
        x = x[:, _clear_columns(sets, weights, x[sets.rows])[:most]]
    if not x[sets.rows].any():
        return None
    basis, z = orthonormalise(x[sets.rows], weights, False)
    objective = PartialLikelihood(sets, z, weights, 0.0)
    found = newton.maximise(objective).parameters
    gain = objective.value(objective.start()) - objective.value(found)
    p_value = float(chdtrc(len(found), max(2 * objective.total * gain, 0.0)))
    return CensoringFit(basis.rotate(x) @ found, p_value)


def _clear_columns(sets: RiskSets, weights: Floats, x: Floats) -> Floats:
    """Return the columns whose score tests pass Bonferroni's bound, strongest first."""
    hazards = Hazards(PartialLoss(sets, weights), np.zeros(len(x)))
    information = hazards.expected() @ x**2 - hazards.means(x.T) ** 2 @ hazards.mean_share
    statistics = (hazards.scores() @ x) ** 2 / np.where(information > 0, information, np.inf)
    order = np.argsort(-statistics, kind="stable")
    return order[chdtrc(1, statistics[order]) < _SCREENING_LEVEL / x.shape[1]]


def cumulative_hazard(
    time: Floats, ended: Mask, weights: Floats, log_hazards: Floats
) -> tuple[Floats, Floats]:
    """Return the times of censoring, and the baseline's cumulative hazard before the first and after each."""
    sets = _risk_sets(time, ended)
    jumps = np.exp(Hazards(PartialLoss(sets, weights[sets.rows]), log_hazards[sets.rows]).log_jumps())
    return time[sets.rows[sets.events]][::-1], np.append(0.0, np.cumsum(jumps[::-1]))


def log_rank_p_value(time: Floats, ended: Mask, weights: Floats, log_hazards: Floats, parts: Codes) -> float:
    """Test whether some parts of the rows have the censoring that their log hazards imply."""
    sets = _risk_sets(time, ended)
    if not len(sets.events):
        return 1.0
    hazards = Hazards(PartialLoss(sets, _as_counts(weights)[sets.rows]), log_hazards[sets.rows])
    expected, excess = (
        np.bincount(parts[sets.rows], each) for each in (hazards.expected(), hazards.scores())
    )
    is_known = expected > 0
    if is_known.sum() < 2:
        return 1.0
    # A part that expects next to none would have a huge statistic whenever it had one.
    statistic = (excess[is_known] ** 2 / np.maximum(expected[is_known], 1.0)).sum()
    return float(chdtrc(is_known.sum() - 1, statistic))
