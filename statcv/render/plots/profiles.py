"""The plot of a prediction against one predictor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from statcv.render.plots import canvas
from statcv.render.plots.labels import label

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_FEW_POINTS = 10


def profile(
    curves: Mapping[str, pd.DataFrame],
    *,
    predictor: str,
    quantity: str,
    is_levels: bool,
    limits: tuple[float, float],
    ax: Axes | None = None,
) -> Axes:
    """Plot each curve's ``predicted`` against its index, from ``lower`` to ``upper`` if it has those.

    ``limits`` is the range of the predictions that is shown, which several such plots can share.
    """
    draw = _by_level if is_levels else _along_values
    ax, lines = draw(ax, list(curves.values()), limits)
    names = [label(predictor, 42, 2), label(quantity, 42 if is_levels else 24, 3)]
    if is_levels:
        ax.set(ylabel=label(predictor, 20, 3), xlabel=names[1])
    else:
        ax.set(xlabel=names[0], ylabel=names[1])
    if len(curves) > 1:
        canvas.legend(ax, list(zip(lines, canvas.series_labels(list(curves)), strict=False)))
    return ax


def _along_values(
    ax: Axes | None, curves: list[pd.DataFrame], limits: tuple[float, float]
) -> tuple[Axes, list[object]]:
    ax = canvas.axes(ax, height=2.5)
    x = curves[0].index
    if x.dtype.kind == "m":
        x = x / np.timedelta64(1, "D")
    lines: list[object] = []
    for position, curve in enumerate(curves):
        style = canvas.style(position, markersize=5 if len(x) <= _FEW_POINTS else 0)
        lines += ax.plot(x, curve["predicted"], **style)
        if "lower" in curve:
            ax.fill_between(x, curve["lower"], curve["upper"], color=style["color"], alpha=0.18, linewidth=0)
    if x.dtype.kind == "M":
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        ax.xaxis.set_major_locator(AutoDateLocator(minticks=3, maxticks=6))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    elif len(x) <= _FEW_POINTS and (x % 1 == 0).all():
        ax.locator_params(axis="x", integer=True)
    ax.set_ylim(limits)
    ax.locator_params(axis="y", nbins=5)
    return ax, lines


def _by_level(
    ax: Axes | None, curves: list[pd.DataFrame], limits: tuple[float, float]
) -> tuple[Axes, list[object]]:
    ax = canvas.row_axes(ax, [str(level) for level in curves[0].index])
    lines: list[object] = []
    for position, curve in enumerate(curves):
        style = canvas.style(position)
        style["linestyle"] = "none"
        rows = np.arange(len(curve)) + 0.5 * ((position + 0.5) / len(curves) - 0.5)
        lines += ax.plot(curve["predicted"], rows, **style)
        if "lower" in curve:
            ax.hlines(rows, curve["lower"], curve["upper"], color=style["color"], linewidth=1.5)
    ax.set_xlim(limits)
    return ax, lines
