"""The functions that the terms of a saved model may use without being trusted, by their names in the file.

Each of them only computes. None reads a file, imports a module or looks up a name that it is given.
A name is part of the format: it may be added, but it never changes its meaning.
"""

from __future__ import annotations

import builtins
import math
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from statcv.formula.functions import dates, expression, factors, namespace

_OF_FORMULAS = """
    I C Treatment Sum Helmert Poly Diff ContrastMatrix log cbind offset pmin pmax qlogis plogis round factor
    ordered relevel interaction paste ifelse Surv as.character as.logical as.numeric as.integer c cut quantile
    sd var rank seq as.Date format difftime weekdays months quarters is.na
"""
_OF_PYTHON = "abs min max sum len pow round int float str bool list tuple range"
_OF_NUMPY = """
    abs absolute fabs sign sqrt cbrt square exp exp2 expm1 log log2 log10 log1p logaddexp power float_power
    reciprocal add subtract multiply divide true_divide floor_divide mod remainder negative hypot heaviside
    sin cos tan sinh cosh tanh arcsin arccos arctan arctan2 arcsinh arccosh arctanh deg2rad rad2deg radians
    degrees floor ceil trunc rint round around clip minimum maximum fmin fmax where select digitize interp
    isin isnan isinf isfinite nan_to_num equal not_equal greater greater_equal less less_equal logical_and
    logical_or logical_not logical_xor bitwise_and bitwise_or bitwise_xor array asarray column_stack arange
    linspace ones_like zeros_like mean median std var min max sum cumsum quantile percentile float64 int64
    datetime64 timedelta64 pi e inf nan
"""
_OF_PANDAS = """
    to_datetime to_timedelta to_numeric Timestamp Timedelta DatetimeIndex TimedeltaIndex Categorical Series
    cut isna notna
"""
_OF_MATH = "sqrt exp log log2 log10 log1p sin cos tan floor ceil pi e tau inf"

MODULES: dict[str, ModuleType] = {"numpy": np, "pandas": pd, "math": math}
MEMBERS: dict[ModuleType, frozenset[str]] = {
    np: frozenset(_OF_NUMPY.split()),
    pd: frozenset(_OF_PANDAS.split()),
    math: frozenset(_OF_MATH.split()),
}
"""What a term may take from each module, as in ``np.log``."""

_HELPERS: dict[str, Any] = {
    "defined": expression.defined,
    "as_float": namespace.as_float,
    "as_number": namespace.as_number,
    "is_in": namespace.is_in,
    "colon": namespace.seq,
    "round_half_even": namespace.round_to,
    "as_days": dates.as_days,
    "on_dates": dates.operate,
    "unambiguous": dates.unambiguous,
    "with_levels": factors.with_levels,
    "as_text": factors.as_text,
    "as_printed": factors.as_printed_in_r,
    "groups": factors.groups,
}
"""The functions that statcv puts into a term to give it R's meaning."""


def _members() -> dict[str, Any]:
    found = {}
    for prefix, module in MODULES.items():
        for name in sorted(MEMBERS[module]):
            if callable(getattr(module, name)):
                found[f"{prefix}.{name}"] = getattr(module, name)
    return found


FUNCTIONS: dict[str, Any] = {
    **{name: namespace.R[name] for name in _OF_FORMULAS.split()},
    **{f"statcv.{name}": function for name, function in _HELPERS.items()},
    **{f"python.{name}": getattr(builtins, name) for name in _OF_PYTHON.split()},
    **_members(),
}


def name_of(value: Any, table: dict[str, Any]) -> str | None:
    """Return the first name that this very object has in a table, or None if it has none."""
    return next((name for name, known in table.items() if known is value), None)
