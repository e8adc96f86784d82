"""What guessing means: how it decides between two classes, and when it copies the last value seen."""

from __future__ import annotations

import numpy as np

from statcv.base.quiet import quietly
from statcv.engine.bound import BoundModel
from statcv.engine.run import Run
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec
from statcv.responses.prediction import NUMBERS, Prediction

_HORIZONS_TRIED = 12


def threshold_for_guessing(scorer: Scorer, metric: MetricSpec) -> float | None:
    """The threshold 0 or 1, whichever is cheaper of flagging all rows and none, or None to use the run's.

    The run's own threshold could make guessing look worse than it need be.
    """
    break_even = metric.break_even
    if metric.id in ("mer", "accuracy") and scorer.observed.threshold is not None:
        break_even = 0.5
    if break_even is None or not scorer.observed.response.has_positive_class:
        return None
    if scorer.held_out_shares()[scorer.observed.positive] > break_even:
        return 0.0
    return 1.0


def naive_forecast(run: Run, null: BoundModel, held_out: Prediction) -> Prediction | None:
    """Return the naive forecast, if it beats the ``null`` model within the first training window.

    Both are judged as forecasts from earlier rows, as many steps ahead as the folds predict. A new unit keeps
    the null's ``held_out`` guess.
    """
    past = run.scoring.past
    splits = run.scorer.splits
    origins = splits.origins
    if past is None or origins is None or run.scoring.metrics[0].needs not in NUMBERS:
        return None
    if held_out.mean is None or (held_out.q is not None and (held_out.q != 0.5).any()):
        return None
    ahead = origins.ahead if origins.are_fixed else [1]
    shares = (np.arange(_HORIZONS_TRIED) + 0.5) / _HORIZONS_TRIED
    steps, counts = np.unique(np.quantile(ahead, shares, method="nearest"), return_counts=True)
    train = splits.training(0)
    with quietly():
        (fitted,) = null.fit(train, run.control).predict(train.rows, frozenset())
    residuals = null.response.y[train.rows] - fitted.mean
    times = past.timeline.steps[run.kept[train.rows]]
    times -= times.min()
    running_mean = np.bincount(times, residuals).cumsum() / np.bincount(times).cumsum()
    lead = 0.0
    for steps_back, count in zip(steps, counts, strict=True):
        earlier, later, changes = past.changes(int(steps_back))
        of_naive = changes[(earlier >= origins.first[0]) & (later <= origins.last[0])]
        has_past = times >= steps_back
        of_mean = residuals[has_past] - running_mean[times[has_past] - steps_back]
        if len(of_naive) and len(of_mean):
            lead += count * (np.mean(of_mean**2) - np.mean(of_naive**2))
    if lead <= 0:
        return None
    copied = past.last_seen(splits)
    return Prediction(mean=np.where(np.isnan(copied), held_out.mean, copied))
