"""Find the parts of a term that use other rows: summaries are learned, lags kept, and the rest refused."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.errors import StatcvError
from statcv.base.notes import Note
from statcv.data.column import clean
from statcv.data.timeline import Timeline
from statcv.formula.checks.lags import AS_A_COLUMN, in_time_order
from statcv.formula.checks.probing import Experiment
from statcv.formula.functions import namespace
from statcv.formula.functions.expression import Expression
from statcv.formula.functions.lag import Lag
from statcv.formula.functions.values import check_shape
from statcv.formula.parse.summaries import is_learned_summary, with_learned_levels, with_learned_summaries
from statcv.formula.parse.syntax import Scope

_FORWARD = "folds=statcv.folds.forward(time=...)"
_QUANTILE_GROUPS = "Write cut(x, quantile(x), include.lowest=TRUE), or give cut() fixed breaks."
_GROUP_MEANS = "For a group's training mean, write g.astype(object).map(x.groupby(g).mean()).fillna(mean(x))."
_LEVELS = "Write factor(x), or as.numeric(factor(x))."
_RUNNING = f"A running total or the like needs {_FORWARD}."
_LAG = "Use earlier rows only, as in x.shift(1) or x.rolling(3).mean()."
_REMEDIES = {
    "qcut": _QUANTILE_GROUPS,
    "cut": _QUANTILE_GROUPS,
    "rank": "For a curve that follows the ranks, write ns(x, 4).",
    **dict.fromkeys(("shift", "diff", "rolling", "bfill"), _LAG),
    "groupby": _GROUP_MEANS,
    **dict.fromkeys(("get_dummies", "factorize", "Categorical"), _LEVELS),
    "to_datetime": "Write as.Date(x, format).",
}
"""What to write instead, by the name of a function that the term calls. The first that fits is given."""
_OTHER_REMEDY = "Write its summaries in the formula itself, as in I(x - mean(x)), where they are learned."


@dataclass
class Checked:
    """A checked factor, with the columns it reads in its own row (``own``) and in other rows (``others``).

    ``row_wise`` is False if it holds a lag that cannot be continued into new rows.
    """

    expression: Expression
    own: tuple[str, ...]
    others: tuple[str, ...]
    row_wise: bool


class Inspector:
    """A checker of one formula's terms, which takes the response first. Forward folds give a ``timeline``."""

    def __init__(self, scope: Scope, timeline: Timeline | None) -> None:
        self.scope = scope
        self.timeline = timeline
        self.lags: dict[str, Lag] = {}
        """The lags that follow the timeline, by the key of the column that each has become."""
        self.notes: list[Note] = []
        self.response: tuple[str, ...] = ()
        """The keys of the response's columns, once it has been checked."""

    def check(self, tree: ast.expr, name: str) -> Checked:
        self._name = name
        self._row_wise = True
        self._own: list[str] = []
        self._others: list[str] = []
        tree = self._walk(tree)
        if not isinstance(tree, ast.Name):
            tree = with_learned_levels(self.scope, tree)
        expression = self.scope.expression(tree, name)
        return Checked(expression, tuple(self._own), tuple(self._others), self._row_wise)

    def _walk(self, node: Any) -> Any:
        """Descend through what is known to be row-wise, and probe the largest parts that are not."""
        if isinstance(node, ast.Name) or not self.scope.columns(node):
            self._own.extend(self.scope.columns(node))
        elif isinstance(node, ast.BinOp) and not isinstance(node.op, ast.MatMult):
            node.left = self._walk(node.left)
            node.right = self._walk(node.right)
        elif isinstance(node, ast.UnaryOp):
            node.operand = self._walk(node.operand)
        elif isinstance(node, ast.Compare):
            node.left = self._walk(node.left)
            node.comparators = [self._walk(side) for side in node.comparators]
        elif isinstance(node, ast.List | ast.Tuple):
            node.elts = [self._walk(item) for item in node.elts]
        elif self._is_transparent(node):
            node.args = [self._walk(argument) for argument in node.args]
            for keyword in node.keywords:
                keyword.value = self._walk(keyword.value)
        else:
            return self._probe(node)
        return node

    def _is_transparent(self, node: Any) -> bool:
        function = self.scope.called(node)
        if function is namespace.is_in:
            return not self.scope.columns(node.args[1])
        return namespace.is_row_wise(function) or namespace.is_stateful(function)

    def _probe(self, node: ast.expr) -> ast.expr:
        written = self._on_complete_rows(node)
        learned = with_learned_summaries(self.scope, node)
        if ast.dump(learned) != ast.dump(node) and self._needs_only_its_row(learned):
            self._record_columns(learned)
            return learned
        if written.is_row_wise():
            self._own.extend(written.expression.columns)
            return node
        if written.expression.stateful or not written.depends_on_order():
            raise self._mixes_rows(node)
        return self._lag(node)

    def _on_complete_rows(self, node: ast.expr) -> Experiment:
        part = self.scope.expression(node, self._name)
        return Experiment(part, self.scope.complete(part.columns)[1])

    def _needs_only_its_row(self, learned: ast.expr) -> bool:
        """Whether a tree, once its summaries have been learned, is computed from each row alone."""
        if is_learned_summary(self.scope, learned):
            return True
        try:
            probe = self._on_complete_rows(with_learned_levels(self.scope, learned))
        except StatcvError:
            return False
        return not probe.by_row or probe.is_row_wise()

    def _record_columns(self, node: ast.AST) -> None:
        if is_learned_summary(self.scope, node):
            self._others.extend(self.scope.columns(node))
        elif isinstance(node, ast.Name):
            self._own.extend(self.scope.columns(node))
        else:
            for child in ast.iter_child_nodes(node):
                self._record_columns(child)

    def _lag(self, node: ast.expr) -> ast.Name:
        """Make a column of a part that uses earlier rows, so that rows where it is undefined are dropped."""
        if self.timeline is not None:
            return self._lag_in_time_order(node, self.timeline)
        part = self.scope.expression(node, self._name)
        # It is given all the rows, since a lag must not step over an incomplete one.
        probe = Experiment(part, {key: self.scope.column(key) for key in part.columns})
        check_shape(part, probe.raw, probe.n)
        self._check_in_row_order(node, probe)
        self._row_wise = False
        return self.scope.add_column(clean(self.scope.show(node), probe.raw))

    def _lag_in_time_order(self, node: ast.expr, timeline: Timeline) -> ast.Name:
        lag, column = in_time_order(self.scope, node, self._name, timeline, self.response)
        keys = lag.expression.columns
        self._others.extend(key for key in keys if not (lag.nearest and key in self.response))
        if column.values.ndim > 1 or not self.scope.extra.keys().isdisjoint(keys):
            self._row_wise = False
        name = self.scope.add_column(column)
        self.lags[name.id] = lag
        return name

    def _check_in_row_order(self, node: ast.expr, probe: Experiment) -> None:
        if probe.sees_later_rows(np.arange(probe.n, dtype=float)):
            raise self._mixes_rows(node)
        # A lag has no value in the first row. A running total has one, and carries it into every later row.
        if not np.any(pd.isna(probe.value[0])):
            raise self._mixes_rows(node, _RUNNING)
        self._others.extend(probe.expression.columns)
        self.notes.append(
            Note(
                f"The term {self._name} takes its values from the rows above. The folds are not in time "
                f"order, so for the error of a forecast, give {_FORWARD}."
            )
        )

    def _mixes_rows(self, part: ast.expr, remedy: str | None = None) -> StatcvError:
        if set(self.response[:1]) & set(self.scope.columns(part)):
            return StatcvError(
                f"The response also enters the right side, in {self._name}, so held-out responses would help "
                "to predict themselves. Remove it from there."
            )
        calls = [node.func for node in ast.walk(part) if isinstance(node, ast.Call)]
        names = {call.attr if isinstance(call, ast.Attribute) else self.scope.show(call) for call in calls}
        fitting = (text for name, text in _REMEDIES.items() if name in names)
        return StatcvError(
            f"The term {self._name} mixes rows: a row's value depends on other rows, so held-out rows would "
            f"shape the fit. {remedy or next(fitting, _OTHER_REMEDY)} {AS_A_COLUMN}"
        )
