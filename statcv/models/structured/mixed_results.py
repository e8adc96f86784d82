"""A fitted mixed model as a user inspects it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from statcv.base.errors import counted, listing
from statcv.render import numbers
from statcv.render.summary import Summary, Table

_MODES_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class MixedResults:
    """What lme4's ``summary``, ``fixef``, ``VarCorr`` and ``ranef`` give.

    Attributes
    ----------
    params, bse : pandas.Series
        The fixed effects and their standard errors, which are NaN under sampling weights.
    covariances : dict of str to pandas.DataFrame
        The covariance matrix of each random term, by the term as lme4 expands it.
    random_effects : dict of str to pandas.DataFrame
        The conditional modes of each grouping factor, with one row per cluster.
    sigma : float or None
        The residual standard deviation of a Gaussian model.
    alpha : float or None
        The dispersion of negative binomial counts, whose variance is ``mean + alpha * mean ** 2``.
    llf : float
        The log likelihood, restricted if ``reml`` is true.
    """

    title: str
    nobs: int
    reml: bool
    llf: float
    params: pd.Series
    bse: pd.Series
    sigma: float | None
    covariances: dict[str, pd.DataFrame]
    random_effects: dict[str, pd.DataFrame]
    _groupings: dict[str, str]
    """The grouping factor of each random term."""
    alpha: float | None = None

    def summary(self) -> Summary:
        """The criterion, the fixed effects, the variances and the conditional modes."""
        clusters = listing(f"{len(modes):,} of {name}" for name, modes in self.random_effects.items())
        criterion = ("REML criterion", -2 * self.llf) if self.reml else ("Log likelihood", self.llf)
        facts = (("Rows", f"{self.nobs:,}"), ("Clusters", clusters), (criterion[0], f"{criterion[1]:,.1f}"))
        rows = tuple(
            (name, show(value), show(error), "" if np.isnan(error) else f"{value / error:z.2f}")
            for name, value, error in zip(self.params.index, self.params, self.bse, strict=True)
            for show in [numbers.formatter([error], [value])]
        )
        statistic = "z" if self.sigma is None else "t"
        fixed = Table(("term", "estimate", "SE", statistic), rows, "lrrr", "Fixed effects")
        title = self.title[0].upper() + self.title[1:]
        return Summary(title, facts, (fixed, *self._random_tables()), (), "")

    def _random_tables(self) -> tuple[Table, ...]:
        return self._variances(), *(self._modes(name) for name in self.random_effects)

    def _variances(self) -> Table:
        found: list[tuple[str, str, float, str]] = []
        for term, matrix in self.covariances.items():
            sd = np.sqrt(np.diag(matrix))
            with np.errstate(invalid="ignore"):
                correlations = matrix.to_numpy() / np.outer(sd, sd)
            for place, name in enumerate(matrix.index):
                shown = " ".join("-" if np.isnan(r) else f"{r:z.2f}" for r in correlations[place, :place])
                found.append(("" if place else self._groupings[term], name, sd[place], shown))
        found += [] if self.sigma is None else [("residual", "", self.sigma, "")]
        count = 4 + any(shown for *_, shown in found)
        rows = tuple(
            (group, name, numbers.rounded(sd**2, 4), numbers.rounded(sd, 4), shown)[:count]
            for group, name, sd, shown in found
        )
        columns = ("group", "effect", "variance", "SD", "correlation")
        footer = (
            "" if self.alpha is None else f"The counts' dispersion alpha is {numbers.rounded(self.alpha, 4)}."
        )
        return Table(columns[:count], rows, "llrrl"[:count], "Random effects", footer)

    def _modes(self, name: str) -> Table:
        modes = self.random_effects[name]
        cells = [map(numbers.formatter([], own), own[:_MODES_SHOWN]) for own in modes.to_numpy().T]
        rows = tuple(zip(map(str, modes.index[:_MODES_SHOWN]), *cells, strict=True))
        others = len(modes) - len(rows)
        footer = f"The results' random_effects has these and {counted(others, 'other')}." if others else ""
        align = "l" + "r" * modes.shape[1]
        return Table((name, *modes.columns), rows, align, "Conditional modes", footer, lists_clusters=True)

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()
