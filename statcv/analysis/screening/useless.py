"""The columns from which nothing about new rows can be learned, whatever the target."""

from __future__ import annotations

import numpy as np
import pandas as pd

from statcv.analysis.screening import names
from statcv.data.column import Column

MOST_LEVELS = 200
_FEW_LEVELS = 20
_FEWEST_ROWS_PER_LEVEL = 4
MOSTLY_EMPTY = 0.9
_FEWEST_VALUES = 10
_WORDS_OF_PROSE = 4
_MOST_LEVELS_READ = 1_000


def present(column: Column) -> pd.Series:
    """Return a column's values without its gaps."""
    return column.values[~column.missing]


def is_whole(values: pd.Series) -> bool:
    return values.dtype.kind in "iuf" and bool((values % 1 == 0).all())


def why_useless(column: Column) -> str | None:
    """Say why a column cannot serve as a predictor, or return None if it can."""
    values = present(column)
    rows = len(column.missing)
    distinct = values.nunique()
    if not len(values):
        return "It is empty."
    if len(values) < max((1 - MOSTLY_EMPTY) * rows, min(_FEWEST_VALUES, rows / 2)):
        return f"It is nearly empty: only {len(values):,} of the {rows:,} rows have a value."
    if distinct == 1 and len(values) == rows:
        return "It is constant: every row has the same value."
    if column.is_labels and distinct > min(_FEW_LEVELS, len(values) / 2) and _is_prose(values):
        return "It is free text."
    if is_identifier(column):
        return f"It is an identifier, with {distinct:,} different values in {len(values):,} rows."
    if column.is_labels and distinct > MOST_LEVELS:
        return f"It has {distinct:,} different labels, which are too many to learn an effect for each."
    if column.is_labels and distinct > max(_FEW_LEVELS, len(values) / _FEWEST_ROWS_PER_LEVEL):
        return (
            f"It has {distinct:,} different labels in {len(values):,} rows, which are too few rows for each."
        )
    return None


def is_identifier(column: Column) -> bool:
    """Whether a column's values name its rows or their subjects, and measure nothing."""
    values = present(column)
    distinct = values.nunique()
    if distinct < _FEWEST_VALUES or not (column.is_labels or is_whole(values)):
        return False
    if names.names_a_subject(column.name):
        return True
    if column.is_labels:
        is_many = distinct > MOST_LEVELS and names.names_an_identifier(column.name)
        return is_many or distinct > len(values) / 2
    if names.names_an_identifier(column.name):
        return distinct > min(MOST_LEVELS, len(values) / _FEWEST_ROWS_PER_LEVEL)
    if distinct < len(values) or names.names_a_time(column.name):
        return False
    counts_rows = np.ptp(values.to_numpy()) < 1.25 * len(values)
    return bool(counts_rows or names.names_a_row_number(column.name))


def _is_prose(values: pd.Series) -> bool:
    """Whether labels are sentences that seldom recur, and not the long names of a few categories."""
    labels = values.unique()
    words = np.mean([len(str(label).split()) for label in labels[:_MOST_LEVELS_READ]])
    return bool(words >= _WORDS_OF_PROSE and len(labels) > min(MOST_LEVELS, len(values) / 10))
