"""Observed values beside their predictions: what every metric is computed from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statcv.arrays import Codes, Floats, Positions
from statcv.forecast import Forecast
from statcv.formula.response import Response


@dataclass(frozen=True, eq=False)
class Truth:
    """The response of a run, and how to score it."""

    response: Response
    index: pd.Index
    score_weights: Floats | None = None
    positive: int = 1
    threshold: float = 0.5

    @cached_property
    def weights(self) -> Floats:
        """What each row counts for: its score weight times its trials."""
        weights = np.ones(len(self.index)) if self.score_weights is None else self.score_weights
        return weights if self.response.trials is None else weights * self.response.trials

    @cached_property
    def class_labels(self) -> Any:
        labels = pd.Index(self.response.classes, tupleize_cols=False)
        return labels.to_numpy(dtype=None if labels.dtype.kind in "biuf" else object)

    def classify(self, forecast: Forecast) -> Codes:
        if forecast.probability is None:
            assert forecast.label is not None
            return forecast.label
        if self.response.kind == "multiclass":
            return forecast.probability.argmax(axis=-1)
        return np.where(
            forecast.probability[..., self.positive] > self.threshold, self.positive, 1 - self.positive
        )


@dataclass(frozen=True, eq=False)
class Cases:
    """The ``rows`` of a run with one candidate's ``forecast`` for them. A row may occur more than once."""

    truth: Truth
    rows: Positions
    forecast: Forecast

    def take(self, entries: Any) -> Cases:
        return Cases(self.truth, self.rows[entries], self.forecast.map(lambda array: array[entries]))

    @cached_property
    def y(self) -> Floats:
        return self.truth.response.y[self.rows]

    @cached_property
    def weights(self) -> Floats:
        return self.truth.weights[self.rows]

    @property
    def predicted(self) -> Floats:
        """The predicted number. For a classifier of a 0/1 response, that is its probability."""
        return self.probability[:, 1] if self.forecast.mean is None else self.forecast.mean

    @cached_property
    def predicted_class(self) -> Codes:
        return self.truth.classify(self.forecast)

    @property
    def probability(self) -> Floats:
        assert self.forecast.probability is not None
        return self.forecast.probability

    @property
    def class_count(self) -> int:
        return len(self.truth.response.classes)

    @property
    def scored_classes(self) -> list[int]:
        """The positive class of two; or all of them, for a macro average."""
        return [self.truth.positive] if self.class_count == 2 else list(range(self.class_count))

    def share(self, code: Any) -> Floats:
        """The share of each row that is in class ``code``: 0 or 1, but for a row of several trials."""
        if self.class_count <= 2:
            return np.where(code == 1, self.y, 1.0 - self.y)
        return (self.y == code).astype(float)

    def evidence(self, code: int) -> Floats:
        """Larger where class ``code`` is thought likelier."""
        if self.forecast.score is None:
            return self.probability[:, code]
        return self.forecast.score if code == 1 else -self.forecast.score

    def confusion(self) -> Floats:
        """Weighted counts, observed classes by predicted."""
        codes, count = range(self.class_count), self.class_count
        return np.array(
            [np.bincount(self.predicted_class, self.weights * self.share(c), count) for c in codes]
        )
