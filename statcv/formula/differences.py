"""Note the parts of a term whose values on these data are not the ones that R would compute."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.errors import StatcvError
from statcv.base.notes import Note
from statcv.formula import dates, factors, functions
from statcv.formula.known_levels import arguments
from statcv.formula.meaning import is_bitwise
from statcv.formula.syntax import Scope


def differences_from_r(scope: Scope, tree: ast.expr) -> list[Note]:
    """Give a note for each call or operator in a term that R would compute differently."""
    notes = []
    for node in () if scope.spelling.formula.plain or isinstance(tree, ast.Name) else ast.walk(tree):
        function = scope.called(node)
        checks = [check for known, check in _CHECKS if function is known]
        for check in [_bits] if is_bitwise(node) else checks:
            # A term that cannot be computed is refused later, with a message that names it.
            with contextlib.suppress(StatcvError, TypeError, ValueError):
                if scope.columns(node) and (finding := check(scope, node)):
                    is_mask = isinstance(node, ast.BinOp) and not all(
                        map(scope.columns, (node.left, node.right))
                    )
                    notes.append(Note(f"In {scope.show(node)}, {finding}", doubt=not is_mask))
    return notes


def _value(scope: Scope, part: ast.expr, within: ast.expr) -> Any:
    """Evaluate part of a tree on the rows that are complete for all of it."""
    if not scope.columns(part):
        return scope.constant(part)
    if isinstance(part, ast.Name) and scope.is_column(part.id) and scope.column(part.id).text:
        return scope.complete(scope.columns(within))[1][part.id].values.astype(object)
    return scope.expression(part, "").evaluate(scope.complete(scope.columns(within))[1])


def _parts(scope: Scope, node: ast.Call) -> list[Any]:
    return [_value(scope, part, node) for part in (*node.args, *(k.value for k in node.keywords))]


def _is_factor(value: Any) -> bool:
    return isinstance(getattr(value, "dtype", None), pd.CategoricalDtype)


def _bits(scope: Scope, node: Any) -> str | None:
    if all(isinstance(side, ast.Compare) for side in (node.left, node.right)):
        return None
    logic = np.logical_and if isinstance(node.op, ast.BitAnd) else np.logical_or
    found = _value(scope, node, node)
    if np.array_equal(found, logic(_value(scope, node.left, node), _value(scope, node.right, node))):
        return None
    return (
        "whole numbers are combined bit by bit, as in Python, where R would take every number but 0 as true. "
        "Write 'and' or 'or' for R's meaning, or np.bitwise_and() or np.bitwise_or() to keep this one."
    )


def _rounding(scope: Scope, node: ast.Call) -> str | None:
    if len(node.args) + len(node.keywords) != 2 or not node.args:
        return None
    x, digits = _parts(scope, node)
    if np.ndim(digits) or not isinstance(digits, int) or np.asarray(x).dtype.kind != "f":
        return None
    # R takes the nearer of the two candidates as they are stored, and the even one only in a true tie.
    x, power = np.abs(np.asarray(x)), 10.0**digits
    below, above = np.floor(x * power), np.ceil(x * power)
    excess = (above / power - x) - (x - below / power)
    in_r = np.where((excess < 0) | ((excess == 0) & (below % 2 == 1)), above, below)
    if np.array_equal(in_r, np.round(x * power), equal_nan=True):
        return None
    return (
        "some halves are rounded the other way than in R: 0.15 gives 0.2, as in NumPy, where R gives 0.1. "
        "Write np.round() to keep this, or round the column beforehand."
    )


def _factor_as_value(scope: Scope, node: ast.Call) -> str | None:
    parts = _parts(scope, node)
    # Beside text, R's positions become labels again, and the fit is the same.
    if not any(map(_is_factor, parts)) or any(
        np.asarray(p).dtype.kind in "OU" for p in parts if not _is_factor(p)
    ):
        return None
    return (
        "a factor gives its labels, where R would give the positions of its levels. Put it in "
        "as.character() for the labels, or in as.numeric() for the positions."
    )


def _positions(scope: Scope, node: Any) -> str | None:
    made = node.args[0] if node.args else node
    while functions.among(scope.called(made), (factors.with_levels, factors.relevel)) and made.args:
        made = made.args[0]
    if scope.called(made) is factors.interaction:
        return "the combinations are numbered in sorted order, not in R's. Give factor() their levels=."
    if not functions.among(scope.called(made), (factors.factor, factors.ordered)):
        return None
    given = arguments(scope, made)
    if given.get("levels") or not given.get("x"):
        return None
    source = _value(scope, given["x"], made)  # type: ignore[arg-type]
    values = factors.factor(source)
    levels = values.cat.categories.tolist()
    in_r = values.cat.remove_unused_categories().cat.categories.tolist()
    has_own_order = _is_factor(source) and not any(scope.column(key).text for key in scope.columns(made))
    if not has_own_order and all(isinstance(level, str) for level in in_r):
        in_r.sort(key=lambda level: (level.casefold(), level.swapcase()))
    if levels[: len(in_r)] == in_r or (given.get("labels") and len(levels) > len(in_r)):
        return None
    return (
        "the levels are not numbered as in R: capitals sort first here, and a Categorical's unused levels "
        "count. Give factor() the levels= in order."
    )


def _day_or_month(scope: Scope, node: ast.Call) -> str | None:
    if len(node.args) != 1 or node.keywords:
        return None
    texts = pd.Series(_value(scope, node.args[0], node)).unique()
    if not any(isinstance(text, str) and dates.YEAR_LAST.match(text) for text in texts):
        return None
    return (
        "dates such as 01/02/2020 were read with the month first, where R reads only the year first. "
        "Give the format, as in as.Date(x, '%d/%m/%Y')."
    )


_CHECKS: tuple[tuple[Any, Callable[[Scope, Any], str | None]], ...] = (
    (functions.round_to, _rounding),
    (functions.ifelse, _factor_as_value),
    (functions.cbind, _factor_as_value),
    (functions.as_numeric, _positions),
    (functions.as_integer, _positions),
    (dates.as_date, _day_or_month),
)
