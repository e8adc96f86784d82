"""The plot of each fold's score."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from statcv.render.plots import canvas
from statcv.render.plots.labels import label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_JOINED = 30  # folds; with more, several models' lines become a tangle
_MOST_IN_ROW = 500  # points


def fold_scores(
    scores: Mapping[str, np.ndarray],
    folds: Sequence[str],
    *,
    metric: str,
    estimates: Mapping[str, float],
    interval: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot each fold's score beside the estimate from all folds.

    A few models are lines across the folds, which shows their pairing. Many models, or several with many
    folds, get a row each. ``interval`` is drawn for a single model.
    """
    by_model = {name: np.asarray(each, dtype=float) for name, each in scores.items()}
    overall = np.array([estimates.get(name, np.nan) for name in scores], dtype=float)
    if len(scores) > 1 and (len(scores) > canvas.MOST_SERIES or len(folds) > _MOST_JOINED):
        ax = _rows(ax, by_model, overall)
        ax.set_xlabel(label(metric))
        return ax
    if len(scores) == 1:
        ax = _points(ax, next(iter(by_model.values())), folds, overall[0], interval)
    else:
        ax = _lines(ax, by_model, folds, overall)
    ax.set(xlabel="Fold", ylabel=label(metric, 40))
    return ax


def _points(
    ax: Axes | None,
    scores: np.ndarray,
    folds: Sequence[str],
    estimate: float,
    interval: tuple[float, float] | None,
) -> Axes:
    """Plot one model's scores as points, beside its estimate and interval."""
    from matplotlib.lines import Line2D

    ax = canvas.axes(ax)
    ax.plot(scores, **canvas.cloud(scores.size))
    key: canvas.LegendKey = [(Line2D([], [], **canvas.cloud(1)), "fold")]  # full size, however many folds
    if np.isfinite(estimate):
        key.append((ax.axhline(estimate, **canvas.over_cloud()), "estimate"))
    if interval is not None and np.isfinite(interval).all():
        key.append((ax.axhspan(*interval, color=canvas.GREY, alpha=0.2, linewidth=0, zorder=0), "interval"))
    missing = np.flatnonzero(~np.isfinite(scores))
    key += canvas.mark_columns(ax, missing[canvas.thinned(missing.size, _MOST_IN_ROW)], "no score")
    ax.margins(y=0.08)
    canvas.name_ticks(ax, folds, 20 if len(folds) <= 20 else 10)
    canvas.legend(ax, key)
    return ax


def _lines(ax: Axes | None, scores: dict[str, np.ndarray], folds: Sequence[str], overall: np.ndarray) -> Axes:
    """Plot a few models' scores as lines across the folds."""
    texts = canvas.series_labels(list(scores))
    ax = canvas.axes(ax)
    canvas.make_room_for_runaways(ax, "y", overall)
    key: canvas.LegendKey = []
    for position, (each, text) in enumerate(zip(scores.values(), texts, strict=True)):
        key.append((ax.plot(each, **canvas.style(position))[0], text))
        ax.plot(len(folds), overall[position], **canvas.style(position, markersize=7))
    ax.axvline(len(folds) - 0.5, color=canvas.GREY, linewidth=0.6)
    canvas.name_ticks(ax, [*folds, "all"], _MOST_JOINED + 1)
    canvas.legend(ax, key)
    return ax


def _rows(ax: Axes | None, scores: dict[str, np.ndarray], overall: np.ndarray) -> Axes:
    """Plot each model's scores as ticks along a row of its own."""
    ax = canvas.row_axes(ax, list(scores))
    canvas.make_room_for_runaways(ax, "x", overall)
    shown = [_order_statistics(each) for each in scores.values()]
    rows = np.repeat(range(len(shown)), [each.size for each in shown])
    look = canvas.cloud(rows.size)
    look.update(marker="|", markersize=9, markeredgewidth=1, alpha=0.6)
    ticks = ax.plot(np.concatenate(shown), rows, **look)
    marks = ax.plot(overall, range(len(shown)), "D", color="white", markeredgecolor="black", markersize=7)
    for row, each in enumerate(shown):
        if not each.size and np.isnan(overall[row]):
            canvas.mark_row(ax, row, "no score")
    canvas.legend(ax, [(ticks[0], "fold"), (marks[0], "estimate")])
    return ax


def _order_statistics(scores: np.ndarray) -> np.ndarray:
    """Sort the finite scores. If there are many, keep evenly spaced ranks, including both extremes."""
    ordered = np.sort(scores[np.isfinite(scores)])
    return ordered[np.linspace(0, ordered.size - 1, min(ordered.size, _MOST_IN_ROW)).round().astype(int)]
