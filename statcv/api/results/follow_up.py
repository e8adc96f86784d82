"""The methods that every result has for going on from its model, or from the best of its models."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from statcv.analysis.follow_up import importance, learning, segments, sites
from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.analysis.follow_up.thresholds import decision_curve, threshold_table
from statcv.analysis.run_info import RunInfo
from statcv.base.notes import Note, doubt, warn
from statcv.base.progress import shown
from statcv.present.views.kinds import view_of

if TYPE_CHECKING:
    from statcv.api.results.final import FinalModel


class FollowUp(ABC):
    """The part of a result that follows up its one model: predictions, importance, segments and so on."""

    _info: RunInfo

    @property
    @abstractmethod
    def _winner(self) -> HeldOutModel:
        """The one model, the best of a comparison, or the candidate that tuning chose."""

    @property
    @abstractmethod
    def _notes_on_winner(self) -> Sequence[Note]:
        """The notes on that model and on the run as a whole, in words that name no other model."""

    @property
    def _progress(self) -> bool | None:
        """A run that was told to show no bar shows none for what follows from it."""
        run = self._info.run
        if run is not None and run.scoring.options.progress is False:
            return False
        return None

    @property
    def _held_out_models(self) -> dict[str, HeldOutModel]:
        """The models that its tables and plots set side by side, best first."""
        return {self._winner.name: self._winner}

    @cached_property
    @shown("Fitting")
    def final(self) -> FinalModel:
        """The model fitted to every row that it can use; after ``test=``, to those of ``data``."""
        from statcv.api.results.final import FinalModel

        winner = self._winner
        final = FinalModel(winner.kept_model(), winner if winner.is_validated else None)
        warn(note for note in final._kept.notes if not note.repeats(self._notes_on_winner))
        return final

    @shown("Predicting")
    def predict(
        self,
        new_data: Any,
        *,
        probabilities: bool = False,
        interval: float | None = None,
        times: float | Iterable[float] | None = None,
    ) -> pd.Series | pd.DataFrame:
        """Predict new rows from `final`, as `FinalModel.predict` does."""
        return self.final.predict(new_data, probabilities=probabilities, interval=interval, times=times)

    @cached_property
    @shown("Finding the baseline")
    def baseline(self) -> float:
        """The first metric of a model with no predictors, on the same folds, or NaN if it has none.

        That model keeps the family, weights and offsets. It predicts the mean, the classes' shares, or
        one survival curve. Under a ``cost``, it is the cheaper of flagging all rows and flagging none.
        Under forward folds it is the naive forecast, if that is better in the first training window.
        """
        if self._info.run is None:
            return self._info.saved_baseline
        if self._winner.estimate.target is not None:
            return math.nan
        baseline = self._winner.baseline
        if baseline is None:
            return math.nan
        return baseline.estimate

    @property
    def _baseline_is_naive(self) -> bool:
        if self._info.run is None:
            return self._info.saved_baseline_is_naive
        has_times = self._info.run.timeline is not None
        return has_times and not math.isnan(self.baseline) and self._winner.null.is_naive

    @shown("Refitting without each term")
    def importance(self) -> pd.DataFrame:
        """One row per term, most important first, with ``diff se lower upper``.

        ``diff`` is how much worse the first metric is when the model is refitted, on the same folds, without
        the term and every term that contains it. Its standard error is paired. Correlated terms hide each
        other, since either can stand in for the other. A custom model gets the term's columns shuffled.
        """
        return self._importance.copy()

    @cached_property
    def _importance(self) -> pd.DataFrame:
        self._info.refittable("importance")
        return importance.importance(self._winner)

    @shown("Scoring")
    def by(self, column: Any, metric: Any = None) -> pd.DataFrame:
        """A metric for each level of a column, with ``n estimate se lower upper``.

        ``column`` is any column of the data, or one value per row. A number or date with more than seven
        values is cut at its quartiles, unless it gave the run its groups or folds. ``metric`` is by default
        the run's first. Each estimate is pooled over the level's held-out rows; under the bootstrap those
        are out of bag, with no correction. It is NaN where the level cannot give the metric, and
        ``.attrs["reason"]`` says why. Where a level is one group, its interval comes from its own rows.
        Under forward folds, ``"horizon"`` gives a row for each number of steps ahead.
        """
        return segments.by(self._winner, column, segments.metric_named(self._winner, metric))

    @shown("Scoring")
    def heterogeneity(self, column: Any) -> pd.DataFrame:
        """One row per metric, with ``pooled lower upper tau new_lower new_upper``: how much sites differ.

        Each value of ``column`` is a site, and there must be at least three. Their estimates in `by` are
        pooled by random effects. ``lower`` to ``upper`` is the interval of the average site, and
        ``new_lower`` to ``new_upper`` that of a new one. ``tau`` is the standard deviation between sites, on
        the logit scale for an AUC or C index, and the log scale for a loss.

        To judge the model at a site that it has not seen, hold the sites out with ``groups=column``.
        """
        metrics = self._info.live("the spread between sites").scoring.metrics
        table = sites.heterogeneity(self._winner, column, metrics)
        if table.attrs["reason"]:
            warn([doubt(table.attrs["reason"], code="sites_left_out")])
        return table

    @shown("Calibrating")
    def calibration(self, time: float | None = None) -> pd.DataFrame:
        """One row per bin of the held-out predictions, with ``n predicted observed lower upper``.

        The interval is for the observed mean or share. With more than two classes, each has its own bins.
        Beside an ordinal model they are cumulative: the chance of at most each class. For a quantile model
        ``observed`` is the bin's quantile.

        For censored times it sets the predicted survival at ``time`` against the observed, or among
        competing risks the chance of the cause. By default that is the first time that a metric names, or
        else about the median time of an event. ``.attrs["time"]`` holds it.
        """
        view = view_of(self._info.scorer)
        if time is None:
            return view.calibration(self._winner)
        return view.calibration_at(self._winner, time)

    @shown("Scoring")
    def thresholds(self, thresholds: Iterable[float] | None = None) -> pd.DataFrame:
        """One row per threshold, with ``threshold flagged precision recall specificity lift net_benefit``.

        The thresholds are 0.01 to 0.99 unless you give others. ``flagged`` is the share of held-out rows
        above the threshold. If the first metric is a ``cost``, a last column has that. To choose a threshold
        honestly, give ``threshold`` a grid in `tuned`.
        """
        return threshold_table(self._winner, thresholds)

    @shown("Scoring")
    def decision_curve(
        self, thresholds: Iterable[float] | None = None, time: float | None = None
    ) -> pd.DataFrame:
        """One row per threshold, with the net benefit of each model, of acting on ``all`` and on ``none``.

        The net benefit is the share of held-out rows that are cases and above the threshold, less the share
        that are false alarms times the threshold's odds. The thresholds are 0.01 to 0.99 unless you give
        others. For censored times a case has the event by ``time``, which is as in `calibration`.
        """
        view = view_of(self._info.scorer)
        risks = {name: view.risks(model, time) for name, model in self._held_out_models.items()}
        table = decision_curve(risks, thresholds)
        if horizons := self._info.scorer.observed.horizons:
            table.attrs["time"] = horizons[0] if time is None else time
        return table

    @shown("Refitting to fewer rows")
    def learning_curve(self) -> pd.DataFrame:
        """One row per training size, with ``n estimate se``: whether more rows would still help.

        Each fold keeps its held-out rows and trains on a share of the others: whole groups, or the latest
        times. The bootstrap, and plans of more than 500 folds, are replaced by 10 folds.
        """
        return self._learning_curve.copy()

    @cached_property
    def _learning_curve(self) -> pd.DataFrame:
        self._info.refittable("the learning curve")
        return learning.learning_curve(self._winner)
