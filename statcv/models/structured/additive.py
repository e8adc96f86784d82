"""Generalised additive models, whose smoothness is chosen by REML in each training set."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from statcv.base.errors import StatcvError
from statcv.base.notes import Note
from statcv.formula.design.layout import MOST_CELLS
from statcv.formula.model import formula_model
from statcv.models.plain import plain_method
from statcv.models.shared.means import family_outputs
from statcv.models.structured import additive_fitting, intercepts
from statcv.models.structured.additive_fit import AdditiveFit
from statcv.models.structured.mixed import Mixed, takes_family
from statcv.models.structured.random_terms import check_clusters, groups_of, refuse_confounded
from statcv.models.structured.smooth_terms import SmoothTerm
from statcv.numerics.families import NEGATIVE_BINOMIAL_NAMES, Family
from statcv.protocol.method import VECTORS, FitControl, Method, Task
from statcv.protocol.model import Model
from statcv.protocol.training import Training
from statcv.responses.response import Response

MOST_COEFFICIENTS = 2_000


@dataclass(frozen=True, eq=False)
class Additive(Method):
    """A GLM with smooth terms, and perhaps random intercepts."""

    responses = frozenset({"numeric", "binary", "trials"})
    accepts = frozenset({*VECTORS, "smooth", "random"})
    name = "gam"

    def suited_to(self, task: Task) -> Method:
        """Settle the family. Without a smooth it is a mixed model or a GLM, which have classical tests."""
        family = self.family or task.default_family
        if task.roles == {"random"} and takes_family(family):
            return Mixed(family=family)
        if task.roles:
            return replace(self, family=family)
        return plain_method(task, self.family)

    def title(self, response: Response) -> str:
        return f"GAM: {self.family}, smoothness by REML"

    def predicts(self, response: Response) -> frozenset[str]:
        return family_outputs(response)

    def settings(self) -> dict[str, object]:
        if self.family:
            return {"family": self.family.name, "link": self.family.link}
        return {}

    def check(self, rows: Training) -> list[Note]:
        columns = rows.predictors.columns
        n = len(rows.predictors)
        terms = [SmoothTerm(part) for part in columns.parts("smooth")]
        widths = {term.name: term.checked_width(rows.predictors) for term in terms}
        if columns.parts("random"):
            self._check_random(rows)
            *smaller, largest = intercepts.by_size(rows.predictors)
            widths |= {part.name: len(groups_of(rows.predictors, part).levels) for part in smaller}
            widths[largest.name] = 0
        total = len(columns.names) + sum(widths.values())
        widest = max(widths, key=widths.__getitem__)
        if total > MOST_COEFFICIENTS or total * n > MOST_CELLS:
            raise StatcvError(
                f"gam would have {total:,} coefficients on {n:,} rows; the limits are {MOST_COEFFICIENTS:,} "
                f"coefficients and {MOST_CELLS:,} cells. Its largest term is {widest}, with "
                f"{widths[widest]:,}. Use a smaller k, fewer terms or fewer levels."
            )
        return [note for term in terms for note in term.on_units(rows.predictors)]

    def _check_random(self, rows: Training) -> None:
        assert self.family is not None
        for part in rows.predictors.columns.parts("random"):
            if part.terms != ((),):
                raise StatcvError(
                    f"Beside a smooth, a random term can only be an intercept, unlike {part.name}. Write "
                    f"(1 | {groups_of(rows.predictors, part).name}); or keep the slopes, and use a spline of "
                    "fixed size such as ns(x, 4)."
                )
        has_mean = self.family.is_linear or self.family.link == "log" or self.family.name == "binomial"
        if not (has_mean and self.family.has_one_maximum):
            raise StatcvError(
                f"Random intercepts cannot have the family {self.family}. Give a positive response the log "
                "link, as in family='gamma', link='log'."
            )
        if rows.frequencies is not None:
            raise StatcvError("Random terms take no freq_weights. Repeat each row as often as it occurs.")
        check_clusters(rows.predictors, not self.family.is_discrete)
        refuse_confounded(rows)

    def fit(self, train: Training, control: FitControl) -> AdditiveFit:
        assert self.family is not None
        return additive_fitting.fit(self.family, train, control)


def gam(
    formula: str,
    family: Any = None,
    link: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    freq_weights: Any = None,
) -> Model:
    """A generalised additive model, as R's ``mgcv::gam(method="REML")``.

    Each smooth's basis, centring and smoothness are learned again from every training set. A bare formula
    with ``s(x)`` is the same model, with the family left to the response.

    Parameters
    ----------
    formula : str
        An R-style formula with terms ``s(x, k=10, bs="tp", by=)``. ``k`` bounds a smooth's flexibility.
        ``bs`` is ``"tp"`` (thin plate), ``"cr"`` (cubic regression) or ``"cc"`` (cyclic). ``by`` is a
        factor, for a curve at each level, or a number that multiplies the curve. ``period=(0, 365)`` states
        a cycle. ``s(x, y)`` and ``te(x, z)`` are surfaces, and ``(1 | g)`` adds random intercepts.
    family, link, weights, offset, exposure, freq_weights
        As in `glm`.

    Examples
    --------
    >>> import statcv
    >>> result = statcv.cv(statcv.gam("mpg ~ s(weight) + year"), statcv.datasets.load("auto"))
    >>> result.final.results().edf.round(1).to_dict()
    {'s(weight)': 4.3}
    """
    if isinstance(family, str) and family.lower() in NEGATIVE_BINOMIAL_NAMES:
        raise StatcvError(
            "Smooths have no negative binomial family. Use family='tweedie', or statcv.negbin with a spline "
            "of fixed size, such as ns(x, 4)."
        )
    vectors = {"weights": weights, "offset": offset, "exposure": exposure, "freq_weights": freq_weights}
    return formula_model("gam", formula, Additive(family=Family.read_or_none(family, link)), **vectors)
