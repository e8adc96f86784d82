"""ROC curves and calibration curves of predicted probabilities."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from statcv.render import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

Curve = tuple[np.ndarray, np.ndarray, np.ndarray]  # is_positive, score and weight, one of each per row

_MOST_CORNERS = 2000
_MOST_BINS = 10
_ROWS_A_BIN = 15
_Z = NormalDist().inv_cdf(0.975)


def roc(curves: Mapping[str, Curve], *, ax: Axes | None = None) -> Axes:
    """Plot one ROC curve per entry, which is a model or one class against the rest."""
    ax = _unit_square(ax, curves, _draw_roc, "chance")
    ax.set(xlabel="False positive rate (1 − specificity)", ylabel="True positive rate (sensitivity)")
    return ax


def calibration(curves: Mapping[str, Curve], *, ax: Axes | None = None) -> Axes:
    """Plot the observed share against the mean predicted probability, in bins of about equal weight.

    The bars are Wilson's 95% intervals, at the effective number of rows that the weights leave.
    """
    ax = _unit_square(ax, curves, _draw_calibration, "perfect calibration")
    ax.set(xlabel="Mean predicted probability", ylabel="Observed share, with 95% interval")
    return ax


def _unit_square(
    ax: Axes | None, curves: Mapping[str, Curve], draw: Callable[[Axes, Curve, int], Line2D], diagonal: str
) -> Axes:
    texts = canvas.series_labels(list(curves))
    ax = canvas.axes(ax, 5.4 + canvas.inches([*texts, diagonal]), 4.6)
    lines = [draw(ax, _usable(curve), position) for position, curve in enumerate(curves.values())]
    key: canvas.Key = [
        (line, text if np.size(line.get_xdata()) else f"{text}\n(no curve)")
        for line, text in zip(lines, texts, strict=False)
    ]
    key.append((ax.plot([0, 1], [0, 1], **canvas.GUIDE)[0], diagonal))
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    canvas.legend(ax, key, "beside")
    return ax


def _usable(curve: Curve) -> Curve:
    positive, score, weights = (np.asarray(each, dtype=float) for each in curve)
    keep = np.isfinite(score) & (weights > 0)
    return positive[keep] > 0, score[keep], weights[keep]


def _draw_roc(ax: Axes, curve: Curve, position: int) -> Line2D:
    x, y = _roc_corners(*curve)
    # Staggered markers keep curves that coincide from hiding each other.
    spacing = (0.02 * (position % canvas.MOST_SERIES + 1), 0.14) if x.size else None
    return ax.plot(x, y, markevery=spacing, **canvas.style(position))[0]


def _roc_corners(
    positive: np.ndarray, score: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.metrics import roc_curve

    if positive.all() or not positive.any():
        return np.empty(0), np.empty(0)
    x, y, _ = roc_curve(positive, score, sample_weight=weights)
    # x + y rises along the curve. Keep the first and last corner in each small step of it.
    moves = np.diff(np.floor((x + y) * _MOST_CORNERS / 4)) > 0
    keep = np.r_[True, moves] | np.r_[moves, True]
    return x[keep], y[keep]


def _draw_calibration(ax: Axes, curve: Curve, position: int) -> Line2D:
    predicted, share, rows = _binned(*curve)
    look = canvas.style(position)
    if position < canvas.MOST_SERIES:
        ax.vlines(predicted, *_wilson(share, rows), color=look["color"], linewidth=1, alpha=0.55)
    return ax.plot(predicted, share, **look)[0]


def _binned(
    positive: np.ndarray, probability: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each bin's mean probability, observed share and effective number of rows (Kish's)."""
    bins = bin_numbers(probability, weights)
    total, predicted, observed, squares = (
        np.bincount(bins, weights * each) for each in (1.0, probability, positive, weights)
    )
    return predicted / total, observed / total, total**2 / squares


def bin_numbers(probability: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Assign the rows to bins 0, 1, 2... of about equal weight. Equal probabilities share a bin."""
    distinct, which = np.unique(probability, return_inverse=True)
    count = int(np.clip(probability.size // _ROWS_A_BIN, 2, _MOST_BINS))
    if distinct.size <= count:
        return which
    mass = np.bincount(which, weights)
    midpoints = (np.cumsum(mass) - mass / 2) / mass.sum()
    return np.unique(np.floor(midpoints * count), return_inverse=True)[1][which]


def _wilson(share: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centre = (rows * share + _Z**2 / 2) / (rows + _Z**2)
    half = _Z * np.sqrt(rows * share * (1 - share) + _Z**2 / 4) / (rows + _Z**2)
    return centre - half, centre + half
