"""The end of the series that a model was fitted to, from which it forecasts new rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Positions
from statcv.data.conforming import ColumnType
from statcv.data.timeline import Spacing
from statcv.engine.fit import FoldFit
from statcv.engine.fitted_model import FittedModel
from statcv.engine.forecast import Forecast
from statcv.engine.run import Run
from statcv.formula.design.series import Series
from statcv.formula.functions.lag import Lag
from statcv.responses.scales import ResponseScale


@dataclass(frozen=True, eq=False, kw_only=True)
class History:
    """When the training rows ended, and those of their latest values that the model's ``lags`` read."""

    time: str | None
    """The column of times. Without one, new rows follow the training rows in their own order."""
    last: float
    spacing: Spacing
    types: dict[str, ColumnType]
    """The record of the times, and of the columns that the lags read."""
    is_one_step: bool
    """Whether it was validated one step at a time, with each response known to the next forecast."""
    lags: tuple[Lag, ...] = ()
    latest: pd.DataFrame | None = None
    """The latest rows of the columns that the lags read. Its index has their times, as numbers."""
    responses: tuple[str, ...] = ()
    scale: ResponseScale | None = None

    @classmethod
    def of(cls, run: Run, fit: FoldFit) -> History | None:
        """Return the history of a fit to all rows, or None if the run had no times."""
        timeline = run.timeline
        origins = run.scorer.splits.origins
        if timeline is None or origins is None:
            return None
        numbers = timeline.numbers if timeline.is_in_data else timeline.steps.astype(float)
        history = cls(
            time=timeline.column.name if timeline.is_in_data else None,
            last=float(numbers[run.kept].max()),
            spacing=timeline.spacing(np.zeros(len(numbers), dtype=np.intp)),
            types={timeline.column.name: ColumnType.of(timeline.column)} if timeline.is_in_data else {},
            is_one_step=origins.furthest == 1,
        )
        series = fit.frame.series and fit.frame.series.only(fit.model.column_names)
        if series is None or not series.lags or fit.frame.right_side.fixed_to_rows:
            return history
        if any(lag.depth is None for lag in series.lags):
            return replace(history, lags=series.lags)
        return history._with_latest(series, numbers[timeline.order], fit.model)

    def _with_latest(self, series: Series, times: Floats, model: FittedModel) -> History:
        end = int(np.searchsorted(series.steps, series.steps[~series.lacks_response].max(), "right"))
        frame = series.frame.take(np.arange(end))
        is_read = np.zeros(end, dtype=bool)
        for lag in series.lags:
            steps = pd.Series(series.steps[:end])
            back = steps.groupby(lag.unit_codes(frame)).rank(method="dense", ascending=False)
            is_read |= back.to_numpy() <= max(lag.depth or 0, 1)
        rows = np.flatnonzero(is_read)
        names = sorted({name for lag in series.lags for name in lag.column_names.values()})
        columns = {name: frame.column(name).take(rows) for name in names}
        latest = pd.DataFrame(
            {name: np.asarray(column.values) for name, column in columns.items()}, times[rows]
        )
        if series.response_lags and series.scale is not None and series.lacks_response[rows].any():
            latest[series.responses[0]] = _with_gaps_forecast(model, series, rows)
        types = {name: ColumnType.of(frame.column(name)) for name in names}
        return replace(
            self,
            last=float(times[end - 1]),
            types=types | self.types,
            lags=series.lags,
            latest=latest,
            responses=tuple(name for name in series.responses if name in names),
            scale=series.scale,
        )


def _with_gaps_forecast(model: FittedModel, series: Series, rows: Positions) -> Floats:
    """Return the response in the latest rows, where the model's forecast stands in for a missing one."""
    last = int(series.steps[rows].max())
    unknown = series.unknown_after(int(series.steps[rows].min()) - 1, last)
    return Forecast(model, series, unknown[series.lacks_response[unknown]], last).responses(rows)
