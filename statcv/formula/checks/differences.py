"""Refuse the parts of a term that R and Python compute differently, where either might be meant."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.errors import StatcvError
from statcv.formula.checks.known_levels import arguments
from statcv.formula.functions import dates, factors, namespace
from statcv.formula.parse.coercion import NUMBERS, TEXT, kind_of, values_of
from statcv.formula.parse.syntax import Scope

Check = Callable[[Scope, Any], str | None]
"""Given a node of a tree, it says what is wrong there and what to write instead, or gives None."""


def refuse_two_readings(scope: Scope, tree: ast.expr) -> None:
    """Refuse a term if, on these data, R would give some part of it other values."""
    if scope.spelling.formula.plain or isinstance(tree, ast.Name):
        return
    for node in ast.walk(tree):
        for check in _checks(scope, node):
            finding = None
            # A term that cannot be computed is refused later, with a message that names it.
            with contextlib.suppress(StatcvError, TypeError, ValueError):
                finding = check(scope, node)
            if finding:
                raise StatcvError(f"In {scope.show(node)}, {finding}")


def _checks(scope: Scope, node: ast.AST) -> Iterator[Check]:
    if isinstance(node, ast.Subscript):
        yield _index
    if not scope.columns(node):
        return
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE):
        yield _order_of_text
        yield _ordered_comparison
    function = scope.called(node)
    yield from (check for known, check in _OF_CALLS if function is known)


def _is_factor(value: Any) -> bool:
    return isinstance(getattr(value, "dtype", None), pd.CategoricalDtype)


def _in_dictionary_order(texts: list[str]) -> list[str]:
    """Sort text as R does in most locales: by its letters, whatever their case, then lower case first."""
    return sorted(texts, key=lambda text: (text.casefold(), text.swapcase()))


def _order_of_text(scope: Scope, node: ast.Compare) -> str | None:
    sides = [node.left, node.comparators[0]]
    if any(kind_of(scope, side) != TEXT or _is_factor(scope.value(side)) for side in sides):
        return None
    texts = sorted(set(pd.concat([values_of(scope, side) for side in sides])))
    if texts == _in_dictionary_order(texts):
        return None
    return (
        "the order of the text depends on whether capitals come first, which R leaves to the locale. List "
        "the values with %in%, or give their order, as in ordered(g, levels=c('a', 'B')) < 'B'."
    )


def _index(scope: Scope, node: ast.Subscript) -> str | None:
    """Check positions in a column, or in what one of R's own functions gives. Other objects are Python's."""
    is_column = bool(scope.kind(node.value)) and scope.value(node.value).ndim == 1
    is_from_r = namespace.among(scope.called(node.value), (factors.c, namespace.quantile, namespace.seq_as_r))
    if not (is_column or is_from_r):
        return None
    if not isinstance(node.slice, ast.Slice) and kind_of(scope, node.slice) != NUMBERS:
        return None
    return (
        "R counts positions from 1 and Python from 0. For the first training row, write x.iloc[0], and for "
        "one quantile, quantile(x, 0.25)."
    )


def _factor_as_value(scope: Scope, node: ast.Call) -> str | None:
    parts = [scope.value(part) for part in (*node.args, *(keyword.value for keyword in node.keywords))]
    others = [part for part in parts if not _is_factor(part)]
    # Beside text, R's positions become labels again, and the fit is the same.
    if len(others) == len(parts) or any(np.asarray(part).dtype.kind in "OU" for part in others):
        return None
    return (
        "a factor could give its labels or, as in R, the positions of its levels. Put it in as.character() "
        "for the labels, or in as.numeric() for the positions."
    )


def _positions(scope: Scope, node: ast.Call) -> str | None:
    made = node.args[0] if node.args else node
    while isinstance(made, ast.Call) and scope.called(made) is factors.relevel and made.args:
        made = made.args[0]
    if scope.called(made) is factors.cut:
        return _empty_periods(scope, made)
    if scope.called(made) is factors.interaction:
        return (
            "the combinations would be numbered in sorted order, and not in R's. Give their order, as in "
            "as.numeric(factor(interaction(g, u), levels=c('a.p', 'b.p', 'a.q', 'b.q')))."
        )
    if namespace.among(scope.called(made), (factors.factor, factors.ordered)):
        return _order_of_levels(scope, made)
    return None


def _empty_periods(scope: Scope, made: Any) -> str | None:
    """Check a call of ``cut`` whose levels are used by position."""
    starts = pd.Series(scope.value(made)).astype("category").cat.categories
    if not isinstance(starts, pd.DatetimeIndex) or len(starts) < 3:
        return None
    steps = np.diff(dates.as_days(starts.to_series()))
    if steps.max() < 1.5 * steps.min():
        return None
    return (
        "R would also count the periods that have no rows. Count from the date itself, as in "
        "12 * as.numeric(format(date, '%Y')) + as.numeric(format(date, '%m'))."
    )


def _labels(scope: Scope, node: ast.Call) -> str | None:
    if arguments(scope, node).get("labels"):
        return _order_of_levels(scope, node)
    return None


def _ordered_comparison(scope: Scope, node: ast.Compare) -> str | None:
    for side in (node.left, *node.comparators):
        while scope.called(side) is namespace.HELPERS["_statcv_defined"]:
            side = side.args[0]  # type: ignore[attr-defined]
        if scope.called(side) is factors.ordered and (finding := _order_of_levels(scope, side)):
            return finding
    return None


def _order_of_levels(scope: Scope, made: Any) -> str | None:
    """Check a call of ``factor`` whose levels are used by position."""
    given = arguments(scope, made)
    x = given.get("x")
    if given.get("levels") or x is None:
        return None
    source = scope.value(x)
    values = factors.factor(source)
    levels = values.cat.categories.tolist()
    in_r = values.cat.remove_unused_categories().cat.categories.tolist()
    if given.get("labels"):
        levels = in_r
    has_own_order = _is_factor(source) and not any(scope.column(key).text for key in scope.columns(made))
    if not has_own_order and all(isinstance(level, str) for level in in_r):
        in_r = _in_dictionary_order(in_r)
    if levels[: len(in_r)] == in_r:
        return None
    return (
        "the levels could be numbered in two ways: capitals may sort first or not, and a Categorical's "
        "unused levels may count or not. Give them in order, as in factor(g, levels=c('a', 'B'))."
    )


def _surface(scope: Scope, node: ast.Call) -> str | None:
    if any(np.ndim(scope.value(margin)) > 1 for margin in node.args):
        return None
    return (
        "te() would multiply the columns together, where mgcv's fits a surface. For the surface, make it a "
        "term of its own. For the product, write x:z."
    )


_OF_CALLS: tuple[tuple[Any, Check], ...] = (
    (namespace.ifelse, _factor_as_value),
    (namespace.cbind, _factor_as_value),
    (namespace.as_numeric, _positions),
    (namespace.as_integer, _positions),
    (factors.factor, _labels),
    (factors.ordered, _labels),
    (namespace.R["te"], _surface),
)
