"""What classical statistics says of models fitted to all rows: nesting, tests, AIC and BIC."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from statcv.base.arrays import Codes, Floats
from statcv.base.errors import counted
from statcv.base.quiet import quietly
from statcv.engine.bound import BoundModel, SingleModel
from statcv.engine.fit import FoldFit
from statcv.engine.scoring import RunControl
from statcv.engine.suitability import likelihood_kind
from statcv.folds.splits import Splits
from statcv.numerics.inference import classical
from statcv.protocol.capabilities import HasLikelihood, RandomSpan
from statcv.responses.scales import ResponseScale

_UNCHANGED = ResponseScale(power=1.0, shift=0.0, slope=1.0, constant=0.0)
_EXACT = 1e-12
_OVERDISPERSED = 1.5
_NO_LIKELIHOOD = "Classical tests need two unpenalised likelihood models, fixed in advance."
_ON_THE_BOUNDARY = (
    "The Poisson model is the negative binomial's limit as its dispersion falls to zero. On that boundary "
    "neither the usual likelihood-ratio test nor Vuong's holds, so take this p-value as rough."
)
_NO_EXTRA_ZEROS = (
    "The plain count model is the zero-inflated one's limit as the chance of an extra zero falls to zero. On "
    "that boundary neither the usual likelihood-ratio test nor Vuong's holds, so take this p-value as rough."
)
_ZERO_VARIANCE = (
    " The smaller model has a variance of zero, which is on the boundary, so the p-value is too large: about "
    "twice, for one variance."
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


class FullFit:
    """A maximum-likelihood model fitted to all rows."""

    form = ""

    def __init__(self, model: SingleModel, fit: FoldFit, fitted: HasLikelihood) -> None:
        assert model.family is not None
        self.family = model.family
        self.kind = likelihood_kind(model)
        self.fitted = fitted
        self.rows = fit.encoded.rows
        self.train = fit.train
        self.y = model.frame.response.y
        self.likelihood = fitted.likelihood(self.train)
        self.size = int(fit.fitted.df(self.train))
        self.form = model.method.form
        self.is_imputed = bool(model.frame.right_side.gaps)
        self.residual_df = self.train.count - self.size
        self.transform = model.rescaling.transform if model.rescaling else _UNCHANGED
        # By row, as a density of the response that all the models share.
        self.log_likelihoods = self.likelihood.by_row + (
            model.rescaling.log_jacobian[self.rows] if model.rescaling else 0
        )
        self.log_likelihood = float(self.vector("frequencies", 1.0) @ self.log_likelihoods)

    @classmethod
    def of(cls, model: BoundModel, splits: Splits, control: RunControl) -> FullFit | None:
        if not model.has_likelihood:
            return None
        with quietly():
            fit = model.fit_own_scale(splits.whole, replace(control, wanted=frozenset(), allow_shortcut=True))
            if isinstance(fit.fitted, HasLikelihood):
                return cls(model.members[0], fit, fit.fitted)
            return None

    def span(self) -> classical.Span:
        return classical.Span(self.fitted.span(self.train), self.likelihood.absorbed, self.train.weights)

    def vector(self, name: str, default: float) -> Floats:
        values = getattr(self.train.predictors if name.endswith("offset") else self.train, name)
        if values is None:
            return np.full(len(self.rows), default)
        return values

    @property
    def mean(self) -> Floats:
        return np.asarray(self.likelihood.mean)

    @property
    def deviance(self) -> float:
        return float(self.vector("weights", 1.0) @ self.family.deviance(self.y[self.rows], self.mean))

    @property
    def dispersion(self) -> float:
        return self.family.dispersion(self.y[self.rows], self.mean, self.train.weights, self.residual_df)

    @cached_property
    def is_exact(self) -> bool:
        """Whether the residuals are rounding error, so that no dispersion can be estimated."""
        if self.kind in ("mass", "censored"):
            return False
        y = self.y[self.rows]
        residual = np.abs(y - self.mean).max()
        return self.residual_df <= 0 or bool(residual <= _EXACT * (np.ptp(y) or abs(y[0])))

    def criteria(self) -> tuple[float, float]:
        """AIC and BIC. As in R, an estimated dispersion counts as a parameter."""
        count = self.likelihood.parameters
        minus_twice = -2 * self.log_likelihood
        size = self.likelihood.events or self.train.count
        return minus_twice + 2 * count, minus_twice + math.log(size) * count

    def _same(self, other: FullFit, name: str) -> bool:
        return np.array_equal(self.rows, other.rows) and _equal(self.vector(name, 1), other.vector(name, 1))

    def is_comparable(self, other: FullFit) -> bool:
        """Whether the two likelihoods are finite, of one kind, and describe the same observations."""
        finite = all(math.isfinite(each.log_likelihood) and not each.is_exact for each in (self, other))
        same = self._same(other, "weights" if self.kind in ("mass", "censored") else "frequencies")
        return self.kind == other.kind and same and finite and self.has_risk_sets_of(other)

    def has_risk_sets_of(self, other: FullFit) -> bool:
        """Whether neither likelihood is partial, or both are and have the same strata."""
        own = self.likelihood.strata
        theirs = other.likelihood.strata
        if own is None or theirs is None:
            return own is theirs
        return np.array_equal(own, theirs)

    def has_family_of(self, other: FullFit) -> bool:
        """Whether the two have the same family, link and weights."""
        same_weights = self._same(other, "weights") and self._same(other, "frequencies")
        is_same = (self.family.key, self.form) == (other.family.key, other.form)
        return (is_same or self._is_null_of_ordinal(other)) and same_weights

    def _is_null_of_ordinal(self, other: FullFit) -> bool:
        """Say whether this model has no terms, and so is nested in the other though only one is ordinal.

        With no terms, an ordinal model and any other model of the classes give the same shares.
        """
        has_offset = any(each.train.predictors.offset is not None for each in (self, other))
        return "ordinal" in (self.form, other.form) and not has_offset and not np.ptp(self.span().columns)

    def units_of(self, other: FullFit) -> tuple[float, float] | None:
        """The slope and constant that turn this response into the other's, if that leaves the model as it is.

        It does for least squares, where ``log10(y)`` and ``log(y)`` are one response.
        """
        if _equal(self.y, other.y):
            return 1.0, 0.0
        own = self.transform
        theirs = other.transform
        if not self.family.is_linear or own.power != theirs.power:
            return None
        if own.shift != theirs.shift and not own.is_linear:
            return None
        slope = theirs.slope / own.slope
        return slope, float(np.mean(other.y - slope * self.y))

    def has_span_within(self, other: FullFit) -> bool:
        """Whether the other can give every linear predictor that this one can."""
        units = self.units_of(other)
        if units is None or self.size > other.size:
            return False
        if not all(any(_is_within(a, b) for b in other.likelihood.random) for a in self.likelihood.random):
            return False
        own = units[0] * self.vector("offset", 0.0)
        theirs = other.vector("offset", 0.0)
        shift = np.zeros_like(own) if _equal(own, theirs) else own - theirs
        size = np.abs(other.y).max()
        shift += units[1] if abs(units[1]) > _EXACT * size else 0.0
        span = other.span()
        is_within = span.holds(shift) and span.contains(self.span())
        if self.likelihood.zero_span is None or other.likelihood.zero_span is None:
            return is_within
        shift = self.vector("zero_offset", 0.0) - other.vector("zero_offset", 0.0)
        zero_part = np.column_stack([self.likelihood.zero_span, shift])
        return is_within and classical.Span(other.likelihood.zero_span).holds(zero_part)


def _equal(a: Floats, b: Floats) -> bool:
    return np.allclose(a, b, 1e-12, 0)


def _same_clusters(a: Codes, b: Codes) -> bool:
    return len(np.unique(a)) == len(np.unique(b)) == np.unique([a, b], axis=1).shape[1]


def _is_within(a: RandomSpan, b: RandomSpan) -> bool:
    return _same_clusters(a.codes, b.codes) and classical.Span(b.columns).holds(a.columns)


def relation(a: FullFit | None, b: FullFit | None) -> str:
    if a is None or b is None:
        return "undecided"
    small, large = _by_size(a, b)
    with quietly():
        if not a.has_risk_sets_of(b):
            return "undecided"
        if _is_weibull_with_fixed_scale(small, large):
            return "nested"
        if small.has_family_of(large) and small.has_span_within(large):
            if small.size == large.size:
                return "same"
            return "nested"
        # Two models may fill one column differently, which hides that their formulas are nested.
        is_unsure = (a.is_imputed and b.is_imputed) or _is_limit_of(a, b) or _is_limit_of(b, a)
        if is_unsure:
            return "undecided"
        return "non-nested"


def _by_size(a: FullFit, b: FullFit) -> tuple[FullFit, FullFit]:
    if (a.size, a.likelihood.parameters) <= (b.size, b.likelihood.parameters):
        return (a, b)
    return (b, a)


def _is_weibull_with_fixed_scale(small: FullFit, large: FullFit) -> bool:
    is_pair = (small.family.name, large.family.name) == ("exponential", "weibull")
    return is_pair and small.is_comparable(large) and small.has_span_within(large)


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
        if found == "nested":
            return _nested(*_by_size(a, b))
        return _not_nested(a, b, found)


def _obstacle(a: FullFit, b: FullFit, splits: Splits) -> str:
    if splits.unit != "row" and not _models_units(_by_size(a, b)[1], splits):
        plan = {"group": "groups or clusters", "time": "forward folds", "block": "spatial folds"}[splits.unit]
        return f"Classical tests assume independent rows, and are withheld with {plan}."
    if a.train.is_sample or b.train.is_sample:
        return (
            "Classical tests would count sampling weights as rows, and are withheld. Weights that are counts "
            "of rows belong in freq_weights=."
        )
    if a.is_imputed or b.is_imputed:
        return "Classical tests would take imputed values for observed ones, and are withheld."
    if not (a.likelihood.is_regular and b.likelihood.is_regular):
        return "A fit to all rows is not a regular maximum, so classical tests do not hold."
    if not a.has_risk_sets_of(b):
        return "A partial likelihood can be compared only with that of a Cox model with the same strata."
    if a.is_exact or b.is_exact:
        return "A model fits exactly, which leaves no error to test against."
    return ""


def _models_units(whole: FullFit, splits: Splits) -> bool:
    """Whether a random term allows for the very groups that the run takes as independent."""
    if splits.unit != "group" or splits.units is None:
        return False
    is_fitted = np.isin(splits.held, whole.rows)
    held = np.searchsorted(whole.rows, splits.held[is_fitted])
    units = splits.units[is_fitted]
    return any(_same_clusters(term.codes[held], units) for term in whole.likelihood.random)


def _nested(small: FullFit, large: FullFit) -> ClassicalTests:
    df = large.likelihood.parameters - small.likelihood.parameters
    if large.kind in ("mass", "censored") or large.form or large.likelihood.random:
        test = classical.likelihood_ratio(large.log_likelihood - small.log_likelihood, df)
        remarks = _on_random_terms(small, large) + _overdispersion(large)
        return ClassicalTests("nested", {"LR": test}, f"LR has {counted(df, 'degree')} of freedom.{remarks}")
    slope, _ = small.units_of(large) or (1.0, 0.0)
    drop = slope**2 * small.deviance - large.deviance
    free = large.residual_df
    test = classical.f_test(drop, df, large.dispersion, free)
    return ClassicalTests("nested", {"F": test}, f"F has {df} and {free:,.10g} degrees of freedom.")


def _on_random_terms(small: FullFit, large: FullFit) -> str:
    fewer, more = (sum(term.columns.shape[1] for term in each.likelihood.random) for each in (small, large))
    by_ml = " It compares fits by maximum likelihood, not REML." if more and large.family.is_linear else ""
    return by_ml + _ZERO_VARIANCE * (fewer < more)


def _overdispersion(whole: FullFit) -> str:
    """A warning where the family fixes the variance of counts, and they vary far more."""
    is_fixed = (whole.family.name, whole.form) == ("poisson", "") or whole.train.response.trials is not None
    ratio = whole.dispersion if is_fixed and whole.residual_df > 0 else 1.0
    if not ratio > _OVERDISPERSED:
        return ""
    return f" The counts vary {ratio:.1f} times as much as the model allows, so its p-value is too small."


def _not_nested(a: FullFit, b: FullFit, found: str) -> ClassicalTests:
    if not a.is_comparable(b):
        return ClassicalTests(
            found, reason="Their likelihoods are not comparable, so Vuong's test does not apply either."
        )
    if a.likelihood.random or b.likelihood.random:
        return ClassicalTests(found, reason="Vuong's test needs independent rows, which a mixed model lacks.")
    if a.likelihood.strata is not None:
        return ClassicalTests(
            found, reason="Vuong's test needs a likelihood for each row, which a Cox model does not have."
        )
    counts = a.vector("weights", 1.0) if a.kind == "censored" else np.ones(len(a.rows))  # case weights
    differences = (a.log_likelihoods - b.log_likelihoods) / counts
    tests = {"Vuong": classical.vuong(differences, counts * a.vector("frequencies", 1.0))}
    if found == "undecided":
        return ClassicalTests(found, tests, _ON_THE_BOUNDARY if a.form == b.form else _NO_EXTRA_ZEROS)
    plain = a.family.is_linear and a.has_family_of(b) and a.train.frequencies is None
    if plain and _equal(a.train.less_offset(), b.train.less_offset()):
        tests |= classical.j_and_cox(a.train.less_offset(), a.span(), b.span())
    return ClassicalTests(found, tests)


def _is_limit_of(small: FullFit, other: FullFit) -> bool:
    """Whether it is the other with no overdispersion, with no extra zeros, or with neither."""
    families = (small.family.key, other.family.key)
    forms = (small.form, other.form)
    changes = [
        (families == (("poisson", "log", None), ("negative_binomial", "log", None)), len(set(families)) == 1),
        (forms == ("", "zero-inflated"), len(set(forms)) == 1),
    ]
    is_pair = all(map(any, changes)) and any(is_limit for is_limit, _ in changes)
    return is_pair and small.has_span_within(other)
