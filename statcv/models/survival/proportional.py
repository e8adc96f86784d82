"""What the proportional hazards models share: their strata, and what they know of each one's follow-up."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Floats
from statcv.base.errors import FitError, StatcvError
from statcv.base.notes import Diagnostic, Note
from statcv.models.shared import diagnostics
from statcv.models.survival.baseline import BaselineHazard, cells_of, risk_sets, strata_among
from statcv.models.survival.common import AtHorizons, survival_of
from statcv.numerics.families import Family
from statcv.numerics.likelihoods.partial_likelihood import added_likelihood
from statcv.numerics.likelihoods.risk_sets import RiskSets
from statcv.numerics.times import SAME_TIME
from statcv.protocol.capabilities import Equation
from statcv.protocol.training import Predictors, Training
from statcv.responses.prediction import SURVIVAL

COX = Family("cox", "log")
COX_OUTPUTS = SURVIVAL | {"partial_likelihood"}
LEGEND = "A positive one raises the hazard, so that the event comes sooner."
_STRATIFIED = Note(
    "The risk score includes the level of its stratum's baseline hazard, so that the C index ranks the same "
    "pairs for every model. R's concordance counts only pairs within a stratum, as .by() of the strata does.",
    code="stratified_risk",
)
_NEW_COMBINATION = Diagnostic(
    "{rows} in {folds} had a combination of strata that the training rows lack. Such a row gets the average "
    "of their baseline hazards.",
    code="new_stratum",
)
_PAST_FOLLOW_UP = Diagnostic(
    "For {rows} in {folds}, the horizon is past the follow-up of the training rows in the same stratum. "
    "As in R, survival is held at its last value there, and is scored as such.",
    code="past_follow_up",
)


def on_strata(rows: Training) -> list[Note]:
    """Refuse options to strata(), and say how the strata enter the risk score."""
    parts = rows.predictors.columns.parts("strata")
    if any(part.options for part in parts):
        raise StatcvError("strata() takes no options. Give it only columns, as in strata(a, b).")
    if parts:
        return [_STRATIFIED]
    return []


def without_intercept(rows: Predictors) -> Floats:
    """Return the design without its intercept, for which the baseline hazard stands."""
    return rows.matrix()[:, int(rows.columns.has_intercept) :]


def mean_offset(train: Training) -> float:
    offset = train.predictors.offset
    if offset is None:
        return 0.0
    return float(np.average(offset, weights=train.weights))


def offset_at_risk(train: Training, sets: RiskSets) -> Floats | float:
    """Return the offsets of the rows at risk, less their mean in all the training rows."""
    if train.predictors.offset is None:
        return 0.0
    return train.predictors.offset[sets.rows] - mean_offset(train)


def with_constant(slopes: pd.Series, centre: Floats, offset: float) -> pd.Series:
    """Return the coefficients of a linear predictor that is zero at this ``centre`` and ``offset``."""
    slopes = slopes.fillna(0.0)
    return pd.concat([pd.Series({"Intercept": -(slopes @ centre) - offset}), slopes])


def survival_equation(linear: pd.Series, baseline: BaselineHazard, times: Floats) -> Equation:
    survival = np.exp(-baseline.cumulative_hazards(times)).rename("baseline survival")
    chance = "chance of the event by a time = 1 - (baseline survival at that time)^exp(LP)"
    return Equation({"LP": linear}, chance, survival.reset_index())


@dataclass(eq=False, kw_only=True)
class WithBaseline(AtHorizons):
    """The part of a fit that has a baseline hazard, and so knows nothing of times past follow-up."""

    baseline: BaselineHazard
    """Of several baselines it is the first. They all have the same strata and follow-up."""
    refuses_unknown: bool = False
    """Whether to refuse a time past a stratum's follow-up, as where the user has asked for that time."""

    def at_times(self, times: Sequence[float]) -> Self:
        end = self.baseline.last[-1]
        if max(times) > end * (1 + SAME_TIME):
            raise StatcvError(
                f"The time {max(times):g} is past the end of follow-up, which is {end:g}, and a "
                "Cox model knows nothing of later times. Use an earlier one, or extrapolate with statcv.aft."
            )
        other = super().at_times(times)
        other.refuses_unknown = True
        return other

    def _strata_of(self, new: Predictors) -> tuple[Codes, list[Diagnostic]]:
        """Return the new rows' strata, and the diagnostics on those that the training rows say little of."""
        cells = cells_of(new)
        strata = strata_among(self.baseline.cells, cells)
        if self.refuses_unknown:
            self._refuse_unknown(strata)
        doubts = self._past_follow_up(self.baseline.last[strata], _PAST_FOLLOW_UP)
        return strata, doubts + diagnostics.on_rows(_NEW_COMBINATION, (strata < 0) & (cells >= 0))

    def _refuse_unknown(self, strata: Codes) -> None:
        """Refuse the rows whose stratum was not followed up to the last horizon."""
        horizon = self.horizons.max()
        unknown = np.flatnonzero(self.baseline.known_until[strata] * (1 + SAME_TIME) < horizon)
        if len(unknown):
            cause = f"the time {horizon:g} is past the follow-up of the row's stratum"
            raise FitError(cause, "Use an earlier one.").in_rows(unknown, cause)


class OfOneCause:
    """The part of a fit that has one partial likelihood, by which held-out rows can be scored."""

    @abstractmethod
    def log_hazards(self, rows: Predictors) -> Floats:
        """Return the rows' linear predictors, with a row for each candidate."""

    def likelihood_gains(self, old: Training, new: Training) -> Floats:
        """Score the new rows, which as everywhere in scoring take no account of the model's weights."""
        tables = [each for each in (old, new) if len(each.predictors)]
        responses = [survival_of(each) for each in tables]
        time = np.concatenate([each.y for each in responses])
        event = np.concatenate([each.event for each in responses])
        starts = [each.start for each in responses if each.start is not None]
        cells = np.concatenate([cells_of(each.predictors) for each in tables])
        strata = np.unique(cells, return_inverse=True)[1]
        sets = RiskSets(time, event, strata, np.concatenate(starts) if starts else None)
        eta = np.hstack([self.log_hazards(each.predictors) for each in tables])
        is_new = np.arange(len(time)) >= len(old.predictors)
        if not len(sets.events):
            return np.zeros((len(eta), len(new.predictors)))
        old_sets = risk_sets(responses[0], strata[~is_new]) if len(old.predictors) else None
        added = added_likelihood(sets, old_sets, is_new, np.vstack([np.zeros(len(time)), eta]))
        return added[1:] - added[0]
