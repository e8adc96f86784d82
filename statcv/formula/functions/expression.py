"""Evaluate one factor of a formula, which is a piece of Python, on a table of columns."""

from __future__ import annotations

import ast
import contextlib
import functools
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Positions
from statcv.base.errors import StatcvError, UnclearData
from statcv.base.portable import Portable
from statcv.data.column import Column, days
from statcv.data.text import numerals
from statcv.formula.functions.transforms import count

TermColumns = Mapping[str, Column]
LABELS = "labels"
"""This ending on a column's identifier asks for its values unconverted, as labels or as real dates."""
GAPS = "gaps"
"""This one asks only where the column was missing, before any value was filled."""


def key_of(identifier: str) -> str:
    """Return the key of the column that an identifier stands for, whatever its ending."""
    return identifier.removesuffix(LABELS).removesuffix(GAPS)


@dataclass
class Memory:
    """The knots and centres of a formula's transforms.

    They are estimated on first use from the rows ``train``, or from all rows if it is None.
    """

    train: Positions | None = None
    learned: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False)
class Expression(Portable):
    """The code of one factor, with the values and columns that its identifiers stand for.

    ``columns`` are keys into a table. ``stateful`` has a transform's class for each call of one.
    """

    name: str
    code: str
    values: dict[str, Any]
    columns: tuple[str, ...]
    stateful: dict[str, Any]

    @property
    def bare_column(self) -> str | None:
        if self.code in self.columns:
            return self.code
        return None

    @property
    def quantities(self) -> list[str]:
        """The columns that it uses other than as labels."""
        if self.bare_column:
            return [self.code]
        return [key for key in self.columns if key in _names(self.code)]

    @property
    def asks_for_gaps(self) -> list[str]:
        """The columns of which it asks where they are missing, as ``is.na(x)`` does."""
        if self.bare_column:
            return []
        return [key for key in self.columns if key + GAPS in _names(self.code)]

    @property
    def needs_values(self) -> list[str]:
        """The columns without whose values it cannot be computed."""
        if not self.asks_for_gaps:
            return list(self.columns)
        return [key for key in self.columns if not _names(self.code).isdisjoint({key, key + LABELS})]

    def inside(self, function: Any, name: str, key: str, arguments: str = "") -> Expression:
        """Return the factor that applies a function to this one, with any further ``arguments`` as code.

        The function is shown by its ``name``, and goes by a ``key`` that no other factor of the formula has.
        """
        values = dict(self.values)
        stateful = dict(self.stateful)
        if hasattr(function, "__patsy_stateful_transform__"):
            stateful[key] = function.__patsy_stateful_transform__
        else:
            values[key] = function
        shown = arguments.replace("True", "TRUE").replace("False", "FALSE")
        code = f"{key}({self.code}{arguments})"
        return Expression(f"{name}({self.name}{shown})", code, values, self.columns, stateful)

    def evaluate(self, table: TermColumns, memory: Memory | None = None) -> Any:
        """Evaluate on every row of ``table``, learning only from the memory's training rows.

        Whole numbers are floats, which cannot overflow, and dates are days. Code that needs the
        real thing, such as ``date.dt.month`` or ``flags & 1``, fails on those and gets it instead.
        """
        if self.bare_column:
            return table[self.code].values
        memory = memory or Memory()
        failures = []
        for kinds in self._conversions(table):
            trial = Memory(memory.train, dict(memory.learned))
            try:
                value = eval(_compiled(self.code), self._namespace(table, kinds, trial))
            except Exception as error:
                failures.append(error)
            else:
                memory.learned = trial.learned
                return value
        as_written = {key: table[key].written or table[key] for key in self.columns}
        if any(as_written[key].text and not table[key].text for key in self.columns):
            # A term such as date.str[:4] needs the text that the dates were read from.
            with contextlib.suppress(StatcvError):
                return self.evaluate(as_written, memory)
        raise self.failure(failures[-1] if isinstance(failures[-1], UndefinedError) else failures[0], table)

    def failure(self, cause: Exception, table: TermColumns) -> StatcvError:
        reason = str(cause).strip().rstrip(".")
        labels = [table[key].name for key in self.columns if table[key].text and key in _names(self.code)]
        called = [frame.f_code for frame, _ in traceback.walk_tb(cause.__traceback__)]
        remedy = "Check its arguments."
        if isinstance(cause, MemoryError):
            reason = "it does not fit in memory"
            remedy = "Give it fewer columns, or use fewer rows."
        elif pd.Series.__bool__.__code__ in called:
            reason = "it needs one value where it has a whole column"
            remedy = "Row by row, use ifelse(), pmin(), pmax(), & and |."
        elif labels and isinstance(cause.__cause__, AttributeError):  # NumPy looked for str.log, say
            reason = f"{labels[0]!r} holds text"
            remedy = "Give it a numeric column."
        elif labels:
            remedy = f"Check its arguments, and note that {labels[0]!r} holds text."
        # A model must not lose a comparison because its numbers were given as text.
        kind = UnclearData if any(_spells_numbers(table[key]) for key in self.quantities) else StatcvError
        error = kind(f"The term {self.name} cannot be computed: {reason}. {remedy}")
        error.__cause__ = cause
        return error

    def _conversions(self, table: TermColumns) -> list[str]:
        """List the dtype kinds to turn into floats on each attempt."""
        present = {table[key].values.dtype.kind for key in self.columns}
        attempts = ("".join(sorted(present & set(kinds))) for kinds in ("iumM", "iu", "b", ""))
        return list(dict.fromkeys(attempts))

    def _namespace(self, table: TermColumns, kinds: str, memory: Memory) -> dict[str, Any]:
        namespace = dict(self.values)
        used = _names(self.code)
        for key in self.columns:
            if key in used:
                namespace[key] = _quantity(table[key], kinds)
            if key + LABELS in used:
                namespace[key + LABELS] = table[key].values.copy()
            if key + GAPS in used:
                namespace[key + GAPS] = pd.Series(np.where(table[key].was_missing, np.nan, 0.0))
        n = len(table[self.columns[0]].values) if self.columns else 0
        for key, transform in self.stateful.items():
            namespace[key] = functools.partial(_learn_and_apply, key, transform, memory, n)
        return namespace


def _spells_numbers(column: Column) -> bool:
    some = column.values.cat.categories[:100] if column.text else []
    return 2 * sum(numerals.is_number(level.strip()) for level in some) > len(some)


def _quantity(column: Column, kinds: str) -> Any:
    """Copy a column's values, since a user's function may change them, as floats if of these ``kinds``."""
    values = column.values
    if column.text:
        return values.astype(object)
    if values.dtype.kind not in kinds:
        return values.copy()
    if column.is_time:
        return days(values)
    return values.astype(float)


def _learn_and_apply(key: str, kind: Any, memory: Memory, n: int, /, *args: Any, **kwargs: Any) -> Any:
    def training(value: Any) -> Any:
        by_row = isinstance(value, pd.Series | pd.DataFrame | np.ndarray) and value.shape[:1] == (n,)
        if by_row and memory.train is not None:
            return value.take(memory.train, axis=0)
        return value

    if key not in memory.learned:
        for value in args:
            _refuse_undefined(value, n)
        if kind.__module__.startswith("patsy.mgcv"):
            count(kwargs.get("df", args[1] if len(args) > 1 and np.isscalar(args[1]) else None) or 1, "df", 1)
        transform = kind()
        transform.memorize_chunk(*map(training, args), **{name: training(v) for name, v in kwargs.items()})
        transform.memorize_finish()
        memory.learned[key] = transform
    return memory.learned[key].transform(*args, **kwargs)


class UndefinedError(ValueError):
    """An error for part of a term that is NaN or infinite in ``rows``, which the whole term would hide."""

    def __init__(self, rows: Positions) -> None:
        super().__init__("part of it is undefined or infinite")
        self.rows = rows


def _refuse_undefined(value: Any, n: int) -> None:
    if np.shape(value)[:1] == (n,) and np.asarray(value).dtype.kind == "f":
        bad = ~np.isfinite(np.asarray(value)).reshape(n, -1).all(axis=1)
        if bad.any():
            raise UndefinedError(np.flatnonzero(bad))


def defined(value: Any) -> Any:
    """Guard a computed side of a comparison, since ``NaN > 0`` is quietly false."""
    if np.ndim(value) == 1 and np.asarray(pd.isna(value)).any():
        raise UndefinedError(np.flatnonzero(pd.isna(value)))
    return value


@functools.lru_cache(maxsize=1024)
def _compiled(code: str) -> CodeType:
    return compile(code, "<formula>", "eval")


@functools.lru_cache(maxsize=1024)
def _names(code: str) -> frozenset[str]:
    return frozenset(node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name))
