"""The result of cross-validating one model."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.analysis.run_info import RunInfo
from statcv.api.results import drawing
from statcv.api.results.base import Result
from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError
from statcv.base.notes import Note
from statcv.base.progress import shown
from statcv.base.quiet import quietly
from statcv.engine import estimates
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scored import ScoredRows
from statcv.present.summary import wording
from statcv.procedures.clusters import check_known_clusters
from statcv.render import numbers, plots
from statcv.render.summary import Summary
from statcv.responses.prediction import Prediction
from statcv.saved import records
from statcv.saved.codec import NUMBERS, TEXT, Codec, record
from statcv.saved.values import Json

PLOTS = ("scores", "predictions", "confusion", "roc")


@dataclass(frozen=True, eq=False, repr=False)
class CVResult(Result):
    """One model, cross-validated. ``estimate``, ``pooled``, ``se`` and ``ci`` are of the first metric."""

    _name: str
    _description: str
    _title: str
    _prediction: Prediction
    _scores: tuple[MetricEstimate, ...]
    _times: Floats
    _choices: tuple[Mapping[str, object], ...]
    _notes: tuple[Note, ...]
    engine: str
    """What ran: ``"refit"``, or the shortcuts and the number of folds that each gave."""
    _held_out: HeldOutModel | None = None
    """The model with its predictions, where those are not simply rows in memory."""

    _verb = "cv"

    @property
    def estimate(self) -> float:
        """The mean of the folds' metrics, unless it is pooled or corrected by the bootstrap."""
        return self._scores[0].estimate

    @property
    def pooled(self) -> float:
        """The metric over all held-out rows at once, as R's ``boot`` and ``cv`` report it."""
        return self._scores[0].pooled

    @property
    def se(self) -> float:
        """The standard error of the estimate."""
        return self._scores[0].se

    @property
    def ci(self) -> tuple[float, float]:
        """The interval for the expected error at this sample size."""
        return self._scores[0].ci

    @property
    def notes(self) -> list[str]:
        return [note.text for note in self._notes]

    @property
    def _notes_on_winner(self) -> tuple[Note, ...]:
        return self._notes

    @property
    def table(self) -> pd.DataFrame:
        """One row per metric: ``estimate se lower upper pooled training``, and a bootstrap's ``optimism``."""
        rows = [(s.estimate, s.se, *s.ci, s.pooled, s.training) for s in self._scores]
        index = pd.Index([score.name for score in self._scores], name="metric")
        table = pd.DataFrame(rows, index, ["estimate", "se", "lower", "upper", "pooled", "training"])
        if self._info.scorer.splits.bootstrap:
            return table.assign(optimism=table["training"] - table["estimate"])
        return table

    @property
    def scores(self) -> pd.DataFrame:
        """One row per fold: its sizes, each metric, and the seconds spent fitting and predicting."""
        trained, held_out = self._info.scorer.splits.observations()
        return pd.DataFrame(
            {
                **self._info.fold_columns(),
                "n_train": trained,
                "n_test": held_out,
                **{score.name: score.by_fold for score in self._scores},
                "fit_time": self._times[:, 0],
                "score_time": self._times[:, 1],
            }
        )

    @property
    def predictions(self) -> pd.DataFrame:
        """The held-out predictions, with the data's index and in its order, one repeat after another.

        For a Dask DataFrame they are a lazy Dask DataFrame.
        """
        return self._winner.predictions()

    @property
    def choices(self) -> pd.DataFrame:
        """What each fold chose, for a model that selects or tunes; otherwise it has no columns."""
        return pd.DataFrame(list(self._choices) or None, self._fold_index())

    @property
    def coefficients(self) -> pd.DataFrame:
        """One row per fold. NaN marks a column that was aliased or absent there. Computed on first use."""
        return self._coefficients.copy()

    @cached_property
    @shown("Refitting")
    def _coefficients(self) -> pd.DataFrame:
        return self._winner.fold_coefficients().set_axis(self._fold_index())

    @shown("Fitting")
    def fit(self, fold: Any, repeat: int = 1) -> Any:
        """Refit one fold and return its statsmodels results, or its tree, penalised fit or estimator.

        Folds and repeats count from 1; folds from a column, or of one group each, carry its labels.
        The results hold the design matrix, not the formula, and leave out aliased columns.
        """
        run = self._info.refittable("a fold's fit")
        train = run.scorer.splits.training(run.scorer.splits.find(fold, repeat))
        with quietly():
            return run.bound[self._name].fit(train, replace(run.control, allow_shortcut=False)).results()

    @cached_property
    @shown("Refitting")
    def adjusted(self) -> float:
        """The bias-adjusted estimate of Davison and Hinkley: the second ``delta`` of R's ``boot::cv.glm``.

        It scores every fold's fit on all rows, and is computed on first use.
        """
        run = self._info.refittable("the adjusted estimate")
        scorer = run.scorer
        metric = run.scoring.metrics[0]
        splits = run.scorer.splits
        if not splits.is_partition:
            raise StatcvError(
                "The adjusted estimate needs folds that hold out every row once. Use k-fold or 'loo'."
            )
        check_known_clusters(run, "The adjusted estimate", "Use .estimate.")
        on_all_rows = estimates.on_all_rows(scorer, metric, run.bound[self._name], run.control)
        weights = np.add.reduceat(scorer.weights, splits.bounds[:-1])
        return self.pooled + self._scores[0].training - float(np.average(on_all_rows, weights=weights))

    def confusion_matrix(self) -> pd.DataFrame:
        """Held-out counts of observed (rows) by predicted classes (columns), averaged over repeats."""
        return self._winner.confusion_matrix()

    @shown("Summarising")
    def summary(self) -> Summary:
        """The model, rows and folds, then each metric with its uncertainty beside the training error."""
        level = numbers.percent(self._info.scorer.level)
        shown = [(s, numbers.formatter([s.se], [s.estimate, s.training])) for s in self._scores]
        columns: dict[str, Sequence[str]] = {
            "metric": [s.label for s, _ in shown],
            self._info.heading: [show(s.estimate) for s, show in shown],
            "SE": [show(s.se) for s, show in shown],
            f"{level} interval": [wording.interval(show, s.ci) for s, show in shown],
            **wording.pooled_column(self._info, [(show, s.estimate, s.pooled) for s, show in shown]),
        }
        if not self._info.scorer.splits.has_no_training_rows:
            columns["training"] = [show(s.training) for s, show in shown]
        if self._info.scorer.splits.bootstrap:
            columns["optimism"] = [show(s.training - s.estimate) for s, show in shown]
        tables = [wording.table(columns)]
        if self._choices:
            tables.append(wording.choices_table(self._choices, self._info.for_sharing().fold_names()))
        first, show = shown[0]
        likely = "" if math.isnan(first.ci[0]) else f" ({level} interval {wording.interval(show, first.ci)})"
        verdict = (
            f"The {self._info.adjective} {first.label} is {show(first.estimate) or 'undefined'}{likely}."
        )
        facts = (("Model", self._description), *self._info.facts(), *self._baseline_fact(first.label, show))
        return Summary(self._info.title, facts, tuple(tables), self._notes, verdict)

    @shown("Drawing")
    def plot(
        self,
        ax: Any = None,
        *,
        kind: str = "scores",
        column: Any = None,
        time: float | None = None,
        metric: Any = None,
    ) -> Any:
        """Draw on ``ax``, or a new figure, and return the matplotlib axes.

        ``kind`` is ``"scores"`` (by fold), ``"predictions"`` (observed against held-out predicted),
        ``"confusion"``, ``"roc"``, ``"folds"`` (the plan) or ``"forecast"`` (over time, under forward folds);
        or a table's picture: ``"importance"``, ``"by"``
        or ``"forest"`` with a ``column`` and any ``metric``, ``"calibration"``, ``"decision_curve"``,
        ``"thresholds"``, ``"lift"`` or ``"learning_curve"``. ``"smooths"`` draws those of an additive model
        fitted to all rows. A survival model's calibration and decision curve are at a ``time``, and its
        predictions are curves by level of risk.
        """
        asked = drawing.checked(kind, PLOTS, column=column, time=time, metric=metric)
        kind = asked.kind
        first = self._scores[0]
        if kind == "scores":
            scores = {self._name: first.by_fold}
            means = {self._name: first.estimate}
            names = self._info.fold_names()
            return plots.fold_scores(
                scores, names, metric=first.label, estimates=means, interval=first.ci, ax=ax
            )
        return drawing.draw(self, asked, ax)

    @cached_property
    def _winner(self) -> HeldOutModel:
        if self._held_out is not None:
            return self._held_out
        bound = self._info.run.bound[self._name] if self._info.run else None
        return HeldOutModel(self._info, self._name, self._prediction, self._scores[0], bound)

    @property
    def _scored(self) -> ScoredRows:
        return self._info.scorer.scored(self._prediction)

    def _fold_index(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_frame(pd.DataFrame(self._info.fold_columns()))

    def _provenance(self) -> Json:
        """One model of a comparison owes its rows and scale to the others, so their recipes stay."""
        found = super()._provenance()
        only = {"only": self._name} if len(found["recipe"]["models"]) > 1 else {}
        return {**found, "recipe": {**found["recipe"], **only}}

    @classmethod
    def _codec(cls, info: RunInfo) -> Codec:
        keys = {
            "name": TEXT.at("_name"),
            "description": TEXT.at("_description"),
            "title": TEXT.at("_title"),
            "engine": TEXT,
            "notes": records.NOTES.at("_notes"),
            "scores": records.ESTIMATE.each().at("_scores"),
            "choices": records.PARAMETERS.each().at("_choices"),
            "forecast": records.PREDICTION.at("_prediction"),
            "times": NUMBERS.at("_times"),
        }
        return record(partial(cls, _info=info), keys)
