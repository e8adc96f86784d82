"""Stepwise selection by AIC or BIC, over whole terms and respecting marginality, as R's ``step``."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statcv.base import checks
from statcv.base.arrays import Positions
from statcv.base.errors import StatcvError
from statcv.formula.binding import Term
from statcv.formula.source import Formula
from statcv.models.formula_model import Sample, SampleLearner
from statcv.models.protocol import BoundModel, Fit, FitControl, Model
from statcv.models.unpenalised import Unpenalised
from statcv.numerics.families import Family

MOST_TERMS = 200


@dataclass(frozen=True, eq=False, repr=False)
class Stepwise(Unpenalised):
    criterion: str = "aic"
    direction: str = "both"

    def settings(self) -> dict[str, Any]:
        family = {"family": self.family.name} if self.family else {}
        return {"criterion": self.criterion, "direction": self.direction, **family, **super().settings()}

    def learner(self, sample: Sample) -> BoundModel:
        if len(sample.design.terms) > MOST_TERMS:
            raise StatcvError(
                f"stepwise takes at most {MOST_TERMS} terms, not {len(sample.design.terms):,}. Use a lasso."
            )
        return Stepper(sample, self)

    def submodel(self, sample: Sample, terms: list[Term]) -> BoundModel:
        return super().learner(replace(sample, design=sample.design.with_terms(terms)))


class Stepper(SampleLearner):
    def __init__(self, sample: Sample, model: Stepwise) -> None:
        full = model.submodel(sample, list(sample.design.terms))
        assert isinstance(full, SampleLearner)
        way = "in both directions" if model.direction == "both" else model.direction
        title = f"{full.title}, stepwise by {model.criterion.upper()} {way} inside each training set"
        super().__init__(sample, title, full.provides, full.family)
        self.model = model

    def fit(self, train: Positions, control: FitControl) -> Fit:
        terms = self.sample.design.terms
        known: dict[frozenset[Term], float] = {}

        def fitted(chosen: frozenset[Term], how: FitControl) -> Any:
            return self.model.submodel(self.sample, [term for term in terms if term in chosen]).fit(
                train, how
            )

        def criterion(chosen: frozenset[Term]) -> float:
            if chosen not in known:
                known[chosen] = self._criterion(fitted(chosen, control))
            return known[chosen]

        current = frozenset(term for term in terms if not term or self.model.direction != "forward")
        if criterion(current) == math.inf:
            raise StatcvError(
                "stepwise needs more rows than coefficients. Use direction='forward', or statcv.lasso."
            )
        while True:
            best = min(self._moves(current), key=criterion, default=current)
            # An aliased term costs nothing and adds nothing; R drops it too.
            slack = 1e-7 if len(best) < len(current) else -1e-7
            if best == current or not criterion(best) <= criterion(current) + slack:
                break
            current = best
        fit = fitted(current, control)
        names = [self.sample.design.term_name(term) for term in terms if term and term in current]
        fit.choice = {"terms": " + ".join(names if () in terms else ["0", *names]) or "1"}
        return fit

    def _moves(self, current: frozenset[Term]) -> Iterator[frozenset[Term]]:
        terms = [term for term in self.sample.design.terms if term]
        for term in terms:
            if term in current:
                needed = any(set(term) < set(other) for other in current)
                if self.model.direction != "forward" and not needed and len(current) > 1:
                    yield current - {term}
            elif self.model.direction != "backward" and all(
                t in current for t in terms if set(t) < set(term)
            ):
                yield current | {term}

    def _criterion(self, fit: Any) -> float:
        if not hasattr(fit, "row_log_likelihoods"):  # the training rows are all of one class
            return 0.0
        count = self.sample.count(fit.train)
        if fit.rotated_coef.size >= count and self.family is not None and not self.family.is_discrete:
            return math.inf  # no residual is left to estimate the dispersion from
        frequencies = 1.0 if self.sample.frequencies is None else self.sample.frequencies[fit.train]
        penalty = 2.0 if self.model.criterion == "aic" else math.log(count)
        return float(-2 * np.sum(frequencies * fit.row_log_likelihoods()) + penalty * fit.parameter_count())


def stepwise(
    formula: str,
    criterion: str = "aic",
    direction: str = "both",
    *,
    family: Any = None,
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
) -> Model:
    """A model that selects its terms stepwise, inside each training set.

    Terms come and go whole, and none leaves while an interaction needs it.

    Parameters
    ----------
    formula : str
        The full model.
    criterion : {"aic", "bic"}
    direction : {"both", "backward", "forward"}
        The first two start from the full model, as R's ``step`` does; the last from the intercept.
    family, weights, offset, exposure
        As in `glm`.

    Examples
    --------
    >>> import statcv
    >>> model = statcv.stepwise("mpg ~ weight + year + displacement", criterion="bic")
    >>> set(statcv.cv(model, statcv.datasets.load("auto")).choices["terms"])
    {'weight + year'}
    """
    return Stepwise(
        "stepwise",
        Formula.capture(formula),
        checks.one_of(criterion, "criterion", ("aic", "bic")),
        checks.one_of(direction, "direction", ("both", "backward", "forward")),
        family=None if family is None else Family.read(family),
        weights=weights,
        offset=offset,
        exposure=exposure,
    )
