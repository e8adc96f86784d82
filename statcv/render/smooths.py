"""A fitted additive model as text, and its smooths as a drawing."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError, unknown
from statcv.render import numbers
from statcv.render.content import Table
from statcv.render.plots import canvas
from statcv.render.plots.labels import label

MOST_PANELS = 24
_BAND = 1.96


def edf_table(edf: pd.Series) -> Table:
    footer = (
        "edf is a smooth's effective degrees of freedom: 1 for a straight line, and more for more bends. "
        "One that nearly reaches k - 1 may need a larger k."
    )
    rows = tuple((str(name), f"{value:.2f}") for name, value in edf.items())
    return Table(("smooth", "edf"), rows, "lr", footer=footer)


def variance_table(variances: pd.Series) -> Table:
    rows = tuple(
        (str(name), numbers.rounded(value, 4), numbers.rounded(value**0.5, 4))
        for name, value in variances.items()
    )
    return Table(("term", "variance", "SD"), rows, "lrr", "Random effects")


class Axis(NamedTuple):
    """The training range of a smoothed column. Dates are days since 1970."""

    name: str
    low: float
    high: float
    is_date: bool

    def points(self, count: int) -> pd.Index:
        x = np.linspace(self.low, self.high, count)
        return pd.Index((x * 86_400e3).astype("datetime64[ms]") if self.is_date else x, name=self.name)


@dataclass(frozen=True, eq=False)
class SmoothCurve:
    """The curve of a smooth ``term``, or of one ``level`` of its ``by``, at even steps along its axis."""

    term: str
    name: str
    level: str
    axis: Axis
    effect: Floats
    se: Floats

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame({"effect": self.effect, "se": self.se}, self.axis.points(len(self.se)))


@dataclass(frozen=True, eq=False)
class SmoothSurface:
    """A smooth of several columns, on an even grid of the first two. It is NaN far from the training rows."""

    term: str
    name: str
    level: str
    axes: tuple[Axis, ...]
    effect: Floats
    se: Floats

    @property
    def table(self) -> pd.DataFrame:
        index = pd.MultiIndex.from_product([axis.points(len(self.se)) for axis in self.axes[:2]])
        return pd.DataFrame({"effect": self.effect.ravel(), "se": self.se.ravel()}, index).dropna(how="all")


@dataclass(frozen=True, eq=False, repr=False)
class AdditiveResults:
    """A fitted additive model. Print it, or draw its smooths with `plot`.

    ``params`` and ``bse`` are those of the plain terms, and ``edf`` has each smooth's effective degrees of
    freedom. As in mgcv, standard errors are Bayesian, and take the smoothness as known.
    """

    params: pd.Series
    bse: pd.Series
    edf: pd.Series
    dispersion: float
    link: str
    _curves: tuple[SmoothCurve | SmoothSurface, ...]
    variances: pd.Series | None = None
    """The variance of each term of random intercepts."""
    random_effects: dict[str, pd.DataFrame] | None = None
    """Their conditional modes, by grouping factor."""

    @property
    def smooths(self) -> dict[str, pd.DataFrame]:
        """Each smooth's ``effect`` on the linear predictor and its ``se``, over the training range."""
        return {curve.name: curve.table for curve in self._curves}

    def summary(self) -> pd.DataFrame:
        """The plain terms' coefficients and standard errors."""
        return pd.DataFrame({"coefficient": self.params, "SE": self.bse})

    def __repr__(self) -> str:
        tables = [self.summary(), self.edf.to_frame(), pd.DataFrame(self.variances)]
        return "\n\n".join(table.to_string() for table in tables if len(table))

    def plot(self, ax: Any = None, *, term: str | None = None, bands: bool = True) -> Any:
        """Draw a panel for each smooth, or for one ``term``, and return the first's matplotlib axes."""
        panels_of = {
            curve: curve.name if isinstance(curve, SmoothSurface) else curve.term for curve in self._curves
        }
        terms = list(dict.fromkeys(panels_of.values()))
        if term is not None:
            alike = [
                name
                for curve, name in panels_of.items()
                if _plain(term) in (_plain(name), _plain(curve.term))
            ]
            if not alike:
                raise unknown("smooth", term, terms)
            terms = list(dict.fromkeys(alike))
        if len(terms) > (MOST_PANELS if ax is None else 1):
            raise StatcvError(
                f"The model has {len(terms)} smooths, and {'a figure' if ax is None else 'ax'} holds "
                f"{MOST_PANELS if ax is None else 'one'}. Name one, as in .final.plot(term={terms[0]!r})."
            )
        panels = [ax] if len(terms) == 1 else _panels(len(terms), any(c.level for c in self._curves))
        drawn = [self._draw(canvas.axes(each), name, bands) for each, name in zip(panels, terms, strict=True)]
        return drawn[0]

    def _draw(self, ax: Any, term: str, bands: bool) -> Any:
        scale = "Effect" if self.link == "identity" else f"Effect, {self.link.replace('_', ' ')} scale"
        for surface in self._curves:
            if isinstance(surface, SmoothSurface) and surface.name == term:
                return _draw_surface(ax, surface, f"{term}, edf {self.edf[term]:.1f}", scale)
        curves = [curve for curve in self._curves if isinstance(curve, SmoothCurve) and curve.term == term]
        lines = []
        if curves[0].axis.is_date:
            from matplotlib import dates

            locator = dates.AutoDateLocator(minticks=3, maxticks=7)
            ax.xaxis.set_major_locator(locator)
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        for place, curve in enumerate(curves):
            x = curve.table.index.to_numpy()
            effect = curve.effect
            se = curve.se
            lines += ax.plot(x, effect, **{**canvas.style(place), "marker": ""})
            if bands and len(curves) <= canvas.MOST_SERIES:
                colour = lines[-1].get_color()
                ax.fill_between(x, effect - _BAND * se, effect + _BAND * se, color=colour, alpha=0.15, lw=0)
        ax.axhline(0, **canvas.GUIDE)
        ax.set(xlabel=label(curves[0].axis.name, 36, 2), ylabel=scale)
        edf = f", edf {self.edf[curves[0].name]:.1f}" if len(curves) == 1 else ""
        ax.set_title(label(term + edf, 42, 2), fontsize="medium")
        if curves[0].level:
            names = canvas.series_labels([curve.level for curve in curves])
            canvas.legend(ax, list(zip(lines, names, strict=False)))
        return ax


def _draw_surface(ax: Any, surface: SmoothSurface, title: str, scale: str) -> Any:
    across, up, *others = surface.axes
    count = len(surface.se)
    reach = np.nanmax(np.abs(surface.effect)) or 1.0
    x, y = (axis.points(count).to_numpy() for axis in (across, up))
    filled = ax.contourf(x, y, surface.effect.T, levels=12, cmap="RdBu_r", vmin=-reach, vmax=reach)
    ax.figure.colorbar(filled, ax=ax, label=scale)
    ax.set(xlabel=label(across.name, 36, 2), ylabel=label(up.name, 36, 2))
    held = f", at the median {' and '.join(axis.name for axis in others)}" if others else ""
    ax.set_title(label(title + held, 42, 2), fontsize="medium")
    return ax


def _plain(term: object) -> str:
    return "".join(str(term).replace('"', "'").split())


def _panels(count: int, has_legends: bool) -> list[Any]:
    from matplotlib import pyplot

    across = 2 if count <= 8 else 3
    down = math.ceil(count / across)
    figure = pyplot.figure(figsize=((3.4 + has_legends) * across, 2.8 * down), layout="constrained")
    panels = [figure.add_subplot(down, across, place + 1) for place in range(count)]
    for ax in panels:
        ax.spines[["top", "right"]].set_visible(False)
        ax.locator_params(axis="x", nbins=4)
    return panels
