"""What a classifier finds of each class, and what it would find at other thresholds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.base import checks
from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError
from statcv.metrics.names import named
from statcv.metrics.scored import ScoredRows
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


def _cuts(given: Iterable[float] | None, ends: bool) -> Floats:
    if given is None:
        return np.arange(1, 100) / 100
    values = given if np.iterable(given) and not isinstance(given, str) else [given]
    return np.array([checks.real(cut, "A threshold", 0, 1, ends=ends) for cut in values])


def _flagged(scored: ScoredRows, cuts: Floats) -> tuple[Floats, Floats, float, float]:
    """Return the shares of all rows that are cases and non-cases above each threshold, and then in all."""
    positive = scored.observed.positive
    order = np.argsort(scored.probability[:, positive])
    first = np.searchsorted(scored.probability[order, positive], above(cuts), side="right")
    share = scored.share(positive)[order]
    weights = scored.weights[order] / scored.weights.sum()
    # Summed from the top, so that each is exactly zero where nothing is flagged.
    cases, others = (np.append(np.cumsum((weights * part)[::-1])[::-1], 0.0) for part in (share, 1 - share))
    return cases[first], others[first], cases[0], others[0]


def _net_benefit(hits: Floats | float, false_alarms: Floats | float, cuts: Floats) -> Floats:
    """Acting breaks even at the threshold, so its odds are what a false alarm costs beside a hit."""
    return hits - false_alarms * cuts / (1 - cuts)


def decision_curve(models: Mapping[str, ScoredRows], given: Iterable[float] | None) -> pd.DataFrame:
    """Return the net benefit of acting on each model's chances of two classes, on all rows, and on none."""
    cuts = _cuts(given, ends=False)
    columns = {}
    for name, scored in models.items():
        hits, false_alarms, cases, others = _flagged(scored, cuts)
        columns[f"{name} (model)" if name in ("all", "none") else name] = _net_benefit(
            hits, false_alarms, cuts
        )
    columns |= {"all": _net_benefit(cases, others, cuts), "none": np.zeros(len(cuts))}
    return pd.DataFrame(columns, pd.Index(cuts, name="threshold"))


def threshold_table(model: HeldOutModel, given: Iterable[float] | None) -> pd.DataFrame:
    scored = model.scored
    if scored.class_count != 2 or scored.prediction.probability is None:
        raise StatcvError("Thresholds need the probabilities of two classes, which this model does not give.")
    cuts = _cuts(given, ends=True)
    hits, false_alarms, cases, others = _flagged(scored, cuts)
    with np.errstate(all="ignore"):
        precision = hits / (hits + false_alarms)
        columns = {
            "threshold": cuts,
            "flagged": hits + false_alarms,
            "precision": precision,
            "recall": hits / cases,
            "specificity": 1 - false_alarms / others,
            "lift": precision / cases,
            "net_benefit": _net_benefit(hits, false_alarms, cuts),
        }
    prices = _prices(model)
    if prices is not None:
        columns["cost"] = prices[0] * false_alarms + prices[1] * (cases - hits)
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
