"""Stepwise selection by AIC or BIC, over whole terms and respecting marginality, as R's ``step``."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from statcv.base import checks
from statcv.base.errors import StatcvError, listing
from statcv.base.notes import Note
from statcv.formula.model import FormulaModel, formula_model
from statcv.models.bare import Automatic
from statcv.models.from_statsmodels.imported import from_statsmodels, is_statsmodels
from statcv.models.glm.regression import Regression
from statcv.models.shortcuts import subsets
from statcv.numerics.families import Family
from statcv.protocol.capabilities import HasCheck, HasLikelihood
from statcv.protocol.method import FitControl, Fitted, Method, Task
from statcv.protocol.model import Model
from statcv.protocol.training import Term, Training
from statcv.responses.response import Response

MOST_TERMS = 200
_TIE = 1e-7


@dataclass(frozen=True, eq=False)
class Stepwise(Method):
    """The method that chooses terms step by step.

    ``inner`` fits each set of terms. Any method whose fit has a likelihood will do.
    """

    criterion: str
    direction: str
    inner: Method = field(repr=False)
    inner_kind: str = field(default="", repr=False)
    """The kind of the model that the user gave in place of a formula."""

    @property
    def name(self) -> str:
        return self.inner_kind and f"stepwise {self.inner_kind}"

    @property
    def default_metric(self) -> str:
        return self.inner.default_metric

    @property
    def order(self) -> tuple[object, ...] | None:
        return self.inner.order

    @property
    def cause(self) -> int | str | None:
        return self.inner.cause

    @property
    def form(self) -> str:
        return self.inner.form

    @property
    def ratio(self) -> str:
        return self.inner.ratio

    @property
    def null(self) -> Method | None:
        return self.inner.null

    def check(self, rows: Training) -> list[Note]:
        if rows.is_sample:
            raise StatcvError(
                f"Sampling weights leave a model no {self.criterion.upper()} for stepwise to select by. "
                "Use statcv.lasso or statcv.best_of, which select by cross-validation. If the weights are "
                "counts of rows, give them as freq_weights= to a model inside stepwise."
            )
        if isinstance(self.inner, HasCheck):
            return self.inner.check(rows)
        return []

    @property
    def responses(self) -> frozenset[str]:
        return self.inner.responses

    @property
    def accepts(self) -> frozenset[str]:
        return self.inner.accepts

    @property
    def absorbs(self) -> bool:
        return self.inner.absorbs

    def suited_to(self, task: Task) -> Method:
        inner = self.inner.suited_to(task)
        if not inner.has_likelihood:  # The parts that called for this method are then refused.
            inner = self.inner.suited_to(replace(task, roles=frozenset()))
        return replace(self, inner=inner, family=inner.family)

    def title(self, response: Response) -> str:
        way = "in both directions" if self.direction == "both" else self.direction
        how = f"stepwise by {self.criterion.upper()} {way} inside each training set"
        return f"{self.inner.title(response)}, {how}"

    def predicts(self, response: Response) -> frozenset[str]:
        return self.inner.predicts(response)

    def settings(self) -> dict[str, object]:
        own = self.inner.settings() if self.inner_kind else {"family": self.family and self.family.name}
        return {**self.arguments(), **own}

    def fit(self, train: Training, control: FitControl) -> Fitted:
        terms = train.predictors.columns.terms
        if len(terms) > MOST_TERMS:
            raise StatcvError(f"stepwise takes at most {MOST_TERMS} terms, not {len(terms):,}. Use a lasso.")

        def restricted(chosen: frozenset[Term]) -> Training:
            return replace(train, predictors=train.predictors.with_terms([t for t in terms if t in chosen]))

        refitted = functools.cache(lambda chosen: self._criterion(restricted(chosen), control))
        is_linear = isinstance(self.inner, Regression) and self.family is not None and self.family.is_linear
        quick = None
        if is_linear and control.allow_shortcut and not train.predictors.columns.absorbed_count:
            quick = subsets.information_criterion(train, self._penalty(train.count))

        def criterion(chosen: frozenset[Term]) -> float:
            if quick:
                return quick(chosen, current)
            return refitted(chosen)

        margins = {term: {t for t in terms if len(t) < len(term) and set(t) < set(term)} for term in terms}
        current = frozenset(term for term in terms if not term or self.direction != "forward")
        if criterion(current) == math.inf:
            raise StatcvError(
                "stepwise needs more rows than coefficients. Use direction='forward', or statcv.lasso."
            )
        while True:
            moves = {move: criterion(move) for move in self._moves(current, margins)}
            now = criterion(current)
            least = min(moves.values(), default=math.inf)
            tie = _TIE * (1 + 1e-4 * abs(now))
            best = next((move for move, value in moves.items() if value <= least + tie), current)
            # An aliased term costs nothing and adds nothing; R drops it too.
            if best == current or not least <= now + (tie if len(best) < len(current) else -tie):
                break
            current = best
        fit = self.inner.fit(restricted(current), control)
        fit.terms = tuple(term for term in terms if term in current)
        names = [terms[term] for term in fit.terms if term]
        fit.choice = {"terms": " + ".join(names if () in terms else ["0", *names]) or "1"}
        return fit

    def _moves(self, current: frozenset[Term], margins: dict[Term, set[Term]]) -> Iterator[frozenset[Term]]:
        """The sets one step away, in the order that settles ties: drop the last term, else add the first."""
        needed = {margin for term in current for margin in margins[term]}
        for term in reversed([term for term in margins if term and term in current]):
            if self.direction != "forward" and len(current) > 1 and term not in needed:
                yield current - {term}
        for term in (term for term in margins if term not in current and self.direction != "backward"):
            if margins[term] <= current:
                yield current | {term}

    def _penalty(self, size: float) -> float:
        if self.criterion == "aic":
            return 2.0
        return math.log(size)

    def _criterion(self, train: Training, control: FitControl) -> float:
        fit = self.inner.fit(train, replace(control, wanted=frozenset()))
        assert isinstance(fit, HasLikelihood)
        if fit.df(train) >= train.count and self.family is not None and not self.family.is_discrete:
            return math.inf  # no residual is left to estimate the dispersion from
        likelihood = fit.likelihood(train)
        penalty = self._penalty(likelihood.events or train.count)
        return likelihood.deviance(train.frequencies) + penalty * likelihood.parameters


def stepwise(
    formula: str | Model,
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
    formula : str or Model
        The full model: a formula, or a model with a likelihood, such as ``statcv.ordinal(...)``. Random
        terms, strata and the terms after the bar of a zero-inflated or hurdle model always stay.
    criterion : {"aic", "bic"}
    direction : {"both", "backward", "forward"}
        The first two start from the full model, as R's ``step`` does; the last from the intercept.
    family, weights, offset, exposure
        As in `glm`. They are for a formula: a model brings its own.

    Examples
    --------
    >>> import statcv
    >>> model = statcv.stepwise("mpg ~ weight + year + displacement", criterion="bic")
    >>> set(statcv.cv(model, statcv.datasets.load("auto")).choices["terms"])
    {'weight + year'}
    """
    criterion = checks.one_of(criterion, "criterion", ("aic", "bic"))
    direction = checks.one_of(direction, "direction", ("both", "backward", "forward"))
    formula = from_statsmodels(formula) if is_statsmodels(formula) else formula
    if isinstance(formula, Model):
        given = {"family": family, "weights": weights, "offset": offset, "exposure": exposure}
        if own := listing(f"{name}=" for name, value in given.items() if value is not None):
            raise StatcvError(
                f"With a model in place of the formula, give {own} to that model, not to stepwise."
            )
        if not (isinstance(formula, FormulaModel) and formula.method.has_likelihood):
            raise StatcvError(
                f"stepwise needs one unpenalised model with a likelihood, which {formula.name()} is not. "
                "To choose among formulas by cross-validation, use statcv.best_of."
            )
        inner = formula.method
        return replace(
            formula,
            kind="stepwise",
            method=Stepwise(criterion, direction, inner, formula.kind, family=inner.family),
        )
    family = Family.read_or_none(family)
    method = Stepwise(criterion, direction, Automatic(family=family), family=family)
    return formula_model("stepwise", formula, method, weights=weights, offset=offset, exposure=exposure)
