"""The option ``missing=``: what it may be, which columns it covers, and how it is reported."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from statcv.base import checks, foreign
from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError, counted, without_addresses
from statcv.base.notes import Note
from statcv.base.portable import Portable
from statcv.data.column import Column
from statcv.data.frame import Rows, name_counts
from statcv.formula.design.binding import BoundFormula
from statcv.formula.functions.expression import LABELS

NUMBER = "number"
DATE = "date"
LEVEL = "level"
"""The kinds of predictor, which are filled in different ways."""


class Imputer(Protocol):
    """What statcv uses of a scikit-learn imputer."""

    def fit(self, x: Floats, /) -> Self: ...
    def transform(self, x: Floats, /) -> Floats: ...


def read_missing(given: object) -> str | Imputer:
    """Check the option. An imputer comes back as an unfitted copy."""
    if isinstance(given, str):
        return checks.one_of(given, "value for missing", ("drop", "median", "iterative", "keep"))
    if isinstance(given, type) or not all(
        hasattr(given, name) for name in ("fit", "transform", "get_params")
    ):
        raise StatcvError(
            "missing must be 'drop', 'median', 'iterative', 'keep' or a scikit-learn imputer, such as "
            f"KNNImputer(), not {without_addresses(repr(given))}."
        )
    from sklearn.base import clone

    imputer = clone(given)
    for part in foreign.parts(imputer):
        if hasattr(part, "n_features_in_"):
            raise StatcvError(
                f"{type(part).__name__} stays fitted when it is cloned, so it may already have seen the "
                "held-out rows. Give missing= the imputer inside it, unfitted."
            )
        if getattr(part, "add_indicator", False):
            raise StatcvError(
                "missing= cannot use add_indicator=True, since the formula has no term for the indicators. "
                "Make them columns of the data, and name them in the formula."
            )
        if getattr(part, "sample_posterior", False):
            raise StatcvError(
                "missing= cannot use sample_posterior=True, since a row's draw would depend on which other "
                "rows are filled with it. Leave that argument out."
            )
    return imputer


@dataclass(frozen=True, eq=False)
class Missing(Portable):
    """What a run does about missing predictors. ``seed`` is for an imputer that draws at random."""

    how: str | Imputer = "drop"
    seed: int = 0

    @property
    def fills(self) -> bool:
        return self.how not in ("drop", "keep")

    def manner(self, kind: str) -> str:
        """How a predictor of this kind is filled, in words."""
        if kind == LEVEL:
            return "the commonest level"
        if kind == DATE or self.how == "median":
            return "the median"
        if self.how == "iterative":
            return "iterated regression on the model's other predictors"
        return without_addresses(" ".join(repr(self.how).split()))

    def notes(self, optional: Iterable[tuple[Column, str]], rows: Rows) -> list[Note]:
        """Say how many values the ``optional`` columns, given with their kinds, lack in the rows of a run."""
        by_manner: dict[str, dict[str, int]] = defaultdict(dict)
        counts = {}
        incomplete = np.zeros(rows.n, dtype=bool)
        for column, kind in optional:
            if (absent := rows.take(column).missing).any():
                by_manner[self.manner(kind)][column.name] = counts[column.name] = int(absent.sum())
                incomplete |= absent
        if not counts:
            return []
        values = counted(sum(counts.values()), "missing value")
        amount = f"a total of {values} in {counted(incomplete.sum(), 'row')}"
        if not self.fills:
            return [
                Note(
                    f"The model was given {amount} unfilled: {name_counts(counts)}.",
                    code="missing",
                    subjects=tuple(counts),
                )
            ]
        ways = "; ".join(f"{name_counts(names)} by {manner}" for manner, names in by_manner.items())
        text = f"Imputation, learned in each training set without the response, filled {amount}: {ways}."
        return [Note(text, code="missing", subjects=tuple(counts))]


def predictor_kinds(formula: BoundFormula, own: Mapping[str, object]) -> dict[str, str]:
    """The kind of each column that may have gaps, by key. ``own`` has the names of the data's columns.

    The columns of the response, offsets, clusters and strata must be complete, and so must lags.
    """
    labels = [formula.factors[p.group] for p in formula.parts if p.group is not None and p.role != "smooth"]
    complete = (formula.response, *formula.offsets, *formula.zero_offsets, *labels)
    barred = {key for each in complete for key in each.columns}
    computed = [each.code for each in formula.factors if not each.bare_column]
    as_labels = {key for code in computed for key in _used_as_labels(code)}
    kinds = {}
    for key in (key for factor in formula.factors for key in factor.columns):
        column = formula.columns[key]
        if key not in barred and column.name in own and column.is_single:
            is_number = column.kind in "iuf" and key not in as_labels
            if column.is_time:
                kinds[key] = DATE
            else:
                kinds[key] = NUMBER if is_number else LEVEL
    return kinds


def check_gaps_are_kept(formula: BoundFormula, optional: Mapping[str, str]) -> None:
    """Refuse ``is.na(x)`` where the rows that lack ``x`` are dropped, so that it could never be true."""
    for factor in formula.factors:
        for key in factor.asks_for_gaps:
            if key not in optional:
                raise StatcvError(
                    f"The rows that lack {formula.columns[key].name!r} are dropped, so {factor.name} could "
                    "never mark one. Leave out missing='drop', or leave out the term."
                )


def _used_as_labels(code: str) -> set[str]:
    """Find the columns whose values are codes, as in ``factor(x)``, ``x == 2`` or ``x %in% c(1, 2)``."""
    found: list[ast.expr] = []
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Name) and node.id.endswith(LABELS):
            found.append(node)
        elif isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.NotEq):
            found += [node.left, *node.comparators]
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "_statcv_in":
            found.append(node.args[0])
        elif isinstance(node, ast.Attribute) and node.attr in ("isin", "eq", "ne", "map"):
            found.append(node.value)
    return {node.id.removesuffix(LABELS) for node in found if isinstance(node, ast.Name)}
