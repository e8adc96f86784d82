"""Plots of predicted probabilities: ROC curves, and what each threshold would flag."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from statcv.render.plots import canvas
from statcv.render.plots.labels import label

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

RocCurve = tuple[np.ndarray, np.ndarray, np.ndarray]  # is_positive, score and weight, one of each per row

_MOST_CORNERS = 2000


def roc(curves: Mapping[str, RocCurve], *, ax: Axes | None = None) -> Axes:
    """Plot one ROC curve per entry, which is a model or one class against the rest."""
    texts = canvas.series_labels(list(curves))
    ax = canvas.square(ax)
    lines = [_draw_roc(ax, _usable(curve), position) for position, curve in enumerate(curves.values())]
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    canvas.diagonal_legend(ax, lines, texts, (0, 1), "chance")
    ax.set(xlabel="False positive rate (1 − specificity)", ylabel="True positive rate (sensitivity)")
    return ax


def thresholds(table: pd.DataFrame, *, positive: str, ax: Axes | None = None) -> Axes:
    """Plot the table's ``precision``, ``recall`` and ``flagged`` against its ``threshold``."""
    ax = canvas.axes(ax)
    words = {"precision": "flags that are right", "recall": "cases found", "flagged": "rows flagged"}
    key: canvas.LegendKey = [
        (ax.plot(table["threshold"], table[column], **canvas.style(position, markersize=0))[0], text)
        for position, (column, text) in enumerate(words.items())
    ]
    ax.set(xlabel=label(f"Threshold on the probability of {positive}", 50), ylabel="Share")
    ax.set(xlim=(0, 1), ylim=(-0.02, 1.02))
    canvas.legend(ax, key)
    return ax


def lift(table: pd.DataFrame, *, positive: str, ax: Axes | None = None) -> Axes:
    """Plot the table's ``lift`` against the share of rows ``flagged``."""
    from matplotlib.ticker import PercentFormatter

    ax = canvas.axes(ax)
    shown = table[table["flagged"] > 0].sort_values("flagged", kind="stable")
    line = ax.plot(shown["flagged"], shown["lift"], **canvas.style(0, markersize=3))[0]
    canvas.legend(ax, [(line, "model"), (ax.axhline(1, **canvas.GUIDE), "picking at random")])
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="Share of rows flagged, likeliest first", xlim=(0, 1.02), ylim=(0, None))
    ax.set_ylabel(label(f"Lift: times the usual rate of {positive}", 36, 3))
    return ax


def decision_curve(table: pd.DataFrame, *, risk: str, ax: Axes | None = None) -> Axes:
    """Plot each model's net benefit against the threshold, beside that of the last two columns: all and none.

    It stops soon after the last threshold at which a model gains anything.
    """
    table = table.sort_index()
    models = table.iloc[:, :-2]
    top = max(table.max().max(), 1e-3)
    useful = table.index[table.max(axis=1) > 0.01 * top]
    end = min(1.2 * useful.max() + 0.02, 1.0) if len(useful) else 1.0
    ax = canvas.axes(ax)
    key: canvas.LegendKey = []
    for position, text in enumerate(canvas.series_labels(list(models))):
        line = ax.plot(table.index, models.iloc[:, position], **canvas.style(position, markersize=0))[0]
        key.append((line, text))
    key.append((ax.plot(table.index, table["all"], **canvas.GUIDE)[0], "act on all"))
    key.append((ax.axhline(0, color="black", linewidth=0.8), "act on none"))
    ax.set(xlabel=label(f"Threshold on the chance of {risk}", 50), ylabel="Net benefit")
    ax.set(xlim=(0, end), ylim=(-0.2 * top, 1.08 * top))
    canvas.legend(ax, key)
    return ax


def _usable(curve: RocCurve) -> RocCurve:
    """Keep the rows that have a finite score and some weight."""
    positive, score, weights = (np.asarray(each, dtype=float) for each in curve)
    keep = np.isfinite(score) & (weights > 0)
    return positive[keep] > 0, score[keep], weights[keep]


def _draw_roc(ax: Axes, curve: RocCurve, position: int) -> Line2D:
    x, y = _roc_corners(*curve)
    # Staggered markers keep curves that coincide from hiding each other.
    spacing = (0.02 * (position % canvas.MOST_SERIES + 1), 0.14) if x.size else None
    return ax.plot(x, y, markevery=spacing, **canvas.style(position))[0]


def _roc_corners(
    positive: np.ndarray, score: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return enough of a ROC curve's corners to draw it, or none if a class is absent."""
    from sklearn.metrics import roc_curve

    if positive.all() or not positive.any():
        return np.empty(0), np.empty(0)
    x, y, _ = roc_curve(positive, score, sample_weight=weights)
    # x + y rises along the curve. Keep the first and last corner in each small step of it.
    moves = np.diff(np.floor((x + y) * _MOST_CORNERS / 4)) > 0
    keep = np.r_[True, moves] | np.r_[moves, True]
    return x[keep], y[keep]
