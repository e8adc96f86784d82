"""Finding codes such as -999, which stand for a missing value and must not be fitted as measurements.

A number is taken for one only if it is spelled like a usual code and also lies far from the other values.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import UnclearData, listing
from statcv.data.column import Column
from statcv.data.reading import Reading

_NINES = re.compile(r"-?99+(\.9+)?|-999\.25|-32768")
_OTHER_CODES = re.compile(r"-?(9+[5-8]|77+|88+|666+)")
_FILL_VALUE = 1e30
"""Programs for gridded data fill gaps with numbers beyond this size."""
_MOST_SCALE_POINTS = 5
_FEWEST_ROWS = 30
"""In fewer rows, chance often leaves a number of one digit apart from the others."""
_NO_DATES = {
    *("0001-01-01", "1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01"),
    *("2099-12-31", "2999-12-31", "9999-01-01", "9999-09-09", "9999-12-31"),
}
"""Databases and spreadsheets put these in place of a date that is unknown or has not come."""
_TEN_YEARS = 3_653


def codes_among(column: Column) -> list[float]:
    """Return the values, at either end of a column, that are codes for a missing value."""
    if not any(map(may_be_code, column.extremes)):
        return []
    values = column.amounts[np.isfinite(column.amounts)]
    distinct, counts = np.unique(values, return_counts=True)
    found = []
    for sign in (-1, 1):
        outward = distinct[::sign]
        ends = 0
        while ends < len(outward) - 2 and may_be_code(outward[-1 - ends]) and sign * outward[-1 - ends] > 0:
            ends += 1
        for count in range(ends, 0, -1):
            codes = outward[-count:]
            rest = values[sign * values < sign * codes[0]]
            if _stand_apart(codes, int(counts[::sign][-count:].sum()), rest):
                found += codes.tolist()
                break
    return sorted(found)


def dates_among(days: Floats) -> list[str]:
    """Return the first or last date of a column, given as days, if it is one that stands for no date."""
    days = np.floor(days[np.isfinite(days)])
    if not len(days):
        return []
    ends = [end for end in (days.min(), days.max()) if str(np.datetime64(int(end), "D")) in _NO_DATES]
    rest = days[~np.isin(days, ends)]
    if not ends or not len(rest):
        return []
    least_gap = max(_TEN_YEARS, np.ptp(rest) / 4)
    return [str(np.datetime64(int(end), "D")) for end in ends if abs(rest - end).min() > least_gap]


def codes_beyond(values: Floats, low: float, high: float) -> list[float]:
    """Return the values of new rows that are codes, going by the range of the training rows."""
    beyond = np.unique(values[(values < low) | (values > high)])
    width = high - low
    return [
        value
        for value in beyond.tolist()
        if _is_nines(value) and (value < 0 <= low or value < low - 3 * width or value > high + 3 * width)
    ]


def _is_nines(value: float) -> bool:
    return bool(_NINES.fullmatch(f"{value:.15g}")) or _FILL_VALUE <= abs(value) < np.inf


def may_be_code(value: float) -> bool:
    if abs(value) < 99 and value % 1:
        return False
    is_digit = value in (7, 8, 9) or (-9 <= value <= -1 and value % 1 == 0)
    return is_digit or _is_nines(value) or bool(_OTHER_CODES.fullmatch(f"{value:.15g}"))


def _stand_apart(codes: Floats, count: int, rest: Floats) -> bool:
    """Say whether some ``codes``, nearest first and filling ``count`` rows, are no part of the ``rest``."""
    nearest = codes[0]
    if nearest > 0 and (rest >= 0).any():
        rest = rest[~np.isin(rest, [value for value in np.unique(rest[rest < 0])[:3] if _is_nines(value)])]
    distinct = np.unique(rest)
    if len(distinct) < 2:
        return False
    width = distinct[-1] - distinct[0]
    gap = max(distinct[0] - nearest, nearest - distinct[-1])
    has_nines = any(map(_is_nines, codes))
    if count < 2 and not has_nines:
        return False
    if abs(nearest) < 10:
        return len(rest) >= _FEWEST_ROWS and _digits_stand_apart(codes, count, distinct, gap)
    if abs(nearest) >= _FILL_VALUE:
        return bool(gap > 1e10 * width)
    if nearest < 0 and distinct[0] >= -1:
        return has_nines or bool(gap > width)
    if (np.floor(distinct) % 10 == 9).all():  # these are prices
        return False
    if len(distinct) <= _MOST_SCALE_POINTS:  # so few values say little of what else is usual
        return bool(gap > 5 * width)
    if count == 1:
        return bool(gap > 3 * width)
    low, high = np.quantile(rest, [0.05, 0.95])
    has_short_tails = width < 2 * (high - low)
    return bool(gap > 1.5 * width or (has_nines and has_short_tails and gap > width / 2))


def _digits_stand_apart(codes: Floats, count: int, distinct: Floats, gap: float) -> bool:
    """Say whether codes of one digit are no part of the ``distinct`` other values, which lie ``gap`` away."""
    if codes[0] > 0:
        is_scale = distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
        return bool(is_scale and codes[-1] == 9 and gap >= 4 and count >= 3)
    # A small negative number may begin a scale, as -1 does in -1, 0, 1, so it must leave a gap.
    spacing = distinct[: _MOST_SCALE_POINTS + 1][-1] - distinct[0]
    return bool(distinct[0] >= -1 and gap > max(spacing, 1) and (len(distinct) > 2 or codes[0] <= -7))


def refusal(column: Column, codes: list[Any], name_rows: Callable[[Positions], str]) -> UnclearData:
    """Return the refusal of a column that holds ``codes``, with a remedy for each of their two meanings."""
    if column.is_time:
        rows = np.flatnonzero(
            Reading(na=tuple(codes)).without_na_dates(column.values).isna() & ~column.missing
        )
        written = list(map(repr, codes))
    else:
        rows = np.flatnonzero(column.values.isin(codes))
        written = [f"{code:.15g}" for code in codes]
    na = written[0] if len(written) == 1 else f"[{', '.join(written)}]"
    return UnclearData(
        f"Column {column.name!r} holds {listing(written)} in {name_rows(rows)}, far from its other values, "
        f"as a code for a missing value would be. If it is one, use statcv.read(data, na={na}), which takes "
        f"a file or a DataFrame, or the flag --na. If it is a real value, give real={column.name!r} or "
        "--real instead."
    )
