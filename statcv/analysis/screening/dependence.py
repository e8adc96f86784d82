"""Signs that rows repeat a subject or run in time, which shuffled folds would not allow for."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from statcv.analysis.screening import names
from statcv.analysis.screening.useless import is_identifier, is_whole, present
from statcv.base.arrays import Floats
from statcv.base.notes import Note, Severity, doubt
from statcv.data.column import Column

_FEWEST_SUBJECTS = 10
_FEWEST_ROWS_PER_SUBJECT = 1.2
_FEWEST_TIMES = 10
_ALIKE = 0.3
"""A target runs in time if its rank has this correlation with that of the row before."""
_VERY_ALIKE = 0.8


def _repeats(column: Column) -> bool:
    """Whether a column has many labels or whole numbers that each stand in several rows."""
    values = present(column)
    if not (column.is_labels or is_whole(values)):
        return False
    return _FEWEST_SUBJECTS <= values.nunique() <= len(values) / _FEWEST_ROWS_PER_SUBJECT


def subject_of(columns: Sequence[Column]) -> Column | None:
    """Return the identifier that says which rows are of one subject, where its name leaves no doubt."""
    found = [c for c in columns if names.names_an_identifier(c.name) and _repeats(c) and is_identifier(c)]
    complete = [column for column in found if not column.missing.any()]
    return max(complete, key=lambda column: names.names_a_subject(column.name), default=None)


def on_grouping(subject: Column) -> Note:
    text = (
        f"The rows seem to repeat a subject: {subject.name!r} has {subject.values.nunique():,} values in "
        f"{len(subject.values):,} rows. So each was held out whole, as by groups={subject.name!r}, and the "
        "errors are those for a new one. For other folds, give groups= or folds=."
    )
    return Note(text, Severity.MINOR, code="grouped", subjects=(subject.name,))


def on_repeated_subjects(columns: Sequence[Column]) -> list[Note]:
    """Name a column that may say which rows are of one subject, where that is not certain."""
    times = [column for column in columns if _is_time(column)]
    for column in filter(_repeats, columns):
        is_named = names.names_an_identifier(column.name)
        if is_named or (column.is_labels and _is_unit(column, columns, times)):
            text = (
                f"The rows seem to repeat a subject: {column.name!r} has {column.values.nunique():,} values "
                f"in {len(column.values):,} rows. The errors are those for new rows of the same ones. For "
                f"new ones, give groups={column.name!r}."
            )
            return [doubt(text, code="repeated_subject", subjects=[column.name])]
    return []


def _is_unit(column: Column, columns: Sequence[Column], times: Sequence[Column]) -> bool:
    """Whether each label has one row at each of several times, or keeps one value of some measurement."""
    labels = column.values
    for time in times:
        is_shared = time.values.nunique() <= len(labels) / labels.nunique() * 2
        if is_shared and not pd.concat([labels, time.values], axis=1).duplicated().any():
            return True
    for other in columns:
        is_measured = other.values.dtype.kind in "if" and other.values.nunique() >= _FEWEST_SUBJECTS
        if is_measured and other.values.groupby(labels, observed=True).nunique().max() == 1:
            return True
    return False


def _is_time(column: Column) -> bool:
    kind = column.values.dtype.kind
    return kind == "M" or (kind in "if" and names.names_a_time(column.name))


def on_time(target: Floats, columns: Sequence[Column]) -> list[Note]:
    """Say so if the rows are in the order of a time, or the target follows its own last value."""
    for column in filter(_is_time, columns):
        times = column.amounts[~column.missing]
        if len(np.unique(times)) < _FEWEST_TIMES:
            continue
        steps = np.diff(times)
        is_in_order = (steps >= 0).all() or (steps <= 0).all()
        follows = _serial_correlation(target[~column.missing][np.argsort(times, kind="stable")]) > _ALIKE
        if is_in_order or (follows and column.is_time):
            return [_runs_in_time(f"by {column.name!r}", repr(column.name), (column.name,))]
    steps = np.diff(target)
    is_sorted = (steps >= 0).all() or (steps <= 0).all()
    if (
        not is_sorted
        and len(np.unique(target)) >= _FEWEST_TIMES
        and _serial_correlation(target) > _VERY_ALIKE
    ):
        return [_runs_in_time("since the target follows that of the row before", "", ())]
    return []


def _serial_correlation(values: Floats) -> float:
    """Return the correlation of each rank with the one before, less what chance could give."""
    return float(pd.Series(values).rank().autocorr() - 2 / np.sqrt(len(values)))


def _runs_in_time(how: str, argument: str, subjects: tuple[str, ...]) -> Note:
    text = (
        f"The rows seem to run in time, {how}. Shuffled folds give the error for other rows of the same "
        f"period. For the error of a forecast, give folds=statcv.folds.forward({argument}), or --time."
    )
    return doubt(text, code="runs_in_time", subjects=subjects)
