"""Names for the kinds of array that statcv passes around."""

from __future__ import annotations

from typing import Any, TypeAlias

from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[Any]
Codes: TypeAlias = NDArray[Any]
"""Whole numbers from 0 that stand for levels, classes, groups or folds."""
Positions: TypeAlias = NDArray[Any]
"""Row numbers from 0. statcv never finds a row by its index label."""
