"""Observed values beside their predictions: what every metric is computed from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, cast

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Floats, Mask, Positions, constant, large_blocks
from statcv.metrics.censoring import Censoring, CensoringModel
from statcv.responses.classes import Classes
from statcv.responses.measured import Measured
from statcv.responses.prediction import TIE, Prediction
from statcv.responses.response import Decision, Response
from statcv.responses.survival import Survival


@dataclass(frozen=True, eq=False)
class Observed:
    """The response of a run, and how to score it."""

    response: Response
    index: pd.Index
    score_weights: Floats | None = None
    positive: int = 1
    threshold: float | None = None
    find_keys: Callable[[], Floats] | None = None
    horizons: tuple[float, ...] = ()
    """The times at which survival is predicted and shown."""
    test_from: int = 0
    """In an external test, the position of the first test row."""
    grid: tuple[float, ...] = ()
    """The edges of the short spans of time over which a score is integrated."""
    censoring_model: CensoringModel = field(default_factory=CensoringModel)
    has_timed_metric: bool = False
    """Whether a metric of the run is at a horizon, and so weighs the rows for censoring."""
    among: Positions | None = None
    """The rows that the folds are made of. Inner folds learn nothing of censoring from the others."""
    naive_errors: dict[int, Floats] = field(default_factory=dict)
    """By season, the naive forecast's error in each fold's training rows, and last in all rows."""
    _by_horizon: dict[float, Observed] = field(default_factory=dict, init=False)

    @property
    def times(self) -> Survival:
        """The response, for the metrics that declare censored times."""
        return cast(Survival, self.response)

    @cached_property
    def predicted_times(self) -> tuple[float, ...]:
        """The times of the columns of a prediction's ``survival``: the horizons, then each span's middle."""
        return (*self.horizons, *((start + stop) / 2 for start, stop in pairwise(self.grid)))

    @cached_property
    def censoring(self) -> Censoring:
        weights = self.weights
        if self.among is not None:
            weights = weights * np.isin(np.arange(len(weights)), self.among)
        tables = (np.arange(len(weights)) >= self.test_from).astype(np.intp) * bool(self.test_from)
        return Censoring(self.response.y, self.times.ended, weights, tables, self.censoring_model)

    def divided(self, division: Codes) -> Observed:
        """Return the same, with each part of the rows censored in its own way if they clearly differ."""
        model = self.censoring_model
        return replace(self, censoring_model=replace(model, divisions=(*model.divisions, division)))

    def at(self, horizon: float) -> Observed:
        """Return censored times as two classes: whether the event came by a time, weighted for censoring."""
        if horizon not in self._by_horizon:
            is_case = self.times.event & (self.response.y <= horizon)
            classes = Classes(self.response.name, is_case.astype(np.intp), (0, 1))
            weights = self.weights * self.censoring.weights(horizon)
            self._by_horizon[horizon] = Observed(classes, self.index, weights)
        return self._by_horizon[horizon]

    def checked_horizons(self, asked: Sequence[float]) -> tuple[float, ...]:
        """Return the times for which to predict, and refuse any ``asked`` that these rows cannot score."""
        return self.response.horizons(asked, self.weights, self.tables)

    def usual_horizon(self) -> float:
        """Return the time for which to predict where none is asked for, to which every site is followed."""
        weights = self.weights
        if self.censoring_model.divisions and self.censoring.is_in_parts:
            weights = weights * (self.response.y <= self.censoring.known_until(np.arange(len(weights))))
        return self.response.horizons((), weights, self.tables)[0]

    @property
    def tables(self) -> list[slice]:
        """All the rows, or the two tables of an external test, each of which is censored in its own way."""
        return [slice(self.test_from), slice(self.test_from, None)][not self.test_from :]

    @cached_property
    def keys(self) -> Floats:
        """A number for each row that follows from its values: from all that the models use, if known."""
        if self.find_keys is None:
            return self.response.y
        return self.find_keys()

    @cached_property
    def weights(self) -> Floats:
        """What each row counts for: its score weight times its trials."""
        weights = self.response.weighted(self.score_weights)
        if weights is None:
            return np.ones(len(self.index))
        return weights

    @cached_property
    def is_unweighted(self) -> bool:
        return bool((self.weights == 1).all())

    @property
    def decision(self) -> Decision:
        return Decision(self.positive, self.threshold)

    @property
    def cut(self) -> float:
        """The threshold for a model that makes no decision of its own."""
        if self.threshold is None:
            return 0.5
        return self.threshold

    def classify(self, prediction: Prediction) -> Codes:
        return prediction.classify(self.positive, self.threshold)


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """The ``rows`` of a run with one candidate's ``prediction`` for them. A row may occur more than once."""

    observed: Observed
    rows: Positions
    prediction: Prediction
    counts: Floats | None = None
    """In a table of counts, the number of observations that each entry stands for."""
    folds: Codes | None = None
    """The fold that predicted each entry, or None if one fit predicted them all."""
    only_class: int | None = None
    """Of more than two classes, the one that is scored against the rest, in place of a macro average."""

    def take(self, entries: Any) -> ScoredRows:
        counts = None if self.counts is None else self.counts[entries]
        prediction = self.prediction.take(entries)
        folds = None if self.folds is None else self.folds[entries]
        return ScoredRows(self.observed, self.rows[entries], prediction, counts, folds, self.only_class)

    def with_prediction(self, prediction: Prediction) -> ScoredRows:
        """The same rows for another candidate. They share the weights, and the responses if those are few."""
        other = ScoredRows(self.observed, self.rows, prediction, self.counts, self.folds)
        vars(other).update(weights=self.weights)
        if len(large_blocks(len(self.rows))) == 1:
            vars(other).update(y=self.y)
        return other

    @property
    def response(self) -> Measured:
        """The response on all the rows of the run, for the metrics that declare numbers or classes."""
        return cast(Measured, self.observed.response)

    @cached_property
    def y(self) -> Floats:
        return self.observed.response.y[self.rows]

    @cached_property
    def weights(self) -> Floats:
        if self.counts is not None:
            return self.observed.weights[self.rows] * self.counts
        if self.observed.is_unweighted:
            return constant(1.0, len(self.rows))
        return self.observed.weights[self.rows]

    @property
    def event(self) -> Mask:
        return self.observed.times.event[self.rows]

    def survival(self, horizon: float) -> Floats:
        assert self.prediction.survival is not None
        return self.prediction.survival[:, self.observed.horizons.index(horizon)]

    def at(self, horizon: float, survival: Floats | None = None) -> ScoredRows:
        """Return the rows as `Observed.at` has them, with the chance of the event by then as the prediction.

        Their predicted ``survival`` must be given unless the time is one of the run's horizons.
        """
        if survival is None:
            survival = self.survival(horizon)
        prediction = Prediction(probability=np.column_stack([survival, 1 - survival]))
        return replace(self, observed=self.observed.at(horizon), prediction=prediction)

    @property
    def predicted(self) -> Floats:
        """The predicted number. For a classifier of a 0/1 response, that is its probability."""
        if self.prediction.mean is None:
            return self.probability[:, 1]
        return self.prediction.mean

    @cached_property
    def predicted_class(self) -> Codes:
        return self.observed.classify(self.prediction)

    @property
    def probability(self) -> Floats:
        assert self.prediction.probability is not None
        return self.prediction.probability

    @property
    def class_count(self) -> int:
        return len(self.observed.response.classes)

    @property
    def scored_classes(self) -> list[int]:
        """The positive class of two; or all of them, for a macro average."""
        if self.only_class is not None:
            return [self.only_class]
        return self.observed.response.scored_classes(self.observed.positive)

    def each_class(self) -> list[ScoredRows]:
        """The same rows once for each class of a macro average."""
        return [replace(self, only_class=code) for code in self.scored_classes]

    def class_shares(self) -> Floats:
        """The share of the rows' weight that is in each class."""
        totals = np.array([self.weights @ self.share(code) for code in range(self.class_count)])
        return totals / self.weights.sum()

    def share(self, code: Any) -> Floats:
        """The share of each row that is in class ``code``: 0 or 1, but for a row of several trials."""
        return self.response.share(self.y, code)

    def evidence(self, code: int) -> Floats:
        """Larger where class ``code`` is thought likelier."""
        if self.prediction.decision_value is None:
            return self.probability[:, code]
        if code == 1:
            return self.prediction.decision_value
        return -self.prediction.decision_value

    def rises(self, ranked: Floats) -> Mask:
        """Whether each of some sorted evidence is above the one before. Rounding error breaks no tie."""
        is_probability = self.prediction.decision_value is None
        tolerance = TIE * ranked * (1 - ranked) if is_probability else 1e-12 * np.abs(ranked)
        return np.diff(ranked) > tolerance[1:]

    def confusion(self) -> Floats:
        """Weighted counts, observed classes by predicted."""
        codes = range(self.class_count)
        count = self.class_count
        return np.array(
            [np.bincount(self.predicted_class, self.weights * self.share(c), count) for c in codes]
        )
