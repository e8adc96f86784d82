"""Names for the kinds of array that statcv passes around, and how to walk a large one."""

from __future__ import annotations

from typing import Any, TypeAlias

from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[Any]
Codes: TypeAlias = NDArray[Any]
"""Whole numbers from 0 that stand for levels, classes, groups or folds."""
Positions: TypeAlias = NDArray[Any]
"""Row numbers from 0. statcv never finds a row by its index label."""

CACHE_CELLS = 65_536
"""So many numbers fit in the processor's cache."""


def blocks(n: int, width: int) -> list[slice]:
    """Runs of rows that fit in the processor's cache."""
    step = max(CACHE_CELLS // max(width, 1), 4 * width, 1)
    return [slice(start, start + step) for start in range(0, n, step)]
