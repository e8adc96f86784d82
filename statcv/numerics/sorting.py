"""Sorting rows by several keys, in a fraction of the time that ``np.lexsort`` takes."""

from __future__ import annotations

import numpy as np

from statcv.base.arrays import Codes, Floats, Mask, Positions


def order_within(group: Codes, values: Floats, is_last: Mask | None = None) -> Positions:
    """The order by ``group`` and then by ``values``. Among equals, those marked ``is_last`` come last."""
    order = np.argsort(values)
    ranks = np.cumsum(np.diff(values[order], prepend=0.0) != 0)
    keys = 2 * (group[order] * np.int64(len(order) + 1) + ranks)
    return order[np.argsort(keys if is_last is None else keys + is_last[order], kind="stable")]
