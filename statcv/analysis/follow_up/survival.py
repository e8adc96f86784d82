"""Held-out survival set against what happened: at a horizon, and over time by level of risk."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.base import checks
from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError
from statcv.engine import loop
from statcv.metrics import influence
from statcv.metrics.scored import ScoredRows
from statcv.metrics.spec import MetricSpec
from statcv.numerics.inference.incidence import aalen_johansen
from statcv.numerics.inference.kaplan_meier import KaplanMeier
from statcv.numerics.times import as_written

_THIRDS = ("low risk", "middle risk", "high risk")


def survival_at(validated: HeldOutModel, time: float | None) -> tuple[float, Floats]:
    """The horizon, and each held-out entry's survival. One that the run did not keep takes refitting."""
    scorer = validated.info.scorer
    horizons = scorer.observed.horizons
    if not horizons:
        raise StatcvError(
            "Rows with start and stop times have no fate by a time that a chance could be set against. Use "
            "one row for each subject, with Surv(time, event)."
        )
    if validated.prediction.survival is None:
        raise StatcvError("That needs survival probabilities, but this model gives only a risk score.")
    time = horizons[0] if time is None else float(as_written(checks.real(time, "time", 0)))
    if time in horizons:
        return time, validated.scored.survival(time)
    if time not in validated.survival_by_time:
        scorer.observed.checked_horizons([time])
        scorer.observed.censoring.check_known(time, scorer.splits.held)
        what = "survival at another time"
        control = replace(validated.info.live(what).control, wanted=frozenset(), horizons=(time,))
        (outcome,) = loop.run([validated.model(what)], scorer.splits, control)
        if isinstance(outcome, StatcvError):
            raise outcome
        validated.survival_by_time[time] = np.asarray(outcome.held_out[0].survival)[:, 0]
    return time, validated.survival_by_time[time]


def _curve(scored: ScoredRows) -> KaplanMeier:
    return KaplanMeier(scored.y, scored.event, scored.weights)


def _incidence(scored: ScoredRows) -> tuple[Floats, Floats]:
    """Return the times from 0, and the share that has had the event by each, whatever competes with it."""
    is_other = scored.observed.times.ended[scored.rows] & ~scored.event
    times, shares = aalen_johansen(scored.y, scored.event, is_other, scored.weights)
    return np.append(0.0, times), np.append(0.0, shares)


def observed_risk(time: float, scored: ScoredRows) -> float:
    """Return the share of some rows that has the event by a time, or NaN if none is followed that long."""
    if not scored.observed.censoring.is_one_curve:
        weights = scored.weights * scored.observed.censoring.weights(time, scored.rows)
        return float(weights @ (scored.event & (scored.y <= time)) / weights.sum())
    if np.isnan(KaplanMeier(scored.y, scored.observed.times.ended[scored.rows], scored.weights).at(time)):
        return math.nan
    times, shares = _incidence(scored)
    return float(shares[np.searchsorted(times, time, "right") - 1])


def _risk_influence(time: float, scored: ScoredRows) -> Floats:
    observed = scored.observed
    if observed.censoring.is_one_curve and np.array_equal(observed.times.ended, observed.times.event):
        return -_curve(scored).influence(time)
    weights = observed.censoring.weights(time, scored.rows)
    is_case = scored.event & (scored.y <= time)
    return influence.of_ratio(weights * is_case, weights, scored.weights, np.zeros(len(weights), int))[0]


def risk_as_metric(time: float) -> MetricSpec:
    """Return the `observed_risk` as a metric, so that its interval allows for groups and repeats."""
    return MetricSpec(
        "",
        "",
        None,
        value=partial(observed_risk, time),
        influence=partial(influence.by_fold, partial(_risk_influence, time)),
        bounds=(0.0, 1.0),
    )


def curves_by_risk(scored: ScoredRows) -> dict[str, tuple[Floats, Floats]]:
    """The share that has had the event over time, in each third of the held-out risks within a fold."""
    if scored.observed.times.start is not None:
        raise StatcvError(
            "Rows with start and stop times have no survival curves to draw. Use kind='scores'."
        )
    risk = pd.Series(np.round(np.asarray(scored.prediction.risk), 9))
    is_alone = len(np.unique(np.asarray(scored.folds))) == len(risk)
    ranked = risk.groupby(np.zeros(len(risk)) if is_alone else scored.folds)
    third = (3 * (ranked.rank() - 0.5) // ranked.transform("size")).to_numpy(int)
    found = {code: _incidence(scored.take(third == code)) for code in np.unique(third)}
    return {_THIRDS[code] if len(found) > 1 else "all rows": curve for code, curve in found.items()}
