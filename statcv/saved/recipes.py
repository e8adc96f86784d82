"""The models and options of a run, as JSON and back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields, replace
from itertools import pairwise
from typing import Any

import pandas as pd

from statcv import folds
from statcv.engine.external import External
from statcv.engine.options import Options
from statcv.engine.run import Run
from statcv.folds.plan import Plan
from statcv.formula.model import FormulaModel
from statcv.formula.parse.source import Formula
from statcv.formula.parse.tokens import tokenize
from statcv.models import KINDS
from statcv.models.stepwise import Stepwise, stepwise
from statcv.numerics.families import LINKS, Family
from statcv.procedures.formula_search.model import FormulaSearch, search
from statcv.procedures.selection import BestOf, Tuned, best_of, tuned
from statcv.protocol.method import VECTORS
from statcv.protocol.model import Model
from statcv.saved.objects import read_argument, unsaved, write_argument
from statcv.saved.values import Json, optional

_OPTIONS = tuple(field.name for field in fields(Options) if field.name not in ("n_jobs", "progress"))
_WRAPPERS: dict[str, Callable[..., Model]] = {"tuned": tuned, "stepwise": stepwise, "search": search}
"""The functions that make a model out of one other model."""


def write_recipe(run: Run) -> Json:
    writer = _Writer(run)
    options = {name: getattr(run.scoring.options, name) for name in _OPTIONS}
    plan = run.control.inner_folds.plan
    external = {}
    if isinstance(plan, External):
        options["folds"] = None
        external["test_from"] = plan.training
    return {"models": writer.models(run.models), "options": writer.arguments(options), **external}


class _Writer:
    """The writer of a run's models and options as JSON."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def models(self, models: dict[str, Model]) -> Json:
        return [[name, self.model(model)] for name, model in models.items()]

    def model(self, model: Model) -> Json:
        if isinstance(model, Tuned) and model.implicit:
            return self.model(model.grid.model)
        if isinstance(model, Tuned):
            arguments = self.arguments({**model.arguments, "k": model.k, "metric": model.metric})
            return {"kind": "tuned", "model": self.model(model.grid.model), "arguments": arguments}
        if isinstance(model, BestOf):
            arguments = self.arguments({"k": model.k, "metric": model.metric})
            return {"kind": "best_of", "models": self.models(model.models), "arguments": arguments}
        if isinstance(model, FormulaSearch):
            return {"kind": "search", "model": self.model(model.model), "arguments": {}}
        if not isinstance(model, FormulaModel):
            return unsaved(model)
        method = model.method
        if isinstance(method, Stepwise) and method.inner_kind:
            inner = self.model(replace(model, kind=method.inner_kind, method=method.inner))
            return {"kind": "stepwise", "model": inner, "arguments": self.arguments(method.arguments())}
        return {
            "kind": model.kind,
            "formula": model.first_argument,
            "plain_patsy": model.formula.plain,
            "variables": {
                name: self.argument(value) for name, value in self._variables(model.formula).items()
            },
            "family": optional(_write_family, model.method.family),
            "arguments": self.arguments({**model.method.arguments(), **model.vectors}),
        }

    def _variables(self, formula: Formula) -> dict[str, Any]:
        """A variable plays no part where a column hides it, or only a string spells its name."""
        tokens = tokenize(formula.text)
        strings = {token.text[1:-1] for token in tokens if token.kind == "string"}
        names = {token.text.partition(".")[0] for token in tokens if token.kind != "string"}
        called = {token.text for token, after in pairwise(tokens) if after.text == "("}
        idle = (set() if "Q" in called else strings - names) | (set(self.run.names) - called)
        return {name: value for name, value in formula.variables.items() if name not in idle}

    def arguments(self, given: dict[str, Any]) -> Json:
        return {name: self.argument(value) for name, value in given.items() if value is not None}

    def argument(self, value: Any) -> Json:
        call = value.as_call() if isinstance(value, Plan) else None
        if call is not None:
            function, arguments = call
            return {"plan": function, **self.arguments(arguments)}
        return write_argument(self._by_position(value) if isinstance(value, pd.Series) else value)

    def _by_position(self, series: pd.Series) -> pd.Series:
        """Return a Series in the order of the data's rows.

        A Series is matched to the data by its index, which a file may not keep.
        """
        run = self.run
        index = self.run.scoring.index
        if len(series) == run.n_given and series.index[run.kept].equals(index):
            return series.reset_index(drop=True)
        if series.index.is_unique and index.isin(series.index).all():
            return series.reindex(index).set_axis(run.kept).reindex(range(run.n_given))
        return series


def _write_family(family: Family) -> Json:
    given = family.given
    if given is not None and not type(given).__module__.startswith("statsmodels."):
        return unsaved(given)
    if not any(family.link in links for links in LINKS.values()):
        return unsaved(given.link)
    return {"name": family.name, "link": family.link, "parameter": optional(float, family.parameter)}


def read_models(written: Json) -> dict[str, Model]:
    return {name: read_model(model) for name, model in written}


def read_model(written: Json) -> Model:
    kind = written["kind"]
    arguments = read_arguments(written["arguments"])
    if "model" in written:
        return _WRAPPERS[kind](read_model(written["model"]), **arguments)
    if kind == "best_of":
        return best_of(read_models(written["models"]), **arguments)
    formula = Formula(written["formula"], read_arguments(written["variables"]), written["plain_patsy"])
    given = {**arguments, "family": optional(lambda parts: Family(**parts), written["family"])}
    # The kind implies some of what was saved, and an imported fit may have vectors that its function lacks.
    own = {name: given[name] for name in KINDS[kind].keywords if name in given and name not in VECTORS}
    model = KINDS[kind].make(formula, **own)
    assert isinstance(model, FormulaModel)
    return replace(model, vectors=arguments)


def read_arguments(written: Json) -> dict[str, Any]:
    return {
        name: _read_plan(value) if isinstance(value, dict) and "plan" in value else read_argument(value)
        for name, value in written.items()
    }


def _read_plan(written: Json) -> Any:
    make: Any = {name: getattr(folds, name) for name in folds.__all__}[written["plan"]]
    return make(**read_arguments({name: value for name, value in written.items() if name != "plan"}))
