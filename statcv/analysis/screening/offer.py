"""Decide which of a table's columns are on offer as predictors of a target, and in which terms."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from statcv.analysis.screening import names
from statcv.analysis.screening.giveaways import giveaways
from statcv.analysis.screening.useless import MOSTLY_EMPTY, is_identifier, is_whole, present, why_useless
from statcv.base.arrays import Positions
from statcv.base.errors import StatcvError, UnclearData, counted, listing, unknown
from statcv.base.notes import Note, doubt
from statcv.data.checks.suspects import check_text
from statcv.data.column import Column
from statcv.data.frame import Frame, Rows
from statcv.formula.parse.tokens import quote

MOST_CLASSES = 50
_FEWEST_ROWS = 20
_FEWEST_GAPS = 5
_MOST_STRAY_WORDS = 10
_ROWS_PER_SEASON = 10
_DAYS_FOR_MONTHS = 500
"""Within much less than two years, a month cannot be told from a curve in the date."""


@dataclass(frozen=True, eq=False)
class Offer:
    """The columns of a table that may predict its target, on the rows that have a target."""

    target: Column
    columns: list[Column]
    """Every other column that could be read, whether or not it is on offer."""
    predictors: list[Column]
    excluded: dict[str, str]
    """The reason for each column that is left out."""
    notes: list[Note]

    @classmethod
    def of(
        cls,
        frame: Frame,
        target: str,
        reserved: Collection[str],
        keep: Collection[str],
        drop: Collection[str],
    ) -> Offer:
        """Screen a table. The ``reserved`` columns make the folds or weigh the errors, and are not judged."""
        response, rows = _read_target(frame, target)
        for name in (*keep, *drop):
            if name not in frame.positions:
                raise unknown("column", name, frame.names, " in keep= or drop=")
        excluded = {}
        columns = []
        for name in frame.names:
            if name == target or name in reserved:
                continue
            if name in drop:
                excluded[name] = "It was left out on request."
                continue
            try:
                columns.append(frame.column(name).take(rows))
            except UnclearData:
                raise
            except StatcvError:
                excluded[name] = "Its values are neither numbers, dates nor labels."
        judged = [column for column in columns if column.name not in keep]
        for column in judged:
            reason = why_useless(column)
            if reason:
                _refuse_unread_numbers(column, Rows(frame, rows))
                excluded[column.name] = reason
        is_classes = response.is_labels or response.values.nunique() == 2
        leaks = giveaways(response, is_classes, [column for column in judged if column.name not in excluded])
        excluded |= leaks
        excluded = {name: excluded[name] for name in frame.names if name in excluded}
        predictors = [column for column in columns if column.name not in excluded]
        return cls(response, columns, predictors, excluded, _on_leaks(target, leaks))

    def formula(self, clock: Column | None, marks_gaps: bool) -> str:
        """Write the formula of all that is on offer. ``clock`` is the time that orders forward folds."""
        predictors = [*self.predictors, *([clock] if clock is not None and not is_identifier(clock) else [])]
        if not predictors:
            reasons = " ".join(f"{name!r}: {reason}" for name, reason in list(self.excluded.items())[:5])
            raise StatcvError(
                f"No column is left to predict {self.target.name!r} from. {reasons} Add columns, or name any "
                "that should stay in keep=.".replace("  ", " ")
            )
        added = [quote(column.name) for column in predictors[len(self.predictors) :]]
        removed = [quote(name) for name in self.excluded]
        for column in predictors:
            if _is_code(column):
                removed.append(quote(column.name))
                added.append(f"factor({quote(column.name)})")
            elif present(column).nunique() == 1 and marks_gaps:  # Only whether it is filled in can tell.
                removed.append(quote(column.name))
            added += _parts_of_date(column)
        if marks_gaps:
            added += [f"is.na({quote(column.name)})" for column in _with_telling_gaps(predictors)]
        right = " + ".join([" - ".join([".", *removed]), *added])
        return f"{quote(self.target.name)} ~ {right}"


def _read_target(frame: Frame, target: str) -> tuple[Column, Positions]:
    """Return the target on the rows that have one, and their positions. One that is of no use is refused."""
    if not isinstance(target, str):
        raise StatcvError(f"The target is a column's name, not {type(target).__name__}. The data come first.")
    if target not in frame.positions and "~" in target:
        raise StatcvError("suggest takes a column's name, not a formula. For a formula, use statcv.search.")
    if target not in frame.positions:
        raise unknown("target", target, frame.names)
    column = frame.column(target)
    rows = np.flatnonzero(~column.missing)
    column = column.take(rows)
    distinct = column.values.nunique()
    remedy = "Name the column that you want to predict."
    if len(rows) < _FEWEST_ROWS:
        raise StatcvError(
            f"The target {target!r} has a value in {counted(len(rows), 'row')}, and suggest needs "
            f"{_FEWEST_ROWS}. Add rows, or compare a few formulas of your own with statcv.compare."
        )
    if distinct == 1:
        raise StatcvError(f"The target {target!r} is constant, so there is nothing to predict. {remedy}")
    _refuse_unread_numbers(column, Rows(frame, rows))
    if is_identifier(column):
        raise StatcvError(
            f"The target {target!r} seems to be an identifier, with {distinct:,} different values in "
            f"{len(rows):,} rows. {remedy} If it is a measurement, give statcv.search a formula for it."
        )
    if column.is_labels and distinct > MOST_CLASSES:
        raise StatcvError(
            f"The target {target!r} has {distinct:,} classes, and suggest takes {MOST_CLASSES}. Merge some."
        )
    if column.is_time:
        raise StatcvError(f"The target {target!r} holds dates or durations. Convert it to a number of days.")
    return column, rows


def _refuse_unread_numbers(column: Column, rows: Rows) -> None:
    """Refuse measurements that a stray word or a unit has left as text. Their many labels name no rows."""
    is_named = names.names_an_identifier(column.name) or names.names_a_row_number(column.name)
    if not column.text or is_named or column.missing.mean() > MOSTLY_EMPTY:
        return
    words = pd.to_numeric(column.values.cat.categories, errors="coerce").isna()
    if words.sum() > _MOST_STRAY_WORDS and not words.all():  # Codes such as tickets mix numbers and words.
        return
    given = np.flatnonzero(~column.missing)
    check_text(column.take(given), Rows(rows.frame, rows.kept[given]))


def _on_leaks(target: str, leaks: Collection[str]) -> list[Note]:
    if not leaks:
        return []
    text = (
        f"Left out for giving {target!r} away: {listing(map(repr, leaks))}. Such a column is seldom known "
        "when a prediction is needed. If it is, name it in keep=."
    )
    return [doubt(text, code="giveaway", subjects=leaks)]


def _is_code(column: Column) -> bool:
    """Whether whole numbers are only labels, as those of ``store_id`` are."""
    values = present(column)
    is_few = values.nunique() > 2 and not is_identifier(column)
    return is_few and is_whole(values) and names.names_an_identifier(column.name)


def _parts_of_date(column: Column) -> list[str]:
    """Return the terms for a date's month, weekday and hour, where the rows can show their effects."""
    if column.values.dtype.kind != "M":
        return []
    dates = present(column)
    name = quote(column.name)
    parts = {}
    if dates.max() - dates.min() > pd.Timedelta(days=_DAYS_FOR_MONTHS):
        parts[f"months({name})"] = dates.dt.month
    if dates.dt.day.nunique() > 4:  # The first or last days of months fall on any weekday.
        parts[f"weekdays({name})"] = dates.dt.day_of_week
    parts[f'format({name}, "%H")'] = dates.dt.hour
    return [term for term, part in parts.items() if 1 < part.nunique() <= len(dates) / _ROWS_PER_SEASON]


def _with_telling_gaps(columns: Sequence[Column]) -> list[Column]:
    """Return the columns with enough gaps to show an effect. Of those with the same gaps, one will do."""
    found: dict[bytes, Column] = {}
    for column in columns:
        if column.missing.sum() >= _FEWEST_GAPS:
            found.setdefault(column.missing.tobytes(), column)
    return list(found.values())
