"""The value labels of Stata and SPSS, which may name a factor's levels or a few values of a measurement."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

import pandas as pd

from statcv.base.errors import listing

_USUAL_MISSING_CODE = re.compile(r"9+[0-9]|9*[6-9]|7+|8+")


def spelled(value: Any) -> str:
    """Write a value as text, and a whole number without a fraction."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def apply_labels(
    codes: pd.Series, labels: dict[Any, str], na: Collection[str], doubts: list[str]
) -> pd.Series:
    """Return a factor in the order of its codes if most of its values have labels, and else the numbers."""
    labels = {code: label.strip() for code, label in labels.items() if label.strip()}
    codes = codes.mask(codes.isin([code for code, label in labels.items() if label in na]))
    present = sorted(codes.dropna().unique().tolist())
    named = [code for code in present if code in labels]
    plain = [code for code in present if code not in labels]
    if not named:
        return codes
    if not plain or codes.dtype.kind not in "iuf":
        return _factor(codes, present, labels)
    missing = [code for code in named if _looks_missing(code, plain, labels)]
    kept = [code for code in named if code not in missing]
    if len(kept) > len(plain):
        return _factor(codes, present, labels)
    for some, outcome in (
        (missing, "taken as missing. Declare the missing codes in the file, or name them with na."),
        (kept, "kept as measured. Name any missing code with na, or use factor() if these are categories."),
    ):
        if some:
            values = listing(f"{spelled(code)} ({labels[code]!r})" for code in some)
            doubts.append(
                f"Column {codes.name!r} has labels on only some values, so it was read as numbers, "
                f"with {values} {outcome}"
            )
    return codes.mask(codes.isin(missing))


def _factor(codes: pd.Series, present: list[Any], labels: dict[Any, str]) -> pd.Series:
    """Codes that share a label become one level."""
    levels = {code: labels.get(code, spelled(code)) for code in present}
    return codes.map(levels).astype(pd.CategoricalDtype(list(dict.fromkeys(levels.values()))))


def _looks_missing(code: float, plain: list[float], labels: dict[Any, str]) -> bool:
    """Say whether a labelled code is one such as -1 or 999, apart from the sorted values without a label.

    The labelled end of a scale is not, and nor is a top code, whose label has a number: "99 or more".
    """
    if re.search(rf"\b{re.escape(spelled(abs(code)))}\b", labels[code]) and code > 0 and len(plain) > 1:
        return code > 2 * plain[-1]
    if code < 0:
        return plain[0] >= 0 and -code not in labels
    return code > plain[-1] + 1 and bool(_USUAL_MISSING_CODE.fullmatch(spelled(code)))
