"""Find out by experiment whether a piece of a formula looks at other rows, or at later ones."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Mask, Positions
from statcv.base.errors import StatcvError
from statcv.data.column import Column
from statcv.formula.functions.expression import Expression, Memory, TermColumns

_PROBE_ROWS = 2_000
_CUTS = 12


class Experiment:
    """A comparison of an expression's value on a table with its value on subsets and altered copies."""

    def __init__(self, expression: Expression, table: TermColumns) -> None:
        self.expression = expression
        self.table = {key: table[key] for key in expression.columns}
        self.n = len(table[expression.columns[0]].values)
        self.memory = Memory()
        self.raw = expression.evaluate(table, self.memory)
        self.value = _comparable(self.raw)
        self.by_row = self.value.shape[:1] == (self.n,)

    def is_row_wise(self) -> bool:
        rng = np.random.default_rng(0)
        shuffled = rng.permutation(self.n)
        size = min(max(self.n // 3, 1), _PROBE_ROWS)
        # A user's function may well reject a single row, so only a different answer counts there.
        extremes = list(self._extremes(size))
        alone = [shuffled[:1], shuffled[-1:], *(rows[:1] for rows in extremes)]
        return all(self._agrees_on(rows) for rows in (shuffled[: 2 * size], *extremes)) and all(
            self._agrees_on(row, if_it_fails=True) for row in alone
        )

    def depends_on_order(self) -> bool:
        return self.by_row and not self._agrees_on(np.random.default_rng(0).permutation(self.n))

    def sees_later_rows(self, time: Floats) -> bool:
        """Whether a row's value changes when later rows are removed."""
        return not all(self._agrees_on(np.flatnonzero(time <= cut), if_it_fails=True) for cut in cuts(time))

    def depends_on_order_within(self, time: Floats) -> bool:
        """Whether a row's value changes when the rows of each time are put in another order."""
        ties = np.random.default_rng(0).random(self.n)
        return not self._agrees_on(np.lexsort((ties, time)))

    def rows_changed(self, keys: list[str], disturbed: Mask) -> Mask:
        """Return the rows whose value changes when some rows of the columns ``keys`` are moved either way."""
        is_changed = np.zeros(self.n, dtype=bool)
        for sign in (1, -1):
            changed = {key: _disturbed(self.table[key], disturbed, sign) for key in keys}
            value = self._evaluate({**self.table, **changed})
            if value is None:
                return disturbed | (np.arange(self.n) >= disturbed.argmax())
            is_changed |= _differs(self.value, value)
        return is_changed

    def rows_changed_without(self, removed: Mask) -> Mask:
        """Return the other rows whose value changes when some are removed."""
        rows = np.flatnonzero(~removed)
        value = self._evaluate({key: column.take(rows) for key, column in self.table.items()})
        is_changed = ~removed
        if value is not None:
            is_changed[rows] = _differs(self.value[rows], value)
        return is_changed

    def unchanged_by(self, changed: TermColumns, rows: Mask) -> bool:
        value = self._evaluate({**self.table, **changed})
        return value is not None and self.by_row and _same(self.value[rows], value[rows])

    def _extremes(self, size: int) -> Iterator[Positions]:
        """Give each column's lowest and highest rows, the most extreme first, to reveal a range or median."""
        for column in self.table.values():
            if column.values.ndim == 1:
                order = np.argsort(pd.factorize(column.values, sort=True)[0], kind="stable")
                yield order[:size]
                yield order[::-1][:size]

    def _agrees_on(self, rows: Positions, if_it_fails: bool = False) -> bool:
        value = self._evaluate({key: column.take(rows) for key, column in self.table.items()})
        if value is None:
            return if_it_fails
        if not self.by_row:
            return _same(self.value, value)
        return value.shape[:1] == rows.shape and _same(self.value[rows], value)

    def _evaluate(self, table: TermColumns) -> Any:
        try:
            return _comparable(self.expression.evaluate(table, self.memory))
        except StatcvError:
            return None


def cuts(time: Floats) -> Floats:
    """Return some of the times, evenly spread."""
    times = np.unique(time)[:-1]
    return times[np.unique(np.linspace(0, len(times) - 1, min(_CUTS, len(times))).astype(int))]


def _comparable(value: Any) -> Any:
    if hasattr(value, "contrast"):
        value = value.data
    try:
        return np.asarray(value)
    except ValueError:
        return np.asarray(repr(value))


def _same(left: Any, right: Any) -> bool:
    return left.shape == right.shape and not _differs(np.atleast_1d(left), np.atleast_1d(right)).any()


def _differs(left: Any, right: Any) -> Mask:
    """Return the rows in which two values differ by more than rounding."""
    if left.shape != right.shape:
        return np.ones(len(left), dtype=bool)
    if left.dtype.kind in "fiub" and right.dtype.kind in "fiub":
        left = left.astype(float)
        right = right.astype(float)
        size = np.abs(left[np.isfinite(left)]).max(initial=0.0)
        differs = ~np.isclose(left, right, rtol=1e-11, atol=1e-14 * size, equal_nan=True)
    else:
        differs = np.asarray(pd.isna(left) != pd.isna(right))
        is_present = ~(pd.isna(left) | pd.isna(right))
        differs[is_present] = left[is_present] != right[is_present]
    return differs.any(axis=tuple(range(1, differs.ndim)))


def _disturbed(column: Column, rows: Mask, sign: int) -> Column:
    values = column.values
    if values.ndim > 1:
        return replace(column, values=values + sign * rows[:, None])
    if column.is_labels:
        codes = (values.cat.codes.to_numpy().astype(int) + sign) % len(values.cat.categories)
        other = pd.Series(pd.Categorical.from_codes(codes, dtype=values.dtype))
    elif values.dtype.kind == "b":
        other = ~values
    elif values.nunique() <= 2:
        other = values.max() - (values - values.min())
    else:
        other = values + sign * (values.max() - values.min())
    return replace(column, values=values.where(~rows, other))
