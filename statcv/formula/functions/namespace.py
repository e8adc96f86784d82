"""The functions and constants that every formula can use: patsy's, and R's."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
import pandas as pd
import patsy.builtins

from statcv.formula.functions import dates, transforms
from statcv.formula.functions.cycles import cc
from statcv.formula.functions.expression import UndefinedError, defined
from statcv.formula.functions.factors import (
    as_character,
    as_printed_in_r,
    as_text,
    c,
    cut,
    factor,
    groups,
    interaction,
    ordered,
    paste,
    relevel,
    with_levels,
)
from statcv.formula.functions.restricted_splines import rcs

_LONGEST_SEQUENCE = 10_000_000
_TRUTH = {word: word[0] in "Tt" for word in ("TRUE", "True", "true", "T", "FALSE", "False", "false", "F")}


def log(x: Any, base: float | None = None, *, smear: bool = False) -> Any:
    """Return the logarithm. On a left side, ``smear`` asks for predictions on the scale of ``x``."""
    if base is None:
        return np.log(x)
    return np.log(x) / np.log(base)


def cbind(*columns: Any) -> Any:
    return np.column_stack(np.broadcast_arrays(*columns)).astype(float)


def Surv(time: Any, time2: Any = None, event: Any = None, type: str = "right", origin: Any = 0) -> Any:
    """The times, the codes of their events and any start times, which `checks.survival` checks."""
    first = dates.as_days(time) - dates.as_days(origin)
    if time2 is not None and event is not None:
        return cbind(dates.as_days(time2) - dates.as_days(origin), event, first)
    codes = time2 if event is None else event
    return cbind(first, 1 if codes is None else codes)


def offset(x: Any) -> Any:
    return x


def seq(start: float, to: float, by: float | None = None, length_out: int | None = None) -> list[Any]:
    step = by or (1 if to >= start else -1)
    count = length_out or int((to - start) / step + 1e-10) + 1
    if not 0 < count <= _LONGEST_SEQUENCE:
        raise ValueError(f"a sequence must have from 1 to {_LONGEST_SEQUENCE:,} values")
    return (np.linspace(start, to, count) if length_out else start + step * np.arange(count)).tolist()


def seq_as_r(start: float, to: float, by: float | None = None, length_out: int | None = None) -> list[Any]:
    """Return a regular sequence.

    As in R, a last value that rounding has taken past ``to`` is ``to`` itself.
    """
    within = min if to >= start else max
    return [within(value, to) for value in seq(start, to, by, length_out)]


def as_float(x: Any) -> Any:
    """Convert whole numbers and truth values to floats, whose powers cannot overflow."""
    if getattr(getattr(x, "dtype", None), "kind", None) in ("i", "u", "b"):
        return x.astype(float)
    return x


def as_number(x: Any) -> Any:
    """Convert truth values to 0 and 1. To pandas, their minus is "not" and their plus is "or"."""
    if isinstance(x, bool):
        return float(x)
    if getattr(getattr(x, "dtype", None), "kind", None) == "b":
        return x.astype(float)
    return x


def is_in(x: Any, values: Any, has_dates: bool = False) -> Any:
    values = c(list(values) if isinstance(values, set | dict) else values)
    x, values = dates.comparable(x, values) if has_dates else (x, values)
    return pd.Series(x).isin(values)


def as_numeric(x: Any, units: str | None = None) -> Any:
    """Convert values to numbers.

    As in R, a factor gives the positions of its levels, and a date gives days since 1970.
    """
    x = dates.in_units(x, units) if units else dates.as_days(x)
    if np.isscalar(x):
        return float(x)  # type: ignore[arg-type]
    values = pd.Series(x)
    if isinstance(values.dtype, pd.CategoricalDtype):
        return (values.cat.codes + 1.0).where(values.notna())
    return values.astype(float)


def as_integer(x: Any) -> Any:
    return np.trunc(as_numeric(x))


def as_logical(x: Any) -> Any:
    """Convert values to true and false.

    As in R, a number is true unless it is 0, and text must spell TRUE or FALSE.
    """
    if getattr(getattr(x, "dtype", None), "kind", None) != "O":
        return np.not_equal(0, x)
    values = pd.Series(x).astype(object).map(lambda v: _TRUTH.get(v) if isinstance(v, str) else v != 0)
    if values.hasnans:
        raise UndefinedError(np.flatnonzero(values.isna()))
    return values.astype(bool)


def is_na(x: Any) -> pd.Series:
    return pd.Series(x).isna()


def ifelse(test: Any, yes: Any, no: Any) -> pd.Series:
    return pd.Series(np.where(test, *dates.alike(yes, no)))


def pmin(*columns: Any) -> Any:
    return functools.reduce(np.minimum, dates.alike(*columns))


def pmax(*columns: Any) -> Any:
    return functools.reduce(np.maximum, dates.alike(*columns))


def round_to(x: Any, digits: int = 0, *, ndigits: int = 0) -> Any:
    if np.ndim(x):
        return np.round(x, digits or ndigits)
    return round(x, digits or ndigits or None)


def round_as_r(x: Any, digits: int = 0, *, ndigits: int = 0) -> Any:
    """R takes the nearer of the two candidates as they are stored, and the even one only in a true tie."""
    digits = math.floor((digits or ndigits) + 0.5)
    if not digits or np.asarray(x).dtype.kind != "f":
        return round_to(x, digits)
    size = np.abs(x)
    power = 10.0**digits
    below = np.floor(size * power)
    above = np.ceil(size * power)
    excess = (above / power - size) - (size - below / power)
    goes_up = (excess < 0) | ((excess == 0) & (below % 2 == 1))
    return np.sign(x) * np.where(goes_up, above, below) / power


def qlogis(p: Any) -> Any:
    return np.log(p) - np.log1p(-p)


def plogis(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def quantile(x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1)) -> Any:
    return np.quantile(x, probs)


def sd(x: Any) -> Any:
    return np.std(x, ddof=1)


def rank(x: Any) -> pd.Series:
    return pd.Series(x).rank()


_MATHS: dict[str, Any] = {
    **{
        name: getattr(np, name)
        for name in "log2 log10 log1p exp expm1 sqrt abs sign floor trunc sin cos tan sinh cosh tanh".split()  # noqa: SIM905
    },
    **{name: getattr(np, f"arc{name[1:]}") for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
    **{f.__name__: f for f in (log, cbind, offset, pmin, pmax, qlogis, plogis)},
    "ceiling": np.ceil,
    "round": round_as_r,
}
_ROW_WISE: dict[str, Any] = {
    **_MATHS,
    **{f.__name__: f for f in (factor, ordered, relevel, interaction, paste, ifelse, Surv)},
    "as.factor": factor,
    "as.ordered": ordered,
    "as.character": as_character,
    "as.logical": as_logical,
    "is.na": is_na,
}

PATSY: dict[str, Any] = {
    **{name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__},
    "bs": transforms.bs,
    "np": np,
    "pd": pd,
}
R: dict[str, Any] = {
    **PATSY,
    **_ROW_WISE,
    **{f.__name__: f for f in (c, cut, quantile, sd, rank)},
    "seq": seq_as_r,
    "poly": transforms.poly,
    "ns": transforms.ns,
    "rcs": rcs,
    "cc": cc,
    "boxcox": transforms.boxcox,
    "scale": transforms.scale,
    "as.numeric": as_numeric,
    "as.integer": as_integer,
    **dates.FUNCTIONS,
    "length": len,
    "cumsum": np.cumsum,
    "mean": np.mean,
    "median": np.median,
    "var": functools.partial(np.var, ddof=1),
    "pi": np.pi,
    "TRUE": True,
    "FALSE": False,
    "T": True,
    "F": False,
    "NULL": None,
    "Inf": np.inf,
    "contr.treatment": patsy.builtins.Treatment,
    "contr.sum": patsy.builtins.Sum,
    "contr.helmert": patsy.builtins.Helmert,
    "contr.poly": patsy.builtins.Poly,
}

_ROW_WISE_HELPERS = {
    "_statcv_defined": defined,
    "_statcv_float": as_float,
    "_statcv_number": as_number,
    "_statcv_days": dates.as_days,
    "_statcv_operate": dates.operate,
    "_statcv_levels": with_levels,
    "_statcv_text": as_text,
    "_statcv_printed": as_printed_in_r,
    "_statcv_unambiguous": dates.unambiguous,
    "_statcv_groups": groups,
    "_statcv_not": np.logical_not,
    "_statcv_and": np.logical_and,
    "_statcv_or": np.logical_or,
}
HELPERS: dict[str, Any] = {**_ROW_WISE_HELPERS, "_statcv_in": is_in}
"""The functions that a rewritten term calls, under names that no formula can spell."""

TAKE_LABELS = (patsy.builtins.C, factor, ordered, relevel, interaction, groups, paste, as_character)
"""These functions take labels, so whole numbers stay whole and text stays categorical."""

TAKE_POSITIONS = (as_numeric, as_integer)
"""These functions turn a factor into the positions of its levels."""

KEEP_SPAN = (transforms.poly, transforms.scale, patsy.builtins.center, patsy.builtins.standardize)
"""With a constant, these functions' columns span the same space whatever rows they learned from."""


def among(function: Any, functions: Any) -> bool:
    return any(function is other for other in functions)


def is_row_wise(function: Any) -> bool:
    """Whether a function is known to compute each row from that row alone."""
    if isinstance(function, np.ufunc):
        return function.signature is None
    others = (patsy.builtins.I, patsy.builtins.C, np.where, np.clip)
    return among(function, (*_ROW_WISE.values(), *_ROW_WISE_HELPERS.values(), *others))


def takes_numbers(function: Any) -> bool:
    """Whether a function does arithmetic, so that truth values and dates must reach it as numbers."""
    if isinstance(function, np.ufunc) and not any("?" in types for types in function.types):
        return True  # it would compute on truth values in half precision
    splines = (transforms.bs, transforms.ns, rcs, cc, patsy.builtins.cr, patsy.builtins.cc)
    return among(
        function, (*_MATHS.values(), *KEEP_SPAN, *splines, transforms.boxcox, quantile, sd, R["var"])
    )


def is_stateful(function: Any) -> bool:
    return hasattr(function, "__patsy_stateful_transform__")
