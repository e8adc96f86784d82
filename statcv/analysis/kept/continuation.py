"""Give new rows their lags, by setting them beneath the end of the series that a model was fitted to."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from statcv.analysis.kept.history import History
from statcv.base.arrays import Codes, Floats, Mask
from statcv.base.errors import StatcvError, listing
from statcv.data.column import Column, clean
from statcv.data.frame import Frame
from statcv.data.timeline import Timeline, unit_codes, within_units
from statcv.engine.fitted_model import FittedModel
from statcv.engine.forecast import Forecast
from statcv.formula.design.series import Series
from statcv.formula.functions.lag import Lag


def continued(history: History, frame: Frame, model: FittedModel) -> tuple[Frame, Floats]:
    """Return new rows with their lags as columns, and how many steps ahead each is, if that is known."""
    if history.lags:
        return _Continuation(history, frame, model).with_lags()
    if history.time is None or history.time not in frame.positions:
        return frame, np.full(frame.n, np.nan)
    return frame, history.spacing.steps(history.last, frame.column(history.time).amounts)


class _Continuation:
    """New rows beneath the latest training rows. Any training row of their own times gives way to them."""

    def __init__(self, history: History, frame: Frame, model: FittedModel) -> None:
        if history.latest is None:
            name = next(lag.name for lag in history.lags if lag.depth is None)
            raise StatcvError(
                f"{name} reads the whole series, which a final model does not hold. Use a window of fixed "
                "length, as in x.rolling(12).sum(), or make it a column of both data sets."
            )
        self.history = history
        self.frame = frame
        self.model = model
        for name in sorted(model.column_names - {lag.name for lag in history.lags}):
            self._column(name)
        self.times = self._new_times()
        self.latest = history.latest[history.latest.index < self.times.min()]

    def _new_times(self) -> Floats:
        history = self.history
        if history.time is None:
            names = next((lag.units for lag in history.lags if lag.units), ())
            units = unit_codes([self._column(name) for name in names], self.frame.n)
            return history.last + 1 + pd.Series(units).groupby(units).cumcount().to_numpy()
        column = self._column(history.time)
        if column.missing.any():
            place = self.frame.name_rows(np.flatnonzero(column.missing))
            raise StatcvError(f"The new data lack {column.name} in {place}. Fill it in.").naming(place)
        return column.amounts

    def _column(self, name: str) -> Column:
        if name not in self.frame.positions:
            raise StatcvError(
                f"The new data have no column {name!r}, which the forecasts need. Add it, with its value at "
                "each future time."
            )
        return self.frame.column(name)

    def _stacked(self, name: str, is_hidden: Mask) -> Column:
        """Return a column of the latest rows and the new ones, without the values that are hidden."""
        old = pd.Series(self.latest[name].array)
        is_unit = any(name in lag.units for lag in self.history.lags)
        if not is_unit and (name not in self.frame.positions or self.frame.column(name).missing.all()):
            column = clean(name, old.reindex(range(len(old) + self.frame.n)))
            if self.history.types[name].kind == "factor":
                return clean(name, pd.Categorical(column.values, self.history.types[name].levels))
            return column
        new = self._column(name)
        values = new.values.mask(is_hidden) if is_hidden.any() else new.values
        if new.is_labels:
            return replace(
                new, values=pd.concat([old.astype(values.dtype), values], ignore_index=True), written=None
            )
        return clean(name, pd.concat([old, values] if len(old) else [values], ignore_index=True))

    def _hidden_responses(self) -> Mask:
        """Rows that have their responses to the very end are a test, which a long forecast must not read."""
        history = self.history
        given = [self.frame.column(name) for name in history.responses if name in self.frame.positions]
        is_last = self.times == self.times.max()
        is_test = any(not column.missing[is_last].all() for column in given)
        return (self.times > history.last) & (is_test and not history.is_one_step)

    def with_lags(self) -> tuple[Frame, Floats]:
        history = self.history
        count = len(self.latest)
        timeline = self._timeline()
        order = timeline.order
        places = np.argsort(order)[count:]
        hidden = self._hidden_responses()
        columns = [self._stacked(name, hidden & (name in history.responses)) for name in self.latest.columns]
        # The training rows are never predicted, so any row can stand for their other columns.
        stacked = self.frame.take(np.append(np.zeros(count, int), np.arange(self.frame.n))).with_columns(
            columns
        )
        for lag in history.lags:
            self._check_times(lag, timeline, lag.unit_codes(stacked))
        stacked = stacked.take(order)
        stacked = stacked.with_columns([lag.on(stacked) for lag in history.lags])
        steps = timeline.steps[order]
        series = Series(stacked, steps, history.lags, history.responses, history.scale, places)
        lags = {lag.name: stacked.column(lag.name).take(places) for lag in history.lags}
        self._check_predictors(self.frame.with_columns(lags.values()))

        is_unknown = order >= count
        if history.responses:
            is_unknown &= series.lacks_response
        ahead = _steps_since(steps[~is_unknown], steps[places])
        unknown = np.flatnonzero(is_unknown)
        if history.responses and len(unknown) and steps[-1] - steps[unknown[0]] >= series.nearest:
            series.check_feedback(int(steps[-1] - steps[unknown[0]]) + 1)
            forecast = Forecast(self.model, series, unknown, steps[-1] - series.nearest)
            later = np.arange(unknown[0], len(steps))
            for column in forecast.lags(later):
                values = [stacked.column(column.name).values[: unknown[0]], column.values]
                lags[column.name] = clean(column.name, pd.concat(values)).take(places)
        return self.frame.with_columns(lags.values()), ahead

    def _timeline(self) -> Timeline:
        history = self.history
        numbers = np.append(self.latest.index, self.times)
        values = pd.Series(numbers)
        if history.time is not None and history.types[history.time].kind == "dates":
            zone = history.types[history.time].zone
            values = pd.to_datetime(values, unit="D", utc=zone is not None).dt.round("s")
            values = values if zone is None else values.dt.tz_convert(zone)
        return Timeline(Column(history.time or "The order of the rows", values), numbers)

    def _check_times(self, lag: Lag, timeline: Timeline, units: Codes) -> None:
        within = within_units(lag.units)
        if lag.units or self.latest.index.is_unique:
            timeline.check_one_row_each(units, f"{within} in the new data", lag.name)
        gap = timeline.gap(units, lag.spacing, within) if self.history.time else ""
        if gap:
            raise StatcvError(
                f"The new rows must continue the training rows, but {gap}. Add a row for each absent time. "
                "Its response may be missing."
            )

    def _check_predictors(self, frame: Frame) -> None:
        """Refuse future rows that lack a predictor, since the later forecasts rest on theirs."""
        lags = {lag.name: lag for lag in self.history.lags}
        is_future = self.times > self.history.last
        for column in self.model.encoder.required_columns(frame):
            is_lacking = column.missing & is_future
            if not is_lacking.any():
                continue
            names = [column.name]
            if column.name in lags:
                names = [
                    name
                    for name in lags[column.name].column_names.values()
                    if name not in self.history.responses
                    and (name not in frame.positions or frame.column(name).missing.any())
                ]
            if names:
                place = frame.name_rows(np.flatnonzero(is_lacking))
                raise StatcvError(
                    f"The forecast of {place} needs future values of {listing(names)}, which the new data "
                    "lack. Give the values that you expect, or use a lag that is as long as the forecast."
                ).naming(place)


def _steps_since(known: Codes, steps: Codes) -> Floats:
    """Count the steps from the latest of some ``known`` ones that is earlier."""
    earlier = np.append(-1, np.unique(known))
    return (steps - earlier[np.searchsorted(earlier, steps) - 1]).astype(float)
