"""What a classifier finds of each class, and what it would find at other thresholds."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.base import checks
from statcv.base.errors import StatcvError
from statcv.metrics.names import named
from statcv.responses.prediction import above


def class_table(model: HeldOutModel) -> pd.DataFrame:
    """Return each class's number of held-out rows, and its precision and recall."""
    counts = model.confusion_matrix()
    right = np.diag(counts)
    rows = counts.sum(axis=1)
    table = pd.DataFrame(
        {"n": rows, "precision": right / counts.sum(axis=0).set_axis(counts.index), "recall": right / rows}
    )
    return table.rename_axis("class")


def threshold_table(model: HeldOutModel, given: Iterable[float] | None) -> pd.DataFrame:
    scored = model.scored
    if scored.class_count != 2 or scored.prediction.probability is None:
        raise StatcvError("Thresholds need the probabilities of two classes, which this model does not give.")
    cuts = np.arange(1, 100) / 100
    if given is not None:
        cuts = np.array(
            [checks.real(cut, "A threshold", 0, 1) for cut in (given if np.iterable(given) else [given])]
        )
    positive = scored.observed.positive
    order = np.argsort(scored.probability[:, positive])
    first = np.searchsorted(scored.probability[order, positive], above(cuts), side="right")
    share = scored.share(positive)[order]
    weights = scored.weights[order] / scored.weights.sum()
    # Summed from the top, so that each is exactly zero where nothing is flagged.
    cases, others = (np.append(np.cumsum((weights * part)[::-1])[::-1], 0.0) for part in (share, 1 - share))
    hits = cases[first]
    false_alarms = others[first]
    with np.errstate(all="ignore"):
        precision = hits / (hits + false_alarms)
        columns = {
            "threshold": cuts,
            "flagged": hits + false_alarms,
            "precision": precision,
            "recall": hits / cases[0],
            "specificity": 1 - false_alarms / others[0],
            "lift": precision / cases[0],
            "net_benefit": hits - false_alarms * cuts / (1 - cuts),
        }
    prices = _prices(model)
    if prices is not None:
        columns["cost"] = prices[0] * false_alarms + prices[1] * (cases[0] - hits)
    return pd.DataFrame(columns)


def _prices(model: HeldOutModel) -> tuple[float, float] | None:
    """Return what a false alarm and a missed case cost, if the run's first metric is a cost."""
    if model.estimate.metric_id != "cost":
        return None
    if model.info.run is not None:
        return model.metric.prices
    with suppress(StatcvError):  # A loaded run has only the metric's name, which the user may have chosen.
        return named(model.estimate.name).prices
    return None
