"""The functions and constants that every formula can use: patsy's, and R's."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import pandas as pd
import patsy.builtins

from statcv.formula import transforms
from statcv.formula.expression import defined

_LONGEST_SEQUENCE = 10_000_000


def log(x: Any, base: float | None = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def c(*values: Any) -> list[Any]:
    return [item for value in values for item in (value if np.ndim(value) else [value])]


def cbind(*columns: Any) -> Any:
    return np.column_stack(np.broadcast_arrays(*columns)).astype(float)


def offset(x: Any) -> Any:
    return x


def seq(start: float, to: float, by: float | None = None, length_out: int | None = None) -> list[Any]:
    step = by or (1 if to >= start else -1)
    count = length_out or int((to - start) / step + 1e-10) + 1
    if not 0 < count <= _LONGEST_SEQUENCE:
        raise ValueError(f"a sequence must have from 1 to {_LONGEST_SEQUENCE:,} values")
    return (np.linspace(start, to, count) if length_out else start + step * np.arange(count)).tolist()


def _printed(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def factor(x: Any, levels: Any = None, labels: Any = None, ordered: bool = False) -> pd.Series:
    """As in R, ``levels`` are matched as printed, and levels with the same label are merged."""
    values = pd.Series(x).astype("category")
    if levels is not None:
        own = {_printed(level): level for level in values.cat.categories.tolist()}
        values = values.cat.set_categories([own.get(_printed(level), level) for level in c(levels)])
    elif labels is not None:
        values = values.cat.remove_unused_categories()
    if labels is not None:
        if len(labels) != len(values.cat.categories):
            raise ValueError(f"it has {len(values.cat.categories)} levels but {len(labels)} labels")
        recode, merged = pd.factorize(pd.Series(list(labels)))
        values = pd.Series(pd.Categorical.from_codes(np.append(recode, -1)[values.cat.codes], merged))
    return values.cat.as_ordered() if ordered else values


def ordered(x: Any, levels: Any = None, labels: Any = None) -> pd.Series:
    return factor(x, levels, labels, ordered=True)


def relevel(x: Any, ref: Any) -> pd.Series:
    """As in R, a number for ``ref`` is a position from 1, and a string is a level as printed."""
    values = factor(x.data if hasattr(x, "contrast") else x)
    levels = values.cat.categories.tolist()
    if isinstance(ref, str):
        first = [level for level in levels if ref in (str(level), _printed(level))]
    elif isinstance(ref, bool) or not 1 <= ref <= len(levels):
        first = [level for level in levels if level == ref]
    else:
        first = [levels[int(ref) - 1]]
    if not first:
        raise ValueError(f"{ref!r} is not one of its levels")
    return values.cat.reorder_categories([first[0], *(level for level in levels if level != first[0])])


def as_character(x: Any) -> pd.Series:
    return pd.Series(x).astype(object).map(_printed)


def paste(*columns: Any, sep: str = " ") -> pd.Series:
    texts = [as_character(column) if np.ndim(column) else _printed(column) for column in columns]
    return pd.Series(functools.reduce(lambda left, right: left + sep + right, texts))


def interaction(*columns: Any, drop: bool = True, sep: str = ".") -> pd.Series:
    """Unused combinations are always dropped."""
    return factor(paste(*columns, sep=sep))


def cut(x: Any, breaks: Any, labels: Any = None, include_lowest: bool = False, right: bool = True) -> Any:
    breaks = np.sort(breaks) if np.ndim(breaks) else breaks
    if include_lowest and not right and np.ndim(breaks):  # in R it then closes the highest interval
        x = np.where(x == breaks[-1], breaks[-2], x)
    bins = pd.cut(x, breaks, right=right, labels=labels, include_lowest=include_lowest)
    return bins + 1 if labels is False else bins


def as_float(x: Any) -> Any:
    """Whole numbers and conditions as floats, whose powers cannot overflow."""
    if getattr(getattr(x, "dtype", None), "kind", None) in ("i", "u", "b"):
        return x.astype(float)
    return x


def is_in(x: Any, values: Any) -> Any:
    return pd.Series(x).isin(c(list(values) if isinstance(values, set | dict) else values))


def as_numeric(x: Any) -> pd.Series:
    values = pd.Series(x)
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.codes + 1.0
    return values.astype(float)


def ifelse(test: Any, yes: Any, no: Any) -> pd.Series:
    return pd.Series(np.where(test, yes, no))


def pmin(*columns: Any) -> Any:
    return functools.reduce(np.minimum, columns)


def pmax(*columns: Any) -> Any:
    return functools.reduce(np.maximum, columns)


def round_to(x: Any, digits: int = 0, *, ndigits: int = 0) -> Any:
    return np.round(x, digits or ndigits) if np.ndim(x) else round(x, digits or ndigits or None)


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


_ROW_WISE: dict[str, Any] = {
    **{
        name: getattr(np, name)
        for name in "log2 log10 log1p exp expm1 sqrt abs sign floor trunc sin cos tan sinh cosh tanh".split()  # noqa: SIM905
    },
    **{name: getattr(np, f"arc{name[1:]}") for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
    **{f.__name__: f for f in (log, cbind, offset, factor, ordered, relevel, interaction, paste)},
    **{f.__name__: f for f in (ifelse, pmin, pmax, qlogis, plogis)},
    "ceiling": np.ceil,
    "round": round_to,
    "as.factor": factor,
    "as.ordered": ordered,
    "as.character": as_character,
    "as.logical": functools.partial(np.not_equal, 0),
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
    **{f.__name__: f for f in (c, seq, cut, quantile, sd, rank)},
    "poly": transforms.poly,
    "ns": transforms.ns,
    "scale": transforms.scale,
    "as.numeric": as_numeric,
    "as.integer": lambda x: np.trunc(as_numeric(x)),
    "as.Date": pd.to_datetime,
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
    "_statcv_not": np.logical_not,
    "_statcv_and": np.logical_and,
    "_statcv_or": np.logical_or,
}
HELPERS: dict[str, Any] = {**_ROW_WISE_HELPERS, "_statcv_in": is_in}
"""What operators are rewritten to call."""

TAKE_LABELS = (patsy.builtins.C, factor, ordered, relevel, interaction, paste, as_character)
"""Their arguments are labels, so whole numbers stay whole and text stays categorical."""

KEEP_SPAN = (transforms.poly, transforms.scale, patsy.builtins.center, patsy.builtins.standardize)
"""Together with a constant, their columns span the same space whatever rows they learned from."""


def among(function: Any, functions: Any) -> bool:
    return any(function is other for other in functions)


def is_row_wise(function: Any) -> bool:
    """Whether a function is known to compute each row from that row alone."""
    if isinstance(function, np.ufunc):
        return function.signature is None
    others = (patsy.builtins.I, patsy.builtins.C, np.where, np.clip)
    return among(function, (*_ROW_WISE.values(), *_ROW_WISE_HELPERS.values(), *others))


def is_stateful(function: Any) -> bool:
    return hasattr(function, "__patsy_stateful_transform__")
