"""The record of a model that was fitted to all rows, and its predictions for new ones."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statcv.analysis.kept.continuation import continued
from statcv.analysis.kept.details import Details, LazyDetails
from statcv.analysis.kept.drift import Histograms, on_drift
from statcv.analysis.kept.history import History
from statcv.analysis.kept.intervals import PredictionIntervals
from statcv.analysis.kept.new_rows import TrainingColumns, predict_rows
from statcv.base.arrays import Floats, Positions
from statcv.base.errors import StatcvError, counted, listing
from statcv.base.notes import Note, doubt, warn
from statcv.base.quiet import quietly
from statcv.data.conforming import ColumnType
from statcv.data.frame import Frame
from statcv.engine.fitted_model import FittedModel
from statcv.protocol.capabilities import HasSurvival
from statcv.responses.prediction import Prediction
from statcv.responses.response import Decision, Response

NOT_VALIDATED = (
    "A prediction interval needs held-out errors, and this model was fitted without validation. Use "
    "statcv.cv(model, data).final in place of statcv.fit(model, data)."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class KeptModel:
    """All that a final model knows. Only its ``details`` and its ``history`` can hold training rows."""

    model: FittedModel
    columns: TrainingColumns
    response: Response
    """The name and the classes of the response as it is scored, on no rows."""
    decision: Decision
    facts: tuple[tuple[str, str], ...]
    notes: tuple[Note, ...]
    has_standard_errors: bool
    """Whether the model allows for any clusters, and nothing was selected or filled."""
    details: Details | LazyDetails
    intervals: PredictionIntervals | str = NOT_VALIDATED
    """Its prediction intervals, or the reason that it has none."""
    histograms: Histograms | None = None
    """The training rows' histograms. A model that release 6bd1b2a pickled has none."""
    untransformed: str | None = None
    """The column behind a response such as ``log(y)``, if the user did not say which to predict."""
    formula: str | None = None
    """The text of the formula that was fitted, which an older file lacks."""
    changing: tuple[str, ...] | None = None
    """Any predictors that changed with time within the subjects that it was fitted to."""
    history: History | None = None
    """Under forward folds, the end of the series."""

    @property
    def standard_errors(self) -> pd.Series | None:
        """Those of the listed coefficients that are not aliased, if they are valid."""
        if self.has_standard_errors:
            return self.details.standard_errors
        return None

    @property
    def given_histograms(self) -> Histograms:
        """Those of the predictors that new rows bring. A lag of the response may hold forecasts instead."""
        forecast = (
            {lag.name for lag in self.history.lags if lag.nearest is not None} if self.history else set()
        )
        return {name: each for name, each in (self.histograms or {}).items() if name not in forecast}

    def without_rows(self) -> KeptModel:
        """Return what is saved or pickled: enough to predict and print, but no row and no unused level."""
        details = self.details.without_rows(with_errors=self.has_standard_errors)
        return replace(self, details=details, model=self.model.without_unused_levels())

    def new_rows(
        self, new_data: Any, more: Mapping[str, ColumnType] | None = None, title: str = "the new data"
    ) -> tuple[Frame, Floats]:
        """Return new rows as the model reads them, and how many steps ahead each is, which may be NaN.

        ``more`` has the types of other columns, such as the response's. Messages call the rows ``title``.
        """
        types = {**(self.history.types if self.history else {}), **(more or {})}
        frame = self.columns.conformed(new_data, types, title)
        if self.history is None or not frame.n:
            return frame, np.full(frame.n, np.nan)
        with quietly():
            return continued(self.history, frame, self.model)

    def predictions(
        self, new_data: Any, level: float | None = None, times: Sequence[float] = ()
    ) -> pd.DataFrame:
        """Return every predicted column, with any interval at ``level`` or survival at ``times``."""
        if times and self.changing:
            raise StatcvError(
                f"A survival curve needs a subject's whole future course of {listing(self.changing, 4)}, "
                "which changes with time and is not known at the start. Leave out times= for the risk score; "
                "or fit one row for each subject, with the values known at the start or at a landmark time."
            )
        intervals = None if level is None else self._checked_intervals(level)
        if isinstance(new_data, pd.DataFrame) and len(new_data) == 0:  # A filter may empty a Dask partition.
            table = self._table(self.response.empty_prediction(), np.arange(0), times)
            if intervals is not None:
                table = table.assign(lower=np.nan, upper=np.nan)
            return table.set_axis(new_data.index)
        model = self.model
        if times and isinstance(model.fitted, HasSurvival):
            model = replace(model, fitted=model.fitted.at_times(times))
        frame, ahead = self.new_rows(new_data)
        rows, prediction, doubts = predict_rows(model, frame, self.response)
        table = self._table(prediction, rows, times).reindex(range(frame.n))
        if intervals is not None and level is not None:
            ends = (
                intervals.ends(level, model, frame.take(rows), prediction, ahead[rows]) if len(rows) else None
            )
            table = table.join(pd.DataFrame(ends, rows, ["lower", "upper"], dtype=float))
            if intervals.furthest is not None and (ahead[rows] > intervals.furthest).any():
                table.loc[rows[ahead[rows] > intervals.furthest], ["lower", "upper"]] = np.nan
                doubts.append(_on_untested_horizons(intervals.furthest, int(ahead[rows].max())))
            for found in prediction.diagnostics:
                if found.code == "new_cluster" and found.subject in intervals.tested_as_known:
                    table.loc[rows[list(found.rows)], ["lower", "upper"]] = np.nan
                    doubts.append(_on_untested_clusters(found.subject))
        warn([*frame.column_notes, *doubts, *self.columns.gaps(frame), *self._on_unlike_rows(frame, rows)])
        return table.set_axis(frame.data.index)

    def _checked_intervals(self, level: float) -> PredictionIntervals:
        self.response.check_interval()
        if isinstance(self.intervals, str):
            raise StatcvError(self.intervals)
        self.intervals.check_level(level)
        return self.intervals

    def _table(self, prediction: Prediction, rows: Positions, times: Sequence[float]) -> pd.DataFrame:
        columns = self.response.predicted_columns(prediction, self.decision)
        return pd.DataFrame(columns | self.response.columns_at(prediction, times), rows)

    def _on_unlike_rows(self, frame: Frame, predicted: Positions) -> list[Note]:
        """Name the predictors that have drifted far, and any others with values far outside their range."""
        drift = on_drift(self.given_histograms, self.columns, frame)
        drifted = [name for note in drift for name in note.subjects]
        return [*drift, *self.columns.beyond_range(frame, predicted, drifted)]


def _on_untested_clusters(factor: str) -> Note:
    text = (
        f"The interval is left empty for new clusters of {factor}, since the folds tested known ones, whose "
        "errors are smaller. For new clusters, cross-validate with groups=."
    )
    return doubt(text, code="untested_cluster", subjects=[factor])


def _on_untested_horizons(tested: int, asked: int) -> Note:
    text = (
        f"The interval is left empty beyond {counted(tested, 'step')} ahead, which is as far as the folds "
        f"tested. For all of them, cross-validate with folds=statcv.folds.forward(..., horizon={asked})."
    )
    return doubt(text, code="untested_horizon")


def pickled_without(what: str, action: str) -> StatcvError:
    """Return the refusal of an ``action`` for which a model from an old pickle lacks ``what`` is needed."""
    return StatcvError(
        f"This model was pickled by an earlier release, which did not keep {what}, so it cannot {action}. "
        "Fit it again to its training data, and keep the new one with .save()."
    )
