"""The first pass: count the rows, folds and groups, and gather a small sample that stands for the data.

The sample holds some ordinary rows, each column's extremes and a row for each level. The usual checks and
choices are made on it: the kind of response, the factors' levels and the layout of the design. No estimate
comes from it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Mask, Positions
from statcv.data.frame import Frame
from statcv.data.ordering import as_vectors
from statcv.partitioned import refusals
from statcv.partitioned.passes import stacked
from statcv.partitioned.sums import Sums

SAMPLE_ROWS = 1_000
_FEW_VALUES, _MOST_VALUES = 20, refusals.MOST_COLUMNS + 2
"""The second is enough levels for a factor to be refused."""
_ROWS_CHECKED = 200


def first_rows(data: Any) -> Iterator[pd.DataFrame]:
    """The fullest rows of each partition in turn, on which formulas can say what columns they need."""
    from dask import delayed

    for part in data.to_delayed():
        if len(rows := delayed(_fullest)(part).compute()):
            yield rows


def _fullest(part: pd.DataFrame) -> pd.DataFrame:
    return part.iloc[np.argsort(part.isna().to_numpy().sum(axis=1), kind="stable")[:SAMPLE_ROWS]]


def is_complete(frame: Frame) -> Mask:
    return ~np.logical_or.reduce([frame.column(name).missing for name in frame.names])


def signature(part: pd.DataFrame, in_order: bool) -> tuple[int, bytes]:
    """What must not change between passes: the number of rows and, if folds follow it, their order."""
    some = part.iloc[:: 1 + len(part) // _ROWS_CHECKED]
    return len(part), pd.util.hash_pandas_object(some, index=False).to_numpy().tobytes() * in_order


@dataclass(frozen=True, eq=False)
class Sample:
    """``luck`` has a random number for each row, and the least are kept.

    ``coded`` names the columns that may become factors or classes. As for text, their first values are kept.
    """

    rows: pd.DataFrame
    luck: Floats
    coded: frozenset[str]
    size: int

    @classmethod
    def of(cls, frame: Frame, luck: Floats, coded: frozenset[str], size: int) -> Sample:
        complete = is_complete(frame)
        rows = np.flatnonzero(complete)
        kept = [rows if len(rows) <= size else rows[np.argpartition(luck[rows], size)[:size]]]
        for column in map(frame.column, frame.names):
            (values,) = as_vectors([column])
            if len(rows):
                kept.append(rows[[values[rows].argmin(), values[rows].argmax()]])
            if column.is_labels:  # a level of incomplete rows still has its place in the order
                kept += [_first_of_each(values, each) for each in (rows, np.flatnonzero(~complete))]
            elif column.name in coded:
                kept.append(_first_of_each(values, rows))
            else:
                kept.append(_first_of_each(values, rows[:size])[:_FEW_VALUES])
        chosen = np.unique(np.concatenate(kept))
        return cls(frame.data.iloc[chosen], luck[chosen], coded, size)

    def __add__(self, other: Sample) -> Sample:
        rows, luck = stacked([self.rows, other.rows]), np.concatenate([self.luck, other.luck])
        return Sample.of(Frame(rows), luck, self.coded, self.size) if len(rows) else self


def _first_of_each(values: Floats, rows: Positions) -> Positions:
    return rows[~pd.Series(values[rows]).duplicated().to_numpy()][:_MOST_VALUES]


@dataclass(frozen=True, eq=False)
class Cells:
    """The number of complete rows, ``n``, for each combination of fold label, group and cluster."""

    table: pd.DataFrame

    @classmethod
    def of(cls, table: pd.DataFrame) -> Cells:
        roles = [role for role in table.columns if role != "n"]
        table = table.groupby(roles, observed=True, sort=False, as_index=False)["n"].sum()
        remedy = "Merge them into larger ones, as in data['id'] % 100_000."
        refusals.check_most(len(table), refusals.MOST_GROUPS, "groups, clusters or fold labels", remedy)
        return cls(table)

    def __add__(self, other: Cells) -> Cells:
        return Cells.of(stacked([self.table, other.table]))


def survey(
    coded: frozenset[str], labels: Mapping[str, str], size: int, part: pd.DataFrame, number: int
) -> Iterator[Sums]:
    """``labels`` names the columns, by role, that give the folds, groups and clusters."""
    if not len(part):
        yield {"sizes": {number: 0}, "signatures": {number: (0, b"")}}
        return
    frame = Frame(part)
    complete = is_complete(frame)
    yield {
        "sizes": {number: int(complete.sum())},
        "signatures": {number: signature(part, not labels.keys() & {"plan", "groups"})},
        "lacking": {name: int(frame.column(name).missing.sum()) for name in frame.names},
        "sample": Sample.of(frame, np.random.default_rng(number).random(frame.n), coded, size),
    }
    if labels and complete.any():
        table = pd.DataFrame(
            {role: part.iloc[:, frame.positions[name]].array for role, name in labels.items()}
        )
        yield {"cells": Cells.of(table[complete].assign(n=1))}
