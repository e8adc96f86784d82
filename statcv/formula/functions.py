"""The functions and constants that every formula can use: patsy's, and R's."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import pandas as pd
import patsy.builtins

from statcv.formula import transforms


def log(x: Any, base: float | None = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def c(*values: Any) -> list[Any]:
    return [item for value in values for item in (value if np.ndim(value) else [value])]


def cbind(*columns: Any) -> Any:
    return np.column_stack(np.broadcast_arrays(*columns)).astype(float)


def offset(x: Any) -> Any:
    return x


def factor(x: Any, levels: Any = None, labels: Any = None, ordered: bool = False) -> pd.Series:
    values = pd.Series(x).astype("category")
    if levels is not None:
        values = values.cat.set_categories(list(levels))
    elif labels is not None:
        values = values.cat.remove_unused_categories()
    if labels is not None:
        values = values.cat.rename_categories(list(labels))
    return values.cat.as_ordered() if ordered else values


def ordered(x: Any, levels: Any = None, labels: Any = None) -> pd.Series:
    return factor(x, levels, labels, ordered=True)


def relevel(x: Any, ref: Any) -> pd.Series:
    """As in R, a number for ``ref`` is a position from 1, and a string is a level as printed."""
    values = factor(x.data if hasattr(x, "contrast") else x)
    levels = values.cat.categories.tolist()
    if isinstance(ref, str):
        first = [level for level in levels if ref in (str(level), str(level).removesuffix(".0"))]
    elif isinstance(ref, bool) or not 1 <= ref <= len(levels):
        first = [level for level in levels if level == ref]
    else:
        first = [levels[int(ref) - 1]]
    if not first:
        raise ValueError(f"{ref!r} is not one of its levels")
    return values.cat.reorder_categories([first[0], *(level for level in levels if level != first[0])])


def interaction(*columns: Any) -> pd.Series:
    labels = [pd.Series(column).astype(str) for column in columns]
    return factor(functools.reduce(lambda left, right: left + "." + right, labels))


def cut(x: Any, breaks: Any, labels: Any = None, include_lowest: bool = False, right: bool = True) -> Any:
    return pd.cut(x, breaks, right=right, labels=labels, include_lowest=include_lowest)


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


def quantile(x: Any, probs: Any) -> Any:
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
    **{f.__name__: f for f in (log, cbind, offset, factor, ordered, relevel, interaction)},
    **{f.__name__: f for f in (ifelse, pmin, pmax, qlogis, plogis)},
    "ceiling": np.ceil,
    "round": round_to,
    "as.factor": factor,
    "as.ordered": ordered,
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
    "poly": transforms.poly,
    "ns": transforms.ns,
    "scale": transforms.scale,
    "as.numeric": as_numeric,
    "as.integer": lambda x: np.trunc(as_numeric(x)),
    "as.character": lambda x: pd.Series(x).astype(str),
    "mean": np.mean,
    "median": np.median,
    "var": functools.partial(np.var, ddof=1),
    "pi": np.pi,
    "TRUE": True,
    "FALSE": False,
    "T": True,
    "F": False,
    "Inf": np.inf,
    "contr.treatment": patsy.builtins.Treatment,
    "contr.sum": patsy.builtins.Sum,
    "contr.helmert": patsy.builtins.Helmert,
    "contr.poly": patsy.builtins.Poly,
}

TAKE_LABELS = (patsy.builtins.C, factor, ordered, relevel, interaction)
"""Their arguments are labels, so whole numbers stay whole and text stays categorical."""

KEEP_SPAN = (transforms.poly, transforms.scale, patsy.builtins.center, patsy.builtins.standardize)
"""Together with a constant, their columns span the same space whatever rows they learned from."""


def among(function: Any, functions: Any) -> bool:
    return any(function is other for other in functions)


def is_row_wise(function: Any) -> bool:
    """Whether a function is known to compute each row from that row alone."""
    if isinstance(function, np.ufunc):
        return function.signature is None
    return among(function, (*_ROW_WISE.values(), patsy.builtins.I, patsy.builtins.C, np.where, np.clip))


def is_stateful(function: Any) -> bool:
    return hasattr(function, "__patsy_stateful_transform__")
