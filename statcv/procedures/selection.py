"""`tuned` and `best_of`: a search, as a model."""

from __future__ import annotations

import copy
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from statcv.base import checks
from statcv.base.errors import StatcvError, listing
from statcv.data.frame import Rows
from statcv.engine.bound import BoundModel, Procedure, bind
from statcv.engine.one_scale import on_one_scale
from statcv.engine.run import each
from statcv.formula.model import FormulaModel
from statcv.formula.model_frame import Binding, Request
from statcv.metrics.custom import read_metrics
from statcv.procedures.candidates import Branch
from statcv.procedures.choosing import Chooser
from statcv.procedures.given import as_model, as_models, inherited
from statcv.procedures.grid import Grid, check_names
from statcv.procedures.search import Search
from statcv.protocol.capabilities import PathMethod
from statcv.protocol.model import Model


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Selection(Procedure):
    """A model that includes a search among candidates.

    ``k`` and ``metric`` are those of the inner cross-validation.
    """

    k: int | None = None
    metric: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "metric", copy.copy(self.metric))
        if self.k is not None:
            checks.whole(self.k, "k", 2)
        if self.metric is not None:
            read_metrics(self.metric)

    @abstractmethod
    def _words(self, branches: list[Branch]) -> tuple[str, str]:
        """The description and the title of the search."""

    def _bind(
        self,
        variants: list[tuple[dict[str, Any], Model]],
        chooser: Chooser,
        shared: tuple[tuple[float, ...] | None, tuple[float, ...]],
        request: Request,
    ) -> Binding[BoundModel]:
        failures: dict[int, StatcvError] = {}
        bindings = each(dict(enumerate(variants)), lambda variant: bind(variant[1], request), failures)

        def build(rows: Rows) -> BoundModel:
            failed = dict(failures)
            models = on_one_scale(each(bindings, lambda binding: binding.build(rows), failed), None)
            branches = [
                Branch(v[0], models.get(place) or failed[place], *shared) for place, v in enumerate(variants)
            ]
            metric = None if self.metric is None else read_metrics(self.metric)[0]
            return Search.of(branches, chooser, self.k, metric, self._words(branches))

        columns = [column for binding in bindings.values() for column in binding.columns]
        return Binding(columns, build, [each for binding in bindings.values() for each in binding.optional])


@dataclass(frozen=True, eq=False, repr=False)
class Tuned(Selection):
    """A model whose settings are tuned within each training set.

    ``arguments`` are the grid, rule and order as given. ``implicit`` marks a path without an alpha.
    """

    grid: Grid
    arguments: dict[str, Any]
    implicit: bool = False

    def name(self, detailed: bool = False) -> str:
        if self.implicit:
            return self.grid.model.name(detailed)
        details = f", {listing(self.grid.chooser.grid)}, rule={self.grid.chooser.rule}" if detailed else ""
        return f"tuned({self.grid.model.name(detailed)}{details})"

    @property
    def takes_missing(self) -> bool:
        return all(model.takes_missing for _, model in self.grid.variants)

    @property
    def marks_missing(self) -> bool:
        return self.grid.model.marks_missing

    def bind(self, request: Request) -> Binding[BoundModel]:
        check_names(self.grid, request.frame)
        return self._bind(
            self.grid.variants, self.grid.chooser, (self.grid.alphas, self.grid.thresholds), request
        )

    def outline(self, branches: list[Branch]) -> tuple[str, str]:
        """The formula and the kind of fit, with the settings that all candidates share."""
        model = next(branch.model.members[0] for branch in branches if isinstance(branch.model, BoundModel))
        method = self.grid.model.method.suited_to(model.frame.task)
        return model.frame.describe(method, hidden=self.grid.chooser.grid)

    def _words(self, branches: list[Branch]) -> tuple[str, str]:
        (text, title) = self.outline(branches)
        chooser = self.grid.chooser
        how = " by the one-SE rule" if chooser.rule == "1se" else ""
        return (
            f"{text} ({title}), with {listing(chooser.grid)} tuned{how} inside each training set",
            f"{title}, tuned",
        )


@dataclass(frozen=True, eq=False, repr=False)
class BestOf(Selection):
    """A model that chooses the best of several within each training set."""

    models: dict[str, Model]

    def name(self, detailed: bool = False) -> str:
        return f"best_of({'; '.join(self.models) if detailed else f'{len(self.models)} models'})"

    @property
    def takes_missing(self) -> bool:
        return all(model.takes_missing for model in self.models.values())

    @property
    def marks_missing(self) -> bool:
        return any(model.marks_missing for model in self.models.values())

    def bind(self, request: Request) -> Binding[BoundModel]:
        variants = [({"model": name}, complete(model)) for name, model in self.models.items()]
        return self._bind(variants, Chooser(), (None, ()), request)

    def _words(self, branches: list[Branch]) -> tuple[str, str]:
        for name, branch in zip(self.models, branches, strict=True):
            if isinstance(branch.model, StatcvError):
                raise StatcvError(f"best_of cannot use {name!r}. {branch.model}") from branch.model
        description = f"the best of {listing(map(repr, self.models), 4)}, chosen inside each training set"
        return description, description


def complete(model: Model) -> Model:
    """A ridge, lasso or tree without an alpha is tuned inside each training set."""
    if (
        isinstance(model, FormulaModel)
        and isinstance(model.method, PathMethod)
        and model.method.alpha is None
    ):
        return Tuned(Grid.read(model, None, "min", None), {}, implicit=True)
    return model


def tuned(
    model: Any,
    grid: Any = None,
    rule: str = "min",
    *,
    simplest: Any = None,
    k: int | None = None,
    metric: Any = None,
) -> Model:
    """A model that tunes itself. Cross-validating it is nested cross-validation.

    The whole search is repeated inside every training set, so its error is free of the optimism of
    `tune`'s winning score. The inner folds keep the run's groups, strata and time order.

    Parameters
    ----------
    model, grid, rule, simplest
        As in `tune`.
    k : int, optional
        The number of inner folds: 10, or 5 under forward folds.
    metric : optional
        What the inner search ranks by. By default, the run's first metric; if the run names none
        either, the metric that `tune` would use.

    Examples
    --------
    >>> import statcv
    >>> model = statcv.tuned("mpg ~ poly(horsepower, d)", grid={"d": [1, 2]})
    >>> statcv.cv(model, statcv.datasets.load("auto"), k=3).choices["d"].tolist()
    [2, 2, 2]
    """
    read = Grid.read(as_model(model), grid, rule, simplest)
    given = {name: list(values) for name, values in read.chooser.grid.items() if values} or None
    arguments = {"grid": given, "rule": rule, "simplest": simplest and dict(simplest)}
    return Tuned(read, arguments, k=k, metric=metric, **inherited([read.model]))


def best_of(models: Any, *, k: int | None = None, metric: Any = None) -> Model:
    """A model that picks the best of several by cross-validation inside each training set.

    Parameters
    ----------
    models : list or dict
        As in `compare`.
    k, metric
        As in `tuned`.

    Examples
    --------
    >>> import statcv
    >>> model = statcv.best_of(["mpg ~ weight", "mpg ~ acceleration"])
    >>> set(statcv.cv(model, statcv.datasets.load("auto")).choices["model"])
    {'mpg ~ weight'}
    """
    named = as_models(models)
    return BestOf(named, k=k, metric=metric, **inherited(named.values()))
