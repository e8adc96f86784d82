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
from statcv.base.errors import UnclearData
from statcv.data.checks.missing_codes import may_be_code
from statcv.data.checks.suspects import MOST_LEVELS
from statcv.data.checks.totals import may_be_total, summary_rows
from statcv.data.frame import Frame
from statcv.data.ordering import as_vectors
from statcv.data.typed import TypedFrame
from statcv.partitioned import refusals
from statcv.partitioned.column_types import ColumnTypes, LabelCounts
from statcv.partitioned.passes import stacked
from statcv.partitioned.sums import Sums

SAMPLE_ROWS = 1_000
_FEW_VALUES = 20
_MOST_VALUES = refusals.MOST_COLUMNS + 2
"""The second is enough levels for a factor to be refused."""
_ROWS_CHECKED = 200
_MOST_CODES = 12
_ROWS_OF_A_CODE = 3
_ROWS_IN_A_SHEET = 2**20


def first_rows(data: Any) -> Iterator[pd.DataFrame]:
    """The fullest rows of ever more partitions, on which formulas can say what columns they need."""
    from dask import delayed

    earlier: list[pd.DataFrame] = []
    for part in data.to_delayed():
        rows = delayed(_fullest)(part).compute()
        if len(rows):
            joined = stacked([*earlier, rows])
            joined.attrs = dict(rows.attrs)
            earlier = [_fullest(joined)]
            yield joined


def _fullest(part: pd.DataFrame) -> pd.DataFrame:
    return part.iloc[np.argsort(part.isna().to_numpy().sum(axis=1), kind="stable")[:SAMPLE_ROWS]]


def is_complete(frame: Frame) -> Mask:
    return ~np.logical_or.reduce([frame.column(name).missing for name in frame.names])


def signature(part: pd.DataFrame, in_order: bool) -> tuple[int, bytes]:
    """What must not change between passes: the number of rows and, if folds follow it, their order."""
    some = part.iloc[:: 1 + len(part) // _ROWS_CHECKED]
    return len(part), pd.util.hash_pandas_object(some, index=False).to_numpy().tobytes() * in_order


@dataclass(frozen=True, eq=False)
class Excerpt:
    """A random sample of rows, which adds up over blocks.

    ``luck`` has a random number for each row, and the least are kept.

    ``coded`` names the columns that may become factors or classes. As for text, their first values are kept.
    """

    rows: pd.DataFrame
    luck: Floats
    coded: frozenset[str]
    size: int
    types: ColumnTypes

    @classmethod
    def of(cls, frame: Frame, luck: Floats, coded: frozenset[str], size: int, types: ColumnTypes) -> Excerpt:
        complete = is_complete(frame)
        rows = np.flatnonzero(complete)
        kept = [rows if len(rows) <= size else rows[np.argpartition(luck[rows], size)[:size]]]
        for column in map(frame.column, frame.names):
            (values,) = as_vectors([column])
            kept += [_least(values, rows, 1), _least(values, rows, -1)]
            if column.is_labels:  # a level of incomplete rows still has its place in the order
                kept += [_first_of_each(values, each) for each in (rows, np.flatnonzero(~complete))]
            elif column.name in coded:
                kept.append(_first_of_each(values, rows))
            else:
                kept.append(_first_of_each(values, rows[:size])[:_FEW_VALUES])
        chosen = np.unique(np.concatenate(kept))
        return cls(frame.data.iloc[chosen], luck[chosen], coded, size, types)

    def __add__(self, other: Excerpt) -> Excerpt:
        rows = stacked([self.rows, other.rows])
        luck = np.concatenate([self.luck, other.luck])
        if not len(rows):
            return self
        return Excerpt.of(self.types.frame(rows), luck, self.coded, self.size, self.types)


def _least(values: Floats, rows: Positions, sign: int) -> Positions:
    """Return a row with the least of ``sign * values``, and those needed to judge whether that is a code.

    A code for a missing value, such as -999, is told by whether it recurs, and by its gap to the next value.
    """
    kept = [rows[:0]]
    while len(rows) and len(kept) <= _MOST_CODES:
        signed = sign * values[rows]
        is_least = signed == signed.min()
        kept.append(rows[is_least][:_ROWS_OF_A_CODE])
        if not may_be_code(sign * signed.min()):
            break
        rows = rows[~is_least]
    return np.concatenate(kept)


def _first_of_each(values: Floats, rows: Positions) -> Positions:
    return rows[~pd.Series(values[rows]).duplicated().to_numpy()][:_MOST_VALUES]


@dataclass(frozen=True, eq=False)
class FoldCounts:
    """The number of complete rows, ``n``, for each combination of fold label, group and cluster."""

    table: pd.DataFrame

    @classmethod
    def of(cls, table: pd.DataFrame) -> FoldCounts:
        roles = [role for role in table.columns if role != "n"]
        table = table.groupby(roles, observed=True, sort=False, as_index=False)["n"].sum()
        remedy = "Merge them into larger ones, as in data['id'] % 100_000."
        refusals.check_most(len(table), refusals.MOST_GROUPS, "groups, clusters or fold labels", remedy)
        return cls(table)

    def __add__(self, other: FoldCounts) -> FoldCounts:
        return FoldCounts.of(stacked([self.table, other.table]))


def survey(
    coded: frozenset[str],
    labels: Mapping[str, str],
    size: int,
    types: ColumnTypes,
    part: pd.DataFrame,
    number: int,
) -> Iterator[Sums]:
    """Yield one partition's share of the first pass.

    ``labels`` names the columns, by role, that give the folds, groups and clusters.
    """
    if not len(part):
        yield {"sizes": {number: 0}, "signatures": {number: (0, b"")}}
        return
    frame = types.frame(part)
    complete = is_complete(frame)
    yield {
        "sizes": {number: int(complete.sum())},
        "signatures": {number: signature(part, not labels.keys() & {"plan", "groups"})},
        "lacking": {name: int(frame.column(name).missing.sum()) for name in frame.names},
        "sample": Excerpt.of(frame, np.random.default_rng(number).random(frame.n), coded, size, types),
    }
    for column in map(frame.column, frame.names):
        if column.is_labels:
            most = refusals.MOST_GROUPS if column.name in labels.values() else MOST_LEVELS + 1
            yield {"labels": {column.name: LabelCounts.of(column, most)}}
        elif not column.is_time and not column.missing.all():
            yield {"totals": {column.name: float(np.nansum(column.numbers(column.name)))}}
    if labels and complete.any():
        frame = types.frame(part[complete])
        table = pd.DataFrame({role: frame.column(name).for_table() for role, name in labels.items()})
        yield {"cells": FoldCounts.of(table.assign(n=1))}


def check_totals(data: Any, sample: Frame, surveyed: Sums) -> None:
    """Refuse a row that totals the others. As an extreme of its columns, it would be in the sample.

    Totals come from spreadsheets. So if there seems to be one, and the rows would fit a sheet, they are
    fetched and judged as in memory.
    """
    totals = {name: total for name, total in surveyed.get("totals", {}).items() if _is_amount(sample, name)}
    n = sum(count for count, _ in surveyed["signatures"].values())
    if not totals or n > _ROWS_IN_A_SHEET:
        return
    values = np.array([sample.column(name).numbers(name) for name in totals])
    is_largest = np.abs(values) == np.nanmax(np.abs(values), axis=1, keepdims=True)
    is_total = is_largest & may_be_total(values, np.array(list(totals.values()))[:, None])
    if is_total.mean(axis=0).max() < 0.5:
        return
    names = [name for name, dtype in data.dtypes.items() if dtype.kind in "OU" or str(name) in totals]
    whole = TypedFrame(stacked([part.compute() for part in data[names].to_delayed()]))
    rows = np.flatnonzero(summary_rows(whole, [whole.column(name) for name in totals]))
    if len(rows):
        raise UnclearData(
            f"The data have a total or other summary of the rest in {whole.name_rows(rows)}. Drop it. If it "
            "is an observation, use statcv.read(data, skip_footer=0), or --skip-footer 0."
        )


def _is_amount(sample: Frame, name: str) -> bool:
    column = sample.column(name)
    return column.values.dtype.kind in "iuf" and column.values.nunique() > 2
