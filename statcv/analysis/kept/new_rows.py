"""Predict as many rows of new data as can be predicted, and say what to doubt about them."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statcv.base.arrays import Floats, Mask, Positions
from statcv.base.errors import StatcvError, counted, listing
from statcv.base.notes import Note, Severity, doubt, gather
from statcv.base.quiet import quietly
from statcv.data.checks import missing_codes
from statcv.data.conforming import ColumnType, ConformedFrame
from statcv.data.frame import Frame, name_counts
from statcv.engine.fitted_model import FittedModel
from statcv.files.reading import read_new
from statcv.formula.design.encoder import EncodedRows
from statcv.formula.functions.values import Levels
from statcv.responses.prediction import Prediction
from statcv.responses.response import Response

_FAR = 0.25
"""A value is far outside the training range if it lies beyond it by this share of its width."""


@dataclass(frozen=True)
class TrainingColumns:
    """The record of each column that a fit used, and the range of each that it used as an amount."""

    types: dict[str, ColumnType]
    ranges: dict[str, tuple[float, float]]
    filled: frozenset[str]
    """Those whose gaps are filled."""

    @classmethod
    def of(cls, train: EncodedRows) -> TrainingColumns:
        side = train.columns.right_side
        table = train.design.table
        offsets = (*side.offsets, *side.zero_offsets)
        keys = {key for each in (*(side.factors[p] for p in side.used), *offsets) for key in each.columns}
        used = {table[key].name for key in keys}
        if train.columns.imputation and train.columns.imputation.imputer is not None:
            keys |= side.optional.keys()
        types = dict.fromkeys(filter(None, side.offset_columns.values()), ColumnType("numbers"))
        types |= {table[key].name: _record(key, train) for key in sorted(keys)}
        amounts = [
            table[key]
            for position in side.used
            for key in side.factors[position].columns
            if not isinstance(train.design.values.get(position), Levels)
        ]
        ranges = {}
        for column in amounts:
            if types[column.name].kind in ("numbers", "dates"):
                values = column.amounts[train.rows]
                ranges[column.name] = (float(np.fmin.reduce(values)), float(np.fmax.reduce(values)))
        filled = {side.column_names[key] for key in side.optional if side.missing.fills}
        return cls(types, ranges, frozenset(filled & used))

    def conformed(
        self, new_data: Any, more: Mapping[str, ColumnType] | None = None, title: str = "the new data"
    ) -> Frame:
        """Return new rows, from a table or a file's path, with the types of the training rows.

        ``more`` has the types of other columns, such as the response's. Messages call the rows ``title``.
        """
        if isinstance(new_data, str | os.PathLike):
            new_data = read_new(new_data)
        frame = ConformedFrame(new_data, {**(more or {}), **self.types}, title)
        frame.load(self.ranges)
        for name in self.ranges:
            if name in frame.positions and self.types[name].kind == "numbers":
                column = frame.column(name)
                codes = missing_codes.codes_beyond(column.amounts, *self.ranges[name])
                if codes and name not in column.reading.real:
                    raise missing_codes.refusal(column, codes, frame.name_rows)
        return frame

    def gaps(self, frame: Frame) -> list[Note]:
        """Return a note that counts the missing values which were filled in new rows."""
        counts = _missing_counts(frame, self.filled)
        if not counts:
            return []
        text = f"In the new data, missing values were filled in {name_counts(counts)}."
        return [Note(text, Severity.MINOR, code="missing", subjects=tuple(counts))]

    def is_far(self, name: str, values: Floats) -> Mask:
        """Say which values of a column are far outside its training range. A column without one has none."""
        low, high = self.ranges.get(name, (-np.inf, np.inf))
        margin = _FAR * (high - low)
        return (values < low - margin) | (values > high + margin)

    def beyond_range(self, frame: Frame, predicted: Positions, drifted: Collection[str] = ()) -> list[Note]:
        """Return a doubt for each column that is far outside its training range in some ``predicted`` rows.

        Those that are named as ``drifted`` are left out. The column with the most such rows comes first, so
        it is the one that a warning describes in full.
        """
        far_rows = {}
        for name in self.ranges:
            if name in drifted or name not in frame.positions or frame.column(name).is_labels:
                continue
            is_far = self.is_far(name, frame.column(name).amounts[predicted])
            if is_far.any():
                far_rows[name] = predicted[is_far]
        notes = []
        for name in sorted(far_rows, key=lambda name: -len(far_rows[name])):
            text = (
                f"{name} is far outside the range of the training rows{self._span(name)} in "
                f"{frame.name_rows(far_rows[name])}. The validation did not test such extrapolation."
            )
            notes.append(doubt(text, code="beyond_range", subjects=[name]))
        return notes

    def _span(self, name: str) -> str:
        """Return a column's training range, as an aside in a sentence."""
        if self.types[name].kind == "dates":
            return ""
        low, high = self.ranges[name]
        if max(abs(low), abs(high)) < 10_000:  # a year has no comma
            return f", {low:.10g} to {high:.10g},"
        return f", {low:,.10g} to {high:,.10g},"


def _missing_counts(frame: Frame, names: Collection[str]) -> dict[str, int]:
    """Count the missing values of each named column that has any."""
    counts = {name: int(frame.column(name).missing.sum()) for name in frame.positions if name in names}
    return {name: count for name, count in counts.items() if count}


def most_levels(key: str, train: EncodedRows) -> int:
    """Return the most levels that any factor made from a column has, or 0 if the column is in no factor."""
    factors = train.columns.right_side.factors
    counts = [0]
    for position, shares in train.columns.shares.items():
        if key in factors[position].columns:
            counts.append(len(shares))
    return max(counts)


def _record(key: str, train: EncodedRows) -> ColumnType:
    """Return a column's record, without levels that identify rows unless the model needs each of them."""
    record = ColumnType.of(train.design.table[key])
    if not record.levels:
        return record
    present = set(train.design.table[key].values.iloc[train.rows].dropna().unique())
    if len(present) > max(len(train) / 2, most_levels(key, train)):
        return replace(record, levels=())
    if train.columns.right_side.coding == "none":  # a user's function may rely on the codes of the levels
        return record
    return replace(record, levels=tuple(level for level in record.levels if level in present))


def predict_rows(
    model: FittedModel, frame: Frame, response: Response
) -> tuple[Positions, Prediction, list[Note]]:
    """Return the positions of the rows that can be predicted, their prediction, and the doubts."""
    left = np.arange(frame.n)
    causes: dict[str, None] = {}
    prediction = response.empty_prediction()
    while len(left):
        try:
            with quietly():
                rows, prediction = model.predict_frame(frame if len(left) == frame.n else frame.take(left))
        except StatcvError as error:
            if error.fault is None:
                raise
            causes[error.fault.cause] = None
            left = np.delete(left, error.fault.rows)
        else:
            if len(rows) < len(left):
                causes[_missing_predictors(frame, np.delete(left, rows))] = None
            left = left[rows]
            break
    notes = gather(((0, each) for each in prediction.diagnostics), lambda _: "the new data", "row")
    lost = np.setdiff1d(np.arange(frame.n), left)
    if len(lost):
        text = f"The prediction is left empty in {len(lost):,} of {counted(frame.n, 'row')}"
        notes.insert(
            0, doubt(f"{text} ({frame.name_rows(lost)}), because {' or '.join(causes)}.", code="left_empty")
        )
    return left, prediction, notes


def _missing_predictors(frame: Frame, rows: Positions) -> str:
    """Say that some rows lack a predictor, and name the columns with gaps there, most gaps first."""
    counts = {column.name: int(column.missing[rows].sum()) for column in frame.used_columns}
    names = [name for name in sorted(counts, key=lambda name: -counts[name]) if counts[name]]
    if not names:
        return "a predictor is missing"
    return f"a predictor is missing ({listing(names)})"
