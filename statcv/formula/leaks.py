"""Keep held-out rows out of a formula's terms, or say where they get in."""

from __future__ import annotations

import ast
import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError, listing
from statcv.base.notes import Note, doubt
from statcv.data.column import Column, clean
from statcv.formula import functions
from statcv.formula.expression import Expression, Table
from statcv.formula.probing import Probe
from statcv.formula.syntax import Scope
from statcv.formula.values import check_shape

_LAG = "the same, with folds=statcv.folds.forward(time=...)"
_LAG_ONLY = "one that uses earlier rows only, such as x.shift(1), with folds=statcv.folds.forward(time=...)"
_FOLD_SAFE = (
    ("qcut", "cut(x, breaks) with fixed breaks, or ns(x, df)"),
    ("rank", "ns(x, df)"),
    ("cut", "cut(x, breaks) with fixed breaks"),
    ("groupby", "the group itself as a factor"),
    ("std", "scale(x)"),
    ("sd", "scale(x)"),
    ("mean", "center(x)"),
    ("get_dummies", "C(x)"),
    ("factorize", "factor(x), or as.numeric(factor(x))"),
    ("Categorical", "factor(x), or as.numeric(factor(x))"),
    ("to_datetime", "as.Date(x, format)"),
    *((name, _LAG_ONLY) for name in ("shift", "diff", "rolling", "bfill")),
    ("quantile", "fixed numbers, or df= in a spline"),
)


@dataclass
class Checked:
    """A checked factor, with the columns it reads in its own row (``own``) and in other rows (``others``)."""

    expression: Expression
    own: tuple[str, ...]
    others: tuple[str, ...]
    row_wise: bool


class Inspector:
    """Finds the parts of terms that are not row-wise. ``time`` orders the rows under forward folds."""

    def __init__(self, scope: Scope, time: Floats | None) -> None:
        self.scope, self.time = scope, time
        self.notes: list[Note] = []
        self.response: tuple[str, ...] = ()

    def check(self, tree: ast.expr, name: str) -> Checked:
        self._name, self._row_wise = name, True
        self._own: list[str] = []
        self._others: list[str] = []
        tree = self._walk(tree)
        return Checked(
            self.scope.expression(tree, name), tuple(self._own), tuple(self._others), self._row_wise
        )

    def _walk(self, node: Any) -> Any:
        """Descend through what is known to be row-wise, and probe the largest parts that are not."""
        if isinstance(node, ast.Name) or not self.scope.columns(node):
            self._own.extend(self.scope.columns(node))
        elif isinstance(node, ast.BinOp) and not isinstance(node.op, ast.MatMult):
            node.left, node.right = self._walk(node.left), self._walk(node.right)
        elif isinstance(node, ast.UnaryOp):
            node.operand = self._walk(node.operand)
        elif isinstance(node, ast.Compare):
            node.left, *node.comparators = map(self._walk, (node.left, *node.comparators))
        elif self._is_transparent(node):
            node.args = [self._walk(argument) for argument in node.args]
            for keyword in node.keywords:
                keyword.value = self._walk(keyword.value)
        else:
            return self._probe(node)
        return node

    def _is_transparent(self, node: Any) -> bool:
        function = self.scope.called(node)
        if function is functions.is_in:
            return not self.scope.columns(node.args[1])
        return functions.is_row_wise(function) or functions.is_stateful(function)

    def _probe(self, node: ast.expr) -> ast.expr:
        part = self.scope.expression(node, self._name)
        rows, table = self.scope.complete(part.columns)
        probe = Probe(part, table)
        if probe.is_row_wise():
            self._own.extend(part.columns)
            return node
        self._row_wise = False
        lagged = not part.stateful and probe.depends_on_order()
        if lagged and rows.n < self.scope.frame.n:
            # A lag must not step over an incomplete row.
            probe = Probe(part, {key: self.scope.column(key) for key in part.columns})
        if lagged:
            check_shape(part, probe.raw, probe.n)
        if self.time is None:
            self._others.extend(part.columns)
            is_lag = lagged and not probe.sees_later_rows(np.arange(probe.n, dtype=float))
            self.notes.append(self._computed_once(node, is_lag))
        else:
            self._check_past(probe, self.time if lagged else self.time[rows.kept])
        # A lag becomes a column, so the rows where it is undefined are dropped and counted.
        return self.scope.add_column(clean(self.scope.show(node), probe.raw)) if lagged else node

    def _check_past(self, probe: Probe, time: Floats) -> None:
        if probe.sees_later_rows(time):
            raise StatcvError(
                f"The term {self._name} depends on later rows, so forward folds would train on their future. "
                "Use center(), scale() or a lag such as x.shift(1), with the rows sorted by time."
            )
        columns = probe.expression.columns
        responses = [key for key in columns if key in self.response]
        is_lag = bool(responses) and not probe.sees_present(responses, time)
        self._others.extend(key for key in columns if not (is_lag and key in responses))
        self.notes.append(
            Note(
                f"The term {self._name} uses other rows, none of them later, and was computed once on all "
                "rows. Each prediction therefore knows the observed values before it, also within its fold."
            )
        )

    def _computed_once(self, part: ast.expr, is_lag: bool) -> Note:
        calls = [node.func for node in ast.walk(part) if isinstance(node, ast.Call)]
        names = {call.attr if isinstance(call, ast.Attribute) else self.scope.show(call) for call in calls}
        hints = (spelling for name, spelling in _FOLD_SAFE if name in names)
        safe = _LAG if is_lag else next(hints, "center(x), scale(x) or fixed numbers")
        return doubt(
            f"The term {self._name} is not row-wise: a row's value depends on other rows. It was computed "
            f"once on all rows, so held-out rows helped to shape it. The fold-safe spelling is {safe}."
        )


def check_response_use(scope: Scope, response: Checked, predictors: list[Checked]) -> list[Note]:
    """Refuse predictors that give away the response. One part of it, as in a change score, is fine."""
    sources = tuple(dict.fromkeys((*response.own, *response.others)))
    users = [p for p in predictors if not set(sources).isdisjoint((*p.own, *p.others))]
    if not users:
        return []
    guilty = [p for p in users if sources[0] in p.others] or _revealing_successes(scope, response, users)
    if guilty is None:
        used = {key for p in users for key in (*p.own, *p.others)}
        guilty = users if used.issuperset(sources) else []
        if not guilty and sources[0] in used:
            return [
                Note(
                    f"{scope.column(sources[0]).name} is on both sides of the formula. That is sound only "
                    "if it is known before the response is."
                )
            ]
    if guilty:
        names = listing(p.expression.name for p in guilty)
        raise StatcvError(
            f"The response {response.expression.name} also enters the right side, in {names}, so held-out "
            "responses would help to predict themselves. Remove it from there. A lag of it is allowed "
            "only with folds=statcv.folds.forward(time=...)."
        )
    return []


def _revealing_successes(scope: Scope, response: Checked, users: list[Checked]) -> list[Checked] | None:
    """Find the terms that change with the successes when the trials are fixed. Other responses give None."""
    keys = {key for checked in (response, *users) for key in checked.expression.columns}
    rows, table = scope.complete(keys)
    moved = _one_more_success(response.expression, table)
    if moved is None:
        return None
    everywhere = np.ones(rows.n, dtype=bool)
    return [user for user in users if not Probe(user.expression, table).unchanged_by(moved, everywhere)]


def _one_more_success(response: Expression, table: Table) -> dict[str, Column] | None:
    counts = response.evaluate(table)
    if np.ndim(counts) != 2 or counts.shape[1] != 2:
        return None
    step = 1 + np.arange(len(counts)) % 3  # uneven, so that centring cannot hide it
    keys = [key for key in response.columns if table[key].values.dtype.kind in "iuf"]
    for pick in (*itertools.permutations(keys, 1), *itertools.permutations(keys, 2)):
        signed = zip(pick, (step, -step), strict=False)
        moved = {key: replace(table[key], values=table[key].values + change) for key, change in signed}
        other = response.evaluate({**table, **moved})
        if np.allclose(other.sum(axis=1), counts.sum(axis=1)) and not np.allclose(other, counts):
            return moved
    return None
