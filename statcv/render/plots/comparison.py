"""The plot of each model's paired difference from the best one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from statcv.render.numbers import percent
from statcv.render.plots import canvas
from statcv.render.plots.labels import label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

_LOOKS: dict[str, dict[str, Any]] = {
    "best": {"marker": "D", "color": canvas.BLUE},
    "in the best set": {"marker": "o", "color": canvas.BLUE},
    "outside the best set": {"marker": "s", "color": canvas.ORANGE, "markerfacecolor": "white"},
}


def differences(
    names: Sequence[str],
    diff: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    in_best_set: ArrayLike,
    *,
    metric: str,
    level: float,
    ax: Axes | None = None,
) -> Axes:
    """Plot each model's difference from the best, which comes first. A failed model's difference is NaN."""
    diff, lower, upper = (np.asarray(each, dtype=float) for each in (diff, lower, upper))
    ax = canvas.row_axes(ax, names)
    canvas.make_room_for_runaways(ax, "x", np.fmax(np.abs(diff), (upper - lower) / 2))
    ax.axvline(0, **canvas.GUIDE)
    is_best = np.arange(diff.size) == 0
    kept = np.asarray(in_best_set, dtype=bool)
    standings = (is_best, kept & ~is_best, ~kept & ~is_best)
    key: canvas.LegendKey = []
    for (kind, look), members in zip(_LOOKS.items(), standings, strict=True):
        rows = np.flatnonzero(members & np.isfinite(diff))
        if rows.size:
            ax.hlines(rows, lower[rows], upper[rows], color=look["color"], linewidth=1.5)
            key.append((ax.plot(diff[rows], rows, linestyle="none", zorder=3, **look)[0], kind))
    for row in np.flatnonzero(~np.isfinite(diff)):
        canvas.mark_row(ax, int(row), "failed" if np.isnan(diff[row]) else "infinite")
    ax.set_xlabel(label(f"Difference in {metric} from the best, with {percent(level)} interval", 36, 3))
    canvas.legend(ax, key)
    return ax
