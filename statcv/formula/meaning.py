"""Rewrite a factor's syntax tree so that logic, powers and labels work on columns as they do in R."""

from __future__ import annotations

import ast
import builtins
import functools
from typing import Any, Protocol

import patsy

from statcv.base.errors import StatcvError
from statcv.base.notes import Note, doubt
from statcv.formula import functions, transforms
from statcv.formula.expression import LABELS
from statcv.formula.spelling import Spelling


class Lookups(Protocol):
    """What the rewriting needs to know about the identifiers in a tree, and where it records its own."""

    spelling: Spelling
    values: dict[str, Any]
    stateful: dict[str, Any]
    notes: list[Note]

    def is_column(self, key: str) -> bool: ...
    def columns(self, tree: ast.AST) -> tuple[str, ...]: ...
    def kind(self, tree: ast.AST) -> str: ...
    def called(self, tree: ast.AST) -> Any: ...
    def show(self, tree: ast.AST) -> str: ...


def _call(helper: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(helper, ast.Load()), list(args), [])


def _is_bitwise(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr)


def needs_r_precedence(scope: Lookups, tree: ast.expr) -> bool:
    """Whether ``&`` or ``|`` stands beside a comparison or ``!`` with no brackets, as in ``a > 1 & b``.

    Python would take ``1 & b`` first. That is kept only for a bit mask, as in ``flags & 4 == 0``.
    """
    return any(_joins_conditions(scope, node) for node in ast.walk(tree))


def _joins_conditions(scope: Lookups, node: ast.AST) -> bool:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return _is_bitwise(node.operand) and node.operand.end_col_offset == node.end_col_offset
    if not isinstance(node, ast.Compare):
        return False
    if len(node.ops) > 1:
        return True
    left, right = node.left, node.comparators[0]
    if left.col_offset == node.col_offset and _is_condition(scope, node, left, "left"):
        return True
    return right.end_col_offset == node.end_col_offset and _is_condition(scope, node, right, "right")


def _is_condition(scope: Lookups, comparison: ast.Compare, join: Any, side: str) -> bool:
    """Whether the operand of ``join`` away from the comparison is a condition of its own."""
    if not _is_bitwise(join):
        return False
    kinds = {scope.kind(join.left), scope.kind(join.right)}
    if kinds <= {"i", "u"} or kinds == {"b"}:
        raise StatcvError(
            f"Python and R rank & and | differently beside a comparison, so {scope.show(comparison)} has "
            "two readings. Put brackets round the comparison, or round the other part."
        )
    if side == "right":
        return bool(
            scope.columns(join.right) and (scope.columns(comparison.left) or scope.columns(join.left))
        )
    return bool(scope.columns(join.left) and (scope.columns(join.right) or "b" in kinds))


class Meaning(ast.NodeTransformer):
    """Logic works row by row, labels stay labels, and each stateful call gets a memory of its own."""

    def __init__(self, scope: Lookups) -> None:
        self.scope = scope

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        if not self.scope.columns(node):
            return node
        helper = "_statcv_and" if isinstance(node.op, ast.And) else "_statcv_or"
        return functools.reduce(lambda left, right: _call(helper, left, right), node.values)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _call("_statcv_not", node.operand) if isinstance(node.op, ast.Not) else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        plain = self.scope.spelling.formula.plain
        logical = self._is_logical(node.left) and self._is_logical(node.right)
        if logical and isinstance(node.op, ast.Add) and not plain:
            self.scope.notes.append(
                doubt(
                    f"In {self.scope.show(node)}, + between two conditions means 'or', as in patsy; R would "
                    "count them. Write | for 'or', or as.numeric() round each condition to count."
                )
            )
        self.generic_visit(node)
        is_power = isinstance(node.op, ast.Pow) and not plain and self.scope.columns(node)
        if is_power or (logical and isinstance(node.op, ast.Sub)):
            node.left = _call("_statcv_float", node.left)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        node.left, *node.comparators = (
            _call("_statcv_defined", side) if isinstance(side, ast.Call | ast.BinOp) else side
            for side in (node.left, *node.comparators)
        )
        if isinstance(node.ops[0], ast.In | ast.NotIn) and self.scope.columns(node.left):
            found = _call("_statcv_in", node.left, node.comparators[0])
            return found if isinstance(node.ops[0], ast.In) else _call("_statcv_not", found)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr == "astype":
            node.value = self._labels(node.value)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function = self.scope.called(node)
        function = transforms.bs if function is patsy.bs else function
        if functions.among(function, (*functions.R.values(), builtins.min, builtins.max, builtins.sum)):
            # Incomplete rows are gone before any term is computed.
            node.keywords = [keyword for keyword in node.keywords if keyword.arg != "na_rm"]
        if functions.among(function, functions.TAKE_LABELS):
            node.args = [self._labels(argument) for argument in node.args]
        if functions.is_stateful(function):
            node.func = self._with_memory(node.func, function)
        return self.generic_visit(node)

    def _with_memory(self, name: ast.expr, function: Any) -> ast.Name:
        key = f"_statcv_s{len(self.scope.stateful)}_"
        self.scope.spelling.shown[key] = self.scope.show(name)
        self.scope.stateful[key] = function.__patsy_stateful_transform__
        self.scope.values[key] = function
        return ast.Name(key, ast.Load())

    def _labels(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Name) and self.scope.is_column(node.id):
            return ast.Name(node.id + LABELS, ast.Load())
        return node

    def _is_logical(self, node: ast.expr) -> bool:
        if isinstance(node, ast.BinOp):
            joins = isinstance(node.op, ast.BitAnd | ast.BitOr | ast.Mult)
            return joins and self._is_logical(node.left) and self._is_logical(node.right)
        if isinstance(node, ast.UnaryOp):
            return isinstance(node.op, ast.Not) or self._is_logical(node.operand)
        is_condition = isinstance(node, ast.Compare | ast.BoolOp) and bool(self.scope.columns(node))
        return is_condition or self.scope.kind(node) == "b"
