"""A picture of which rows each fold trains on and holds out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from statcv.render.plots import canvas
from statcv.render.plots.labels import label, labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_UNUSED = 0
_HELD_OUT = 2
_FEW_RUNS = 10
_MARKERS = "os^DvPX<>*"


def fold_plan(
    roles: np.ndarray, folds: Sequence[str], *, rows: np.ndarray, xlabel: str, ax: Axes | None = None
) -> Axes:
    """Plot one band per fold. ``roles`` is folds by rows, of 0 (unused), 1 (training) and 2 (held out).

    ``rows`` holds the rising x positions of its columns.
    """
    from matplotlib.patches import Patch
    from matplotlib.ticker import MaxNLocator

    names = labels(folds, 30, 1)
    height_of_bands = min(0.3 * max(len(folds), 2), 2 + 0.12 * len(folds))
    ax = canvas.axes(ax, height=1.3 + height_of_bands)
    edges = _edges(np.asarray(rows, dtype=float))
    for fold, role in enumerate(np.asarray(roles)):
        _band(ax, fold, edges, role != _UNUSED, canvas.PALE)
        _band(ax, fold, edges, role == _HELD_OUT, canvas.BLUE)
    ax.set_yticks(range(len(folds)), names, fontsize="small")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlim=(edges[0], edges[-1]), ylim=(len(folds) - 0.4, -0.6), xlabel=label(xlabel), ylabel="Fold")
    key: canvas.LegendKey = [(Patch(color=canvas.PALE), "training"), (Patch(color=canvas.BLUE), "held out")]
    if np.any(np.equal(roles, _UNUSED)):
        key.append((Patch(facecolor="none", edgecolor=canvas.GREY, linewidth=0.5), "unused"))
    canvas.legend(ax, key)
    return ax


def fold_map(
    sets: Mapping[str, tuple[np.ndarray, np.ndarray]], *, lonlat: bool, ax: Axes | None = None
) -> Axes:
    """Plot named sets of points on a map, on which a distance looks the same in every direction."""
    from matplotlib.lines import Line2D

    ax = canvas.axes(ax, height=4.6)
    size = canvas.cloud(sum(len(x) for x, _ in sets.values()))
    key: canvas.LegendKey = []
    for place, (name, (x, y)) in enumerate(sets.items()):
        colour = canvas.style(place % canvas.MOST_SERIES)["color"]
        look: dict[str, Any] = {
            "color": colour,
            "marker": _MARKERS[place % len(_MARKERS)],
            "linestyle": "none",
        }
        markersize = 8 if len(x) == 1 else 0.8 * size["markersize"]
        ax.plot(x, y, markersize=markersize, markeredgewidth=0, rasterized=size["rasterized"], **look)
        key.append((Line2D([], [], **look), label(name)))
    stretch = 1 / max(np.cos(np.radians(np.mean(ax.get_ylim()))), 0.1) if lonlat else 1.0
    ax.locator_params(axis="x", nbins=4)
    ax.set_aspect(stretch, adjustable="datalim")
    ax.set(xlabel="Longitude" if lonlat else "x", ylabel="Latitude" if lonlat else "y")
    canvas.legend(ax, key)
    return ax


def _edges(rows: np.ndarray) -> np.ndarray:
    """Return the edges of the rows shown, each of which reaches halfway to its neighbours."""
    return np.r_[rows[0] - 0.5, (rows[:-1] + rows[1:]) / 2, rows[-1] + 0.5]


def _band(ax: Axes, fold: int, edges: np.ndarray, filled: np.ndarray, colour: str) -> None:
    """Colour the ``filled`` rows of one fold's band."""
    runs = edges[np.flatnonzero(np.diff(np.r_[False, filled, False]))].reshape(-1, 2)
    # An outline keeps a lone row visible when it is narrower than a pixel; many would blot the band.
    outline = 0.6 if len(runs) <= _FEW_RUNS else 0
    spans = [(start, stop - start) for start, stop in runs]
    ax.broken_barh(spans, (fold - 0.4, 0.8), color=colour, linewidth=outline, snap=False)
