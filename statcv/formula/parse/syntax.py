"""Turn a factor's code into a syntax tree that computes what an R user means."""

from __future__ import annotations

import ast
import copy
import difflib
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.errors import StatcvError, unknown
from statcv.base.notes import Note
from statcv.data.column import Column
from statcv.data.frame import Rows, complete_rows
from statcv.formula.functions import dates, namespace
from statcv.formula.functions.expression import GAPS, LABELS, Expression, TermColumns, key_of
from statcv.formula.parse.meaning import OPERATORS, Meaning
from statcv.formula.parse.precedence import needs_r_precedence
from statcv.formula.parse.spelling import DOT, Spelling
from statcv.formula.parse.tokens import quote, tokenize

_VECTORS = (pd.Series, pd.Index, pd.Categorical, np.ndarray, list, tuple, range)
_R_FUNCTIONS = {
    "s": "A smooth must be a term of its own, as in 'y ~ s(x) + z'.",
    "strata": "Strata must be a term of their own, as in '+ strata(g)'.",
    "cluster": "For rows that belong together, leave the term out, and give groups= or cluster=.",
    "frailty": "There are no frailty terms. Use strata(g), or leave the term out and give groups=.",
    "pspline": "Use a spline of fixed size, such as ns(x, 4).",
    "lag": "Use x.shift(1), with folds=statcv.folds.forward(time=...).",
    "diff": "Use x.diff(), with folds=statcv.folds.forward(time=...).",
}
_WORDS = {"&": "and", "|": "or"}


class Scope:
    """The scope of one formula, which parses its factors and looks up what their identifiers name."""

    def __init__(self, spelling: Spelling) -> None:
        self.spelling = spelling
        self.frame = spelling.frame
        self.values = {**spelling.values, **namespace.HELPERS}
        self.extra: dict[str, Column] = {}
        """Columns that are not the frame's own: outside vectors, and lags."""
        self.stateful: dict[str, Any] = {}
        self.notes: list[Note] = []
        self._read_by_term: set[str] = set()
        """The columns of dates as text that a term reads with a format of its own."""

    def parse(self, code: str) -> ast.expr:
        tree = self.read(code)
        if isinstance(tree, ast.Name) and self.is_column(tree.id):
            return tree
        tree = _OutsideVectors(self).visit(tree)
        if not self.columns(tree):
            raise self._no_column(tree, code)
        self._refuse_bar(tree, code)
        self._follow_spellings(tree)
        tree = Meaning(self).visit(tree)
        self._point_to_gaps(tree)
        return tree

    def _point_to_gaps(self, tree: ast.expr) -> None:
        """Let each ``is.na`` see its column as it was before any gap was filled."""
        for node in ast.walk(tree):
            if not isinstance(node, ast.Call) or self.called(node) is not namespace.is_na:
                continue
            column = node.args[0] if len(node.args) == 1 else None
            if not isinstance(column, ast.Name) or key_of(column.id) not in self.spelling.columns:
                raise StatcvError(
                    f"is.na takes the name of one of the data's columns, unlike {self.show(node)}. Write it "
                    "as is.na(x)."
                )
            column.id = key_of(column.id) + GAPS

    def _follow_spellings(self, tree: ast.expr) -> None:
        """Let a term that refers to the way in which text is written keep its meaning once that is typed."""
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and len(node.args) + len(node.keywords) > 1:
                parses = namespace.among(self.called(node), (dates.as_date, pd.to_datetime))
                if parses and node.args:
                    self._read_by_term.update(self.columns(node.args[0]))
        respelled: dict[str, str] = {}
        for key in self.columns(tree):
            respelled |= self.column(key).respelled()
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                node.value = respelled.get(node.value, node.value)

    def read(self, code: str) -> ast.expr:
        """Parse ``code`` as it is written, refusing bad syntax and unknown names."""
        if self.is_column(code):
            return ast.Name(code, ast.Load())
        name = self.spelling.show(code)
        try:
            tree = ast.parse(code.strip(), mode="eval").body
            if not self.spelling.formula.plain and needs_r_precedence(self, tree):
                words = (_WORDS.get(token.text, token.text) for token in tokenize(code))
                tree = ast.parse(" ".join(words), mode="eval").body
        except SyntaxError:
            self._refuse_misspelt(name)
            raise StatcvError(
                f"The term {name} cannot be read. Join terms with +, and put a name with spaces or "
                "symbols in `backticks`."
            ) from None
        nodes = list(ast.walk(tree))
        bound = {n.arg for n in nodes if isinstance(n, ast.arg)} | {
            n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
        }
        for key in (node.id for node in nodes if isinstance(node, ast.Name) and node.id not in bound):
            if key == DOT:
                raise StatcvError(
                    f"A . means all other columns only as a term of the right side, not in {name!r}. "
                    "Name the columns."
                )
            if key in self.spelling.unknown:
                self._refuse_misspelt(name)
                raise self._unknown(key, name)
        return tree

    def is_column(self, key: str) -> bool:
        return key in self.spelling.columns or key in self.extra

    def column(self, key: str) -> Column:
        if key in self.extra:
            return self.extra[key]
        column = self.frame.column(self.spelling.columns[key])
        keeps_text = self.spelling.formula.plain or key in self._read_by_term  # patsy converts no text
        if keeps_text and column.written is not None and not column.is_labels:
            return column.written
        return column

    def kind(self, tree: ast.AST) -> str:
        """Give the dtype kind of a tree that is one bare column, and "" for any other tree."""
        is_column = isinstance(tree, ast.Name) and bool(self.columns(tree))
        if is_column:
            return self.column(self.columns(tree)[0]).values.dtype.kind
        return ""

    def columns(self, tree: ast.AST) -> tuple[str, ...]:
        """List the keys of the columns in a tree, in the order written."""
        if isinstance(tree, ast.Name):
            key = key_of(tree.id)
            if self.is_column(key):
                return (key,)
            return ()
        return tuple(
            dict.fromkeys(key for child in ast.iter_child_nodes(tree) for key in self.columns(child))
        )

    def constant(self, tree: ast.expr) -> Any:
        """Evaluate a tree that uses no column. Any other tree, or one that fails, gives None."""
        if isinstance(tree, ast.Name):
            return self.values.get(tree.id)
        if self.columns(tree):
            return None
        try:
            return eval(ast.unparse(tree), dict(self.values))
        except Exception:
            return None

    def value(self, tree: ast.expr) -> Any:
        """Evaluate part of a term on the rows that are complete for it. Text is given as plain text."""
        keys = self.columns(tree)
        if not keys:
            return self.constant(tree)
        table = self.complete(keys)[1]
        if isinstance(tree, ast.Name) and table[keys[0]].text:
            return table[keys[0]].values.astype(object)
        return self.expression(tree, "").evaluate(table)

    def called(self, tree: ast.AST) -> Any:
        """Give the function that a tree calls, or None if it is not a call."""
        if isinstance(tree, ast.Call):
            return self.constant(tree.func)
        return None

    def show(self, tree: ast.AST) -> str:
        written = _AsWritten().visit(copy.deepcopy(tree))
        return self.spelling.show(ast.unparse(written).replace("_" + LABELS, "_").replace("_" + GAPS, "_"))

    def add_column(self, column: Column) -> ast.Name:
        key = self.spelling.new_key("x", column.name)
        self.extra[key] = column
        return ast.Name(key, ast.Load())

    def add_transform(self, kind: type, shown: str) -> ast.Name:
        """Name one call of a stateful transform, which gives that call a memory of its own."""
        key = f"_statcv_s{len(self.stateful)}_"
        self.spelling.shown[key] = shown
        self.stateful[key] = kind
        return ast.Name(key, ast.Load())

    def expression(self, tree: ast.expr, name: str) -> Expression:
        if isinstance(tree, ast.Name) and self.is_column(tree.id):
            return Expression(name, tree.id, {}, (tree.id,), {})
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        stateful = {key: self.stateful[key] for key in used if key in self.stateful}
        values = {key: self.values[key] for key in used if key in self.values and key not in stateful}
        return Expression(name, ast.unparse(tree), values, self.columns(tree), stateful)

    def complete(self, keys: Collection[str]) -> tuple[Rows, TermColumns]:
        """Find the rows that are complete in the columns ``keys``, and those columns on those rows."""
        rows, _ = complete_rows(self.frame, [self.column(key) for key in keys])
        return rows, {key: rows.take(self.column(key)) for key in keys}

    def _unknown(self, key: str, term: str) -> StatcvError:
        name = self.spelling.shown[key]
        where = f" in the formula {self.spelling.formula.text!r}" if name == term else f" in the term {term}"
        if self.spelling.unknown[key] == "function":
            known = [name for name, value in self.spelling.library.items() if callable(value)]
            return _unknown_function(name, known, where)
        return self.frame.unknown_column(name, where)

    def _no_column(self, tree: ast.expr, code: str) -> StatcvError:
        name = self.spelling.show(code)
        for node in ast.walk(tree):
            value = (
                self.constant(node) if isinstance(node, ast.Name | ast.Attribute | ast.Subscript) else None
            )
            if isinstance(value, _VECTORS) and np.ndim(value):
                return StatcvError(
                    f"The formula's {self.show(node)} has {len(value):,} values, but the data have "
                    f"{self.frame.n:,} rows. Make it a column of the data."
                )
        called = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
        names = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in called]
        if names:
            return self.frame.unknown_column(self.spelling.show(names[-1]), f" in the term {name}")
        return StatcvError(f"The term {name} uses no column. Remove it; 1 stands for the intercept.")

    def splits_at_bar(self, tree: ast.expr) -> bool:
        """Whether a tree is ``a | b`` where the bar cannot be "or" between conditions."""
        if self.spelling.formula.plain or not (
            isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.BitOr)
        ):
            return False
        after_number = isinstance(tree.left, ast.Constant) or self.kind(tree.left) in ("f", "O")
        before_factor = namespace.among(self.called(tree.right), namespace.TAKE_LABELS)
        return after_number or before_factor or self.kind(tree.right) not in ("", "b")

    def _refuse_bar(self, tree: ast.expr, code: str) -> None:
        if not self.splits_at_bar(tree):
            return
        assert isinstance(tree, ast.BinOp)
        written = self.spelling.show(code)
        group = self.show(tree.right)
        effect = f"factor({group})" if self.kind(tree.right) else group
        raise StatcvError(
            f"The | in {written} splits the formula into parts, which only zero_inflated and hurdle read. "
            f"For fixed effects, as in fixest, write + {effect} in its place. For a random effect, put it in "
            f"brackets, as in + (1 | {group}). For 'or', write I({written})."
        )

    def _refuse_misspelt(self, term: str) -> None:
        """Suggest the column that a term such as ``Monthly Charge`` nearly names."""
        odd = [name for name in self.frame.names if quote(name) != name]
        if difflib.get_close_matches(term, odd, 1, 0.85):
            raise self.frame.unknown_column(term, f" in the formula {self.spelling.formula.text!r}") from None


def _unknown_function(name: str, known: list[str], where: str) -> StatcvError:
    remedy = _R_FUNCTIONS.get(name)
    if remedy:
        return StatcvError(f"Unknown function {name!r}{where}. {remedy}")
    return unknown("function", name, known, where)


class _AsWritten(ast.NodeTransformer):
    """A rewriting that undoes the helper calls that `Meaning` put in, for messages."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match getattr(node.func, "id", None):
            case "_statcv_defined" | "_statcv_float" | "_statcv_number" | "_statcv_days":
                return node.args[0]
            case "_statcv_levels" | "_statcv_text" | "_statcv_printed" | "_statcv_unambiguous":
                return node.args[0]
            case "_statcv_operate":
                name, left, right = node.args
                operator = next(kind() for kind in OPERATORS if OPERATORS[kind] == ast.literal_eval(name))
                is_comparison = isinstance(operator, ast.cmpop)
                if is_comparison:
                    return ast.Compare(left, [operator], [right])
                return ast.BinOp(left, operator, right)
            case "_statcv_not":
                return ast.UnaryOp(ast.Not(), node.args[0])
            case "_statcv_and" | "_statcv_or" as helper:
                return ast.BoolOp(ast.And() if helper == "_statcv_and" else ast.Or(), node.args)
            case "_statcv_in":
                return ast.Compare(node.args[0], [ast.In()], node.args[1:2])
        return node


class _OutsideVectors(ast.NodeTransformer):
    """A rewriting that makes columns of ``df.x`` and other outside vectors, so that they follow the rows."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.keyword) and node.arg in ("levels", "labels", "knots", "breaks", "bins"):
            return node
        if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(
            self.scope.constant(node.value), pd.DataFrame
        ):
            value = self.scope.constant(node)
            self._check_name(node, value)
            if isinstance(value, pd.Series):
                return self._column(node, value)
            return self._refuse(node.value, node)
        node = self.generic_visit(node)
        if not isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call):
            return node
        value = self.scope.constant(node)
        if isinstance(value, pd.DataFrame):
            return self._refuse(node, node)
        if isinstance(value, _VECTORS) and np.ndim(value):
            return self._column(node, value)
        return node

    def _check_name(self, node: ast.Attribute | ast.Subscript, value: Any) -> None:
        name = node.attr if isinstance(node, ast.Attribute) else self.scope.constant(node.slice)
        if value is None and isinstance(name, str):
            table = self.scope.constant(node.value)
            raise unknown("column", name, table.columns, f" in {self.scope.show(node)}")

    def _refuse(self, table: ast.expr, node: ast.expr) -> ast.expr:
        if len(self.scope.constant(table)) != self.scope.frame.n:
            return node
        raise StatcvError(
            f"The formula uses the whole table {self.scope.show(table)!r}, so it could see held-out rows. "
            "Write the columns by their names alone."
        )

    def _column(self, node: ast.expr, value: Any) -> ast.expr:
        frame = self.scope.frame
        if len(value) != frame.n:
            return node
        column = frame.outside(value, self.scope.show(node))
        twin = self._twin(column, getattr(value, "name", None))
        if twin:
            return ast.Name(self.scope.spelling.column_key(twin), ast.Load())
        return self.scope.add_column(column)

    def _twin(self, column: Column, name: Any) -> str | None:
        """Find the data's own column with these values. A copy of the response is still the response."""
        frame = self.scope.frame
        if column.values.ndim > 1:
            return None
        first = column.values.iloc[:20].tolist()
        for other in [str(name)] if str(name) in frame.positions else frame.names:
            start = frame.data.iloc[:20, frame.positions[other]].tolist()
            if str(start) == str(first) and frame.column(other).values.equals(column.values):
                return other
        return None
