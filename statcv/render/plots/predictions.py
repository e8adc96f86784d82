"""Plots of held-out predictions against the observed values or classes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from statcv.render.numbers import percent
from statcv.render.plots import canvas
from statcv.render.plots.labels import label, labels

if TYPE_CHECKING:
    import pandas as pd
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
    response: str | None,
    level: float,
    time: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot each table's ``observed``, from ``lower`` to ``upper``, against its ``predicted``.

    ``response`` names the number that is predicted, and is None for probabilities. With a ``time``, they are
    those of surviving past it.
    """
    texts = canvas.series_labels(list(tables))
    ax = canvas.square(ax)
    lines = []
    for position, table in enumerate(tables.values()):
        look = canvas.style(position)
        if position < canvas.MOST_SERIES:
            bars = table["predicted"], table["lower"], table["upper"]
            ax.vlines(*bars, color=look["color"], linewidth=1, alpha=0.55)
        lines += ax.plot(table["predicted"], table["observed"], **look)
    if response is None:
        ends = (0.0, 1.0)
        x = "Mean predicted probability"
        y = "Observed share"
        if time is not None:
            x = f"Mean predicted survival at time {time:g}"
            y = "Kaplan-Meier survival"
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    else:
        predicted = np.concatenate([table["predicted"] for table in tables.values()])
        ends = (predicted.min(), predicted.max())
        x = f"Mean prediction of {response}"
        y = f"Mean observed {response}"
    ax.set(xlabel=label(x, 50), ylabel=label(f"{y}, with {percent(level)} interval", 45))
    canvas.diagonal_legend(ax, lines, texts, ends, "perfect calibration")
    return ax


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
