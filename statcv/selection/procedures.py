"""`tuned` and `best_of`: a search, as a model."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from statcv.base import checks
from statcv.base.errors import StatcvError, listing
from statcv.data.frame import Rows
from statcv.engine.rescaled import on_one_scale
from statcv.engine.run import each
from statcv.metrics.custom import read_metrics
from statcv.models.protocol import Binding, BoundModel, Model, Request
from statcv.selection.given import Intake
from statcv.selection.grid import Grid, check_names
from statcv.selection.labels import outline
from statcv.selection.search import Branch, Chooser, Search


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Procedure(Model):
    """``k`` and ``metric`` are those of the inner cross-validation."""

    k: int | None = None
    metric: Any = None
    frames: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "metric", copy.copy(self.metric))
        if self.k is not None:
            checks.whole(self.k, "k", 2)
        if self.metric is not None:
            read_metrics(self.metric)

    def _bind(
        self,
        variants: list[tuple[dict[str, Any], Model]],
        request: Request,
        search: Callable[..., BoundModel],
    ) -> Binding:
        failures: dict[int, StatcvError] = {}
        bindings = each(dict(enumerate(variants)), lambda variant: variant[1].bind(request), failures)

        def build(rows: Rows) -> BoundModel:
            failed = dict(failures)
            learners = on_one_scale(each(bindings, lambda binding: binding.build(rows), failed), None)
            found = {**failed, **learners}
            rule = None if self.metric is None else read_metrics(self.metric)[0]
            return search([(settings, found[place]) for place, (settings, _) in enumerate(variants)], rule)

        return Binding([column for binding in bindings.values() for column in binding.columns], build)


@dataclass(frozen=True, eq=False, repr=False)
class Tuned(Procedure):
    """``arguments`` are the grid, rule and order as given. ``implicit`` marks a path without an alpha."""

    model: Model
    grid: Grid
    arguments: dict[str, Any]
    implicit: bool = False

    def name(self, detailed: bool = False) -> str:
        if self.implicit:
            return self.model.name(detailed)
        details = f", {listing(self.grid.chooser.grid)}, rule={self.grid.chooser.rule}" if detailed else ""
        return f"tuned({self.model.name(detailed)}{details})"

    def bind(self, request: Request) -> Binding:
        check_names(self.model, self.grid, request.frame)
        return self._bind(self.grid.variants, request, self._search)

    def _search(self, found: list[tuple[dict[str, Any], Any]], rule: Any) -> BoundModel:
        chooser = self.grid.chooser
        branches = [Branch(settings, learner, self.grid.alphas) for settings, learner in found]
        how = " by the one-SE rule" if chooser.rule == "1se" else ""
        subject = f"{self.outline(branches)}, with {listing(chooser.grid)}"
        return Search(branches, chooser, f"{subject} tuned{how} inside each training set", self.k, rule)

    def outline(self, branches: list[Branch]) -> str:
        learner = next(branch.learner for branch in branches if isinstance(branch.learner, BoundModel))
        return outline(self.model, learner, self.grid.chooser.grid)


@dataclass(frozen=True, eq=False, repr=False)
class BestOf(Procedure):
    models: dict[str, Model]

    def name(self, detailed: bool = False) -> str:
        return f"best_of({'; '.join(self.models) if detailed else f'{len(self.models)} models'})"

    def bind(self, request: Request) -> Binding:
        variants = [({"model": name}, complete(model)) for name, model in self.models.items()]
        return self._bind(variants, request, self._search)

    def _search(self, found: list[tuple[dict[str, Any], Any]], rule: Any) -> BoundModel:
        for settings, learner in found:
            if isinstance(learner, StatcvError):
                raise StatcvError(f"best_of cannot use {settings['model']!r}. {learner}") from learner
        description = f"the best of {listing(map(repr, self.models), 4)}, chosen inside each training set"
        return Search([Branch(*pair) for pair in found], Chooser(), description, self.k, rule)


def complete(model: Model) -> Model:
    """A ridge, lasso or tree without an alpha is tuned inside each training set."""
    if model.has_path and model.parameters()["alpha"] is None:
        return Tuned(model, Grid.read(model, None, "min", None), {}, implicit=True)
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
        What the inner search ranks by. By default, the run's first metric.

    Examples
    --------
    >>> import statcv
    >>> model = statcv.tuned("mpg ~ poly(horsepower, d)", grid={"d": [1, 2]})
    >>> statcv.cv(model, statcv.datasets.load("auto"), k=3).choices["d"].tolist()
    [2, 2, 2]
    """
    intake = Intake()
    model = intake.model(model)
    read = Grid.read(model, grid, rule, simplest)
    given = {name: list(values) for name, values in read.chooser.grid.items() if values} or None
    arguments = {"grid": given, "rule": rule, "simplest": simplest and dict(simplest)}
    return Tuned(model, read, arguments, k=k, metric=metric, frames=tuple(intake.frames))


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
    intake = Intake()
    return BestOf(intake.models(models), k=k, metric=metric, frames=tuple(intake.frames))
