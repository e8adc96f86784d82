"""The one place that gives a column of the user's data its type, whichever route the data came by."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.errors import UnclearData, listing
from statcv.base.notes import Note, Severity
from statcv.data.column import Column, clean
from statcv.data.frame import Frame
from statcv.data.reading import Reading
from statcv.data.text import codes, dates, levels, numerals
from statcv.data.text.cells import Cells, RowNamer

FEW_CODES = 10
"""Up to this many distinct numbers in a column of text are labels, as after ``astype(str)``."""
PRINTED_GAPS = ("nan", "NaN", "<NA>", "NaT", "None")
"""What ``astype(str)`` makes of missing values."""
_LEVELS_SAMPLED = 20
_MOST_LEVELS_NAMED = 10
"""More levels may be the names of people, which a note would carry into a report."""


class TypedFrame(Frame):
    """The data of a run. Text that spells measurements or dates is converted when it is first used."""

    def _made(self, name: str, stored: pd.Series) -> Column:
        return typed(name, stored, self.reading.only(name), self.name_rows)

    def _plain_reading(self, name: str) -> Reading | None:
        return self.reading.only(name).applied()


def typed(name: str, stored: pd.Series, reading: Reading, name_rows: RowNamer) -> Column:
    """Return a column in the type that its values mean.

    Text that could be read in two ways stays text, with an ``objection`` to its use as a term.
    """
    if reading.is_spelled:
        stored, reading = _typed_as_in_a_file(Cells(name, stored, reading, name_rows))
    column = replace(clean(name, stored), reading=reading.applied())
    if not column.is_labels or name in reading.text:
        return column
    if column.text and _has_digits(column):
        # A file's decimal mark is no guide to text that was left in it, whose numbers are spelled plainly.
        own = replace(reading, na=(*reading.na, *PRINTED_GAPS), marks=(), sep=None)
        try:
            converted = _converted(column, Cells(name, column.values, own, name_rows), stored)
        except UnclearData as error:
            return replace(column, objection=f"{error} If these are labels, put the column inside factor().")
        if converted is not None:
            return converted
    return _with_one_spelling(column)


def _typed_as_in_a_file(cells: Cells) -> tuple[pd.Series, Reading]:
    try:
        values = cells.typed(cells.reading.marks, [])
    except UnclearData:  # it is refused only if it is used
        return cells.raw.mask(cells.missing), cells.reading
    return pd.Series(values), cells.reading


def _has_digits(column: Column) -> bool:
    texts = column.values.cat.categories
    sample = texts[:: len(texts) // _LEVELS_SAMPLED + 1]
    return any(
        numerals.is_number(text.strip()) or ":" in text or dates.is_date(text.strip()) for text in sample
    )


def _converted(column: Column, cells: Cells, stored: pd.Series) -> Column | None:
    """Return a column of text as measurements or dates, if every value is one."""
    if not cells.values:
        return None
    reading = column.reading
    if cells.is_numeric:
        distinct = _measurements(cells, stored)
        reading = replace(reading, marks=tuple(cells.marks) or reading.marks)
    else:
        distinct = cells.only_times()
        reading = reading.with_order(column.name, cells.date_order)
    if distinct is None:
        return None
    found = clean(column.name, pd.Series(cells.in_rows(distinct)))
    what = {"M": "dates", "m": "durations"}.get(found.values.dtype.kind, "numbers")
    note = Note(
        f"Column {column.name!r} holds text, which was read as {what}.",
        code=f"text_as_{what}",
        subjects=(column.name,),
    )
    return replace(found, reading=reading, written=column, notes=(note,))


def _measurements(cells: Cells, stored: pd.Series) -> Any:
    """Return the values as numbers, unless they may be codes: bare whole numbers, or a few that recur."""
    texts = cells.values
    plain = cells.numerals(())
    if None in plain or codes.has_leading_zeros(texts):
        return None
    are_whole = all(text.removesuffix(".0").isdigit() for text in texts)
    are_few = len(texts) <= min(FEW_CODES, len(cells.raw) // 2) and plain == texts
    # Text among real numbers, as a workbook's column often has, is no sign of codes.
    if (are_whole or are_few) and pd.api.types.infer_dtype(stored.dropna()) == "string":
        return None
    numbers = cells.as_numbers(())
    if codes.are_too_long(plain, numbers) or codes.would_merge(cells.name, texts, numbers, False, []):
        return None
    return numbers


def _with_one_spelling(column: Column) -> Column:
    """Give each level its commonest spelling, and take text that is blank as missing."""
    factor = column.values.array
    texts = factor.categories.tolist()
    if pd.api.types.infer_dtype(factor.categories) != "string":
        return column
    groups = levels.spellings(texts)
    blanks = [text for text in texts if not levels.spaced(text)] if column.text else []
    groups = [group for group in groups if group[0] not in blanks]
    if not groups and not blanks:
        return column
    counts = column.values.value_counts(sort=False).to_dict()
    meant: dict[str, str | None] = dict.fromkeys(blanks)
    for group in groups:
        meant |= dict.fromkeys(group, max(group, key=counts.__getitem__))
    renamed = [meant.get(text, text) for text in texts]
    kept = [text for text in dict.fromkeys(renamed) if text is not None]
    categories = pd.Index(sorted(kept) if column.text else kept, dtype=object)
    places = np.append(categories.get_indexer(pd.Index(renamed, dtype=object)), -1)
    values = pd.Categorical.from_codes(places[factor.codes], categories, factor.ordered)
    notes = []
    if groups:
        found = listing((" / ".join(map(repr, group)) for group in groups), 3)
        if len(kept) > _MOST_LEVELS_NAMED:
            found = f"in {len(groups):,} of its {len(kept):,} levels"
        notes.append(
            Note(
                f"In column {column.name!r}, spellings that differ only in case or spaces were taken as one "
                f"level ({found}). If they are different levels, read the data with text={column.name!r}.",
                Severity.MINOR,
                code="respelled",
                subjects=(column.name,),
            )
        )
    return replace(column, values=pd.Series(values, name=column.name), written=column, notes=tuple(notes))
