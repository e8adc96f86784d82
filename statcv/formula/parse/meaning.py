"""Rewrite a factor's syntax tree so that logic, arithmetic, dates and labels work as they do in R."""

from __future__ import annotations

import ast
import builtins
import functools
import numbers
from typing import Any, Protocol

import numpy as np
import patsy

from statcv.base.errors import StatcvError
from statcv.base.notes import Note
from statcv.formula.functions import dates, namespace, transforms
from statcv.formula.functions.expression import LABELS
from statcv.formula.parse.spelling import Spelling

OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv"},
    **{ast.Mod: "mod", ast.Pow: "pow", ast.Eq: "eq", ast.NotEq: "ne"},
    **{ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
}
"""The operators that dates take part in, with their names in the operator module."""
# A product of truth values is 0 or 1 already, and stays usable as a condition.
_COUNTING = (ast.Add, ast.Sub, ast.Div, ast.FloorDiv, ast.Mod)
_COUNTED = "A + between conditions counts them, as in R. For patsy's 'or', write | instead."


class Lookups(Protocol):
    """What the rewriting needs to know about the identifiers in a tree, and where it records its own."""

    spelling: Spelling
    values: dict[str, Any]
    stateful: dict[str, Any]
    notes: list[Note]

    def is_column(self, key: str) -> bool: ...
    def columns(self, tree: ast.AST) -> tuple[str, ...]: ...
    def kind(self, tree: ast.AST) -> str: ...
    def constant(self, tree: ast.expr) -> Any: ...
    def called(self, tree: ast.AST) -> Any: ...
    def show(self, tree: ast.AST) -> str: ...


def call(helper: str, *args: ast.expr) -> ast.Call:
    """Build a call of one of `namespace.HELPERS`."""
    return ast.Call(ast.Name(helper, ast.Load()), list(args), [])


def _on_dates(operator: ast.AST, left: ast.expr, right: ast.expr) -> ast.Call | None:
    name = OPERATORS.get(type(operator))
    if name:
        return call("_statcv_operate", ast.Constant(name), left, right)
    return None


def _is_sum(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)


def is_bitwise(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr)


class Meaning(ast.NodeTransformer):
    """A rewriting of a tree's operators and arguments, which gives each stateful call its own memory."""

    def __init__(self, scope: Lookups) -> None:
        self.scope = scope
        self.plain = scope.spelling.formula.plain

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        if not self.scope.columns(node):
            return node
        helper = "_statcv_and" if isinstance(node.op, ast.And) else "_statcv_or"
        return functools.reduce(lambda left, right: call(helper, left, right), node.values)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.USub | ast.UAdd):
            node.operand = self._number(node.operand)
        if isinstance(node.op, ast.Not):
            return call("_statcv_not", node.operand)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if self.plain or not self.scope.columns(node):
            return self.generic_visit(node)
        of_conditions = self._is_logical(node)
        has_dates = self._has_dates(node)
        if of_conditions and isinstance(node.op, ast.Add):
            self.scope.notes.append(Note(_COUNTED))
        if is_bitwise(node) and self._is_mask(node):
            raise self._picks_bits(node)
        self.generic_visit(node)
        if is_bitwise(node):
            helper = "_statcv_and" if isinstance(node.op, ast.BitAnd) else "_statcv_or"
            return call(helper, node.left, node.right)
        if isinstance(node.op, ast.Pow):
            node.left = call("_statcv_float", node.left)
        elif isinstance(node.op, _COUNTING):  # one number makes the result a number
            node.left = self._number(node.left)
        if has_dates and not (of_conditions and isinstance(node.op, ast.Mult)):
            return _on_dates(node.op, node.left, node.right) or node
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        has_dates = self._has_dates(node)
        for side in (node.left, *node.comparators):
            if not self.plain and self._is_of_whole_numbers(side):  # Only bits would be compared again.
                raise self._picks_bits(side)
        self.generic_visit(node)
        node.left, *node.comparators = (
            call("_statcv_defined", side) if isinstance(side, ast.Call | ast.BinOp) else side
            for side in (node.left, *node.comparators)
        )
        if isinstance(node.ops[0], ast.In | ast.NotIn) and self.scope.columns(node.left):
            found = call("_statcv_in", node.left, node.comparators[0], ast.Constant(has_dates))
            if isinstance(node.ops[0], ast.In):
                return found
            return call("_statcv_not", found)
        if has_dates and len(node.ops) == 1:
            return _on_dates(node.ops[0], node.left, node.comparators[0]) or node
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr in ("astype", "isin", "eq", "ne"):  # on days, these would quietly give another answer
            self._keep_dates(node)
        if node.attr == "astype":
            node.value = self._labels(node.value)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function = self.scope.called(node)
        function = transforms.bs if function is patsy.bs else function
        if namespace.among(function, (*namespace.R.values(), builtins.min, builtins.max, builtins.sum)):
            # Incomplete rows are gone before any term is computed.
            node.keywords = [keyword for keyword in node.keywords if keyword.arg != "na_rm"]
        if namespace.among(function, namespace.TAKE_LABELS):
            node.args = [self._labels(argument) for argument in node.args]
        if namespace.among(function, dates.TAKE_DATES) or (
            function is namespace.as_numeric and node.keywords
        ):
            self._keep_dates(node)
        if namespace.is_stateful(function):
            node.func = self._with_memory(node.func, function)
        # These three also work on real dates and durations, which the rest of the term may need.
        keeps_dates = namespace.among(function, (np.abs, namespace.pmin, namespace.pmax))
        to_days = self._has_dates(node) and not keeps_dates
        self.generic_visit(node)
        if namespace.takes_numbers(function):
            node.args = [self._argument(argument, to_days) for argument in node.args]
            for keyword in node.keywords:
                keyword.value = self._argument(keyword.value, to_days)
        return node

    def _is_mask(self, node: ast.BinOp) -> bool:
        constants = [self.scope.constant(side) for side in (node.left, node.right)]
        return any(isinstance(each, numbers.Integral) and not isinstance(each, bool) for each in constants)

    def _is_of_whole_numbers(self, node: Any) -> bool:
        """Whether a tree is ``&`` or ``|`` between two columns of whole numbers."""
        return is_bitwise(node) and {self.scope.kind(node.left), self.scope.kind(node.right)} <= {"i", "u"}

    def _picks_bits(self, node: ast.expr) -> StatcvError:
        return StatcvError(
            f"{self.scope.show(node)} picks bits in Python, but in R every number but 0 is true. For the "
            "bits, write np.bitwise_and(k, 4) or np.bitwise_or(k, 4). For logic, write k != 0."
        )

    def _number(self, node: ast.expr) -> ast.expr:
        """Make numbers of a tree's values if they may be truth values."""
        is_number = self.scope.kind(node) in ("f", "i", "u") or _is_sum(node)
        may_be_logical = self.scope.columns(node) or isinstance(self.scope.constant(node), bool)
        if may_be_logical and not (is_number or self.plain):
            return call("_statcv_number", node)
        return node

    def _argument(self, node: ast.expr, to_days: bool) -> ast.expr:
        """Make numbers of an argument's truth values or dates. An option such as ``raw=TRUE`` stays."""
        if isinstance(node, ast.Starred):
            return node
        node = self._number(node) if self.scope.columns(node) else node
        if to_days:
            return call("_statcv_days", node)
        return node

    def _has_dates(self, tree: ast.expr) -> bool:
        return not self.plain and any(
            self.scope.kind(node) in ("m", "M") or namespace.among(self.scope.called(node), dates.TAKE_DATES)
            for node in ast.walk(tree)
            if isinstance(node, ast.Name | ast.Call)
        )

    def _keep_dates(self, tree: ast.expr) -> None:
        """Have the date columns in a tree evaluated as real dates, not as days."""
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and self.scope.kind(node) in ("m", "M"):
                node.id = node.id.removesuffix(LABELS) + LABELS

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
        """Whether a tree is made of conditions alone, as far as can be told without evaluating it."""
        if isinstance(node, ast.BinOp):
            joins = isinstance(node.op, ast.BitAnd | ast.BitOr | ast.Mult | ast.Add | ast.Sub)
            return joins and self._is_logical(node.left) and self._is_logical(node.right)
        if isinstance(node, ast.UnaryOp):
            return isinstance(node.op, ast.Not) or self._is_logical(node.operand)
        is_condition = isinstance(node, ast.Compare | ast.BoolOp) and bool(self.scope.columns(node))
        return is_condition or self.scope.called(node) is namespace.is_na or self.scope.kind(node) == "b"
