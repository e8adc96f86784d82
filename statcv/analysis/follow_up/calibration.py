"""Tables of what was observed beside what was predicted, in bins of the held-out predictions."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd

from statcv.analysis.follow_up import survival
from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.analysis.follow_up.subsets import entries_by_code, estimate_on, observation_count
from statcv.base.arrays import Codes, Floats
from statcv.base.errors import StatcvError
from statcv.metrics.scored import ScoredRows
from statcv.metrics.spec import MetricSpec

_MOST_BINS = 10
_ROWS_A_BIN = 15


def of_means(model: HeldOutModel) -> pd.DataFrame:
    """Calibrate the predicted mean of a number."""
    observed = MetricSpec("", "", None, _observed, bounds=(-np.inf, np.inf))
    return _binned(model, model.scored.predicted, observed)


def of_risk(model: HeldOutModel, time: float | None) -> pd.DataFrame:
    """Calibrate the chance of the event by a time, which is by default the run's first horizon."""
    time, predicted = survival.survival_at(model, time)
    table = _binned(model, 1 - predicted, survival.risk_as_metric(time))
    table.attrs["time"] = time
    return table


def of_survival(model: HeldOutModel, time: float | None) -> pd.DataFrame:
    """Calibrate the chance of surviving past a time, as `of_risk` does its complement."""
    time, predicted = survival.survival_at(model, time)
    table = _binned(model, predicted, survival.risk_as_metric(time))
    table[["observed", "lower", "upper"]] = 1 - table[["observed", "upper", "lower"]].to_numpy()
    table.attrs["time"] = time
    return table


def of_classes(model: HeldOutModel) -> pd.DataFrame:
    """Calibrate the chance of the positive class of two, or of each class of several."""
    scored = model.scored
    _check_probabilities(scored)
    tables = {}
    for code in scored.scored_classes:
        share = MetricSpec("", "", None, partial(_share, code), is_rate=True)
        tables[scored.observed.response.classes[code]] = _binned(model, scored.probability[:, code], share)
    if len(tables) > 1:
        return pd.concat(tables, names=["class"])
    return next(iter(tables.values()))


def of_cumulative_classes(model: HeldOutModel) -> pd.DataFrame:
    """Calibrate the chance of each class or a lower one. That of the highest is always 1."""
    scored = model.scored
    _check_probabilities(scored)
    reached = scored.probability.cumsum(axis=1)
    tables = {
        label: _binned(
            model, reached[:, code], MetricSpec("", "", None, partial(_at_most, code), is_rate=True)
        )
        for code, label in enumerate(scored.observed.response.classes[:-1])
    }
    return pd.concat(tables, names=["at most"])


def of_quantiles(model: HeldOutModel) -> pd.DataFrame:
    """Calibrate a predicted quantile.

    ``observed`` is the mean prediction plus the quantile of the errors.
    Its interval comes from that of the share of errors below the quantile, by reading off their quantiles.
    """
    scored = model.scored
    rows = []
    assert scored.prediction.q is not None
    counted = np.flatnonzero(scored.weights)
    error = scored.y - scored.predicted
    for _, part in entries_by_code(_bin_numbers(scored.predicted[counted], scored.weights[counted])):
        entries = counted[part]
        order = entries[np.argsort(error[entries])]
        weights = scored.weights[entries]
        q, mean = (
            np.average(each[entries], weights=weights) for each in (scored.prediction.q, scored.predicted)
        )
        reached = np.cumsum(scored.weights[order]) / weights.sum()
        # Rows that tie are ranked as they come, so that the share is q, or as near as the rows allow.
        is_below = np.isin(entries, order[: np.searchsorted(reached, q) + 1]).astype(float)
        share = estimate_on(
            model, MetricSpec("", "", None, partial(_given, is_below), is_rate=True), entries, 0
        )
        levels = np.array([q, *(q + end - share.estimate for end in share.ci)])
        found = error[order[np.minimum(np.searchsorted(reached, levels - 1e-12), len(order) - 1)]]
        rows.append(
            (observation_count(model, entries), mean, *np.where(np.isnan(levels), np.nan, mean + found))
        )
    index = pd.RangeIndex(1, len(rows) + 1, name="bin")
    return pd.DataFrame(rows, index, ["n", "predicted", "observed", "lower", "upper"])


def _check_probabilities(scored: ScoredRows) -> None:
    if scored.prediction.probability is None:
        raise StatcvError(
            "Calibration needs predicted probabilities, which this model lacks. See the confusion matrix."
        )


def _given(values: Floats, scored: ScoredRows) -> Floats:
    return values


def _at_most(code: int, scored: ScoredRows) -> Floats:
    return (scored.y <= code).astype(float)


def _observed(scored: ScoredRows) -> Floats:
    return scored.y


def _share(code: int, scored: ScoredRows) -> Floats:
    return scored.share(code)


def _binned(model: HeldOutModel, predicted: Floats, observed: MetricSpec) -> pd.DataFrame:
    """Score the observed mean of each bin as a loss, so that its interval allows for groups and repeats."""
    weights = model.scored.weights
    rows = []
    counted = np.flatnonzero(weights)
    for _, part in entries_by_code(_bin_numbers(predicted[counted], weights[counted])):
        entries = counted[part]
        found = estimate_on(model, observed, entries, 0)
        mean = np.average(predicted[entries], weights=weights[entries])
        rows.append((observation_count(model, entries), mean, found.estimate, *found.ci))
    index = pd.RangeIndex(1, len(rows) + 1, name="bin")
    return pd.DataFrame(rows, index, ["n", "predicted", "observed", "lower", "upper"])


def _bin_numbers(predicted: Floats, weights: Floats) -> Codes:
    """Assign the rows to bins 0, 1, 2... of about equal weight. Equal predictions share a bin."""
    distinct, which = np.unique(predicted, return_inverse=True)
    count = int(np.clip(predicted.size // _ROWS_A_BIN, 2, _MOST_BINS))
    if distinct.size <= count:
        return which
    mass = np.bincount(which, weights)
    midpoints = (np.cumsum(mass) - mass / 2) / mass.sum()
    return np.unique(np.floor(midpoints * count), return_inverse=True)[1][which]
