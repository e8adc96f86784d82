"""Match a formula to a frame: its response, terms and offsets, and the columns they need."""

from __future__ import annotations

import ast
import functools
import gc
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statcv.base.errors import StatcvError
from statcv.base.notes import Note
from statcv.data.column import Column
from statcv.data.frame import Frame
from statcv.data.timeline import Timeline
from statcv.formula.checks.differences import refuse_two_readings
from statcv.formula.checks.known_levels import keep_levels
from statcv.formula.checks.leaks import check_response_use
from statcv.formula.checks.mixing import Checked, Inspector
from statcv.formula.checks.survival import check_survival, recode_event
from statcv.formula.checks.time_units import refuse_unclear_units
from statcv.formula.functions import factors, namespace
from statcv.formula.functions.expression import Expression
from statcv.formula.functions.lag import Lag
from statcv.formula.parse.coercion import with_r_coercion
from statcv.formula.parse.meaning import call
from statcv.formula.parse.parts import PartReader
from statcv.formula.parse.source import Formula
from statcv.formula.parse.spans import refuse_two_codings
from statcv.formula.parse.spelling import Spelling
from statcv.formula.parse.syntax import Scope
from statcv.formula.parse.terms import expand
from statcv.protocol.training import Part, Term
from statcv.responses.competing import Causes


@dataclass(frozen=True)
class BoundFormula:
    """A formula matched to a frame: its response, factors, terms and offsets, and the columns they use."""

    response: Expression
    response_constants: tuple[float, ...]
    """The numbers written on the left side, from which its transform is recognised."""
    is_sum: bool
    """Whether the left side is ``a + b``: successes and failures to statsmodels, a sum to R."""
    is_survival: bool
    causes: Causes | None
    """The causes of its events, if one is to be predicted while the others compete."""
    is_smeared: bool
    """Whether the left side is ``log(y, smear=TRUE)``, which asks for predictions of ``y`` itself."""
    factors: tuple[Expression, ...]
    keeps_span: frozenset[int]
    """Factors such as ``poly(x, 2)``, whose span beside a constant does not depend on the training rows."""
    terms: tuple[Term, ...]
    parts: tuple[Part, ...]
    offsets: tuple[Expression, ...]
    zero_offsets: tuple[Expression, ...]
    columns: dict[str, Column]
    fixed_to_rows: tuple[str, ...]
    """The terms that cannot be computed for new rows."""
    lags: tuple[Lag, ...]
    """The lags on the right side, if the rows have times."""
    response_sources: tuple[str, ...]
    """The names of the columns that the response is made of."""
    response_is_row_wise: bool
    variables: dict[str, Any]
    notes: tuple[Note, ...]


def bind(
    formula: Formula,
    frame: Frame,
    reserved: Collection[str],
    timeline: Timeline | None,
    carried: Collection[str] = (),
    roles: Collection[str] = (),
    cause: int | str | None = None,
) -> BoundFormula:
    """Match a formula to the data, and check that it keeps held-out responses out of its terms.

    ``reserved`` columns are left out of ``.``, and ``carried`` ones enter predictions as offsets.
    ``roles`` has the parts that the model accepts. Lags follow any ``timeline``.
    ``cause`` is the one to predict among competing risks.
    """
    try:
        scope = Scope(Spelling(formula, frame))
        with _collector_paused():
            return _bind(scope, Inspector(scope, timeline), reserved, carried, roles, cause)
    except RecursionError:
        raise StatcvError(
            "A term of the formula is too long or too deeply nested to be read. Compute it as a column."
        ) from None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Hold off Python's search for cycles of garbage.

    Thousands of columns make so many small objects that it would walk all those of the process, which takes
    longer than to bind the formula.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _bind(
    scope: Scope,
    inspector: Inspector,
    reserved: Collection[str],
    carried: Collection[str],
    roles: Collection[str],
    cause: int | str | None,
) -> BoundFormula:
    spelling = scope.spelling
    frame = scope.frame
    left, is_sum = _left_side(scope)
    response_columns = scope.columns(left)
    constants = _constants(scope, left)
    causes = None
    if isinstance(left, ast.Call) and scope.called(left) is namespace.Surv:
        causes = recode_event(scope, left, cause)
    response = inspector.check(left, _tidy(spelling, spelling.left))
    inspector.response = response_columns

    taken = {*reserved, *(scope.column(key).name for key in inspector.response)}
    reader = PartReader(
        scope, lambda: [spelling.column_key(name) for name in frame.names if name not in taken]
    )
    terms, parts = reader.read(roles)
    codes = [code for each in (*terms, *(part.codes for part in parts)) for code in each]
    frame.load(spelling.columns[code] for code in dict.fromkeys(codes) if code in spelling.columns)
    trees = {code: _factor_tree(scope, code) for code in dict.fromkeys(codes)}
    for code in sorted(set(reader.written) - set(trees)):
        subtracted = scope.read(code)  # a misspelt name is an error even where it is only subtracted
        if scope.called(subtracted) is namespace.offset:
            raise StatcvError(
                f"The formula subtracts {spelling.show(code)}, which R would add all the same. Leave it out, "
                "or put the minus inside, as in + offset(-z)."
            )
    _check_coding(scope, terms, trees)
    names = {code: reader.group_names.get(code) or spelling.show(code) for code in trees}
    checked = {code: inspector.check(tree, names[code]) for code, tree in trees.items()}
    offsets = [code for code, tree in trees.items() if scope.called(tree) is namespace.offset]
    found = {code: checked[code].expression for code in offsets}
    # As in R's pscl, a formula without a bar gives the zero part its offsets along with its terms.
    zero = next((part.terms for part in parts if part.role == "zero"), terms if "zero" in roles else [])
    own, zero_offsets = (tuple(found[code] for code in offsets if (code,) in each) for each in (terms, zero))
    terms = _without_offsets(terms, found)
    parts = [replace(p, terms=_without_offsets(p.terms, found)) if p.role == "zero" else p for p in parts]
    position = {code: place for place, code in enumerate(code for code in trees if code not in offsets)}
    for part in parts:
        if misplaced := [names[code] for code in part.codes if code in offsets]:
            raise StatcvError(f"{misplaced[0]} cannot stand in {part.name}. Put it with the other terms.")

    def placed(terms: list[tuple[str, ...]]) -> tuple[Term, ...]:
        return tuple(tuple(position[code] for code in term) for term in terms)

    options = [inspector.check(ast.Name(spelling.column_key(name)), name) for name in carried]
    predictors = [*checked.values(), *options]
    is_survival = scope.called(left) is namespace.Surv
    for each in predictors if is_survival else (*predictors, response):
        if namespace.among(namespace.Surv, each.expression.values.values()):
            raise StatcvError(f"Surv() must be the whole left side, but it is in {each.expression.name}.")
    advice = (
        check_survival(scope, scope.read(spelling.left), predictors)
        if is_survival
        else check_response_use(scope, response, predictors, inspector.timeline is not None)
    )
    outside = scope.extra.keys() - inspector.lags.keys()
    on_the_right = {key for each in checked.values() for key in each.expression.columns}
    return BoundFormula(
        response=response.expression,
        response_constants=constants,
        is_sum=is_sum,
        is_survival=is_survival,
        causes=causes,
        is_smeared=_is_smeared(scope, left),
        factors=tuple(checked[code].expression for code in position),
        keeps_span=frozenset(
            place for code, place in position.items() if _keeps_span(scope, trees[code], checked[code])
        ),
        terms=placed(terms),
        parts=tuple(
            Part(p.role, p.name, placed(p.terms), position.get(p.group or ""), p.options) for p in parts
        ),
        offsets=own,
        zero_offsets=zero_offsets,
        columns={
            key: scope.column(key) for c in (response, *checked.values()) for key in c.expression.columns
        },
        fixed_to_rows=tuple(
            c.expression.name
            for c in checked.values()
            if not c.row_wise or not outside.isdisjoint(c.expression.columns)
        ),
        lags=tuple({lag.name: lag for key, lag in inspector.lags.items() if key in on_the_right}.values()),
        response_sources=tuple(scope.column(key).name for key in response_columns),
        response_is_row_wise=response.row_wise and scope.extra.keys().isdisjoint(response.expression.columns),
        variables=spelling.variables,
        notes=(*dict.fromkeys((*scope.notes, *inspector.notes)), *advice),
    )


def _is_smeared(scope: Scope, left: ast.expr) -> bool:
    if not isinstance(left, ast.Call) or scope.called(left) is not namespace.log:
        return False
    return any(each.arg == "smear" and scope.constant(each.value) for each in left.keywords)


def _tidy(spelling: Spelling, code: str) -> str:
    return spelling.show(ast.unparse(ast.parse(code.strip())))


def _left_side(scope: Scope) -> tuple[ast.expr, bool]:
    """Parse the left side as arithmetic, as R does, and say whether it is a sum of two columns."""
    spelling = scope.spelling
    tree = scope.read(spelling.left)
    if spelling.formula.plain:
        codes = [":".join(term) for term in expand(f"0 + {spelling.left}", spelling, list)[0]]
    elif isinstance(tree, ast.BinOp) and scope.columns(tree.left) and scope.columns(tree.right):
        if isinstance(tree.op, ast.Sub):
            written = _tidy(spelling, spelling.left)
            raise StatcvError(f"patsy and R read the response {written} differently. Write I({written}).")
        is_sum = isinstance(tree.op, ast.Add)
        codes = [ast.unparse(tree.left), ast.unparse(tree.right)] if is_sum else [spelling.left]
    else:
        codes = [spelling.left]
    if len(codes) == 1:
        return _as_in_r(scope, codes[0]), False
    scope.values["_statcv_cbind"] = namespace.cbind
    return _as_in_r(scope, f"_statcv_cbind({', '.join(codes)})"), True


def _as_in_r(scope: Scope, code: str) -> ast.expr:
    """Parse a factor so that it has R's meaning, and refuse it where that may not be what is meant."""
    tree = with_r_coercion(scope, scope.parse(code))
    if not isinstance(tree, ast.Name):
        refuse_two_readings(scope, tree)
        refuse_unclear_units(scope, scope.read(code))
    return tree


def _constants(scope: Scope, tree: ast.expr) -> tuple[float, ...]:
    values = (scope.constant(node) for node in ast.walk(tree) if isinstance(node, ast.expr))
    return tuple(dict.fromkeys(float(v) for v in values if isinstance(v, int | float | np.number)))


def _factor_tree(scope: Scope, code: str) -> ast.expr:
    name = scope.spelling.columns.get(code)
    if name is not None and scope.spelling.formula.plain:
        frame = scope.frame
        if frame.data.dtypes.iloc[frame.positions[name]].kind in "OM":  # a factor to plain patsy
            scope.values["_statcv_factor"] = factors.factor
            return scope.parse(f"_statcv_factor({code})")
    tree = _as_in_r(scope, code)
    if (
        isinstance(tree, ast.Call)
        and scope.called(tree) is namespace.R["I"]
        and not scope.spelling.formula.plain
    ):
        # Inside a term, a product of conditions is still a condition. As a whole term it is a number.
        tree.args = [call("_statcv_number", a) if _is_product(a) else a for a in tree.args]
    if isinstance(tree, ast.Name):
        return tree
    return keep_levels(scope, tree)


def _check_coding(scope: Scope, terms: list[tuple[str, ...]], trees: dict[str, ast.expr]) -> None:
    @functools.cache
    def is_factor(code: str) -> bool:
        if code not in trees or namespace.takes_numbers(scope.called(trees[code])):
            return False
        try:
            value = scope.value(trees[code])
        except StatcvError:  # The design will refuse the factor, and name the rows at fault.
            return False
        return hasattr(value, "contrast") or getattr(value, "dtype", np.dtype(float)).kind in "bOU"

    if not scope.spelling.formula.plain:
        refuse_two_codings(terms, is_factor, scope.spelling.show)


def _is_product(tree: ast.expr) -> bool:
    return isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Mult)


def _without_offsets(terms: list[tuple[str, ...]], offsets: dict[str, Expression]) -> list[tuple[str, ...]]:
    for code, offset in offsets.items():
        if offset.stateful:
            raise StatcvError(
                f"{offset.name} learns from the data, but an offset is known beforehand. Write a number in "
                "place of what is learned, as in offset(log(n / 100))."
            )
        if any(code in term and len(term) > 1 for term in terms):
            raise StatcvError(
                f"{offset.name} must be a term of its own. Add it with +, as in 'y ~ x + offset(log(n))'."
            )
    return [term for term in terms if not (term and term[0] in offsets)]


def _keeps_span(scope: Scope, tree: ast.expr, checked: Checked) -> bool:
    return len(checked.expression.stateful) == 1 and namespace.among(scope.called(tree), namespace.KEEP_SPAN)
