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
from statcv.data.frame import Frame
from statcv.engine.fit import FittedModel
from statcv.formula.encoder import EncodedRows
from statcv.formula.values import Levels
from statcv.protocol.prediction import Prediction

_FAR = 0.25
"""A value is far outside the training range if it lies beyond it by this share of its width."""


@dataclass(frozen=True)
class TrainingColumns:
    """The predictors that held text in the training rows, and the range of each number or date."""

    texts: frozenset[str]
    ranges: dict[str, tuple[float, float]]
    dates: frozenset[str]

    @classmethod
    def of(cls, train: EncodedRows) -> TrainingColumns:
        side = train.columns.right_side
        uses = [(p, train.design.table[key]) for p in side.used for key in side.factors[p].columns]
        columns = [column for _, column in uses]
        amounts = {c.name for p, c in uses if not isinstance(train.design.values.get(p), Levels)}
        measured = {
            c.name: _numbers(c).iloc[train.rows]
            for c in columns
            if c.values.ndim == 1 and c.values.dtype.kind in "iufmM"
        }
        ranges = {
            name: (float(values.min()), float(values.max())) if name in amounts else (-np.inf, np.inf)
            for name, values in measured.items()
        }
        return cls(
            frozenset(c.name for c in columns if c.text),
            ranges,
            frozenset(c.name for c in columns if c.is_time),
        )

    def conformed(self, frame: Frame) -> tuple[Frame, list[Note]]:
        """A file forgets that codes such as 1 and 2 were text, and one stray word makes text of numbers."""
        data, notes = frame.data.copy(deep=False), []
        for name in (name for name in frame.positions if name in self.texts or name in self.ranges):
            column = frame.column(name)
            if name in self.texts and column.values.dtype.kind in "iuf":
                text = column.values.map(lambda v: f"{v:.15g}" if isinstance(v, float) else str(v))
                data.isetitem(frame.positions[name], text.where(column.values.notna()).to_numpy(object))
            elif name in self.ranges and name not in self.dates and column.text:
                values = pd.to_numeric(column.values.astype(object), errors="coerce")
                words = column.values[values.isna() & column.values.notna()]
                if len(words) < values.count() or words.empty:
                    data.isetitem(frame.positions[name], values.to_numpy(float))
                    found = listing(map(repr, words.unique()), 3)
                    notes += [
                        doubt(f"In the new data {name} has {found}, which was taken as missing.")
                    ] * bool(found)
        return Frame(data), notes

    def beyond_range(self, frame: Frame) -> list[Note]:
        notes = []
        for name, (low, high) in self.ranges.items():
            if name not in frame.positions or frame.column(name).is_labels:
                continue
            values, margin = _numbers(frame.column(name)), _FAR * (high - low)
            if len(far := np.flatnonzero((values < low - margin) | (values > high + margin))):
                span = "" if name in self.dates else f", {low:,.10g} to {high:,.10g},"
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
    prediction = Prediction(probability=np.empty((0, classes))) if classes else Prediction(np.empty(0))
    while len(left):
        rows = np.arange(len(left))
        try:
            with quietly():
                design, rows = model.encoder.new_design(
                    frame if len(left) == frame.n else Frame(frame.data.take(left))
                )
                (prediction,) = model.predict(design, np.arange(len(rows)))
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
