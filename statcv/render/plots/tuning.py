"""The plot of the cross-validated score against a tuning parameter."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from statcv.render.plots import canvas
from statcv.render.plots.labels import label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

_OUTLINE: dict[str, Any] = {"linestyle": "none", "color": "black", "fillstyle": "none", "zorder": 4}
_DENSE = 30  # candidates in a series; with more, bars are fainter and markers smaller


def tuning_curve(
    values: Sequence[object],
    estimate: ArrayLike,
    se: ArrayLike,
    *,
    parameter: str,
    metric: str,
    best_min: int,
    best_1se: int | None,
    series: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot each candidate's estimate and standard error, and mark the best and the one-SE choice.

    ``best_min`` and ``best_1se`` are positions. ``series`` names each candidate's setting of the other
    parameters, and each setting gets a line. A NaN estimate is a failed candidate.
    """
    estimate = np.asarray(estimate, dtype=float)
    se = np.asarray(se, dtype=float)
    chosen = [row for row in (best_min, best_1se) if row is not None]
    if series is None:
        members = {"": np.arange(len(values))}
        texts = []
        ax = canvas.axes(ax)
    else:
        members = _members(list(series), chosen)
        texts = canvas.series_labels(list(members))
        ax = canvas.axes(ax, height=4.0)
    canvas.make_room_for_runaways(ax, "y", estimate)
    numeric = all(map(_is_number, values))
    if numeric:
        x = _number_axis(ax, values)
    else:
        x = _label_axis(ax, values, list(members.values()))
    lines = [
        _draw_series(ax, x[rows], estimate[rows], se[rows], position, joined=numeric or series is not None)
        for position, rows in enumerate(members.values())
    ]
    key: canvas.LegendKey = list(zip(lines, texts, strict=False))
    for row, marker, size, text in zip(chosen, "os", (12, 16), ("best", "one-SE choice"), strict=False):
        key.append((ax.plot(x[row], estimate[row], marker=marker, markersize=size, **_OUTLINE)[0], text))
    threshold = _threshold(estimate, se, best_min)
    if np.isfinite(threshold):
        key.append((ax.axhline(threshold, **canvas.GUIDE), "one SE from the best"))
    key += canvas.mark_columns(ax, x[~np.isfinite(estimate)], "failed")
    ax.margins(y=0.08)
    ax.set(xlabel=label(parameter), ylabel=label(f"{metric} ± one standard error", 36, 3))
    canvas.legend(ax, key)
    return ax


def _members(series: list[str], chosen: list[int]) -> dict[str, np.ndarray]:
    """Group the candidates by series. If only some series can be named, the chosen ones come first."""
    first = [series[row] for row in chosen] if len(set(series)) > canvas.MOST_SERIES else []
    names = np.array(series, dtype=object)
    return {name: np.flatnonzero(names == name) for name in dict.fromkeys([*first, *series])}


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _number_axis(ax: Axes, values: Sequence[object]) -> np.ndarray:
    """Return x positions for numbers, and make the axis logarithmic if they are spread that way."""
    from matplotlib.ticker import MaxNLocator

    from statcv.render.plots.ticks import PlainTicks

    x = np.array(values, dtype=float)
    sizes = np.unique(np.abs(x[x != 0]))
    # 1, 2, ... 200 spans two orders of magnitude too, but is evenly spread as it is.
    if sizes.size and sizes[-1] >= 100 * sizes[0] and sizes[(sizes.size - 1) // 2] < sizes[-1] / 4:
        if (x > 0).all():
            ax.set_xscale("log")
        else:
            ax.set_xscale("symlog", linthresh=10.0 ** math.floor(math.log10(sizes[0])), linscale=0.7)
        ax.xaxis.set_major_formatter(PlainTicks())
    elif np.array_equal(x, x.round()):
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    return x


def _label_axis(ax: Axes, values: Sequence[object], members: list[np.ndarray]) -> np.ndarray:
    """Return x positions for values that are not numbers. Series are set apart so that their bars show."""
    places = {name: place for place, name in enumerate(dict.fromkeys(map(str, values)))}
    canvas.name_ticks(ax, list(places), 25)
    ax.set_xlim(-0.5, len(places) - 0.5)
    x = np.array([places[str(value)] for value in values], dtype=float)
    for position, rows in enumerate(members):
        x[rows] += 0.3 * (position - (len(members) - 1) / 2) / len(members)
    return x


def _draw_series(
    ax: Axes, x: np.ndarray, y: np.ndarray, se: np.ndarray, position: int, *, joined: bool
) -> Any:
    look = canvas.style(position)
    if not joined:
        look["linestyle"] = "none"
    elif x.size > _DENSE:
        look["markersize"] = 3
    y = np.where(np.isfinite(y), y, np.nan)
    if position < canvas.MOST_SERIES:
        ax.vlines(x, y - se, y + se, color=look["color"], linewidth=1, alpha=0.3 if x.size > _DENSE else 0.6)
    order = np.argsort(x, kind="stable")
    return ax.plot(x[order], y[order], **look)[0]


def _threshold(estimate: np.ndarray, se: np.ndarray, best: int) -> float:
    """Return the score that is one standard error from the best, towards the worse candidates."""
    greater_is_better = (estimate < estimate[best]).sum() > (estimate > estimate[best]).sum()
    if greater_is_better:
        return float(estimate[best] - se[best])
    return float(estimate[best] + se[best])
