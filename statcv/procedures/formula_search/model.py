"""`search`: a model that finds its own formula inside each training set."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statcv.base.errors import StatcvError
from statcv.data.frame import Rows
from statcv.engine.bound import BoundModel, Procedure, SingleModel, bind
from statcv.engine.fit import FoldFit
from statcv.engine.one_scale import on_one_scale
from statcv.engine.scoring import RunControl
from statcv.folds.splits import Subset
from statcv.formula.functions.values import Levels
from statcv.formula.model import FormulaModel
from statcv.formula.model_frame import Binding, Request
from statcv.metrics.builtin import BUILTIN
from statcv.procedures.candidates import Branch
from statcv.procedures.choosing import Chooser
from statcv.procedures.formula_search.draft import Draft
from statcv.procedures.formula_search.frames import of_logged_response, with_draft
from statcv.procedures.formula_search.rounds import Rounds
from statcv.procedures.formula_search.variables import Form, Variables
from statcv.procedures.given import as_model, inherited
from statcv.procedures.search import Search, in_shared_form
from statcv.protocol.model import Model
from statcv.responses.response import Response

MOST_COLUMNS = 5_000
"""A search takes this many columns, where each level of a factor counts as one."""
_MOST_CELLS = 10_000_000
"""With more rows times columns than this, the terms are sought in a sample of the training rows."""
_INNER_FOLDS = 5
_ROWS_PER_COEFFICIENT = 10
"""With fewer rows than this to a coefficient, the model of all the columns is no finalist."""
_FITS_IN_A_SEARCH = 100


@dataclass(frozen=True, eq=False, repr=False)
class FormulaSearch(Procedure):
    """A model whose terms are sought among the columns of its formula."""

    model: FormulaModel

    def name(self, detailed: bool = False) -> str:
        return f"search({self.model.name(detailed)})"

    @property
    def marks_missing(self) -> bool:
        return self.model.marks_missing

    def bind(self, request: Request) -> Binding[BoundModel]:
        binding = bind(self.model, request)

        def build(rows: Rows) -> BoundModel:
            (given,) = binding.build(rows).members
            _check(given)
            by_scale = {"given": given}
            logged = of_logged_response(given)
            if logged is not None:
                by_scale["log"] = logged
            scopes = list(on_one_scale(by_scale, None).values())
            first = scopes[0]
            return BoundFormulaSearch(
                scopes,
                response=first.response,
                description=f"{first.description}, with its terms searched for inside each training set",
                title=f"{first.title}, searched",
                predicts=frozenset.intersection(*(scope.predicts for scope in scopes)),
                notes=first.notes,
                origin=first.origin,
                family=first.family,
                is_weighted=first.is_weighted,
                frequencies=first.frequencies,
                default_metric=first.default_metric,
            )

        return Binding(binding.columns, build, binding.optional)


def _check(model: SingleModel) -> None:
    frame = model.frame
    if not model.has_likelihood:
        raise StatcvError(
            f"search needs a model with a likelihood, and {model.title} has none. Leave out any smooth, "
            "since the search finds curves by itself."
        )
    if () not in frame.right_side.terms:
        raise StatcvError("search needs an intercept. Leave the 0 or the - 1 out of the formula.")
    if frame.is_sample:
        raise StatcvError(
            "Sampling weights leave a model no likelihood to search by. Use statcv.lasso or statcv.best_of, "
            "which select by cross-validation. If the weights are counts of rows, give them as freq_weights=."
        )
    if _column_count(model) > MOST_COLUMNS:
        raise StatcvError(
            f"search takes at most {MOST_COLUMNS:,} columns and levels of factors, not "
            f"{_column_count(model):,}. Leave some out, or use statcv.lasso."
        )


def _column_count(model: SingleModel) -> int:
    frame = model.frame
    values = [
        frame.design.values[position] for position in {p for term in frame.right_side.terms for p in term}
    ]
    return sum(len(value.levels if isinstance(value, Levels) else value.columns) for value in values)


@dataclass(frozen=True, eq=False)
class BoundFormulaSearch(BoundModel):
    """A formula search on the rows of a run. ``scopes`` has the user's model on each scale."""

    scopes: list[BoundModel]

    @property
    def submodels(self) -> list[BoundModel]:
        return self.scopes

    @property
    def members(self) -> list[SingleModel]:
        return [member for scope in self.scopes for member in scope.members]

    @property
    def fit_count(self) -> int:
        return _FITS_IN_A_SEARCH

    def with_submodels(self, change: Callable[[BoundModel], BoundModel]) -> BoundModel:
        return replace(self, scopes=[change(scope) for scope in self.scopes])

    def in_order(self, response: Response) -> BoundModel:
        return replace(self.with_submodels(lambda scope: scope.in_order(response)), response=response)

    def fit_own_scale(self, train: Subset, control: RunControl) -> FoldFit:
        finalists = []
        start = Draft()
        for scope in self.members:
            drafts = _drafts(scope, _sample(scope, train, control.seed), control, start)
            finalists += [with_draft(scope, draft) for draft in drafts]
            start = drafts[-1].straightened()  # Most of the columns that matter on one scale do on another.
        fit = self._best_of(finalists, train, control).fit(train, control)
        fit.fitted.choice = {"model": fit.frame.text}
        return in_shared_form(fit, self.response, self.predicts, control)

    def _best_of(self, finalists: list[SingleModel], train: Subset, control: RunControl) -> BoundModel:
        """Choose among the finalists by cross-validation, on the scale that is scored."""
        if len(finalists) == 1:
            return finalists[0]
        branches = [Branch({"model": model.frame.text}, model) for model in finalists]
        metric = BUILTIN["log_loss"] if self.response.classes else None
        choice = Search.of(branches, Chooser(), _INNER_FOLDS, metric, (self.description, self.title))
        return finalists[choice.chooser.choose(choice.evaluated(train, control).candidates)]


def _sample(scope: SingleModel, train: Subset, seed: int) -> Subset:
    most = _MOST_CELLS // max(_column_count(scope), 100)
    if len(train.rows) <= most:
        return train
    chosen = np.sort(np.random.default_rng(seed).choice(len(train.rows), most, replace=False))
    return Subset(train.rows[chosen], None if train.frequencies is None else train.frequencies[chosen])


def _drafts(scope: SingleModel, rows: Subset, control: RunControl, start: Draft) -> list[Draft]:
    """Return the finalists on one scale. The last is the draft that the search ends with.

    A likelihood cannot see that a term leans on a few groups or on one period, but held-out rows can. So
    plainer drafts compete with that one, and so does the model with every variable as it is.
    """
    encoded = scope.frame.training_rows(rows)
    train = scope.frame.with_response(encoded)
    if len(train.response.present_classes()) == 1:
        return [Draft()]
    variables = Variables.of(encoded)
    found = Rounds(scope.method, train, variables, control).run(start)
    drafts = [found.straightened(), found.without_interactions()]
    width = sum(variable.width for variable in variables.by_position.values())
    coefficients = width * max(len(train.response.classes) - 1, 1)
    if found.entries and coefficients * _ROWS_PER_COEFFICIENT <= train.count:
        drafts.append(Draft(tuple((position, Form()) for position in variables.by_position)))
    rivals = [draft for draft in dict.fromkeys(drafts) if draft != found]
    return [*rivals, found]


def search(model: Any) -> Model:
    """A model that searches for its own formula, inside each training set.

    From the formula's columns it chooses which to keep, which to log, which need a curve, and which pairs
    interact. It also decides whether to log a positive response, whose predictions stay in its own units.
    Cross-validation repeats the whole search in each fold, so its error allows for the searching.

    Parameters
    ----------
    model : str, Model, or statsmodels model or results
        A formula with the columns on offer, such as ``"y ~ ."``, or an unpenalised model of one, such as
        ``statcv.glm(..., family="poisson")``. Random terms, strata, offsets and the terms after the bar of
        a zero-inflated or hurdle model always stay.

    Examples
    --------
    >>> import statcv
    >>> model = statcv.search("mpg ~ horsepower")
    >>> statcv.fit(model, statcv.datasets.load("auto")).formula
    'mpg ~ rcs(log(horsepower), 5)'
    """
    given = as_model(model)
    if not (isinstance(given, FormulaModel) and given.method.has_likelihood):
        raise StatcvError(
            f"search needs one unpenalised model with a likelihood, which {given.name()} is not. Give it a "
            "formula, or a model such as statcv.glm or statcv.cox."
        )
    return FormulaSearch(given, **inherited([given]))
