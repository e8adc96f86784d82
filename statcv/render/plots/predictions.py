"""Plots of held-out predictions against the observed values or classes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from statcv.render.numbers import percent
from statcv.render.plots import canvas
from statcv.render.plots.labels import label, labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

_MOST_WRITTEN = 20  # classes; with more, a colour bar stands in for the counts
_MOST_NAMED = 40


def observed_predicted(
    observed: ArrayLike, predicted: ArrayLike, *, response: str, ax: Axes | None = None
) -> Axes:
    """Plot observed values against held-out predictions, with the line on which they would be equal."""
    observed = np.asarray(observed, dtype=float)
    predicted = np.asarray(predicted, dtype=float)
    ax = canvas.axes(ax, height=4.6)
    ax.plot(predicted, observed, **canvas.cloud(observed.size))
    # Both axes take in the observed range, so the line is a diagonal unless predictions stray beyond it.
    finite = observed[np.isfinite(observed)]
    ends = [finite.min(), finite.max()] if finite.size else []
    line = ax.plot(ends, ends, linestyle="--", **canvas.over_cloud())
    ax.set(xlabel=label(f"Held-out prediction of {response}", 50), ylabel=label(f"Observed {response}", 50))
    canvas.legend(ax, [(line[0], "observed = predicted")])
    return ax


def calibration(
    tables: Mapping[str, pd.DataFrame],
    *,
    axes: tuple[str, str],
    are_chances: bool,
    level: float,
    curves: Sequence[pd.DataFrame] = (),
    ax: Axes | None = None,
) -> Axes:
    """Plot each table's ``observed``, from ``lower`` to ``upper``, against its ``predicted``.

    ``axes`` names those two. Where a table has one of the smooth ``curves``, that takes the place of the
    line between its points.
    """
    texts = canvas.series_labels(list(tables))
    ax = canvas.square(ax)
    lines = []
    for position, table in enumerate(tables.values()):
        look = canvas.style(position)
        if position < canvas.MOST_SERIES:
            bars = table["predicted"], table["lower"], table["upper"]
            ax.vlines(*bars, color=look["color"], linewidth=1, alpha=0.55)
        if position < len(curves) and len(curves[position]):
            look["linestyle"] = ""
        lines += ax.plot(table["predicted"], table["observed"], **look)
    for position, curve in enumerate(curves):
        if len(curve):
            ax.plot(curve["predicted"], curve["observed"], **canvas.style(position, markersize=0))
    drawn = pd.concat([*tables.values(), *(curve for curve in curves if len(curve))])
    ends = (drawn["predicted"].min(), drawn["predicted"].max())
    if are_chances:
        ends = _range_of_chances(drawn[["predicted", "observed", "lower", "upper"]].to_numpy(dtype=float))
        margin = 0.02 * (ends[1] - ends[0])
        ax.set(xlim=(ends[0] - margin, ends[1] + margin), ylim=(ends[0] - margin, ends[1] + margin))
    ax.set(xlabel=label(axes[0], 50), ylabel=label(f"{axes[1]}, with {percent(level)} interval", 45))
    canvas.diagonal_legend(ax, lines, texts, ends, "perfect calibration")
    return ax


def _range_of_chances(values: np.ndarray) -> tuple[float, float]:
    """Return the range from 0 to 1, or the part at one end that holds the chances of something rare."""
    low, high = np.nanmin(values), np.nanmax(values)
    if 0 < high < 0.5:
        return 0.0, 1.1 * high
    if 0.5 < low < 1:
        return 1 - 1.1 * (1 - low), 1.0
    return 0.0, 1.0


def confusion(matrix: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot a confusion matrix, with the observed classes in rows and the predicted ones in columns."""
    counts = matrix.to_numpy(dtype=float)
    shown = canvas.thinned(len(matrix), _MOST_NAMED)
    names = labels(matrix.index[shown], 24, 2 if len(shown) <= 8 else 1)
    side = min(2.4 + 0.45 * len(matrix), 9.0)
    ax = canvas.axes(ax, side + canvas.inches(names), side + 0.5 * canvas.inches(names))
    darkest = counts.max() or 1.0
    image = ax.imshow(counts, cmap="Blues", vmin=0, vmax=darkest, aspect="auto", interpolation="nearest")
    if len(matrix) <= _MOST_WRITTEN:
        _write_counts(ax, counts, darkest)
    else:
        ax.figure.colorbar(image, ax=ax, label="Rows", shrink=0.6)
    canvas.name_ticks(ax, list(matrix.columns), _MOST_NAMED)
    ax.set_yticks(shown, names, fontsize="small")
    ax.set(xlabel="Predicted", ylabel="Observed")
    ax.spines[:].set_visible(True)
    ax.grid(False)
    return ax


def _write_counts(ax: Axes, counts: np.ndarray, darkest: float) -> None:
    """Write each cell's count in it. Counts that are weighted or averaged over repeats get decimals."""
    if np.array_equal(counts, counts.round()) or darkest >= 1000:
        decimals = 0
    elif darkest >= 10:
        decimals = 1
    else:
        decimals = 2
    size = "medium" if len(counts) <= 6 else "x-small"
    for (row, column), count in np.ndenumerate(counts):
        ink = "white" if count > 0.6 * darkest else "black"
        ax.text(column, row, f"{count:,.{decimals}f}", color=ink, fontsize=size, ha="center", va="center")
