"""Expand a formula's right side into terms with patsy, within limits."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

from patsy import EvalFactor, PatsyError, Term
from patsy.desc import Evaluator, IntermediateExpr
from patsy.parse_formula import ParseNode, parse_formula

from statcv.base.errors import StatcvError
from statcv.formula.parse.spelling import DOT, Spelling

MOST_COLUMNS = 25_000
_TILDE = "~ "
_ONE_OR_MORE_TERMS = ("PYTHON_EXPR", ":", "*", "/", "**")


def expand(
    text: str, spelling: Spelling, dot: Callable[[], list[str]]
) -> tuple[list[tuple[str, ...]], list[str]]:
    """Give the terms, each as its factors' code, and the code of every factor that was written.

    The intercept is ``()``. Unless the formula is plain patsy, it and ``%in%`` follow R's rules.
    """
    added = [word.strip() for word in text.split("+")]
    named = [word for word in added if word != DOT]
    if spelling.columns.keys() >= set(named):  # A sum of columns is common, and patsy is slow to parse it.
        keys = [key for word in added for key in (dot() if word == DOT else [word])]
        return [(), *((key,) for key in dict.fromkeys(keys))], named
    evaluator = _Expander(spelling, dot)
    try:
        tree = parse_formula(_TILDE + text)
        terms = evaluator.terms(tree)
    except PatsyError as error:
        raise _unreadable(error, spelling) from None
    if not spelling.formula.plain:
        terms = [term for term in terms if term]
        if _has_intercept_in_r(tree):
            terms.insert(0, ())
    return terms, evaluator.written


def _has_intercept_in_r(tree: Any) -> bool:
    """Say whether R would give a right side an intercept.

    In R the last 0 or 1 decides, wherever it stands, and each minus before it reverses it.
    """
    stack = [(tree, True)]
    while stack:
        node, added = stack.pop()
        if node.type in ("ZERO", "ONE"):
            return added == (node.type == "ONE")
        operands = node.args[:1] if node.type == "**" else node.args
        stack += [(part, added != (node.type == "-" and part is operands[-1])) for part in operands]
    return True


def _unreadable(error: PatsyError, spelling: Spelling) -> StatcvError:
    place = spelling.show(error.origin.relevant_code()).strip() if error.origin else ""
    reason = spelling.show(error.message).replace("a noun", "a term").replace("instead the expression", "it")
    remedy = "Put arithmetic inside I(), and a name with spaces or symbols in `backticks`."
    tokens = spelling.tokens
    depths = list(itertools.accumulate(token.nesting for token in tokens))
    pairs = list(zip(tokens, [*(token.text for token in tokens[1:]), ")"], strict=True))
    if min(depths) < 0 or depths[-1]:
        place = ""
        reason = "its brackets do not match"
        remedy = "Close each one that is opened."
    elif sum(token.ends_operand and after == "~" for token, after in pairs) > 1:
        place = ""
        reason = "it has more than one ~"
        remedy = "Keep only the one after the response."
    elif any(token.text in "~(+-**/:^" and after in ")**/:^" for token, after in pairs):
        remedy = "Put a term on each side of every operator."
    return StatcvError(
        f"The formula {_short(spelling.formula.text)!r} cannot be read{f' at {place!r}' if place else ''}: "
        f"{reason}. {remedy}"
    )


class _ColumnFactor(EvalFactor):
    """A factor that is the key of a column, and so needs none of the tidying that patsy gives to code."""

    def __init__(self, key: str) -> None:
        self.code = key
        self.origin = None


class _Expander(Evaluator):
    """An extension of patsy's evaluator that reads ``.`` and long sums, and counts terms beforehand."""

    def __init__(self, spelling: Spelling, dot: Callable[[], list[str]]) -> None:
        super().__init__()
        self.spelling = spelling
        self.dot = dot
        self.written: list[str] = []
        self.add_op("EXPANDED", 0, lambda _, node: node.token)

    def terms(self, tree: Any) -> list[tuple[str, ...]]:
        expanded = self.eval(tree, require_evalexpr=False).rhs_termlist
        return [tuple(factor.code for factor in term.factors) for term in expanded]

    def eval(self, tree: Any, require_evalexpr: bool = True) -> Any:
        if tree.type == "PYTHON_EXPR":
            return self._factor(tree)
        if len(tree.args) == 2 and tree.type in ("+", "-"):
            return self._long_sum(tree)
        if len(tree.args) == 2 and tree.type in ("*", ":", "/", "**"):
            tree = self._checked(tree)
        return super().eval(tree, require_evalexpr)

    def _factor(self, node: Any) -> Any:
        if node.token.extra == DOT:
            return _sum([Term([_ColumnFactor(key)]) for key in self.dot()])
        expanded = super().eval(node)
        self.written.append(expanded.terms[0].factors[0].code)
        return expanded

    def _long_sum(self, tree: Any) -> Any:
        """Expand ``a + b - c`` in a loop. patsy recurses once per term, and runs out of stack near 600."""
        steps = []
        origin = tree.origin
        while len(tree.args) == 2 and tree.type in ("+", "-"):
            steps.append((tree.type, tree.args[1]))
            tree = tree.args[0]
        total = self.eval(tree)
        runs = itertools.groupby(reversed(steps), lambda step: (step[0], step[1].type in _ONE_OR_MORE_TERMS))
        for (sign, are_terms), run in runs:
            operands = [operand for _, operand in run]
            if are_terms:
                merged = _sum([term for operand in operands for term in self.eval(operand).terms])
                if sign == "-":  # patsy searches a tuple for each term; a set is enough
                    merged.terms = frozenset(merged.terms)
                operands = [_node(merged, origin)]
            for operand in operands:
                total = super().eval(ParseNode(sign, None, [_node(total, origin), operand], origin))
        return total

    def _checked(self, tree: Any) -> Any:
        written = self.spelling.show(tree.origin.relevant_code()).replace(" ", "")
        left = _node(self.eval(tree.args[0]), tree.origin)
        right = tree.args[1]
        size = len(left.token.terms)
        if tree.type == "**":
            is_dot = written.lstrip("(").startswith(".")
            if size == 1 and right.type != "ONE" and not (is_dot or self.spelling.formula.plain):
                raise StatcvError(
                    f"Between terms, ^ and ** mean crossing, so {written} would not be a power. "
                    f"Write I({written})."
                )
            power = int(right.token.extra) if right.type == "NUMBER" and right.token.extra.isdigit() else 1
            count = sum(math.comb(size, order) for order in range(1, min(size, power, 50) + 1))
        else:
            right = _node(self.eval(right), tree.origin)
            if tree.token.origin.start - len(_TILDE) in self.spelling.nestings:
                right.token = _sum([Term([factor for term in right.token.terms for factor in term.factors])])
            count = len(right.token.terms) * (1 if tree.type == "/" else size)
        if count > MOST_COLUMNS:
            raise StatcvError(
                f"{_short(written.replace('**', '^'))} expands to {count:,} terms, and the limit is "
                f"{MOST_COLUMNS:,}. Cross fewer terms."
            )
        return ParseNode(tree.type, tree.token, [left, right], tree.origin)


def _short(text: str) -> str:
    if len(text) <= 80:
        return text
    return f"{text[:50]} ... {text[-25:]}"


def _sum(terms: list[Any]) -> Any:
    return IntermediateExpr(False, None, False, terms)


def _node(expanded: Any, origin: Any) -> Any:
    return ParseNode("EXPANDED", expanded, [], origin)
