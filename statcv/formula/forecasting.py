"""Set a formula's lags beside all the rows in time order, and say what its forecasts may know."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from statcv.base.notes import Note
from statcv.data.column import Column
from statcv.data.frame import Frame, Rows
from statcv.data.timeline import Timeline
from statcv.formula.design.binding import BoundFormula
from statcv.formula.design.right_side import RightSide
from statcv.formula.design.series import Series
from statcv.protocol.method import Method
from statcv.responses.response import Response
from statcv.responses.scales import ResponseScale, recognise


def series_of(
    formula: BoundFormula,
    method: Method,
    response: Response,
    vectors: Mapping[str, Column],
    rows: Rows,
    timeline: Timeline,
    steps_ahead: int,
) -> Series:
    """Return the series of a formula that has lags. It holds no column that the model cannot read."""
    data = rows.frame
    read = {*formula.response_sources, *(name for lag in formula.lags for name in lag.column_names.values())}
    columns = [
        *(data.column(name) for name in sorted(read) if name in data.positions),
        *(column for column in (*formula.columns.values(), *vectors.values()) if column.values.ndim == 1),
    ]
    if method.coding != "none":
        data = Frame(pd.DataFrame({timeline.column.name: timeline.numbers}, data.data.index))
    order = timeline.order
    places = np.zeros(data.n, dtype=np.intp)
    places[order] = np.arange(len(order))
    return Series(
        data.with_columns(columns).take(order),
        timeline.steps[order],
        formula.lags,
        formula.response_sources,
        _feedback_scale(formula, method, response, rows),
        places[rows.kept],
        steps_ahead,
    )


def _feedback_scale(
    formula: BoundFormula, method: Method, response: Response, rows: Rows
) -> ResponseScale | None:
    """A forecast can stand in for a number. A class, or a tail's quantile, would be taken as certain."""
    is_central = method.settings().get("q", 0.5) == 0.5
    if response.classes or not (is_central and formula.response_is_row_wise) or formula.fixed_to_rows:
        return None
    key, *others = formula.response.columns
    original = None if others else response.original(rows.take(formula.columns[key]))
    if original is None:
        return None
    return recognise(response.y, original.y, formula.response_constants)


def on_lags(series: Series, side: RightSide) -> list[Note]:
    """Say how far ahead a model with lags predicts, and what it takes as known."""
    if not series.response_lags:
        return []
    if series.steps_ahead == 1:
        text = (
            "Lags read the responses up to the time before, also within a fold, so each prediction is a "
            "forecast of one step. For longer forecasts, give the folds a horizon."
        )
        return [Note(text, code="one_step")]
    text = "Each fold forecasts from its origin."
    if series.is_fed_back:
        text += " A lag of the response that reaches past it takes the model's own forecast."
    read = {side.column_names[key] for factor in side.factors for key in factor.columns}
    if read - {lag.name for lag in series.response_lags}:
        text += " The other predictors are taken as known in advance."
    return [Note(text, code="from_origin")]
