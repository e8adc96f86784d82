"""The record of a training column, and how a column of new or test rows is made to conform to it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from statcv.base.errors import StatcvError, UnclearData, listing
from statcv.base.notes import doubt
from statcv.data.column import Column, clean, days
from statcv.data.containers import as_pandas
from statcv.data.frame import UNSAVED, Frame, unsaved
from statcv.data.reading import Reading, plain_number
from statcv.data.text import dates, levels
from statcv.data.text.cells import MISSING, Cells, plain_numbers, tidy
from statcv.data.typed import typed

ColumnKind = Literal["text", "factor", "numbers", "truth values", "dates", "durations", "other"]
_KINDS: dict[str, ColumnKind] = {"b": "truth values", "M": "dates", "m": "durations"}
_TRUE = ("true", "t", "yes", "y", "1")
_FALSE = ("false", "f", "no", "n", "0")
_TRUTH = {**dict.fromkeys(_TRUE, True), **dict.fromkeys(_FALSE, False)}
_EXCEL_ORIGIN = np.datetime64("1899-12-30", "us")
_EXCEL_1970 = 25_569
"""The serial number that Excel gives to the first day of 1970."""
_TEN_YEARS = 3_653
_LAST_YEAR = 2_200
"""A number up to this is more likely a year than one of Excel's first days."""


@dataclass(frozen=True)
class ColumnType:
    """The record of a training column: its kind, its levels or zone, and how its cells were written."""

    kind: ColumnKind
    levels: tuple[Any, ...] = ()
    is_ordered: bool = False
    zone: Any = None
    limits: tuple[float, float] | None = None
    """The least and greatest value, with dates as days. The record of an old model has none."""
    reading: Reading = Reading()  # noqa: RUF009

    @classmethod
    def of(cls, column: Column) -> ColumnType:
        values = column.values
        if values.ndim > 1 or column.missing.all():
            return cls("other")
        if column.is_labels:
            kind: ColumnKind = "text" if column.text else "factor"
            return cls(
                kind, tuple(values.cat.categories.tolist()), bool(values.cat.ordered), reading=column.reading
            )
        amounts = (days(values) if column.is_time else values).to_numpy(dtype=float, na_value=np.nan)
        return cls(
            _KINDS.get(values.dtype.kind, "numbers"),
            zone=getattr(values.dtype, "tz", None),
            limits=(float(np.fmin.reduce(amounts)), float(np.fmax.reduce(amounts))),
            reading=column.reading,
        )


class ConformedFrame(Frame):
    """A frame of new or test rows, whose columns take the ``types`` of the training rows.

    Messages call it ``title``.

    A value that is not of its column's type is missing, with a doubt. If none is, the column is refused.
    """

    def __init__(self, data: Any, types: Mapping[str, ColumnType], title: str) -> None:
        super().__init__(_with_known_names(as_pandas(data), types))
        self.types = types
        self.title = title

    def _made(self, name: str, stored: pd.Series) -> Column:
        record = self.types.get(name)
        if record is None or (record.kind == "other" and self.reading.is_spelled):
            return typed(name, stored, self.reading.only(name), self.name_rows)
        if record.kind == "other":
            return clean(name, stored)
        return _Conformer(self, name, stored.reset_index(drop=True), record).column()

    def _plain_reading(self, name: str) -> Reading | None:
        record = self.types.get(name)
        if record is None or record.kind != "numbers":
            return None
        reading = _joined(self.reading.only(name), record.reading)
        if reading.na_numbers(name):
            return None
        return reading.applied()

    def typed_data(self, names: Iterable[str]) -> pd.DataFrame:
        """A file's other columns are typed too, since a user's function may read any of them."""
        data = self.data.copy(deep=False)
        for name in names:
            if name in self.names:
                data.isetitem(self.positions[name], self.column(name).for_table())
        for name in self.names if self.reading.is_spelled else ():
            with suppress(StatcvError):
                data.isetitem(self.positions[name], self.column(name).for_table())
        self.reading.applied().attach(data)
        return data


def _with_known_names(data: pd.DataFrame, known: Collection[str]) -> pd.DataFrame:
    """Rename the columns that differ only in case or spaces from one that is known and otherwise absent.

    A single letter keeps its case, since R names a column of row numbers X.
    """

    def key(name: str) -> str:
        if len(name) > 1:
            return levels.spaced(name).casefold()
        return name

    names = [str(name) for name in data.columns]
    absent = set(known).difference(names)
    if not absent:
        return data
    wanted = {key(name): name for name in absent}
    counts = Counter(map(key, [*absent, *names]))
    renamed = [
        wanted.get(key(name), name) if counts[key(name)] == 2 and name not in known else name
        for name in names
    ]
    if renamed == names:
        return data
    return data.set_axis(renamed, axis="columns")


def _joined(own: Reading, then: Reading) -> Reading:
    """Add to the reading of a new column what was declared of the training rows' missing values."""
    if not (then.na or then.real or own.text):
        return own
    return replace(own, na=(*own.na, *then.na), real=(*own.real, *then.real), text=())


class _Conformer:
    """One column of new rows on its way to the type of its ``record``."""

    def __init__(self, frame: ConformedFrame, name: str, stored: pd.Series, record: ColumnType) -> None:
        self.frame = frame
        self.name = name
        self.stored = stored
        self.record = record
        self.reading = _joined(frame.reading.only(name), record.reading)

    def column(self) -> Column:
        if self.record.kind in ("text", "factor"):
            return self._labels()
        if self.reading.is_spelled:
            is_amount = self.record.kind == "numbers"
            numbers = plain_numbers(self.stored, self.reading, self._marks()) if is_amount else None
            if numbers is None:
                return self._parsed(self.stored)
            return self._without_codes(numbers)
        given = clean(self.name, self.stored)
        if given.values.dtype.kind == "M" and self.record.kind == "dates":
            return self._finished(self._in_zone(given.values, was_text=False))
        if given.values.dtype.kind == "m" and self.record.kind == "durations":
            return self._finished(given.values)
        if given.values.dtype.kind in "iuf" and self.record.kind == "numbers":
            return replace(self._without_codes(given.values), stored_as=given.stored_as)
        # The floats among other objects are kept, since their decimal mark is not in doubt.
        found = self._parsed(self.stored if given.text else given.values.astype(object))
        if given.text:
            return replace(found, written=given)
        return found

    def _without_codes(self, numbers: pd.Series) -> Column:
        codes = self.reading.na_numbers(self.name)
        if codes and (is_code := numbers.isin(codes)).any():
            numbers = numbers.astype(object).mask(is_code)  # floats would merge long integers
        return self._finished(numbers)

    def _finished(self, values: Any) -> Column:
        column = clean(self.name, self.reading.without_na_dates(pd.Series(values)))
        return replace(column, reading=self.reading.applied())

    def _parsed(self, stored: pd.Series) -> Column:
        reading = replace(self.reading, na=(*self.reading.na, "nan", "NaN", "NaT", "<NA>"))
        cells = Cells(self.name, stored.astype(object), reading, self.frame.name_rows)
        if not cells.values:
            return self._finished(np.full(len(stored), np.nan))
        readers = {
            "numbers": self._numbers,
            "truth values": self._truth_values,
            "dates": self._dates,
            "durations": self._durations,
        }
        distinct = readers[self.record.kind](cells)
        strays = [cells.values[place] for place in np.flatnonzero(pd.isna(distinct))]
        if UNSAVED in strays:
            rows = np.flatnonzero(cells.codes == cells.values.index(UNSAVED))
            raise unsaved(self.name, self.frame.name_rows(rows))
        if len(strays) == len(cells.values):
            raise self._unlike(strays[0])
        column = self._finished(cells.in_rows(distinct))
        if not strays:
            return column
        found = listing(map(repr, strays), 3)
        note = doubt(
            f"In {self.frame.title} {self.name} has {found}, which was taken as missing.",
            code="word_as_missing",
            subjects=[self.name],
        )
        return replace(column, notes=(note,))

    def _unlike(self, example: Any) -> UnclearData:
        held = f"labels such as {self.record.levels[0]!r}" if self.record.levels else self.record.kind
        return UnclearData(
            f"{self.name} held {held} in the training rows, but not in {self.frame.title}, which have "
            f"another kind of value, such as {example!r}. Convert it."
        )

    def _marks(self) -> tuple[str, ...]:
        """The new table's own decimal mark, or else the training rows', unless the two files are unalike."""
        then = self.record.reading
        if self.reading.is_spelled and self.reading.marks:
            return self.reading.marks
        if self.reading.is_spelled and self.reading.sep not in (None, then.sep):
            return ()
        return then.marks

    def _numbers(self, cells: Cells) -> Any:
        truths = [str(value).lower() for value in cells.values]
        if set(truths) <= {"true", "false"}:
            return np.array([truth == "true" for truth in truths], dtype=float)
        numbers = cells.as_numbers(self._marks())
        if self.record.limits and any("%" in truth for truth in truths):
            low, high = self.record.limits
            if not ((numbers >= low) & (numbers <= high)).any() and low <= 100 * np.nanmax(numbers) <= high:
                raise UnclearData(
                    f"{cells.describe(0)} would be a fraction, but the training rows run from {low:g} to "
                    f"{high:g}. Leave out the per cent signs, or write the training rows with them too."
                )
        return numbers

    def _truth_values(self, cells: Cells) -> Any:
        texts = [levels.spelled(value).lower().removesuffix(".0") for value in cells.values]
        return pd.array([_TRUTH.get(text) for text in texts], dtype="boolean")

    def _durations(self, cells: Cells) -> Any:
        """Read cells as durations. A number is a number of days, as it is in a formula and in a workbook."""
        found = dates.durations([str(value) for value in cells.values])
        return np.where(np.isnat(found), _as_durations(cells.as_numbers(self._marks())), found)

    def _dates(self, cells: Cells) -> Any:
        cells.values = [_with_day(levels.spelled(value)) for value in cells.values]
        first_year = None
        if self.record.limits is not None:  # years of two digits lie within 50 of the training rows' middle
            first_year = 1970 + round(sum(self.record.limits) / 2 / 365.25) - 50
        found = pd.Series(cells.as_times(self.record.reading.order_of(self.name), first_year))
        found = self._in_zone(found, was_text=True)
        serials = np.array([plain_number(text) for text in cells.values], dtype=float)
        if np.isfinite(serials).any():
            found = found.where(found.notna(), self._in_zone(self._serial_dates(serials, cells), False))
        return found.array

    def _serial_dates(self, serials: np.ndarray, cells: Cells) -> pd.Series:
        """Read numbers as Excel's dates, provided that this puts them near the training rows."""
        low, high = self.record.limits or (np.inf, -np.inf)
        margin = max(_TEN_YEARS, high - low)
        since_1970 = serials - _EXCEL_1970
        is_near = (since_1970 >= low - margin) & (since_1970 <= high + margin) & (serials > _LAST_YEAR)
        unclear = np.flatnonzero(np.isfinite(serials) & ~is_near)
        if len(unclear):
            raise UnclearData(
                f"{self.name} held dates in the training rows, but {self.frame.title} have the number "
                f"{cells.describe(unclear[0])}, which is not Excel's number for a date near those. Write "
                "the dates as in 2024-03-15."
            )
        return pd.Series(_EXCEL_ORIGIN + _as_durations(serials))

    def _in_zone(self, values: pd.Series, was_text: bool) -> pd.Series:
        """Show times on the training rows' clock. Times without a zone are taken to be on it already."""
        zone = self.record.zone
        if values.dt.tz is None:
            if zone is None:
                return values
            return pd.Series(dates.localized(pd.DatetimeIndex(values), zone))
        if zone is not None:
            return values.dt.tz_convert(zone)
        in_utc = values.dt.tz_convert("UTC").dt.tz_localize(None)
        if self.record.limits is None:  # an old model read a file's times as UTC, and left others alone
            if was_text:
                return in_utc
            return values
        if not in_utc.equals(values.dt.tz_localize(None)):
            raise UnclearData(
                f"{self.name} has a time zone in {self.frame.title}, but had none in the training rows, "
                "whose clock may have been local or UTC. Write the new times on that clock, without a zone, "
                "as .dt.tz_convert(zone).dt.tz_localize(None) does; or give the training rows their zone."
            )
        return in_utc

    def _labels(self) -> Column:
        record = self.record
        given = self.stored if self.reading.is_spelled else clean(self.name, self.stored).values
        if record.kind == "text" and given.dtype.kind == "M":  # a term read the training rows' text as dates
            return self._finished(given)
        places, distinct = pd.factorize(given)
        known = levels.Known(record.levels, is_exact=self.name in record.reading.text)
        found = [self._level(value, known) for value in distinct.tolist()]
        own = set(record.levels)
        new = [level for level in dict.fromkeys(found) if level is not None and level not in own]
        if own.isdisjoint(found) and new and _are_numbers(new) and _are_words(record.levels):
            raise self._unlike(new[0])
        if record.kind == "text":
            categories = pd.Index(sorted([*record.levels, *new]), dtype=object)
        else:
            categories = pd.Index([*record.levels, *new], tupleize_cols=False)
        place_of = {level: place for place, level in enumerate([*categories])}
        codes = np.array([*(place_of.get(level, -1) for level in found), -1])[places]
        values = pd.Series(pd.Categorical.from_codes(codes, categories, record.is_ordered), name=self.name)
        return Column(self.name, values, text=record.kind == "text", reading=self.reading.applied())

    def _as_truth(self, value: Any) -> list[Any]:
        """Return the level, such as "yes", that a truth value stands for."""
        text = str(value).lower()
        if text not in ("true", "false") or len(self.record.levels) > 2:
            return []
        return [level for level in self.record.levels if _TRUTH.get(str(level).lower()) == _TRUTH[text]]

    def _level(self, value: Any, known: levels.Known) -> Any:
        """Return the known level that a value stands for, or a new level, or None if it is missing."""
        matches = known.matches(value) or self._as_truth(value)
        if len(matches) > 1:
            raise UnclearData(
                f"{self.name} holds the number {value!r} in {self.frame.title}, which may be any of the "
                f"levels {listing(map(repr, matches), 3)}. Give the column as text."
            )
        if matches:
            return matches[0]
        text = levels.spelled(tidy(value))
        number = plain_number(text)
        if self.reading.is_spelled:
            is_absent = text in MISSING
        else:
            is_absent = not text and self.name not in self.record.reading.text
        if is_absent or text in self.reading.na_words() or number in self.reading.na_numbers(self.name):
            return None
        has_text = any(isinstance(level, str) for level in self.record.levels[:1])
        if self.record.kind == "factor" and not has_text and not isinstance(value, str):
            return value
        if self.record.kind == "factor" and not has_text and number is not None:
            if text.isdigit():
                return int(text)
            return number
        if isinstance(value, str) and not self.reading.is_spelled:
            return value
        return text


def _are_numbers(labels: Any) -> bool:
    return all(plain_number(levels.spelled(label)) is not None for label in labels)


def _are_words(labels: tuple[Any, ...]) -> bool:
    return bool(labels) and not any(re.search(r"\d", str(label)) for label in labels)


def _with_day(text: str) -> str:
    """Complete the dates that are known as such only from their record: 2024-03 and 20240315."""
    if re.fullmatch(r"\d{4}-\d\d", text):
        return f"{text}-01"
    if re.fullmatch(r"(1[6-9]|2[01])\d{6}", text):
        return f"{text[:4]}-{text[4:6]}-{text[6:]}"
    return text


def _as_durations(count_of_days: np.ndarray) -> np.ndarray:
    """Convert days to durations, to the millisecond, which is all that a workbook holds."""
    return np.round(count_of_days * 86_400_000.0).astype("m8[ms]").astype("m8[us]")
