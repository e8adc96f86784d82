"""The caller's data and the rows that a run keeps. Each column is copied and cleaned on first use."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from statcv.base.arrays import Positions
from statcv.base.errors import NamedRows, StatcvError, UnclearData, counted, listing, unknown
from statcv.base.notes import Note, doubt
from statcv.data.column import BlockColumn, Column, clean
from statcv.data.containers import as_pandas
from statcv.data.reading import Reading

DOUBTS = "doubts"
"""The key in a frame's ``attrs`` under which `statcv.read` keeps the texts of its warnings."""
_MANY_COLUMNS = 100
UNSAVED = "#UNSAVED!"
"""What `statcv.read` puts in a cell whose formula has no saved result."""


class Frame:
    """A table whose columns are found by name and whose rows are found by position.

    Its columns keep the types that they are stored in. `statcv.data.typed.TypedFrame` is for the data that a
    user gives, and `statcv.data.conforming.ConformedFrame` for new rows.
    """

    def __init__(self, data: Any) -> None:
        self.data = as_pandas(data)
        self.n = len(self.data)
        self.names = [str(name) for name in self.data.columns]
        self.positions = {name: position for position, name in enumerate(self.names)}
        self._repeated = {name for name, count in Counter(self.names).items() if count > 1}
        self._columns: dict[str, Column] = {}
        self.reading = Reading.of(self.data)

    @property
    def notes(self) -> list[Note]:
        """The doubts that arose when the data were read, and the notes on the columns used so far."""
        texts = self.data.attrs.get(DOUBTS)
        doubts = [doubt(str(text)) for text in texts] if isinstance(texts, list) else []
        return doubts + self.column_notes

    @property
    def tables(self) -> list[Frame]:
        """The tables, as the user gave them, whose rows this one holds."""
        return [self]

    @property
    def used_columns(self) -> list[Column]:
        return list(self._columns.values())

    @property
    def column_notes(self) -> list[Note]:
        return [note for column in self.used_columns for note in column.notes]

    def column(self, name: str, where: str = "") -> Column:
        if name not in self._columns:
            if name not in self.positions:
                raise self.unknown_column(name, where)
            if name in self._repeated:
                raise StatcvError(f"The data have more than one column named {name!r}. Rename or drop one.")
            self._columns[name] = self._saved(self._made(name, self.data.iloc[:, self.positions[name]]))
        return self._columns[name]

    def _made(self, name: str, stored: pd.Series) -> Column:
        return clean(name, stored)

    def load(self, names: Iterable[str]) -> None:
        """Copy as one block those of many columns that hold plain numbers, which is quicker than singly."""
        wanted = [name for name in names if name in self.positions and name not in self._columns]
        if len(wanted) < _MANY_COLUMNS or self.reading.is_spelled:
            return
        dtypes = self.data.dtypes.tolist()
        for dtype in (np.dtype(float), np.dtype(np.int64)):
            own = [name for name in wanted if dtypes[self.positions[name]] == dtype]
            readings = {name: self._plain_reading(name) for name in own if name not in self._repeated}
            plain = {name: reading for name, reading in readings.items() if reading is not None}
            block = self.data.take([self.positions[name] for name in plain], axis=1).to_numpy(dtype)
            for column in BlockColumn.of_block(plain, np.array(block.T, order="C")):
                self._columns[column.name] = column

    def _plain_reading(self, name: str) -> Reading | None:
        """Return the reading of a column of numbers that is to be taken as it stands, and otherwise None."""
        return Reading()

    def _saved(self, column: Column) -> Column:
        if column.text and UNSAVED in column.values.cat.categories:
            raise unsaved(column.name, self.name_rows(np.flatnonzero(column.values == UNSAVED)))
        return column

    def take(self, rows: Positions) -> Self:
        """Return some of the rows. The columns that were used keep their types."""
        part = copy.copy(self)
        part.data = self.data.take(rows)
        part.n = len(rows)
        part._columns = {name: column.take(rows) for name, column in self._columns.items()}
        return part

    def with_columns(self, columns: Iterable[Column]) -> Self:
        """Return the same rows with some computed columns, in place of any that have their names.

        They are found by name like the others, but have no place in ``data`` or among the ``names``.
        """
        added = {column.name: column for column in columns}
        changed = copy.copy(self)
        changed.positions = dict.fromkeys(added, -1) | self.positions
        changed._columns = self._columns | added
        return changed

    def typed_data(self, names: Iterable[str]) -> pd.DataFrame:
        """Return the data for a user's own function, with the named columns as a formula would see them."""
        data = self.data.copy(deep=False)
        for name in names:
            if name in self.names and self.column(name).written is not None:
                data.isetitem(self.positions[name], self.column(name).for_table())
        return data

    def unknown_column(self, name: str, where: str) -> StatcvError:
        if name in self.data.index.names:
            return StatcvError(f"{name!r}{where} is in the index, not a column. Use data.reset_index().")
        return unknown("column", name, self.names, where)

    def vector(self, given: Any, role: str) -> Column:
        """Return the column for an option that takes a column name or one value per row."""
        if isinstance(given, str):
            return self.column(given, f" given as {role}")
        if np.ndim(given) != 1 or len(given) != self.n:
            found = counted(len(given), "value") if np.ndim(given) == 1 else f"of type {type(given).__name__}"
            raise StatcvError(
                f"{role} must be a column name or one value for each of the data's "
                f"{counted(self.n, 'row')}, but it is {found}."
            )
        return self.outside(given, role)

    def outside(self, values: Any, name: str) -> Column:
        """Make a column of values from outside the frame. A Series is matched to the rows by its index."""
        index = self.data.index
        if isinstance(values, pd.Series) and not values.index.equals(index):
            if not (index.is_unique and values.index.is_unique and index.isin(values.index).all()):
                raise StatcvError(
                    f"The index of {name} does not match the data's, so its rows cannot be matched. "
                    "Make it a column of the data, or use .to_numpy() if it is already in the data's order."
                )
            values = values.reindex(index)
        return clean(name, values)

    def name_rows(self, rows: Positions) -> NamedRows:
        """Name rows as the user would find them: by their line in the file, or else by index label."""
        labels = [repr(label) for label in self.data.index[rows[:5]].tolist()]
        if self.data.attrs.get("is_excerpt"):
            distinct = list(dict.fromkeys(labels))
            noun = "rows" if len(distinct) > 1 else "row"
            return NamedRows.of(f"{noun} {', '.join(distinct)} and perhaps others", "some rows")
        if not self.data.index.equals(pd.RangeIndex(self.n)):
            by_position = f"{_listed('row', rows[:5], len(rows))} (counting from 0)"
            return NamedRows.of(_listed("row", labels, len(rows)), by_position)
        text = _listed("row", labels, len(rows))
        if "first_line" in self.data.attrs:
            text = f"{_listed('line', rows[:5] + self.data.attrs['first_line'], len(rows))} of the file"
        return NamedRows.of(text, text)


def _listed(noun: str, first: Iterable[object], count: int) -> str:
    """Name the first five of ``count`` rows or lines, and count the others."""
    plural = "s" if count > 1 else ""
    return f"{noun}{plural} {listing([*first, *[''] * (count - 5)], 5)}"


def unsaved(name: str, rows: str) -> UnclearData:
    return UnclearData(
        f"The workbook holds no result for the formulas of column {name!r} in {rows}. Open it in a "
        f"spreadsheet program and save it again, or read it with na={UNSAVED!r} to take them as missing."
    )


class Rows:
    """The rows that a run keeps. Models share its columns and evaluated terms."""

    def __init__(self, frame: Frame, kept: Positions) -> None:
        self.frame = frame
        self.kept = kept
        self.n = len(kept)
        self.shared: dict[Any, Any] = {}

    @cached_property
    def index(self) -> pd.Index:
        """The data's labels for these rows."""
        index = self.frame.data.index
        if self.n == self.frame.n:
            return index.copy()
        return index[self.kept]

    def take(self, column: Column) -> Column:
        if self.n == self.frame.n:
            return column
        if column not in self.shared:
            self.shared[column] = column.take(self.kept)
        return self.shared[column]

    def name(self, rows: Positions) -> NamedRows:
        return self.frame.name_rows(self.kept[rows])


def complete_rows(frame: Frame, columns: list[Column]) -> tuple[Rows, dict[str, int]]:
    """Return the rows that are complete in all ``columns``, and how many values each column lacks."""
    incomplete = np.zeros(frame.n, dtype=bool)
    lacking = {}
    for column in columns:
        if column.missing.any():
            incomplete |= column.missing
            lacking[column.name] = int(column.missing.sum())
    if incomplete.all():
        raise none_complete(lacking).in_rows(np.arange(frame.n), "a predictor is missing")
    return Rows(frame, np.flatnonzero(~incomplete)), lacking


def none_complete(lacking: dict[str, int]) -> StatcvError:
    return StatcvError(
        f"No row is complete: values are missing in {name_counts(lacking)}. "
        "Leave out the columns with most missing values, or fill them in."
    )


def name_counts(counts: dict[str, int]) -> str:
    return listing(f"{name} ({count:,})" for name, count in sorted(counts.items(), key=lambda item: -item[1]))
