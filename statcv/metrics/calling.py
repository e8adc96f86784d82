"""Call a user's own metric with what it expects."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Floats
from statcv.base.errors import StatcvError, counted
from statcv.metrics.scored import ScoredRows
from statcv.responses.categorical import Categorical

_MOST_TRIALS = 50_000_000
_SECOND_ARGUMENT = {
    "y_proba": "probability",
    "y_prob": "probability",
    "y_score": "probability",
    "pred_decision": "log odds",
}
"""What scikit-learn's functions take, by the name they give it. They would accept labels, and be wrong."""
_LOG_LOSSES = ("log_loss", "d2_log_loss_score")
"""Before scikit-learn 1.9 these called their probabilities ``y_pred``."""


class MetricFailure(StatcvError):
    """A user's function raised. On part of the rows, that only means the metric is undefined there."""


@dataclass(frozen=True)
class Caller:
    """The caller of a user's own metric function.

    It hands a function the data's own labels, and a row of counts as one row per trial.
    """

    fn: Callable[..., Any]
    name: str
    takes: str
    is_scikit_learn: bool

    @classmethod
    def of(cls, fn: Callable[..., Any], name: str, needs: str) -> Caller:
        inner: Any = fn.func if isinstance(fn, partial) else fn
        if not (inspect.isfunction(inner) and inner.__module__.startswith("sklearn.")):
            return cls(fn, name, needs, False)
        second = "y_proba" if inner.__name__ in _LOG_LOSSES else [*inspect.signature(inner).parameters, ""][1]
        return cls(fn, name, _SECOND_ARGUMENT.get(second, needs), True)

    def losses(self, scored: ScoredRows) -> Floats:
        shape = (len(scored.rows),)
        outcomes = scored.response.outcomes(scored.y)
        return np.sum([share * self._call(scored, y, shape) for y, share in outcomes], axis=0)

    def value(self, scored: ScoredRows) -> float:
        weights = scored.observed.score_weights
        if scored.response.weighted(weights) is None and scored.counts is None:
            return float(self._call(scored, scored.y, ()))
        scored, y, counts = self._by_outcome(scored)
        is_weighted = "sample_weight" in inspect.signature(self.fn).parameters
        if weights is not None and not is_weighted:
            raise StatcvError(
                f"The metric {self.name} cannot use score_weights, or weights for censoring. "
                "Give it a sample_weight argument, or "
                "return one loss per row and wrap it in statcv.Metric(..., per_row=True)."
            )
        if np.allclose(counts, counts.round()) and counts.sum() <= (
            _MOST_TRIALS / 100 if is_weighted else _MOST_TRIALS
        ):
            entries = np.repeat(np.arange(len(counts)), counts.round().astype(int))
            scored = scored.take(entries)
            y = y[entries]
            counts = np.ones(len(entries))
            if weights is None:
                return float(self._call(scored, y, ()))
        elif not is_weighted:
            raise StatcvError(
                f"The metric {self.name} needs whole numbers of successes, and at most {_MOST_TRIALS:,} "
                "trials. Return one loss per row and wrap it in statcv.Metric(..., per_row=True)."
            )
        return float(
            self._call(scored, y, (), sample_weight=counts * (1 if weights is None else weights[scored.rows]))
        )

    def _by_outcome(self, scored: ScoredRows) -> tuple[ScoredRows, Floats, Floats]:
        """One entry for each outcome of each row, with the outcome and the number of times that it occurs."""
        outcomes = scored.response.outcomes(scored.y)
        observations = scored.response.observations()[scored.rows]
        if scored.counts is not None:
            observations = scored.counts * observations
        entries = np.tile(np.arange(len(scored.rows)), len(outcomes))
        y = np.concatenate([outcome for outcome, _ in outcomes])
        counts = np.concatenate([observations * share for _, share in outcomes])
        return replace(scored, counts=None).take(entries), y, counts

    def _arguments(self, scored: ScoredRows, y: Codes) -> tuple[Floats, Floats]:
        """Return the observed and the predicted values, as the function expects them.

        To scikit-learn the positive class is 1 unless it is told another, and classes come sorted.
        """
        response = scored.response
        if not response.classes:
            return y, scored.predicted
        assert isinstance(response, Categorical)
        positive = scored.observed.positive
        labels = response.class_labels()
        order = slice(None)
        told = self.fn.keywords if isinstance(self.fn, partial) else {}
        if self.is_scikit_learn and len(labels) == 2 and not told.keys() & {"pos_label", "labels"}:
            labels = np.array([1 - positive, positive])
        elif self.is_scikit_learn:
            order = np.argsort(labels)  # type: ignore[assignment]
            positive = int(np.argmax(labels == told["pos_label"] if "pos_label" in told else labels))
        if self.takes == "prediction":
            return labels[y], labels[scored.predicted_class]
        probability = scored.probability[:, positive if len(labels) == 2 else order]
        if self.takes == "log odds":
            probability = np.log(probability) - (np.log1p(-probability) if len(labels) == 2 else 0)
        return labels[y], probability

    def _labelled_arguments(self, scored: ScoredRows, y: Codes) -> tuple[pd.Series | pd.DataFrame, Floats]:
        """Label the observed values by row. A risk score comes with a table of the times and their events."""
        response = scored.observed.response
        index = scored.observed.index[scored.rows]
        if scored.prediction.risk is not None:
            table = response.take(scored.rows).to_frame().rename(columns={"observed": "time"})
            return table.set_axis(index), scored.prediction.risk
        actual, predicted = self._arguments(scored, y)
        return pd.Series(actual, index, name=response.name, copy=True), predicted

    def _call(self, scored: ScoredRows, y: Codes, shape: tuple[int, ...], **extra: Any) -> Floats:
        observed, predicted = self._labelled_arguments(scored, y)
        try:
            returned = self.fn(observed, np.array(predicted), **extra)
            result = np.asarray(returned, dtype=float)
        except Exception as error:
            raise MetricFailure(
                f"The metric {self.name} raised {type(error).__name__}: {str(error).rstrip('.')}. "
                f"It is called as f(observed, predicted), with a pandas {type(observed).__name__} and a "
                "NumPy array."
            ) from error
        if returned is None:
            raise StatcvError(f"The metric {self.name} returned None. Return a number.")
        if result.size == 1 == math.prod(shape):
            return result.reshape(shape)
        if result.shape != shape:
            remedy = "Use per_row=False." if shape else "Wrap it in statcv.Metric(..., per_row=True)."
            raise StatcvError(
                f"The metric {self.name} returned {counted(result.size, 'value')} for "
                f"{counted(len(y), 'row')}. {remedy}"
            )
        return result
