"""Checks that the columns in a formula hold what its terms take them for."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from statcv.base.notes import Note
from statcv.data.checks import missing_codes
from statcv.data.checks.suspects import check_text
from statcv.data.column import Column, days
from statcv.data.frame import Rows
from statcv.formula.functions.expression import Expression, TermColumns


def check_columns(terms: Sequence[Expression], table: TermColumns, rows: Rows) -> list[Note]:
    """Refuse text that may not be labels, and numbers that may be codes for a missing value."""
    notes = []
    for key in dict.fromkeys(key for term in terms if term.bare_column for key in term.columns):
        if table[key].text:
            notes += check_text(*_without_gaps(table[key], rows))
    for key in dict.fromkeys(key for term in terms for key in term.quantities):
        column = table[key]
        if column.kind in "ifM" and column.is_single:
            _check_codes(key, column, rows, terms)
    return notes


def _without_gaps(column: Column, rows: Rows) -> tuple[Column, Rows]:
    if not column.missing.any():
        return column, rows
    present = np.flatnonzero(~column.missing)
    return column.take(present), Rows(rows.frame, rows.kept[present])


def _check_codes(key: str, column: Column, rows: Rows, terms: Sequence[Expression]) -> None:
    """Refuse a column that seems to hold codes for missing values.

    A formula may deal with a code itself, as in ``I(x == 999)``, or take ``I(x)`` as it is.
    """
    if column.name in column.reading.real:
        return
    codes: list[Any]
    if column.is_time:
        codes = missing_codes.dates_among(days(column.values.dt.tz_localize(None)).to_numpy())
    else:
        codes = missing_codes.codes_among(column)
    if not codes:
        return
    written = " ".join(term.name for term in terms if key in term.columns)
    if re.search(rf"\bI\(`?{re.escape(column.name)}`?\)", written):
        return
    if unmentioned := [code for code in codes if not _is_mentioned(code, written)]:
        raise missing_codes.refusal(column, unmentioned, rows.name)


def _is_mentioned(code: float | str, written: str) -> bool:
    if isinstance(code, str):
        return code in written
    numbers = re.findall(r"(?<![\w.])(-?)\s*(\d+(?:\.\d+)?)", written)
    return code in {float(sign + digits) for sign, digits in numbers}
