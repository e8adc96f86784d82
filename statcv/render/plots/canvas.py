"""The figure, styles, legends and named ticks that the plots share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from statcv.base.errors import StatcvError
from statcv.render.plots.labels import labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

LegendKey = list[tuple[Any, str]]  # a legend's handles, each with its label

BLUE = "#0b5394"
ORANGE = "#d55e00"
GREY = "#737373"
PALE = "#cfdcea"
GUIDE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1, "zorder": 1}

# Marker and dashes differ along with the colour, so that series can be told apart in greyscale.
_STYLES = [
    (BLUE, "o", "-"),
    (ORANGE, "s", "--"),
    ("#009e73", "^", "-."),
    ("#a23b82", "D", ":"),
    ("#b58900", "v", (0, (6, 2))),
    ("#3b9fd8", "P", (0, (3, 1, 1, 1, 1, 1))),
]
WIDTH = 5.4
"""The usual width of a figure in inches, at which its text can still be read on a phone."""
MOST_SERIES = len(_STYLES)
_LEGEND_WIDTH = 36  # characters
_CHARACTER = 0.075  # inches
_LINE = 0.125  # inches
_LEGEND_ROOM = 4.6  # inches
_OURS = "statcv"
_RUNAWAY = 1e3  # times the median
_MANY_POINTS = 2000
_MOST_TICKS = 5  # across, where numbers such as 250,000 need the room


def axes(ax: Axes | None, width: float = WIDTH, height: float = 3.6) -> Axes:
    """Return the caller's axes, or those of a new figure of this size in inches, with plain numbers."""
    from statcv.render.plots.ticks import PlainTicks

    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
        ax.figure.set_gid(_OURS)
        ax.spines[["top", "right"]].set_visible(False)
        ax.locator_params(axis="x", nbins=_MOST_TICKS)
    elif not hasattr(ax, "plot"):
        raise StatcvError(f"ax must be matplotlib axes, not {ax!r}. Name the kind of plot with kind=.")
    for axis in (ax.xaxis, ax.yaxis):
        if axis.isDefault_majfmt:
            axis.set_major_formatter(PlainTicks())
    return ax


def inches(texts: Sequence[str]) -> float:
    """Estimate the width in inches of the widest of these labels."""
    return _CHARACTER * max((len(line) for text in texts for line in text.splitlines()), default=0)


def row_axes(ax: Axes | None, names: Sequence[str]) -> Axes:
    """Return axes with one named row per model, at heights 0, 1, 2... from the top."""
    texts = labels(names, width=28, lines=5 if len(names) <= 10 else 3)
    lines = max((text.count("\n") + 1 for text in texts), default=1)
    row_height = 0.12 + 0.14 * lines
    ax = axes(ax, width=max(3.7 + inches(texts), WIDTH), height=1.3 + max(len(names), 3) * row_height)
    ax.set_yticks(range(len(names)), texts, fontsize="small")
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.grid(axis="y", color=GREY, alpha=0.15)
    ax.tick_params(axis="x", labeltop=len(names) > 20, top=len(names) > 20)
    return ax


def square(ax: Axes | None) -> Axes:
    """Return axes for curves around a diagonal."""
    return axes(ax, height=4.4)


def diagonal_legend(
    ax: Axes, lines: Sequence[Any], texts: Sequence[str], ends: Sequence[float], diagonal: str
) -> None:
    """Draw the diagonal between ``ends``, and name it and the curves."""
    key: LegendKey = []
    for line, text in zip(lines, texts, strict=False):
        if not np.size(line.get_xdata()):
            text += "\n(no curve)"
        key.append((line, text))
    key.append((ax.plot(ends, ends, **GUIDE)[0], diagonal))
    legend(ax, key)


def style(position: int, markersize: float = 5) -> dict[str, Any]:
    """Return the line style of a series. Those past the first few share one faint style."""
    if position >= MOST_SERIES:
        return {"color": GREY, "alpha": 0.35, "linewidth": 0.7, "marker": ".", "markersize": 2, "zorder": 1}
    colour, marker, dashes = _STYLES[position]
    return {
        "color": colour,
        "marker": marker,
        "linestyle": dashes,
        "linewidth": 1.4,
        "markersize": markersize,
    }


def cloud(count: int) -> dict[str, Any]:
    """Return the style of ``count`` scattered points. The more there are, the smaller and fainter."""
    return {
        "color": BLUE,
        "linestyle": "none",
        "marker": "o",
        "markeredgewidth": 0,
        "markersize": float(np.interp(math.log10(count + 1), [1.5, 5], [6, 2.2])),
        "alpha": float(np.interp(math.log10(count + 1), [1.5, 3, 5], [1, 0.45, 0.3])),
        "rasterized": count > _MANY_POINTS,
    }


def over_cloud() -> dict[str, Any]:
    """Return the style of a line that must show against a dense `cloud` of points."""
    from matplotlib.patheffects import withStroke

    return {"color": ORANGE, "linewidth": 1.4, "path_effects": [withStroke(linewidth=3, foreground="white")]}


def series_labels(names: Sequence[str]) -> list[str]:
    """Return the legend labels of the series. The last one counts those that share the faint `style`."""
    others = len(names) - MOST_SERIES
    if others <= 1:
        return labels(names, _LEGEND_WIDTH, 3)
    return [*labels(names[:MOST_SERIES], _LEGEND_WIDTH, 3), f"{others:,} others"]


def legend(ax: Axes, key: LegendKey) -> None:
    """Add a legend above the axes, where it hides no data and needs no width that a phone lacks.

    It has as many columns as fit, and a figure that statcv made grows by its further lines.
    """
    texts = [text for _, text in key]
    columns = next(
        (count for count in range(len(key), 1, -1) if _legend_width(texts, count) < _LEGEND_ROOM), 1
    )
    lines = max(sum(text.count("\n") + 1.5 for text in column) for column in np.array_split(texts, columns))
    figure: Any = ax.figure
    if figure.get_gid() == _OURS:
        figure.set_figheight(figure.get_figheight() + _LINE * (lines - 1.5))
    options: dict[str, Any] = {
        "loc": "lower left",
        "bbox_to_anchor": (0, 1),
        "ncols": columns,
        "columnspacing": 1.0,
        "handletextpad": 0.4,
        "borderpad": 0.3,
    }
    if ax.xaxis.majorTicks[0].label2.get_visible() or ax.get_title():
        options["borderaxespad"] = 2.5
    # The labels go in afterwards: matplotlib would drop one that starts with an underscore.
    handles = [handle for handle, _ in key]
    box = ax.legend(handles, ["label"] * len(key), frameon=False, fontsize="small", **options)
    for slot, (_, text) in zip(box.get_texts(), key, strict=True):
        slot.set_text(text)


def _legend_width(texts: Sequence[str], columns: int) -> float:
    return sum(0.85 * inches(list(column)) + 0.4 for column in np.array_split(texts, columns))


def thinned(count: int, most: int) -> range:
    """Return at most ``most`` evenly spaced positions out of ``count``."""
    return range(0, count, max(math.ceil(count / most), 1))


def name_ticks(ax: Axes, names: Sequence[object], most: int = 20) -> None:
    """Name positions 0, 1, 2... of the x axis, skipping some if many and slanting them if long."""
    shown = thinned(len(names), most)
    texts = labels([names[place] for place in shown], 24, 2 if len(shown) <= 8 else 1)
    slant: dict[str, Any] = {}
    if len(texts) * (inches(texts) + 0.1) > 0.9 * ax.bbox.width / ax.figure.dpi:
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(shown, texts, fontsize="small", **slant)


def make_room_for_runaways(ax: Axes, axis: Literal["x", "y"], values: ArrayLike) -> None:
    """Compress the far end of an axis if one value, such as a model that blew up, would flatten the rest."""
    from matplotlib.ticker import FixedLocator

    from statcv.render.plots.ticks import PlainTicks

    numbers = np.asarray(values, dtype=float)
    sizes = np.sort(np.abs(numbers[np.isfinite(numbers) & (numbers != 0)]))
    if not sizes.size:
        return
    median = sizes[(sizes.size - 1) // 2]
    largest = sizes[-1]
    if largest <= _RUNAWAY * median:
        return
    # The ordinary values keep a linear stretch, as long as the logarithmic one beyond it.
    edge = float(f"{2 * median:.0e}")
    set_scale = getattr(ax, f"set_{axis}scale")
    set_scale("symlog", linthresh=edge, linscale=math.log10(largest / edge))
    far_ticks = 10 ** np.floor(np.log10([np.sqrt(edge * largest), largest]))
    ticks = np.array([edge / 2, edge, *far_ticks])
    scaled = getattr(ax, f"{axis}axis")
    scaled.set_major_locator(FixedLocator(sorted([*-ticks, 0, *ticks])))
    scaled.set_major_formatter(PlainTicks())


def mark_row(ax: Axes, row: int, word: str) -> None:
    """Say why a row of `row_axes` is empty."""
    ax.text(
        0.5,
        row,
        word,
        transform=ax.get_yaxis_transform(),
        color=GREY,
        style="italic",
        ha="center",
        va="center",
    )


def mark_columns(ax: Axes, positions: np.ndarray, word: str) -> LegendKey:
    """Draw crosses along the x axis where a value is missing, and return their legend entry."""
    if not positions.size:
        return []
    heights = np.full(positions.size, 0.025)
    marks = ax.plot(positions, heights, "x", color=GREY, transform=ax.get_xaxis_transform())
    return [(marks[0], word)]
