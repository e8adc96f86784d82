"""A grid of parameters, checked against its model before anything is fitted."""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from statcv import checks
from statcv.data.frame import Frame
from statcv.errors import StatcvError, unknown
from statcv.models.estimator import Estimator
from statcv.models.protocol import Model
from statcv.selection.search import Chooser, no_order

MOST_CANDIDATES = 10_000
_TABLE_COLUMNS = ("estimate", "se")


@dataclass(frozen=True, eq=False)
class Grid:
    """``variants`` has a model for each setting of all parameters but a path's alpha.

    ``alphas`` is None without such a path, and empty where they are chosen automatically.
    """

    variants: list[tuple[dict[str, Any], Model]]
    alphas: tuple[float, ...] | None
    chooser: Chooser

    @classmethod
    def read(cls, model: Model, grid: Any, rule: str, simplest: Any) -> Grid:
        values = _values(model, grid)
        alphas = None
        if model.has_path and ("alpha" in values or model.parameters()["alpha"] is None or not values):
            alphas = values["alpha"] = values.pop("alpha", ())
            for alpha in alphas:
                checks.real(alpha, "The penalty alpha", 0)
        elif not values:
            raise StatcvError(
                f"{model.name()} has no automatic grid. Give one, as in tune('y ~ poly(x, d)', data, "
                "grid={'d': range(1, 6)})."
            )
        others = {name: each for name, each in values.items() if alphas is None or name != "alpha"}
        settings = [dict(zip(others, each, strict=True)) for each in itertools.product(*others.values())]
        chooser = Chooser(
            checks.one_of(rule, "rule", ("min", "1se")), _order(values, alphas, simplest), values
        )
        unordered = [
            name for name, each in values.items() if len(each) != 1 and name not in dict(chooser.simplest)
        ]
        several = sum(len(each) != 1 for each in values.values()) > 1
        if chooser.rule == "1se" and unordered and (several or isinstance(model, Estimator)):
            raise no_order(values)
        return cls([(each, model.with_parameters(each)) for each in settings], alphas, chooser)


def _values(model: Model, grid: Any) -> dict[str, tuple[Any, ...]]:
    if grid is None:
        return {}
    if not isinstance(grid, Mapping):
        if not model.has_path or isinstance(grid, str):
            raise StatcvError("grid must be a dict of each parameter's values, such as {'d': [1, 2, 3]}.")
        grid = {"alpha": grid}
    values = {name: _listed(name, each) for name, each in grid.items()}
    known = model.parameters()
    for name in values:
        if name not in known:
            raise unknown("parameter", name, known, f" for {model.name()}")
        if name in _TABLE_COLUMNS:
            raise StatcvError(
                f"The table of results has its own column {name!r}. Give the parameter another name."
            )
    count = math.prod(len(each) for each in values.values())
    if not values or not count:
        raise StatcvError("The grid is empty. Give each parameter at least one value, or leave out grid=.")
    if count > MOST_CANDIDATES:
        raise StatcvError(
            f"The grid has more than the limit of {MOST_CANDIDATES:,} candidates. Use fewer values."
        )
    return values


def _listed(name: str, values: Any) -> tuple[Any, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise StatcvError(f"The grid needs a list of values for {name!r}, such as [{values!r}].")
    listed = itertools.islice(
        sorted(values, key=repr) if isinstance(values, set) else values, MOST_CANDIDATES + 1
    )
    return tuple(value.item() if isinstance(value, np.generic) else value for value in listed)


def _order(values: Mapping[str, tuple[Any, ...]], alphas: Any, simplest: Any) -> tuple[tuple[str, str], ...]:
    if simplest is not None and not isinstance(simplest, Mapping):
        raise StatcvError(
            "simplest must be a dict such as {'max_depth': 'low'}, naming each parameter's simple end."
        )
    order = {
        name: checks.one_of(end, "end", ("low", "high", "first", "last"))
        for name, end in (simplest or {}).items()
    }
    for name, end in order.items():
        if name not in values:
            raise unknown("parameter", name, values, " in simplest")
        if end in ("low", "high") and not all(isinstance(value, numbers.Real) for value in values[name]):
            raise StatcvError(
                f"The values of {name!r} are not all numbers. List them in order, and use 'first' or 'last'."
            )
    if alphas is not None:
        order.setdefault("alpha", "high")
    return tuple(order.items())


def check_not_columns(model: Model, grid: Grid, frame: Frame) -> None:
    """A column would hide a formula's variable of the same name, and every candidate would be the same."""
    for name in grid.chooser.grid:
        if name in frame.positions and name in model.formula_variables():
            raise StatcvError(
                f"{name!r} is a column of the data, so the grid cannot vary it. Use another name."
            )
