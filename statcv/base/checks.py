"""Checks on single arguments, each refusing with the argument's name and what it takes."""

from __future__ import annotations

import math
import numbers
from collections.abc import Collection
from typing import Any

from statcv.base.errors import StatcvError, unknown


def whole(value: Any, name: str, least: int, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise StatcvError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def real(value: Any, name: str, least: float, most: float = math.inf, *, ends: bool = True) -> float:
    """A finite number in a range. ``ends`` says whether the range includes its ends."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_number or not (least <= value <= most if ends else least < value < most):
        span = f"between {least:g} and {most:g}"
        if most == math.inf:
            span = f"of at least {least:g}" if ends else f"above {least:g}"
        raise StatcvError(f"{name} must be a number {span}, not {value!r}.")
    return float(value)


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value.lower() not in choices:
        raise unknown(name, value, choices)
    return value.lower()
