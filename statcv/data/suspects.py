"""Text columns that were probably not meant as factors, or not with these levels."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
import pandas as pd

from statcv.data.column import Column
from statcv.data.frame import Rows
from statcv.errors import StatcvError, listing
from statcv.notes import Note, doubt

_FEW_CODES = 10
"""Up to this many distinct numbers in a text column look like codes ("1", "2", "3+"), not measurements."""
_RARE_WORDS = 0.1


def check_text(column: Column, rows: Rows) -> list[Note]:
    """Refuse a numeric column with stray words; doubt one whose levels look mistaken."""
    levels = column.values.cat.categories
    codes = column.values.cat.codes.to_numpy()
    is_number = pd.to_numeric(levels.to_numpy(), errors="coerce")
    is_number = np.isfinite(is_number)
    if not is_number.any():
        return _near_twins(column)
    words = np.flatnonzero(~is_number[codes])
    mostly_numbers = 2 * len(words) < len(codes)
    many = is_number.sum() > _FEW_CODES
    if len(words) and mostly_numbers and (many or len(words) <= max(1, _RARE_WORDS * len(codes))):
        found = listing(map(repr, levels[np.unique(codes[words])]), 3)
        raise StatcvError(
            f"Column {column.name!r} holds numbers, but also {found} in {rows.name(words)}. Correct or "
            f"empty those cells, or write factor({column.name}) if the column is meant as a factor."
        )
    if mostly_numbers and (many or len(words)):
        return [
            doubt(
                f"Column {column.name!r} holds numbers as text, so it was taken as a factor with {len(levels)} "
                f"levels. Convert it with pd.to_numeric, or write factor({column.name}) if that is meant."
            )
        ]
    return _near_twins(column)


def _near_twins(column: Column) -> list[Note]:
    spellings = defaultdict(list)
    for level in column.values.cat.categories:
        # One letter in two cases is a usual way to name two things, such as alleles.
        spellings[level.strip().casefold() if len(level) > 1 else level].append(level)
    twins = [" / ".join(map(repr, group)) for group in spellings.values() if len(group) > 1]
    if not twins:
        return []
    return [
        doubt(
            f"Column {column.name!r} has levels that differ only in case or spaces ({listing(twins, 3)}), "
            "and they were kept apart. Spell them alike if they are one level."
        )
    ]
