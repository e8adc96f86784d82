"""Checks for text columns that were probably not meant as factors, or not with these levels."""

from __future__ import annotations

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from statcv.base.arrays import Mask
from statcv.base.errors import StatcvError, listing
from statcv.base.notes import Note, doubt
from statcv.data.column import Column
from statcv.data.frame import Rows

MOST_LEVELS = 5_000
_FEW_CODES = 10
"""Up to this many distinct numbers in a text column look like codes ("1", "2", "3+"), not measurements."""
_RARE_WORDS = 0.1
_LIMIT = re.compile(r"\s*[<>≤≥]=?\s*[-.,\d]+\s*")
_BLANKS = ("", "nan", "NaN", "<NA>", "NaT")

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?", r"(?:\d{4}|\d\d)"
_CLOCK = r"\d+:\d\d[\d:.,]* ?(?:[ap]m)? ?(?:z|[a-z]{3,4}|[-+][\d:]+)?"
_DATE = re.compile(
    rf"""(?:[a-z]{{3,9}},?\ )?
    (?: \d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/]\d\d?[-/]{_YEAR} | \d\d?\.\d\d?\.\d{{4}} | \d\d\.\d\d\.\d\d
      | (?:{_DAY}\.?[-/\ ]?)?{_MONTH},?[-/\ ]?(?:{_DAY},?[-\ ])?{_YEAR}
      | \d{{4}}[-/](?:0[1-9]|1[0-2]) )
    (?:(?:T|,?\ +)(?-x:{_CLOCK}))? | (?-x:{_CLOCK})""",
    re.IGNORECASE | re.VERBOSE,
)
_QUANTITY = re.compile(
    r"[-+−(]?(?P<before>[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF|JPY|INR)?\s?[-−]?[.,]?\d+"
    r"(?:[.,'’\s]\d{2,3})*(?:[.,]\d+)?\s?(?P<after>[%‰$€£¥₹\"']|°?[^\W\d_][^\s]{0,11}|°)?\)?"
)


def check_text(column: Column, rows: Rows) -> list[Note]:
    """Refuse a numeric column with stray words; doubt one whose levels look mistaken."""
    levels = column.values.cat.categories.tolist()
    has_digits = any(map(re.compile(r"\d").search, levels))
    notes = _plain_numbers(column, rows) if has_digits else []
    if notes or len(levels) > MOST_LEVELS:  # so many are identifiers, and reading them all takes long
        return notes
    notes = _written_values(column, rows, levels) if has_digits else []
    return notes or _near_twins(column.name, levels) + _blanks(column.name, levels)


def _others(column: Column, rows: Rows, fits: Mask) -> tuple[int, str]:
    """Count the rows whose level does not fit, and name those levels and rows."""
    codes = column.values.cat.codes.to_numpy()
    odd = np.flatnonzero(~fits[codes])
    found = column.values.cat.categories[np.unique(codes[odd])]
    return len(odd), f"{listing(map(repr, found), 3)} in {rows.name(odd)}"


def _is_mostly(fits: Mask, misfit_rows: int, column: Column, rows: Rows) -> bool:
    """Say whether most rows fit, or most levels do. One word, such as "ND", may fill most of the rows.

    A detection limit, such as "<0.5", does not count against the levels that fit.
    """
    words = sum(not _LIMIT.fullmatch(level) for level in column.values.cat.categories[~fits])
    return 2 * misfit_rows < rows.n or 2 * words < fits.sum()


def _plain_numbers(column: Column, rows: Rows) -> list[Note]:
    levels = column.values.cat.categories
    is_number = np.isfinite(pd.to_numeric(levels.to_numpy(), errors="coerce").astype(float))
    if not is_number.any():
        return []
    words, where = _others(column, rows, is_number)
    many = is_number.sum() > _FEW_CODES
    if not _is_mostly(is_number, words, column, rows) or (is_number.all() and not many):
        return []
    if not words and not is_number.all():
        where = f"{listing(map(repr, levels[~is_number]), 3)} among the incomplete rows"
    if not is_number.all() and (many or words <= max(1, _RARE_WORDS * rows.n)):
        raise StatcvError(
            f"Column {column.name!r} holds numbers, but also {where}. Correct or empty those cells, "
            "name them with na when reading the file, or put the column inside factor() if it is meant as a "
            "factor."
        )
    return [_taken_as_factor(column, "numbers as text", "pd.to_numeric")]


def _written_values(column: Column, rows: Rows, levels: list[str]) -> list[Note]:
    """Doubt dates and numbers with units or marks, if there are more than two: two fit alike either way."""
    texts = [level.strip() for level in levels]
    kinds = (
        (np.array([bool(_DATE.fullmatch(text)) for text in texts]), "dates or times", "pd.to_datetime"),
        (_quantities(texts), "numbers with units or marks", "str.extract and pd.to_numeric"),
    )
    for fits, kind, converter in kinds:
        if fits.sum() > 2:
            strays, where = _others(column, rows, fits)
            if _is_mostly(fits, strays, column, rows):
                example = levels[int(fits.argmax())]
                holds = f"{kind} as text, such as {example!r}" + (f", but also {where}" if strays else "")
                return [_taken_as_factor(column, holds, converter)]
    return []


def _quantities(texts: list[str]) -> Mask:
    """Mark the numbers with a unit. Bare codes are labels, and so are a few such as 1st, 2nd and 3rd."""
    matches = [_QUANTITY.fullmatch(text) for text in texts]
    found = [match for match in matches if match]
    units = {(match["before"], (match["after"] or "").casefold().removesuffix("s")) for match in found}
    is_marked = not all(re.fullmatch(r"-?\d*\.?\d*", match.group()) for match in found)
    likely = is_marked and (len(units) == 1 or len(found) > _FEW_CODES * max(1, len(units) // 2))
    return np.array([likely and bool(match) for match in matches])


def _taken_as_factor(column: Column, holds: str, converter: str) -> Note:
    return doubt(
        f"Column {column.name!r} holds {holds}, so it was taken as a factor with "
        f"{len(column.values.cat.categories):,} levels. Convert it with {converter}, or put it inside "
        "factor() if that is meant."
    )


def _near_twins(name: str, levels: list[str]) -> list[Note]:
    spellings = defaultdict(list)
    for level in levels:
        # One letter in two cases is a usual way to name two things, such as alleles.
        spellings[level.strip().casefold() if len(level.strip()) > 1 else level.strip()].append(level)
    twins = [" / ".join(map(repr, group)) for group in spellings.values() if len(group) > 1]
    if not twins:
        return []
    return [
        doubt(
            f"Column {name!r} has levels that differ only in case or spaces ({listing(twins, 3)}), "
            "and they were kept apart. Spell them alike if they are one level."
        )
    ]


def _blanks(name: str, levels: list[str]) -> list[Note]:
    return [
        doubt(
            f"Column {name!r} has the text {level!r}, which was taken as a level. Replace it with None if "
            "it stands for a missing value."
        )
        for level in levels
        if level.strip() in _BLANKS
    ]
