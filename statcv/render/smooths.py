"""A fitted additive model as text, and its smooths as a drawing."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError, unknown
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
    _curves: tuple[SmoothCurve, ...]

    @property
    def smooths(self) -> dict[str, pd.DataFrame]:
        """Each smooth's ``effect`` on the linear predictor and its ``se``, over the training range."""
        return {curve.name: curve.table for curve in self._curves}

    def summary(self) -> pd.DataFrame:
        """The plain terms' coefficients and standard errors."""
        return pd.DataFrame({"coefficient": self.params, "SE": self.bse})

    def __repr__(self) -> str:
        return "\n\n".join(table.to_string() for table in (self.summary(), self.edf.to_frame()) if len(table))

    def plot(self, ax: Any = None, *, term: str | None = None, bands: bool = True) -> Any:
        """Draw a panel for each smooth, or for one ``term``, and return the first's matplotlib axes."""
        terms = list(dict.fromkeys(curve.term for curve in self._curves))
        if term is not None:
            alike = [each for each in terms if _plain(each) == _plain(term)]
            if not alike:
                raise unknown("smooth", term, terms)
            terms = alike[:1]
        if len(terms) > (MOST_PANELS if ax is None else 1):
            raise StatcvError(
                f"The model has {len(terms)} smooths, and {'a figure' if ax is None else 'ax'} holds "
                f"{MOST_PANELS if ax is None else 'one'}. Name one, as in .final.plot(term={terms[0]!r})."
            )
        panels = [ax] if len(terms) == 1 else _panels(len(terms), any(c.level for c in self._curves))
        drawn = [self._draw(canvas.axes(each), name, bands) for each, name in zip(panels, terms, strict=True)]
        return drawn[0]

    def _draw(self, ax: Any, term: str, bands: bool) -> Any:
        curves = [curve for curve in self._curves if curve.term == term]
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
        scale = "Effect" if self.link == "identity" else f"Effect, {self.link.replace('_', ' ')} scale"
        ax.set(xlabel=label(curves[0].axis.name, 36, 2), ylabel=scale)
        edf = f", edf {self.edf[curves[0].name]:.1f}" if len(curves) == 1 else ""
        ax.set_title(label(term + edf, 42, 2), fontsize="medium")
        if curves[0].level:
            names = canvas.series_labels([curve.level for curve in curves])
            canvas.legend(ax, list(zip(lines, names, strict=False)))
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
