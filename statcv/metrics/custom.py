"""A user's own metric, and the reading of the ``metric`` option."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statcv.base import checks
from statcv.base.arrays import Codes, Floats
from statcv.base.errors import StatcvError, counted
from statcv.base.portable import Portable
from statcv.metrics.builtin import BUILTIN
from statcv.metrics.scored import ScoredRows
from statcv.metrics.spec import MetricSpec

SCORE_COLUMNS = ("repeat", "fold", "n_train", "n_test", "fit_time", "score_time")
_MOST_TRIALS = 50_000_000
_SCIKIT_LEARN = {
    "mean_squared_error": "mse",
    "root_mean_squared_error": "rmse",
    "mean_absolute_error": "mae",
    "median_absolute_error": "median_ae",
    "mean_poisson_deviance": "deviance",
    "mean_gamma_deviance": "deviance",
    "brier_score": "brier",
    "roc_auc": "auc",
    "roc_auc_ovr": "auc",
}
_TAKE_PROBABILITIES = ("log_loss", "roc_auc_score", "brier_score_loss", "average_precision_score")
"""scikit-learn's functions that would accept predicted labels, and return a wrong number for them."""


@dataclass(frozen=True)
class Metric(Portable):
    """A metric of your own, with its direction.

    Parameters
    ----------
    fn : callable
        ``fn(observed, predicted)`` gets a pandas Series and a NumPy array. To be used with
        ``score_weights`` it must be ``per_row``, or take a ``sample_weight`` argument.
    greater_is_better : bool
        The direction, by which models are ranked.
    needs : {"prediction", "probability"}
        ``predicted`` holds numbers or class labels; or the positive class's probability (with more
        than two classes, a column per class).
    per_row : bool
        Whether ``fn`` returns one loss per row. That gives the calibrated standard errors of the
        built-in losses.

    Examples
    --------
    >>> import statcv
    >>> ape = statcv.Metric(lambda y, p: abs(y - p) / y, greater_is_better=False, per_row=True)
    >>> auto = statcv.datasets.load("auto")
    >>> round(statcv.cv("mpg ~ weight", auto, metric={"mape": ape}).estimate, 2)
    0.14
    """

    fn: Callable[..., Any]
    _: KW_ONLY
    greater_is_better: bool
    needs: str = "prediction"
    per_row: bool = False

    def __post_init__(self) -> None:
        if not callable(self.fn):
            raise StatcvError(f"Metric takes a function f(observed, predicted), not {self.fn!r}.")
        if type(self.fn).__module__ == "sklearn.metrics._scorer":
            raise StatcvError(
                "A scikit-learn scorer takes an estimator, but a metric takes (observed, predicted). "
                "Give the function inside it, as in statcv.Metric(r2_score, greater_is_better=True)."
            )
        if not isinstance(self.greater_is_better, bool | np.bool_):
            raise StatcvError(f"greater_is_better must be True or False, not {self.greater_is_better!r}.")
        needs = checks.one_of(self.needs, "value for needs", ("prediction", "probability"))
        object.__setattr__(self, "needs", needs)


def read_metrics(given: Any) -> list[MetricSpec]:
    """The rules for a name, a function, a `Metric`, or a list or dict of these."""
    if isinstance(given, Mapping):
        specs = [_spec(metric, str(name)) for name, metric in given.items()]
    else:
        specs = [_spec(metric, None) for metric in (given if isinstance(given, list | tuple) else [given])]
    if not specs:
        raise StatcvError("The list of metrics is empty. Name at least one, or leave out metric=.")
    taken = set(SCORE_COLUMNS)
    for position, spec in enumerate(specs):
        if spec.name in taken and not spec.builtin and not isinstance(given, Mapping):
            numbered = f"{spec.name}_{position + 1}"
            specs[position] = spec = replace(spec, name=numbered, label=numbered)
        if spec.name in taken:
            raise StatcvError(
                f"The name {spec.name!r} is already taken. Give the metrics in a dict, by other names."
            )
        taken.add(spec.name)
    return specs


def _spec(metric: Any, name: str | None) -> MetricSpec:
    if not callable(metric) and not isinstance(metric, Metric):
        if isinstance(metric, str) and metric.removeprefix("neg_") in _SCIKIT_LEARN:
            ours = _SCIKIT_LEARN[metric.removeprefix("neg_")]
            raise StatcvError(f"Unknown metric {metric!r}. Use {ours!r}; no score is negated.")
        spec = BUILTIN[checks.one_of(metric, "metric", BUILTIN)]
        return spec if name in (None, spec.name) else replace(spec, name=str(name), label=str(name))
    wrapped = metric if isinstance(metric, Metric) else Metric(metric, greater_is_better=False)
    inner = wrapped.fn.func if isinstance(wrapped.fn, partial) else wrapped.fn
    name = name or getattr(inner, "__name__", "metric").replace("<lambda>", "metric")
    if str(getattr(inner, "__module__", "")).startswith("sklearn.") and inner.__name__ in _TAKE_PROBABILITIES:
        wrapped = replace(wrapped, needs="probability")
    caller = _Caller(wrapped, name)
    return MetricSpec(
        name,
        name,
        bool(wrapped.greater_is_better) if isinstance(metric, Metric) else None,
        loss=caller.losses if wrapped.per_row else None,
        value=None if wrapped.per_row else caller.value,
        needs=wrapped.needs,
        responses=("binary", "multiclass") if wrapped.needs == "probability" else MetricSpec.responses,
        bounds=(-math.inf, math.inf),
    )


@dataclass(frozen=True)
class _Caller:
    """Calls a user's function with the data's own labels. A row of counts is one row per trial."""

    metric: Metric
    name: str

    def losses(self, scored: ScoredRows) -> Floats:
        shape = (len(scored.rows),)
        if scored.observed.response.trials is None:
            return self._call(scored, scored.y, shape)
        return sum(scored.share(code) * self._call(scored, np.full(shape, code), shape) for code in (0, 1))  # type: ignore[return-value]

    def value(self, scored: ScoredRows) -> float:
        scored, y = self._one_row_a_trial(scored)
        weights = scored.observed.score_weights
        if weights is None:
            return float(self._call(scored, y, ()))
        if "sample_weight" not in inspect.signature(self.metric.fn).parameters:
            raise StatcvError(
                f"The metric {self.name} cannot use score_weights. Give it a sample_weight argument, or "
                "return one loss per row and wrap it in statcv.Metric(..., per_row=True)."
            )
        return float(self._call(scored, y, (), sample_weight=weights[scored.rows]))

    def _one_row_a_trial(self, scored: ScoredRows) -> tuple[ScoredRows, Floats]:
        trials = scored.observed.response.trials
        if trials is None:
            return scored, scored.y
        counts = np.concatenate([trials[scored.rows] * scored.share(code) for code in (0, 1)])
        if not np.allclose(counts, counts.round()) or counts.sum() > _MOST_TRIALS:
            raise StatcvError(
                f"The metric {self.name} needs whole numbers of successes, and at most "
                f"{_MOST_TRIALS:,} trials. "
                "Return one loss per row and wrap it in statcv.Metric(..., per_row=True)."
            )
        codes, entries = np.divmod(
            np.repeat(np.arange(len(counts)), counts.round().astype(int)), len(scored.rows)
        )
        return scored.take(entries), codes

    def _call(self, scored: ScoredRows, y: Codes, shape: tuple[int, ...], **extra: Any) -> Floats:
        observed = scored.observed
        if not scored.class_count:
            actual, predicted = y, scored.predicted
        else:
            labels = observed.response.class_labels() if observed.response.has_labels else np.arange(2)
            actual, predicted = labels[y], labels[scored.predicted_class]
        if self.metric.needs == "probability":
            predicted = (
                scored.probability[:, observed.positive] if scored.class_count == 2 else scored.probability
            )
        series = pd.Series(actual, observed.index[scored.rows], name=observed.response.name, copy=True)
        try:
            returned = self.metric.fn(series, np.array(predicted), **extra)
            result = np.asarray(returned, dtype=float)
        except Exception as error:
            raise MetricFailure(
                f"The metric {self.name} raised {type(error).__name__}: {str(error).rstrip('.')}. "
                "It is called as f(observed, predicted), with a pandas Series and a NumPy array."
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


class MetricFailure(StatcvError):
    """A user's function raised. On part of the rows, that only means the metric is undefined there."""
