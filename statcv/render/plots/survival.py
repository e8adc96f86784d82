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


def survival_curves(curves: Mapping[str, tuple[np.ndarray, np.ndarray]], *, ax: Axes | None = None) -> Axes:
    """Plot step curves, each given as its times and its share without an event from each time on."""
    ax = canvas.axes(ax)
    key: canvas.LegendKey = []
    for position, (name, (times, shares)) in enumerate(curves.items()):
        shown = np.unique(np.linspace(0, len(times) - 1, _MOST_STEPS).round().astype(int))
        look = canvas.style(position, markersize=0)
        key.append((ax.step(times[shown], shares[shown], where="post", **look)[0], label(name, 40)))
    ax.set(xlabel="Time", ylabel="Share without an event", xlim=(0, None), ylim=(-0.02, 1.02))
    canvas.legend(ax, key)
    return ax
