"""When each row was observed, and whether the times follow each other without a gap."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Floats, Positions
from statcv.base.errors import StatcvError, counted
from statcv.data.column import Column

_LEEWAY = 0.15
"""Intervals that differ by this share are equal, as months are."""
_REGULAR_SHARE = 0.6
_MOST_HOLIDAYS = 2
_WEEK = 7


@dataclass(frozen=True)
class Spacing:
    """The usual interval between times, which is None if they are irregular.

    Daily data that skip some days of the week have the others as ``open_days``, counted from ``anchor``.
    """

    length: float | None = None
    open_days: tuple[int, ...] = ()
    anchor: float = 0.0

    @classmethod
    def of(cls, earlier: Floats, later: Floats, are_dates: bool) -> Spacing:
        """Find the spacing from pairs of times that follow each other."""
        intervals = later - earlier
        if not len(intervals):
            return cls()
        usual = np.quantile(intervals, 0.5, method="lower")
        is_usual = np.abs(intervals / usual - 1) <= _LEEWAY
        if is_usual.mean() < _REGULAR_SHARE:
            return cls()
        if are_dates and abs(usual - 1) <= _LEEWAY and later.max() - earlier.min() >= 2 * _WEEK:
            anchor = float(earlier[0] % 1)
            weekdays = np.unique(np.round(np.append(earlier, later) - anchor).astype(int) % _WEEK)
            if len(weekdays) < _WEEK:
                return cls(1.0, tuple(weekdays.tolist()), anchor)
        return cls(float(intervals[is_usual].mean()))

    def steps(self, earlier: Floats | float, later: Floats) -> Floats:
        """Return the number of steps from some times to others. It is NaN if the times are irregular."""
        if self.open_days:
            return self._open_days_before(later) - self._open_days_before(earlier)
        return np.round((later - earlier) / (self.length or np.nan))

    def skipped(self, earlier: Floats, later: Floats) -> Floats:
        """Count the times that are absent between two. Where weekends are left out, so are short holidays."""
        absent = np.nan_to_num(self.steps(earlier, later) - 1)
        return np.where(absent > (_MOST_HOLIDAYS if self.open_days else 0), absent, 0)

    def _open_days_before(self, times: Floats | float) -> Floats:
        weeks, day = np.divmod(np.round(times - self.anchor), _WEEK)
        return weeks * len(self.open_days) + np.searchsorted(self.open_days, day)


@dataclass(frozen=True, eq=False)
class Timeline:
    """The times of a table's rows: as they were given, and as ``numbers``, which are NaN if unknown."""

    column: Column
    numbers: Floats
    is_in_data: bool = False
    """Whether the times are a column of numbers or dates, which new rows can have too."""

    @classmethod
    def of_rows(cls, n: int) -> Timeline:
        """Return the timeline of rows that are in order."""
        return cls(Column("row order", pd.Series(np.arange(n))), np.arange(n, dtype=float))

    @cached_property
    def steps(self) -> Codes:
        """Each row's place among the distinct times, or -1."""
        return pd.factorize(self.numbers, sort=True)[0]

    @cached_property
    def order(self) -> Positions:
        """The rows that have a time, earliest first."""
        return np.argsort(self.steps, kind="stable")[np.count_nonzero(self.steps < 0) :]

    @property
    def is_panel(self) -> bool:
        """Whether some rows share a time."""
        return bool(self.steps.max() + 1 < len(self.order))

    def is_divided_by(self, units: Codes) -> bool:
        """Say whether some codes part the rows into series of several rows, with no time twice."""
        earlier, later = self.pairs(units)
        return 2 * len(later) >= len(self.order) and bool((self.steps[earlier] < self.steps[later]).all())

    def repeated_share(self, units: Codes) -> float:
        """Return the share of the rows whose time is that of an earlier row of their unit."""
        earlier, later = self.pairs(units)
        return np.count_nonzero(self.steps[earlier] == self.steps[later]) / len(self.order)

    def by_unit(self, units: Codes) -> Positions:
        """Return the rows that have a time and a unit, one unit after another and earliest first."""
        rows = self.order[units[self.order] >= 0]
        return rows[np.argsort(units[rows], kind="stable")]

    def pairs(self, units: Codes) -> tuple[Positions, Positions]:
        """Return the rows that follow each other within their unit: the earlier ones, and the later."""
        rows = self.by_unit(units)
        is_same = units[rows[1:]] == units[rows[:-1]]
        return rows[:-1][is_same], rows[1:][is_same]

    def spacing(self, units: Codes) -> Spacing:
        earlier, later = (self.numbers[rows] for rows in self.pairs(units))
        return Spacing.of(earlier[later > earlier], later[later > earlier], self.column.is_time)

    def shown(self, row: int) -> str:
        return str(self.column.values.iloc[row]).removesuffix(" 00:00:00").removesuffix(".0")

    def check_one_row_each(self, units: Codes, within: str, user: str) -> None:
        """Refuse a unit that has two rows at one time. ``user`` names what needs the order."""
        earlier, later = self.pairs(units)
        repeats = later[self.steps[earlier] == self.steps[later]]
        if len(repeats):
            raise StatcvError(
                f"{self.column.name} is {self.shown(repeats[0])} in more than one row{within}, so {user} "
                "cannot tell which came last. Keep one row for each time, or group by every column that "
                "tells the series apart, as in y.groupby([store, product]).shift(1)."
            )

    def gap(self, units: Codes, spacing: Spacing, within: str) -> str:
        """Describe the first place at which a unit skips some times, or return "" if none does."""
        earlier, later = self.pairs(units)
        skipped = spacing.skipped(self.numbers[earlier], self.numbers[later])
        gaps = np.flatnonzero(skipped)
        if not len(gaps):
            return ""
        first = gaps[0]
        others = f", and has {counted(len(gaps) - 1, 'other gap')}" if len(gaps) > 1 else ""
        return (
            f"{self.column.name} skips {counted(int(skipped[first]), 'time')} between "
            f"{self.shown(earlier[first])} and {self.shown(later[first])}{within}{others}"
        )

    def checked_spacing(self, units: Codes, within: str, user: str) -> Spacing:
        """Return the spacing of the units' times, and refuse a gap in it."""
        spacing = self.spacing(units)
        if gap := self.gap(units, spacing, within):
            raise StatcvError(
                f"{gap}, so {user} would reach too far back. Add a row for each absent time, with its values "
                "missing. If there were no such times, as when a shop is shut, number the times 1, 2, 3 and "
                "so on, and give the folds that column."
            )
        return spacing


def unit_codes(columns: list[Column], n: int) -> Codes:
    """Number the combinations of some columns' values. A row that lacks one gets -1."""
    codes = np.zeros(n, dtype=np.intp)
    for column in columns:
        own, levels = pd.factorize(column.values)
        codes = pd.factorize(np.where((own < 0) | (codes < 0), np.nan, codes * len(levels) + own))[0]
    return codes


def within_units(names: tuple[str, ...]) -> str:
    """Return the words that place something in one unit of a panel, without naming which."""
    if names:
        return f" of one {' and '.join(names)}"
    return ""
