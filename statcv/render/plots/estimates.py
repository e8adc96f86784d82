"""Plots of a table of estimates with their uncertainty."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from statcv.render.plots import canvas
from statcv.render.plots.labels import label

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


def intervals(
    table: pd.DataFrame, column: str, *, xlabel: str, guide: tuple[float, str], ax: Axes | None = None
) -> Axes:
    """Plot each row's ``column``, from ``lower`` to ``upper``. ``guide`` places and names a line."""
    values, lower, upper = (table[name].to_numpy(dtype=float) for name in (column, "lower", "upper"))
    ax = canvas.row_axes(ax, [str(name) for name in table.index])
    rows = np.flatnonzero(np.isfinite(values))
    ax.hlines(rows, lower[rows], upper[rows], color=canvas.BLUE, linewidth=1.5)
    ax.plot(values[rows], rows, "o", color=canvas.BLUE, zorder=3)
    for row in np.flatnonzero(~np.isfinite(values)):
        canvas.mark_row(ax, int(row), "no estimate" if np.isnan(values[row]) else "infinite")
    if np.isfinite(guide[0]):
        canvas.legend(ax, [(ax.axvline(guide[0], **canvas.GUIDE), guide[1])])
        if guide[0]:  # around zero, tiny values beside large ones are the point
            canvas.make_room_for_runaways(ax, "x", values)
    ax.set_xlabel(label(xlabel, 42, 3))
    return ax


def forest(table: pd.DataFrame, pooled: pd.Series, *, xlabel: str, ax: Axes | None = None) -> Axes:
    """Plot each site's ``estimate`` and interval, then the ``pooled`` value and a new site's range."""
    values, lower, upper = (table[name].to_numpy(dtype=float) for name in ("estimate", "lower", "upper"))
    ax = canvas.row_axes(ax, [*map(str, table.index), "average site", "a new site"])
    rows = np.flatnonzero(np.isfinite(values))
    ax.hlines(rows, lower[rows], upper[rows], color=canvas.BLUE, linewidth=1.5)
    ax.plot(values[rows], rows, "s", color=canvas.BLUE, markersize=5, zorder=3)
    for row in np.flatnonzero(~np.isfinite(values)):
        canvas.mark_row(ax, int(row), "no estimate")
    below = len(table)
    corners = pooled[["lower", "pooled", "upper", "pooled"]]
    ax.fill(corners, below + np.array([0, 0.3, 0, -0.3]), color=canvas.ORANGE, zorder=3)
    ax.hlines(below + 1, pooled["new_lower"], pooled["new_upper"], color=canvas.ORANGE, linewidth=4)
    ax.axvline(pooled["pooled"], **canvas.GUIDE)
    ax.set_xlabel(label(xlabel, 42, 3))
    return ax


def learning_curve(table: pd.DataFrame, *, metric: str, ax: Axes | None = None) -> Axes:
    """Plot the table's ``estimate``, give or take its ``se``, against ``n``."""
    n, estimate, se = (table[name].to_numpy(dtype=float) for name in ("n", "estimate", "se"))
    ax = canvas.axes(ax)
    canvas.make_room_for_runaways(ax, "y", estimate)
    ax.vlines(n, estimate - se, estimate + se, color=canvas.BLUE, linewidth=1, alpha=0.6)
    ax.plot(n, estimate, **canvas.style(0))
    ax.set(xlabel="Training rows", ylabel=label(f"{metric} ± one standard error", 36, 3), xlim=(0, None))
    return ax
