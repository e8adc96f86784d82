"""Forecast several steps ahead, by letting the model's own forecasts stand in for unknown responses."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import StatcvError
from statcv.data.column import Column, clean
from statcv.data.frame import Frame, Rows
from statcv.engine.fitted_model import FittedModel
from statcv.formula.design.series import Series
from statcv.formula.functions.lag import Lag
from statcv.responses.prediction import Prediction


class Forecast:
    """A series in which the ``unknown`` rows have the model's forecasts, and all others their responses.

    Each candidate along a path of penalties follows its own forecasts. They are fed back on the model's own
    scale, without smearing. A row that lacks a predictor has none, nor has one after the step ``until``.
    """

    def __init__(self, model: FittedModel, series: Series, unknown: Positions, until: float) -> None:
        self._model = model
        self._series = series
        end = int(np.searchsorted(series.steps, until + series.nearest, "right"))
        self._start = int(series.first_read[unknown.min() : end].min())
        self._responses = series.frame.column(series.responses[0]).amounts[None, self._start : end].copy()
        self._responses[:, unknown[unknown < end] - self._start] = np.nan
        self._forecast(unknown[series.steps[unknown] <= until])

    def _forecast(self, unknown: Positions) -> None:
        """Fill in the responses in order. Rows that are too close to read each other go together."""
        scale = self._series.scale
        assert scale is not None
        own_scale = replace(self._model, adjustments=())
        turns = self._series.steps[unknown] // self._series.nearest
        for rows in np.split(unknown, np.flatnonzero(np.diff(turns)) + 1) if len(unknown) else ():
            frame = self._frame(rows, self._responses)
            complete = self._complete_rows(frame)
            if not len(complete):
                continue
            design = own_scale.encoder.design_on(Rows(frame, complete))
            predictions = own_scale.predict(design, np.arange(len(complete)))
            means = np.full((len(predictions), frame.n), np.nan)
            means[:, complete] = [each.mean for each in predictions]
            by_candidate = means.reshape(len(predictions), -1, len(rows))
            if len(self._responses) < len(predictions):
                self._responses = np.repeat(self._responses, len(predictions), axis=0)
                own = by_candidate[:, 0]
            else:
                own = np.diagonal(by_candidate).T
            self._responses[:, rows - self._start] = scale.inverse(own)

    def _complete_rows(self, frame: Frame) -> Positions:
        gaps = [column.missing for column in self._model.encoder.required_columns(frame)]
        return np.flatnonzero(~np.any(gaps, axis=0))

    def _frame(self, rows: Positions, responses: Floats) -> Frame:
        """Return the rows once for each candidate's ``responses``, with the lags that those give."""
        lags = [self._lag(lag, rows, responses) for lag in self._series.response_lags]
        return self._series.frame.take(np.tile(rows, len(responses))).with_columns(lags)

    def _lag(self, lag: Lag, rows: Positions, responses: Floats) -> Column:
        series = self._series
        if lag.name in series.copied_rows:
            sources = series.copied_rows[lag.name][rows]
            values = responses[:, np.maximum(sources - self._start, 0)]
            return Column(lag.name, pd.Series(np.where(sources < 0, np.nan, values).ravel()))
        window = np.arange(series.first_read[rows].min(), rows.max() + 1)
        frame = series.frame.take(window)
        parts = []
        for own in responses[:, window - self._start]:
            found = lag.on(frame.with_columns([Column(series.responses[0], pd.Series(own))]))
            parts.append(found.take(rows - window[0]).values)
        return clean(lag.name, pd.concat(parts, ignore_index=True))

    def responses(self, rows: Positions) -> Floats:
        """Return the response in some rows, for a model that has one candidate."""
        return self._responses[0, rows - self._start]

    def lags(self, rows: Positions) -> list[Column]:
        """Return the lags of the response in some rows, for a model that has one candidate."""
        return [self._lag(lag, rows, self._responses) for lag in self._series.response_lags]

    def predictions(self, rows: Positions) -> list[Prediction]:
        """Return each candidate's prediction for some rows, on the scale that is scored."""
        frame = self._frame(rows, self._responses)
        complete = self._complete_rows(frame)
        if len(complete) < frame.n:
            place = frame.name_rows(np.setdiff1d(np.arange(frame.n), complete)[: len(rows)])
            raise StatcvError(
                f"The forecast of {place} needs that of an earlier row, which lacks a predictor. Fill in the "
                "predictors, or give missing='median'."
            ).naming(place)
        design = self._model.encoder.design_on(Rows(frame, complete))
        if len(self._responses) == 1:
            return self._model.predict(design, complete)
        blocks = complete.reshape(len(self._responses), -1)
        return [self._model.predict(design, own)[candidate] for candidate, own in enumerate(blocks)]
