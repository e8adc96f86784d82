"""Plots of forecasts: beside what happened over time, and their error by the number of steps ahead."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from statcv.render.plots import canvas
from statcv.render.plots.labels import label

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_MOST_MARKED = 40


def forecasts(
    observed: pd.Series, paths: Mapping[str, Sequence[pd.Series]], *, ylabel: str, ax: Axes | None = None
) -> Axes:
    """Plot a series over its index of times, and each named forecast's path from each origin."""
    from matplotlib import dates

    ax = canvas.axes(ax)
    key: canvas.LegendKey = [
        (ax.plot(observed.index, observed, color=canvas.GREY, linewidth=1)[0], "observed")
    ]
    for place, (name, own) in enumerate(paths.items()):
        for path in own:
            style = canvas.style(place, markersize=3 if len(path) == 1 else 0)
            (line,) = ax.plot(path.index, path, zorder=3 - place / 10, **style)
        key.append((line, label(name)))
    if observed.index.dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=3, maxticks=7, tz=observed.index.tz)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=observed.index.tz))
    elif observed.index.max() < 10_000:  # a year has no comma
        ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlabel=label(str(observed.index.name)), ylabel=label(ylabel, 36, 3))
    canvas.legend(ax, key)
    return ax


def by_horizon(tables: Mapping[str, pd.DataFrame], *, metric: str, ax: Axes | None = None) -> Axes:
    """Plot each table's ``estimate`` against its index of horizons, and the first one's interval."""
    from matplotlib.ticker import MaxNLocator

    ax = canvas.axes(ax)
    first = next(iter(tables.values()))
    ax.fill_between(first.index, first["lower"], first["upper"], color=canvas.PALE)
    key: canvas.LegendKey = []
    for place, (name, table) in enumerate(tables.items()):
        style = canvas.style(place, markersize=0 if len(table) > _MOST_MARKED else 4)
        key.append((ax.plot(table.index, table["estimate"], **style)[0], label(name)))
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel="Steps ahead", ylabel=label(metric, 36, 3))
    canvas.legend(ax, key)
    return ax
