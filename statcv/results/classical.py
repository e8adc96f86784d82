"""What classical statistics says of models fitted to all rows: nesting, tests, AIC and BIC."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import counted
from statcv.base.quiet import quietly
from statcv.engine import loop
from statcv.engine.rescaled import Rescaled
from statcv.folds.splits import Splits
from statcv.formula.scales import Transform
from statcv.models.formula_model import Sample
from statcv.models.protocol import BoundModel, FitControl
from statcv.models.regression import BasisFit
from statcv.numerics import classical
from statcv.numerics.families import Family

_UNCHANGED = Transform(power=1.0, shift=0.0, slope=1.0, constant=0.0)
_EXACT = 1e-12
_OVERDISPERSED = 1.5
_NO_LIKELIHOOD = "Classical tests need two unpenalised likelihood models, fixed in advance."
_ON_THE_BOUNDARY = (
    "The Poisson model is the negative binomial's limit as its dispersion falls to zero. On that boundary "
    "neither the usual likelihood-ratio test nor Vuong's holds, so take this p-value as rough."
)


@dataclass(frozen=True)
class ClassicalTests:
    """A pair's classical tests. ``reason`` says why it has none, or what to know of those it has.

    ``relation`` is ``"nested"``, ``"same"``, ``"non-nested"``, or ``"undecided"``, as for a tree.
    """

    relation: str
    tests: dict[str, classical.Test] = field(default_factory=dict)
    reason: str = ""

    @property
    def nested(self) -> bool:
        return self.relation in ("nested", "same")


def likelihood_kind(learner: BoundModel) -> str:
    """A ``"mass"``, a ``"density"``, or ``"both"``, as Tweedie's is where the response has zeros."""
    assert learner.family is not None
    if learner.family.is_discrete or learner.response.classes:
        return "mass"
    return "both" if learner.family.name == "tweedie" and not learner.response.y.all() else "density"


class FullFit:
    """A maximum-likelihood model fitted to all rows."""

    def __init__(self, learner: BoundModel, splits: Splits, control: FitControl) -> None:
        self.rescaled = learner if isinstance(learner, Rescaled) else None
        self.transform = self.rescaled.transform if self.rescaled else _UNCHANGED
        inner: Any = self.rescaled.inner if self.rescaled else learner
        self.learner = inner
        self.sample: Sample = self.learner.sample
        self.family: Family = self.learner.family
        self.kind = likelihood_kind(self.learner)
        self.fit = loop.refit(self.learner, splits.rows, replace(control, direct=True))

    @classmethod
    def of(cls, learner: BoundModel, splits: Splits, control: FitControl) -> FullFit | None:
        inner = learner.inner if isinstance(learner, Rescaled) else learner
        if not inner.has_likelihood:
            return None
        whole = cls(learner, splits, control)
        return whole if isinstance(whole.fit, BasisFit) else None

    @property
    def rows(self) -> Positions:
        return self.fit.train

    @property
    def residual_df(self) -> float:
        return self.sample.count(self.rows) - self.fit.rotated_coef.size

    def columns(self) -> Floats:
        return self.fit.basis.rotate(self.fit.coding.matrix(self.rows))

    def vector(self, name: str, default: float) -> Floats:
        values = getattr(self.sample, name)
        return np.full(len(self.rows), default) if values is None else values[self.rows]

    @cached_property
    def log_likelihoods(self) -> Floats:
        """By row, as a density of the response that all the models share."""
        with quietly():
            jacobian = self.rescaled.log_jacobian(self.rows) if self.rescaled else 0.0
            return self.fit.row_log_likelihoods() + jacobian

    @property
    def log_likelihood(self) -> float:
        with quietly():
            return float(self.vector("frequencies", 1.0) @ self.log_likelihoods)

    @property
    def deviance(self) -> float:
        y = self.sample.response.y[self.rows]
        return float(self.vector("weights", 1.0) @ self.family.deviance(y, self.fit.training_mean()))

    @cached_property
    def is_exact(self) -> bool:
        """Whether the residuals are rounding error, so that no dispersion can be estimated."""
        if self.kind == "mass":
            return False
        y = self.sample.response.y[self.rows]
        residual = np.abs(y - self.fit.training_mean()).max()
        return self.residual_df <= 0 or bool(residual <= _EXACT * (np.ptp(y) or abs(y[0])))

    def criteria(self) -> tuple[float, float]:
        """AIC and BIC. As in R, an estimated dispersion counts as a parameter."""
        count, minus_twice = self.fit.parameter_count(), -2 * self.log_likelihood
        return minus_twice + 2 * count, minus_twice + math.log(self.sample.count(self.rows)) * count

    def _same(self, other: FullFit, name: str) -> bool:
        return np.array_equal(self.rows, other.rows) and _equal(self.vector(name, 1), other.vector(name, 1))

    def is_comparable(self, other: FullFit) -> bool:
        """Whether the two likelihoods are finite, of one kind, and describe the same observations."""
        finite = all(math.isfinite(each.log_likelihood) and not each.is_exact for each in (self, other))
        same = self._same(other, "weights" if self.kind == "mass" else "frequencies")
        return self.kind == other.kind and same and finite

    def has_family_of(self, other: FullFit) -> bool:
        """Whether the two have the same family, link and weights."""
        same_weights = self._same(other, "weights") and self._same(other, "frequencies")
        return self.family.key == other.family.key and same_weights

    def units_of(self, other: FullFit) -> tuple[float, float] | None:
        """The slope and constant that turn this response into the other's, if that leaves the model as it is.

        It does for least squares, where ``log10(y)`` and ``log(y)`` are one response.
        """
        if _equal(self.sample.response.y, other.sample.response.y):
            return 1.0, 0.0
        own, theirs = self.transform, other.transform
        if not self.family.is_linear or own.power != theirs.power:
            return None
        if own.shift != theirs.shift and not own.is_linear:
            return None
        slope = theirs.slope / own.slope
        return slope, float(np.mean(other.sample.response.y - slope * self.sample.response.y))

    def has_span_within(self, other: FullFit) -> bool:
        """Whether the other can give every linear predictor that this one can."""
        units = self.units_of(other)
        if units is None or self.fit.rotated_coef.size > other.fit.rotated_coef.size:
            return False
        own, theirs = units[0] * self.vector("offset", 0.0), other.vector("offset", 0.0)
        shift = np.zeros_like(own) if _equal(own, theirs) else own - theirs
        size = np.abs(other.sample.response.y).max()
        shift += units[1] if abs(units[1]) > _EXACT * size else 0.0
        return classical.lies_within(np.column_stack([self.columns(), shift]), other.columns())


def _equal(a: Floats, b: Floats) -> bool:
    return np.allclose(a, b, 1e-12, 0)


def relation(a: FullFit | None, b: FullFit | None) -> str:
    if a is None or b is None:
        return "undecided"
    small, large = _by_size(a, b)
    with quietly():
        if small.has_family_of(large) and small.has_span_within(large):
            return "same" if small.fit.rotated_coef.size == large.fit.rotated_coef.size else "nested"
        return "undecided" if _is_limit_of(a, b) or _is_limit_of(b, a) else "non-nested"


def _by_size(a: FullFit, b: FullFit) -> tuple[FullFit, FullFit]:
    return (a, b) if a.fit.rotated_coef.size <= b.fit.rotated_coef.size else (b, a)


def classical_tests(a: FullFit | None, b: FullFit | None, splits: Splits) -> ClassicalTests:
    found = relation(a, b)
    if a is None or b is None:
        return ClassicalTests(found, reason=_NO_LIKELIHOOD)
    if found == "same":
        return ClassicalTests(found, reason="They are the same model, spelled differently.")
    with quietly():
        obstacle = _obstacle(a, b, splits)
        if obstacle:
            return ClassicalTests(found, reason=obstacle)
        return _nested(*_by_size(a, b)) if found == "nested" else _not_nested(a, b, found)


def _obstacle(a: FullFit, b: FullFit, splits: Splits) -> str:
    if splits.unit != "row":
        plan = "groups" if splits.unit == "group" else "forward folds"
        return f"Classical tests assume independent rows, and are withheld with {plan}."
    if not (a.fit.is_regular and b.fit.is_regular):
        return "A fit to all rows is not a regular maximum, so classical tests do not hold."
    if a.is_exact or b.is_exact:
        return "A model fits exactly, which leaves no error to test against."
    return ""


def _nested(small: FullFit, large: FullFit) -> ClassicalTests:
    df = large.fit.rotated_coef.size - small.fit.rotated_coef.size
    if large.kind == "mass":
        test = classical.likelihood_ratio(large.log_likelihood - small.log_likelihood, df)
        return ClassicalTests(
            "nested", {"LR": test}, f"LR has {counted(df, 'degree')} of freedom.{_overdispersion(large)}"
        )
    slope, _ = small.units_of(large) or (1.0, 0.0)
    drop, free = slope**2 * small.deviance - large.deviance, large.residual_df
    test = classical.f_test(drop, df, float(large.fit.dispersion()), free)
    return ClassicalTests("nested", {"F": test}, f"F has {df} and {free:,.10g} degrees of freedom.")


def _overdispersion(whole: FullFit) -> str:
    """A warning where the family fixes the variance of counts, and they vary far more."""
    is_fixed = whole.family.name == "poisson" or whole.sample.response.trials is not None
    ratio = float(whole.fit.dispersion()) if is_fixed and whole.residual_df > 0 else 1.0
    if not ratio > _OVERDISPERSED:
        return ""
    return f" The counts vary {ratio:.1f} times as much as the model allows, so its p-value is too small."


def _not_nested(a: FullFit, b: FullFit, found: str) -> ClassicalTests:
    if not a.is_comparable(b):
        return ClassicalTests(
            found, reason="Their likelihoods are not comparable, so Vuong's test does not apply either."
        )
    tests = {"Vuong": classical.vuong(a.log_likelihoods - b.log_likelihoods, a.vector("frequencies", 1.0))}
    if found == "undecided":
        return ClassicalTests(found, tests, _ON_THE_BOUNDARY)
    plain = a.family.is_linear and a.has_family_of(b) and a.sample.frequencies is None
    if plain and _equal(a.learner.linear_target(a.rows), b.learner.linear_target(b.rows)):
        root = np.sqrt(a.vector("weights", 1.0))
        y = a.learner.linear_target(a.rows) * root
        tests |= classical.j_and_cox(y, a.columns() * root[:, None], b.columns() * root[:, None])
    return ClassicalTests(found, tests)


def _is_limit_of(poisson: FullFit, other: FullFit) -> bool:
    families = (poisson.family.key, other.family.key)
    is_pair = families == (("poisson", "log", None), ("negative_binomial", "log", None))
    return is_pair and poisson.has_span_within(other)
