"""Scores of censored times at a horizon.

By then a row has had the event or has not, unless it was censored first. With weights for censoring those
are two classes, so a metric of their probabilities serves.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from statcv.base.arrays import Codes, Floats
from statcv.metrics.builtin import AT_A_HORIZON, BUILTIN
from statcv.metrics.influence import Influence
from statcv.metrics.scored import Observed, ScoredRows
from statcv.metrics.spec import MetricSpec
from statcv.numerics.inference.kaplan_meier import KaplanMeier
from statcv.numerics.times import as_written

AT_A_TIME = ("brier", "auc", "integrated_brier", "calibration_slope", "calibration_intercept")
"""The names that take a time in brackets."""
_PREDICTIONS_FOR_AN_INTEGRAL = 100_000
_FEWEST_SPANS = 24
_MOST_SPANS = 400


def named_at(name: str, horizon: float) -> MetricSpec:
    """Return one of the metrics `AT_A_TIME`."""
    horizon = float(as_written(horizon))
    written = f"{name}({horizon:.12g})"
    if name != "integrated_brier":
        return replace(at_horizon(BUILTIN[name], horizon), name=written)
    return replace(
        at_horizon(BUILTIN["brier"], horizon),
        name=written,
        label=f"integrated Brier score to {horizon:.12g}",
        loss=partial(_integrated_brier, horizon),
        weighting_influence=partial(_integral_through_censoring, horizon),
        is_integrated=True,
        id=name,
    )


def at_horizon(metric: MetricSpec, horizon: float) -> MetricSpec:
    """Turn a metric of the probabilities of two classes into one of the chance of an event by a time."""
    return replace(
        metric,
        label=f"{metric.label} at {horizon:.12g}",
        loss=metric.loss and partial(_loss, metric, horizon),
        value=metric.value and partial(_value, metric, horizon),
        influence=metric.influence and partial(_influence, metric, horizon),
        weighting_influence=metric.loss and partial(_through_censoring, horizon),
        needs="survival",
        responses=("survival",),
        horizon=horizon,
        id=metric.id and metric.id + AT_A_HORIZON,
    )


def suited_to_times(metric: MetricSpec, observed: Observed) -> MetricSpec:
    """Return a metric as it applies to a run's response, if that is censored times and the metric names none.

    The measures of calibration, and a user's function of probabilities, are taken at the run's first horizon.
    A user's function of predictions gets the risk score.
    """
    response = observed.response
    if "risk" not in response.outputs or response.kind in metric.responses or metric.horizon is not None:
        return metric
    if metric.gets_labels:
        return replace(metric, needs="risk", responses=(response.kind,), gets_labels=False)
    takes_chances = metric.target is not None or (not metric.builtin and metric.needs == "probability")
    if takes_chances and observed.horizons:
        return at_horizon(metric, observed.horizons[0])
    return metric


def _loss(metric: MetricSpec, horizon: float, scored: ScoredRows) -> Floats:
    assert metric.loss is not None
    weights = scored.observed.censoring.weights(horizon, scored.rows)
    return np.where(weights > 0, weights * metric.loss(scored.at(horizon)), 0.0)


def _value(metric: MetricSpec, horizon: float, scored: ScoredRows) -> float:
    assert metric.value is not None
    return metric.value(scored.at(horizon))


def _influence(metric: MetricSpec, horizon: float, scored: ScoredRows, fold: Codes) -> Influence:
    assert metric.influence is not None
    weights = scored.observed.censoring.weights(horizon, scored.rows)
    influence, bearing = metric.influence(scored.at(horizon), fold)
    influence = influence * weights
    return influence + _through_censoring(horizon, scored, np.nan_to_num(influence)), bearing * weights


def _uncensored(scored: ScoredRows) -> KaplanMeier | None:
    """Return the curve that gave the rows their weights, if they are the very rows that it came from."""
    observed = scored.observed
    n = len(observed.index) - observed.test_from
    is_all_rows = len(scored.rows) == n == np.count_nonzero(np.bincount(scored.rows))
    if not is_all_rows or not observed.censoring.is_one_curve:
        return None
    return KaplanMeier(scored.y, observed.times.ended[scored.rows], scored.weights, reverse=True)


def _through_censoring(horizon: float, scored: ScoredRows, parts: Floats) -> Floats:
    """A censored row hands its weight to later ones, so a score varies less than its ``parts`` suggest.

    Where that cannot be allowed for, the standard error is on the safe side.
    """
    uncensored = _uncensored(scored)
    if uncensored is None:
        return np.zeros(len(parts))
    return uncensored.influence_on_weighted(horizon, scored.weights * parts)


def grid_for(metrics: Sequence[MetricSpec], observed: Observed) -> tuple[float, ...]:
    """Return the edges of the spans over which these metrics integrate.

    With few rows every time is an edge, so that the integral of a step function is exact. The score of many
    rows changes smoothly, and a few spans will do: some of equal length, and some with equally many events.
    """
    ends = [metric.horizon for metric in metrics if metric.is_integrated and metric.horizon is not None]
    time = observed.response.y[observed.test_from :]
    count = int(np.clip(_PREDICTIONS_FOR_AN_INTEGRAL // len(time), _FEWEST_SPANS, _MOST_SPANS))
    edges = []
    for end in ends:
        within = np.unique(time[time < end])
        if len(within) <= count:
            edges += [*within, *np.linspace(0, end, _FEWEST_SPANS + 1)]
            continue
        shares = np.linspace(0, 1, count // 2 + 1)
        event_times = np.append(time[observed.times.event[observed.test_from :] & (time < end)], end)
        edges += [*np.quantile(event_times, shares, method="lower"), *(end * shares)]
    return tuple(np.unique(edges).tolist())


def _brier_by_span(horizon: float, scored: ScoredRows) -> Iterator[tuple[float, Floats]]:
    """Yield the middle of each span up to the horizon, and what the span adds to each row's mean loss."""
    observed = scored.observed
    assert scored.prediction.survival is not None
    columns = scored.prediction.survival.T[len(observed.horizons) :]
    event = scored.event
    for (start, stop), survival in zip(pairwise(observed.grid), columns, strict=True):
        if stop <= horizon:
            middle = (start + stop) / 2
            errors = 1 - (event & (scored.y <= middle)) - survival
            yield (
                middle,
                (stop - start) / horizon * observed.censoring.weights(middle, scored.rows) * errors**2,
            )


def _integrated_brier(horizon: float, scored: ScoredRows) -> Floats:
    return sum((losses for _, losses in _brier_by_span(horizon, scored)), np.zeros(len(scored.rows)))


def _integral_through_censoring(horizon: float, scored: ScoredRows, loss: Floats) -> Floats:
    influence = np.zeros(len(loss))
    uncensored = _uncensored(scored)
    if uncensored is not None:
        for middle, losses in _brier_by_span(horizon, scored):
            influence += uncensored.influence_on_weighted(middle, scored.weights * losses)
    return influence
