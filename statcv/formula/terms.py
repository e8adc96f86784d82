"""Expand a formula's right side into terms with patsy, within limits."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from patsy import EvalFactor, PatsyError, Term
from patsy.desc import Evaluator, IntermediateExpr
from patsy.parse_formula import ParseNode, parse_formula

from statcv.errors import StatcvError
from statcv.formula.spelling import DOT, Spelling

MOST_COLUMNS = 25_000
_ONE_OR_MORE_TERMS = ("PYTHON_EXPR", ":", "*", "/", "**")


def expand(
    text: str, spelling: Spelling, dot: Callable[[], list[str]]
) -> tuple[list[tuple[str, ...]], list[str]]:
    """Each term as its factors' code, the intercept being ``()``; and the code of every factor written."""
    evaluator = _Expander(spelling, dot)
    try:
        terms = evaluator.eval(parse_formula(f"~ {text}"), require_evalexpr=False).rhs_termlist
    except PatsyError as error:
        place = f" at {spelling.show(error.origin.relevant_code())!r}" if error.origin else ""
        raise StatcvError(
            f"The formula {spelling.formula.text!r} cannot be read{place}: {spelling.show(error.message)}. "
            "Put arithmetic inside I(), and a name with spaces or symbols in `backticks`."
        ) from None
    except RecursionError:
        raise StatcvError("The formula nests too deeply to be read. Write it as a sum of terms.") from None
    return [tuple(factor.code for factor in term.factors) for term in terms], evaluator.written


class _Expander(Evaluator):  # type: ignore[misc]
    """patsy's evaluator, with ``.``, long sums, and a count of terms before they are made."""

    def __init__(self, spelling: Spelling, dot: Callable[[], list[str]]) -> None:
        super().__init__()
        self.spelling, self.dot = spelling, dot
        self.written: list[str] = []
        self.add_op("EXPANDED", 0, lambda _, node: node.token)

    def eval(self, tree: Any, require_evalexpr: bool = True) -> Any:
        if tree.type == "PYTHON_EXPR":
            return self._factor(tree)
        if len(tree.args) == 2 and tree.type in ("+", "-"):
            tree = self._shortened(tree)
        elif len(tree.args) == 2 and tree.type in ("*", ":", "/", "**"):
            tree = self._checked(tree)
        return super().eval(tree, require_evalexpr)

    def _factor(self, node: Any) -> Any:
        if node.token.extra == DOT:
            return _sum([Term([EvalFactor(key)]) for key in self.dot()])
        expanded = super().eval(node)
        self.written.append(expanded.terms[0].factors[0].code)
        return expanded

    def _shortened(self, tree: Any) -> Any:
        """``a + b + c`` as one step: patsy recurses once a term, and runs out of stack near 600."""
        sign, operands = tree.type, []
        while len(tree.args) == 2 and tree.type == sign and tree.args[1].type in _ONE_OR_MORE_TERMS:
            operands.append(tree.args[1])
            tree, origin = tree.args[0], tree.origin
        if not operands:
            return tree
        left = _node(self.eval(tree), origin)
        right = _sum([term for operand in reversed(operands) for term in self.eval(operand).terms])
        if sign == "-":  # patsy searches a tuple for each term; a set is enough
            right.terms = frozenset(right.terms)
        return ParseNode(sign, None, [left, _node(right, origin)], origin)

    def _checked(self, tree: Any) -> Any:
        written = self.spelling.show(tree.origin.relevant_code()).replace(" ", "")
        left, right = _node(self.eval(tree.args[0]), tree.origin), tree.args[1]
        size = len(left.token.terms)
        if tree.type == "**":
            if (
                size == 1
                and right.type != "ONE"
                and not self.spelling.formula.plain
                and "." not in written[:1]
            ):
                raise StatcvError(
                    f"Between terms, ^ and ** mean crossing, so {written} would not be a power. Write I({written})."
                )
            power = int(right.token.extra) if right.type == "NUMBER" and right.token.extra.isdigit() else 1
            count = sum(math.comb(size, order) for order in range(1, min(size, power, 50) + 1))
        else:
            right = _node(self.eval(right), tree.origin)
            count = len(right.token.terms) * (1 if tree.type == "/" else size)
        if count > MOST_COLUMNS:
            raise StatcvError(
                f"{written[:80]} expands to {count:,} terms, and the limit is {MOST_COLUMNS:,}. Cross fewer terms."
            )
        return ParseNode(tree.type, tree.token, [left, right], tree.origin)


def _sum(terms: list[Any]) -> Any:
    return IntermediateExpr(False, None, False, terms)


def _node(expanded: Any, origin: Any) -> Any:
    return ParseNode("EXPANDED", expanded, [], origin)
