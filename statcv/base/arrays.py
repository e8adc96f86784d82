"""Names for the kinds of array that statcv passes around, and how to walk a large one."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[Any]
Codes: TypeAlias = NDArray[Any]
"""Whole numbers from 0 that stand for levels, classes, groups or folds."""
Positions: TypeAlias = NDArray[Any]
"""Row numbers from 0. statcv never finds a row by its index label."""

CACHE_CELLS = 65_536
"""So many numbers fit in the processor's cache."""
_LARGE_BLOCK = 500_000


def blocks(n: int, width: int) -> list[slice]:
    """Runs of rows that fit in the processor's cache."""
    step = max(CACHE_CELLS // max(width, 1), 4 * width, 1)
    return [slice(start, start + step) for start in range(0, n, step)]


def large_blocks(n: int) -> list[slice]:
    """Runs of entries that take a few megabytes, for work whose temporary arrays would otherwise be large."""
    return [slice(start, start + _LARGE_BLOCK) for start in range(0, n, _LARGE_BLOCK)]


def constant(value: float, n: int) -> Floats:
    """Return an array of ``n`` equal numbers, to be read only. A long one takes no memory."""
    if n <= _LARGE_BLOCK:  # Arithmetic on an ordinary array is quicker.
        return np.full(n, value)
    return np.broadcast_to(value, n)


def excess_by_code(codes: Codes, weights: Floats, values: Floats, level: float) -> Floats:
    """Return for each code the weighted sum of what its ``values`` have above a ``level``."""
    sums = np.zeros(codes.max(initial=-1) + 1)
    for block in large_blocks(len(codes)):
        sums += np.bincount(codes[block], weights[block] * (values[block] - level), len(sums))
    return sums
