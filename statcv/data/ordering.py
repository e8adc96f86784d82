"""Put rows in an order that follows their values, so that a choice among them ignores their positions."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from statcv.base.arrays import Floats, Positions
from statcv.data.column import Column, days


def row_keys(y: Floats, columns: Sequence[Column], rows: Positions, frequencies: Floats | None) -> Floats:
    """Return a number for each of ``rows`` that only equal rows share: the rank of ``y``, and a fraction.

    The fraction comes from the ``columns``, whatever their units. A column of ``frequencies`` is passed
    over, so that a table of counts has its expanded table's keys.
    """
    levels, ranks = np.unique(y, return_inverse=True)
    fraction, count = np.zeros(len(rows)), 0
    for column in sorted(columns, key=lambda column: column.name) if len(levels) < len(y) else ():
        for values in _numbers(column).T:
            values = values if len(values) == len(rows) else values[rows]
            if not np.isfinite(values).all():
                values = np.where(np.isfinite(values), values, -1.0)
            low, high = values.min(), values.max()
            if high > low and not (frequencies is not None and np.array_equal(values, frequencies)):
                count += 1
                fraction += (values - low) * ((2 + math.sin(count)) / (high - low))
    return ranks + fraction / (3 * count + 1)


def _numbers(column: Column) -> Floats:
    values = column.values
    if not isinstance(values, np.ndarray):
        values = values.array.codes if column.is_labels else days(values) if column.is_time else values
    if not isinstance(values, np.ndarray):
        values = values.to_numpy(dtype=float, na_value=np.nan)
    return np.asarray(values, dtype=float).reshape(len(values), -1)


def evenly_spaced(order: Positions, most: int, counts: Floats | None = None) -> Positions:
    """Return at most ``most`` of the items in ``order``, of which item ``i`` occurs ``counts[i]`` times."""
    ends = None if counts is None else np.cumsum(counts[order])
    total = len(order) if ends is None else int(ends[-1])
    places = (np.arange(min(most, total)) + 0.5) * (total / min(most, total))
    return order[places.astype(int) if ends is None else np.searchsorted(ends, places, side="right")]
