"""What classical statistics says of models fitted to all rows: nesting, tests, AIC and BIC."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from statcv.arrays import Floats
from statcv.engine import loop
from statcv.folds.splits import Splits
from statcv.inference import classical
from statcv.models.protocol import Job, Learner
from statcv.models.regression import BasisFit
from statcv.models.rescaled import Rescaled
from statcv.quiet import quietly


@dataclass(frozen=True)
class Contrast:
    """A pair's classical tests; or, in ``reason``, why it has none."""

    nested: bool
    tests: dict[str, classical.Test] = field(default_factory=dict)
    reason: str = ""


class WholeFit:
    """A maximum-likelihood model fitted to all rows."""

    def __init__(self, learner: Learner, splits: Splits, job: Job) -> None:
        self.transform = learner.transform if isinstance(learner, Rescaled) else None
        self.original = learner.response.y
        self.learner: Any = learner.inner if isinstance(learner, Rescaled) else learner
        self.sample, self.family = self.learner.sample, self.learner.family
        self.fit = loop.refit(self.learner, splits.rows, replace(job, direct=True))
        self.rows = self.fit.train

    @classmethod
    def of(cls, learner: Learner, splits: Splits, job: Job) -> WholeFit | None:
        inner = learner.inner if isinstance(learner, Rescaled) else learner
        if not inner.has_likelihood:
            return None
        whole = cls(learner, splits, job)
        return whole if isinstance(whole.fit, BasisFit) else None

    def columns(self) -> Floats:
        return self.fit.basis.rotate(self.fit.coding.matrix(self.rows))

    def vector(self, name: str, default: float) -> Floats:
        values = getattr(self.sample, name)
        return np.full(len(self.rows), default) if values is None else values[self.rows]

    @cached_property
    def log_likelihoods(self) -> Floats:
        """By row, as a density of the response that all the models share."""
        with quietly():
            jacobian = (
                0.0 if self.transform is None else self.transform.log_jacobian(self.original[self.rows])
            )
            return self.fit.row_log_likelihoods() + jacobian

    @property
    def log_likelihood(self) -> float:
        return float(self.vector("frequencies", 1.0) @ self.log_likelihoods)

    @property
    def deviance(self) -> float:
        y = self.sample.response.y[self.rows]
        return float(self.vector("weights", 1.0) @ self.family.deviance(y, self.fit.training_mean()))

    def criteria(self) -> tuple[float, float]:
        """AIC and BIC. As in R, an estimated dispersion counts as a parameter."""
        count, misfit = self.fit.parameter_count(), -2 * self.log_likelihood
        return misfit + 2 * count, misfit + math.log(self.sample.count(self.rows)) * count

    def _same(self, other: WholeFit, name: str) -> bool:
        return np.array_equal(self.rows, other.rows) and np.allclose(
            self.vector(name, 1), other.vector(name, 1), 1e-12, 0
        )

    def is_comparable(self, other: WholeFit) -> bool:
        """Whether the two likelihoods describe the same observations, and are both masses or both densities."""
        discrete = [each.family.is_discrete or bool(each.sample.response.classes) for each in (self, other)]
        finite = math.isfinite(self.log_likelihood) and math.isfinite(other.log_likelihood)
        same = self._same(other, "weights" if discrete[0] else "frequencies")
        return discrete[0] == discrete[1] and same and finite

    def has_response_of(self, other: WholeFit) -> bool:
        """Whether the two model the same values with the same family, link and weights."""
        same_values = np.allclose(self.sample.response.y, other.sample.response.y, 1e-12, 0)
        return same_values and self.family.key == other.family.key and self._same(other, "weights")

    def lies_within(self, other: WholeFit) -> bool:
        if self.fit.gamma.size > other.fit.gamma.size or not self.has_response_of(other):
            return False
        shift = self.vector("offset", 0.0) - other.vector("offset", 0.0)
        if np.allclose(self.vector("offset", 0.0), other.vector("offset", 0.0), 1e-12, 0):
            shift[:] = 0.0
        return classical.lies_within(np.column_stack([self.columns(), shift]), other.columns())


def contrast(a: WholeFit | None, b: WholeFit | None, splits: Splits) -> Contrast:
    if a is None or b is None:
        return Contrast(
            False, reason="classical tests need two unpenalised likelihood models, fixed in advance"
        )
    with quietly():
        small, large = (a, b) if a.fit.gamma.size <= b.fit.gamma.size else (b, a)
        nested = small.lies_within(large)
        if splits.unit != "row":
            plan = "groups" if splits.unit == "group" else "forward folds"
            return Contrast(
                nested, reason=f"classical tests assume independent rows, and are withheld with {plan}"
            )
        if not (a.fit.is_regular and b.fit.is_regular):
            return Contrast(
                nested, reason="a fit to all rows is not a regular maximum, so classical tests do not hold"
            )
        return _nested(small, large) if nested else _non_nested(a, b)


def _nested(small: WholeFit, large: WholeFit) -> Contrast:
    df = large.fit.gamma.size - small.fit.gamma.size
    free = large.sample.count(large.rows) - large.fit.gamma.size
    if df == 0:
        return Contrast(True, reason="they are the same model, spelled differently")
    if large.family.is_discrete or large.sample.response.classes:
        return Contrast(
            True, {"LR": classical.likelihood_ratio(large.log_likelihood - small.log_likelihood, df)}
        )
    if free <= 0 or not large.fit.dispersion() > 0:
        return Contrast(True, reason="the larger model fits exactly, which leaves nothing to test against")
    return Contrast(
        True,
        {"F": classical.f_test(small.deviance - large.deviance, df, float(large.fit.dispersion()), free)},
    )


def _non_nested(a: WholeFit, b: WholeFit) -> Contrast:
    if not a.is_comparable(b):
        return Contrast(
            False, reason="their likelihoods are not comparable, so Vuong's test does not apply either"
        )
    tests = {"Vuong": classical.vuong(a.log_likelihoods - b.log_likelihoods, a.vector("frequencies", 1.0))}
    plain = a.family.is_linear and a.has_response_of(b) and a.sample.frequencies is None
    if plain and np.array_equal(a.vector("offset", 0.0), b.vector("offset", 0.0)):
        root = np.sqrt(a.vector("weights", 1.0))
        y = a.learner.linear_target(a.rows) * root
        tests |= classical.j_and_cox(y, a.columns() * root[:, None], b.columns() * root[:, None])
    return Contrast(False, tests)
