"""A model's held-out forecasts as paths over time. The series of a panel are averaged."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.base.errors import StatcvError
from statcv.responses.prediction import NUMBERS, Prediction

_MOST_PATHS = 200
_EARLIER_TIMES = 100
"""So many times are shown before the first forecast, or as many as were forecast if that is more."""


def times_of(model: HeldOutModel) -> pd.Index:
    times = model.info.times
    if times is None or model.info.scorer.splits.origins is None:
        raise StatcvError("A plot of forecasts needs a run with folds=statcv.folds.forward(time=...).")
    if model.prediction.mean is None or not model.info.scorer.observed.response.is_a_number:
        raise StatcvError("A plot of forecasts is for a response of numbers. Use .by('horizon').")
    return times


def observed(model: HeldOutModel) -> pd.Series:
    """Return the response over the times that were forecast, and some before them."""
    times = times_of(model)
    scorer = model.info.scorer
    series = pd.Series(scorer.observed.response.y, times).groupby(level=0).mean()
    first = series.index.get_loc(times[scorer.splits.held].min())
    return series.iloc[max(first - max(_EARLIER_TIMES, len(series) - first), 0) :]


def paths(model: HeldOutModel) -> list[pd.Series]:
    """Return the forecasts from each origin, leaving out those that would overlap."""
    splits = model.info.scorer.splits
    assert splits.origins is not None
    forecast = pd.Series(model.scored.predicted, times_of(model)[splits.held])
    if splits.origins.furthest == 1:
        return [forecast.groupby(level=0).mean()]
    length = np.ptp(splits.origins.ahead) + 1
    spacing = max(length, np.ptp(splits.origins.last) // _MOST_PATHS)
    _, folds = np.unique((splits.origins.last - splits.origins.last[0]) // spacing, return_index=True)
    return [forecast.iloc[splits.entries(slice(fold, fold + 1))].groupby(level=0).mean() for fold in folds]


def naive(model: HeldOutModel) -> HeldOutModel | None:
    """Return the naive forecast on the same folds, or None if the run has none."""
    past = None if model.info.run is None else model.info.run.scoring.past
    if past is None or model.metric.needs not in NUMBERS:
        return None
    scorer = model.info.scorer
    copied = past.last_seen(scorer.splits)
    if np.isnan(copied).any():
        copied = np.where(np.isnan(copied), model.null.scored.predicted, copied)
    prediction = Prediction(mean=copied)
    (estimate,) = scorer.score(model.metric, [prediction], [0.0])
    return replace(model, name="the naive forecast", prediction=prediction, estimate=estimate, is_naive=True)
