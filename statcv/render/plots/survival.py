"""Plots of survival over time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from statcv.render.plots import canvas
from statcv.render.plots.labels import label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_STEPS = 1000


def survival_curves(
    curves: Mapping[str, tuple[np.ndarray, np.ndarray]],
    *,
    ylabel: str = "Share without an event",
    ax: Axes | None = None,
) -> Axes:
    """Plot step curves, each given as its times and its share from each time on."""
    ax = canvas.axes(ax)
    key: canvas.LegendKey = []
    for position, (name, (times, shares)) in enumerate(curves.items()):
        shown = np.unique(np.linspace(0, len(times) - 1, _MOST_STEPS).round().astype(int))
        look = canvas.style(position, markersize=0)
        key.append((ax.step(times[shown], shares[shown], where="post", **look)[0], label(name, 40)))
    top = min(1.25 * max(shares.max() for _, shares in curves.values()), 1.0) or 1.0
    ax.set(xlabel="Time", ylabel=label(ylabel, 36), xlim=(0, None), ylim=(-0.02 * top, 1.02 * top))
    canvas.legend(ax, key)
    return ax
