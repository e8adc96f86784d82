"""Evaluate a factor on every row, and check that it gives finite numbers or levels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Floats, Positions
from statcv.base.errors import StatcvError
from statcv.base.portable import Portable
from statcv.data.column import clean, days
from statcv.data.frame import Rows
from statcv.formula.functions.expression import Expression, Memory, TermColumns, UndefinedError


@dataclass(frozen=True, eq=False)
class Numbers:
    """The value of a numeric factor."""

    columns: Floats
    """The array has one row for each column of the factor."""


@dataclass(frozen=True, eq=False)
class Levels(Portable):
    """A categorical factor's values. ``levels`` are those that occur; ``declared`` includes unused ones.

    The code of a missing value is -1.
    """

    codes: Codes
    levels: tuple[Any, ...]
    declared: tuple[Any, ...]
    contrast: Any = None
    is_ordered: bool = False


Value = Numbers | Levels


def on_no_rows(value: Value) -> Value:
    """Return the form of a factor's value: its width or its levels."""
    if isinstance(value, Levels):
        return replace(value, codes=np.arange(0))
    return _no_numbers(len(value.columns))


@cache
def _no_numbers(width: int) -> Numbers:
    return Numbers(np.empty((width, 0)))


def evaluate(expression: Expression, table: TermColumns, memory: Memory, rows: Rows | None = None) -> Value:
    """Evaluate a factor and check it. ``rows`` names the rows at fault."""
    try:
        return _checked(expression, expression.evaluate(table, memory), table)
    except UndefinedError as error:
        raise _undefined(expression, table, error.rows, rows) from None
    except StatcvError as error:
        if isinstance(error.__cause__, UndefinedError):
            raise _undefined(expression, table, error.__cause__.rows, rows) from None
        raise
    except (ValueError, TypeError, MemoryError) as error:
        raise expression.failure(error, table) from error


def evaluate_around_gaps(
    expression: Expression,
    table: TermColumns,
    memory: Memory,
    rows: Rows | None = None,
    form: Value | None = None,
) -> Value:
    """Evaluate a factor on the rows that have all its columns, and leave it missing in the others.

    ``form`` is its value on no rows, which is needed if no row has them all.
    """
    if _is_plain(expression, table):
        return Numbers(table[expression.code].amounts[None])
    gaps = [table[key].missing for key in expression.needs_values if table[key].missing.any()]
    if not gaps:
        return evaluate(expression, table, memory, rows)
    is_present = ~np.any(gaps, axis=0)
    present = np.flatnonzero(is_present)
    train = memory.train
    among = Memory(
        None if train is None else np.searchsorted(present, train[is_present[train]]), memory.learned
    )
    if len(present if among.train is None else among.train):
        part = {key: table[key].take(present) for key in expression.columns}
        form = evaluate(expression, part, among, rows and Rows(rows.frame, rows.kept[present]))
        memory.learned = among.learned
    elif form is None:
        raise StatcvError(f"No row has all the columns of the term {expression.name}. Leave it out.")
    if isinstance(form, Levels):
        codes = np.full(len(is_present), -1)
        codes[present] = form.codes
        return replace(form, codes=codes)
    columns = np.full((len(form.columns), len(is_present)), np.nan)
    columns[:, present] = form.columns
    return Numbers(columns)


def _is_plain(expression: Expression, table: TermColumns) -> bool:
    """Say whether a factor is a column of finite numbers, which is its own value."""
    return bool(expression.bare_column) and table[expression.code].is_finite


def shared_value(factor: Expression, table: TermColumns, rows: Rows) -> Value:
    """Evaluate a factor or response once for all the models in a run that have it."""
    if _is_plain(factor, table):
        return Numbers(table[factor.code].amounts[None])
    inputs = {**factor.values, **factor.stateful, **{key: table[key] for key in factor.columns}}
    key = (factor.code, *sorted((name, id(value)) for name, value in inputs.items()))
    if key not in rows.shared:
        # The inputs are kept so that their ids stay theirs.
        rows.shared[key] = evaluate_around_gaps(factor, table, Memory(), rows), inputs
    return rows.shared[key][0]


def _checked(expression: Expression, raw: Any, table: TermColumns) -> Value:
    n = len(table[expression.columns[0]].values)
    contrast = levels = None
    if hasattr(raw, "contrast"):  # the box that patsy's C() returns
        contrast = raw.contrast
        levels = raw.levels
        raw = raw.data
        is_factor = True
    else:
        is_factor = False
    check_shape(expression, raw, n)
    values = raw if expression.bare_column or _is_floats(raw) else clean(expression.name, raw).values
    if is_factor or values.dtype.kind in "bO":
        return _levels(pd.Series(values), levels, contrast)
    values = days(values) if values.dtype.kind in "mM" else values
    columns = np.ascontiguousarray(np.asarray(values, dtype=float).reshape(n, -1).T)
    if not np.isfinite(columns).all():
        raise UndefinedError(np.flatnonzero(~np.isfinite(columns).all(axis=0)))
    return Numbers(columns)


def _is_floats(raw: Any) -> bool:
    return isinstance(raw, np.ndarray | pd.Series) and raw.dtype == np.float64


def check_shape(expression: Expression, raw: Any, n: int) -> None:
    shape = np.shape(raw)
    if shape[:1] != (n,) or len(shape) > 2:
        given = f"{shape[0]} values" if shape else "one value"
        raise StatcvError(
            f"The term {expression.name} gives {given} for {n:,} rows. A term must give one value per row."
        )
    if isinstance(raw, pd.Series | pd.DataFrame) and not raw.index.equals(pd.RangeIndex(n)):
        raise StatcvError(
            f"The term {expression.name} returns its rows in another order or under other labels. "
            "Keep the rows as they are; after groupby, use transform, or end with .sort_index()."
        )


def _levels(values: pd.Series, declared: Any, contrast: Any) -> Levels:
    categories = values.astype("category").array
    if declared is not None:
        categories = categories.set_categories(list(declared))
    codes = categories.codes.astype(np.intp)
    if codes.min() < 0:
        raise UndefinedError(np.flatnonzero(codes < 0))
    labels = categories.categories.tolist()
    if all(isinstance(label, float) and label.is_integer() for label in labels):
        labels = [int(label) for label in labels]
    used = np.bincount(codes, minlength=len(labels)) > 0
    if not used.all():
        codes = (np.cumsum(used) - 1)[codes]
    levels = tuple(labels[place] for place in np.flatnonzero(used))
    return Levels(codes, levels, tuple(labels), contrast, bool(categories.ordered))


def _undefined(expression: Expression, table: TermColumns, bad: Positions, rows: Rows | None) -> StatcvError:
    for values in (table[key].values for key in expression.columns):
        if values.dtype.kind == "f" and values.ndim == 1 and np.isinf(values.iloc[bad]).any():
            bad = bad[np.isinf(values.iloc[bad])]  # one infinite value spoils every row of x - x.mean()
    named = rows.name(bad) if rows else None
    place = named or f"{len(bad):,} of the rows"
    error = StatcvError(
        f"The term {expression.name} is undefined or infinite in {place}. Correct or drop "
        f"{'those rows' if len(bad) > 1 else 'that row'}, or change the term."
    ).naming(named)
    if rows:
        return error.in_rows(rows.kept[bad], f"{expression.name} is undefined")
    return error
