"""Predict as many rows of new data as can be predicted, and say what to doubt about them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from statcv.base.arrays import Positions
from statcv.base.errors import StatcvError, counted, listing
from statcv.base.notes import Note, doubt, gather
from statcv.base.quiet import quietly
from statcv.data.column import Column, days
from statcv.data.conforming import Kind, kind_of
from statcv.data.frame import Frame
from statcv.engine.fit import FittedModel
from statcv.formula.encoder import EncodedRows
from statcv.formula.values import Levels
from statcv.protocol.prediction import Prediction

_FAR = 0.25
"""A value is far outside the training range if it lies beyond it by this share of its width."""


@dataclass(frozen=True)
class TrainingColumns:
    """The kind of each column that a fit used, and the range of each that it used as an amount."""

    kinds: dict[str, Kind]
    ranges: dict[str, tuple[float, float]]
    filled: frozenset[str]
    """Those whose gaps are filled."""

    @classmethod
    def of(cls, train: EncodedRows) -> TrainingColumns:
        side = train.columns.right_side
        uses = [(p, train.design.table[key]) for p in side.used for key in side.factors[p].columns]
        kinds = {c.name: kind_of(c) for _, c in uses if c.values.ndim == 1}
        amounts = {
            c.name: _numbers(c).iloc[train.rows]
            for p, c in uses
            if kinds.get(c.name) in ("numbers", "dates")
            and not isinstance(train.design.values.get(p), Levels)
        }
        ranges = {name: (float(values.min()), float(values.max())) for name, values in amounts.items()}
        filled = {side.column_names[key] for key in side.optional if side.missing.fills}
        offsets: dict[str, Kind] = dict.fromkeys(filter(None, side.offset_columns.values()), "numbers")
        return cls(offsets | kinds, ranges, frozenset(filled & kinds.keys()))

    def gaps(self, frame: Frame) -> list[Note]:
        counts = {name: frame.column(name).missing.sum() for name in frame.positions if name in self.filled}
        found = listing(f"{name} ({count:,})" for name, count in counts.items() if count)
        return [doubt(f"In the new data, missing values were filled in {found}.")] * bool(found)

    def beyond_range(self, frame: Frame) -> list[Note]:
        notes = []
        for name, (low, high) in self.ranges.items():
            if name not in frame.positions or frame.column(name).is_labels:
                continue
            values, margin = _numbers(frame.column(name)), _FAR * (high - low)
            if len(far := np.flatnonzero((values < low - margin) | (values > high + margin))):
                span = "" if self.kinds[name] == "dates" else f", {low:,.10g} to {high:,.10g},"
                notes.append(
                    doubt(
                        f"{name} is far outside the range of the training rows{span} in "
                        f"{frame.name_rows(far)}. The validation did not test such extrapolation."
                    )
                )
        return notes


def _numbers(column: Column) -> pd.Series:
    return days(column.values) if column.is_time else column.values.astype(float)


def predict_rows(model: FittedModel, frame: Frame, classes: int) -> tuple[Positions, Prediction, list[Note]]:
    """The positions of the rows that can be predicted, their prediction, and the doubts."""
    left = np.arange(frame.n)
    causes: dict[str, None] = {}
    none = np.empty(0)
    prediction = Prediction(probability=np.empty((0, classes))) if classes else Prediction(none, risk=none)
    while len(left):
        rows = np.arange(len(left))
        try:
            with quietly():
                design, rows = model.encoder.new_design(
                    frame if len(left) == frame.n else Frame(frame.data.take(left))
                )
                new = EncodedRows(model.encoder, design, np.arange(len(rows)))
                (prediction,) = model.predict(design, new.rows)
                prediction = prediction.with_diagnostics(*new.new_clusters())
        except StatcvError as error:
            if error.fault is None:
                raise
            causes[error.fault.cause] = None
            left = np.delete(left, rows[error.fault.rows])
        else:
            causes |= dict.fromkeys(["a predictor is missing"] * (len(rows) < len(left)))
            left = left[rows]
            break
    notes = gather(((0, each) for each in prediction.diagnostics), lambda _: "the new data", "row")
    if len(lost := np.setdiff1d(np.arange(frame.n), left)):
        text = f"The prediction is left empty in {len(lost):,} of {counted(frame.n, 'row')}"
        notes.insert(0, doubt(f"{text} ({frame.name_rows(lost)}), because {' or '.join(causes)}."))
    return left, prediction, notes
