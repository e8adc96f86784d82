"""Keep the copies of a row from falling on both sides of a split."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes
from statcv.base.errors import StatcvError, counted
from statcv.base.notes import Note, Severity
from statcv.data.checks.copied_rows import find_copies, has_distinct_rows
from statcv.data.column import Column
from statcv.data.frame import Rows
from statcv.engine.external import External
from statcv.folds.plan import Plan, Structure
from statcv.formula.model_frame import Request

_MOST_COPIED_IN_GIVEN_FOLDS = 1 / 3
"""Users give folds to match another analysis, so they are refused only if copies could decide the result."""


def guarded_against_copies(
    structure: Structure, plan: Plan, used: Sequence[Column], rows: Rows, request: Request
) -> tuple[Structure, list[Note]]:
    """Keep copies together, unless groups, counts, times or places already say which rows belong together."""
    if isinstance(plan, External):
        _check_no_overlap(used, rows, int(np.searchsorted(rows.kept, plan.training)))
        return structure, []
    is_declared = (
        structure.groups is not None or structure.frequencies is not None or request.timeline is not None
    )
    has_places = structure.own is not None and plan.points(structure.own) is not None
    if is_declared or has_places or rows.frame.data.attrs.get("is_excerpt"):
        return structure, []
    labels = _copies_among(used, rows, request.reserved)
    if labels is None:
        return structure, []
    copies = counted(rows.n - int(labels.max()) - 1, "row")
    found = f"The data hold {copies} that copy other rows, which is far more than chance would give."
    are_users_folds = not plan.declares_independence
    if are_users_folds and np.mean(np.bincount(labels)[labels] > 1) <= _MOST_COPIED_IN_GIVEN_FOLDS:
        return structure, [
            Note(
                f"{found} Your folds are used as given. Leave them out to keep copies together.",
                Severity.CAUTION,
                code="copies",
            )
        ]
    structure = replace(structure, groups=labels, groups_name="identical-row", groups_are_copies=True)
    if structure.has_few_copies:
        return structure, [Note(f"{found} Copies share a fold.", code="copies")]
    return structure, [
        Note(f"{found} Copies share a fold, and count as one row in the standard errors.", code="copies")
    ]


def _copies_among(used: Sequence[Column], rows: Rows, reserved: Collection[str]) -> Codes | None:
    """A number for each row that its copies share. Rows may be copies in the columns ``used``, or in all."""
    columns = _values(used, rows)
    if has_distinct_rows(columns, 0):
        return None
    others = _other_columns(rows, {*reserved, *(column.name for column in used)})
    labels = find_copies(columns)
    if labels is None and others:
        labels = find_copies([*columns, *others])
    if labels is None or _is_expanded_table(labels, others):
        return None
    return labels


def _check_no_overlap(used: Sequence[Column], rows: Rows, test_from: int) -> None:
    """Refuse test rows that are training rows. ``test_from`` is the position of the first test row."""
    columns = _values(used, rows)
    if has_distinct_rows(columns, rows.n - test_from):
        return
    others = _other_columns(rows, {column.name for column in used})
    for more in ([], others, [rows.index.to_flat_index()]):
        labels = find_copies([*columns, *more], test_from)
        if labels is not None:
            shared = int(np.isin(labels[test_from:], labels[:test_from]).sum())
            raise StatcvError(
                f"The test data share {counted(shared, 'row')} with the data that the model is fitted to, "
                "which is far more than chance would give, so the test would flatter the model. Leave those "
                "rows out of one table, or leave out test= and cross-validate."
            )


def _values(columns: Sequence[Column], rows: Rows) -> list[Any]:
    found = []
    for column in columns:
        kept = rows.take(column)
        if not kept.is_single:
            found.extend(kept.values.T)
        else:
            found.append(kept.amounts if kept.kind == "f" else kept.values)
    return found


def _other_columns(rows: Rows, passed_over: Collection[str]) -> list[pd.Series]:
    """The data's other columns, less any that numbers the rows, since a copy may have got a new number."""
    found = []
    for place, name in enumerate(rows.frame.names):
        if name in passed_over:
            continue
        values = rows.frame.data.iloc[rows.kept, place]
        try:
            is_numbering = values.dtype.kind != "f" and values.is_unique
        except TypeError:  # its cells are lists or the like, which cannot be compared
            continue
        if not is_numbering:
            found.append(values)
    return found


def _is_expanded_table(labels: Codes, others: list[pd.Series]) -> bool:
    """Whether a column says how often each row occurs, so that the copies are separate observations."""
    times = np.bincount(labels)[labels]
    is_copied = times > 1
    for values in others:
        if values.dtype.kind in "iuf" and values.nunique() > 1:
            counts = values.to_numpy(dtype=float, na_value=np.nan)
            if np.mean(counts[is_copied] == times[is_copied]) > 0.9:
                return True
    return False
