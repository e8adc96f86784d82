"""A user's own metric, and the reading of the ``metric`` option."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from statcv.base import checks
from statcv.base.errors import StatcvError
from statcv.base.portable import Portable
from statcv.metrics.calling import Caller
from statcv.metrics.names import named
from statcv.metrics.spec import MetricSpec

SCORE_COLUMNS = ("repeat", "fold", "n_train", "n_test", "fit_time", "score_time")
_FEWEST_IN_FOLD = {
    "r2_score": 20,
    "explained_variance_score": 20,
    "d2_absolute_error_score": 20,
    "d2_pinball_score": 20,
    "d2_tweedie_score": 20,
    "average_precision_score": 20,
    "root_mean_squared_error": 10,
    "median_absolute_error": 10,
    "f1_score": 3,
    "fbeta_score": 3,
    "matthews_corrcoef": 3,
}
"""The functions of scikit-learn that small folds bias, with the size of fold below which they are pooled."""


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
        than two classes, a column per class). For censored times the first gives the risk score, beside a
        DataFrame with ``time`` and ``event``. The second gives the chance of the event by the run's first
        horizon, beside 1 where it came, and the rows are weighted for censoring.
    per_row : bool
        Whether ``fn`` returns one loss per row. That gives the calibrated standard errors of the
        built-in losses.
    pooled : bool
        Whether to compute it over all held-out rows at once, rather than average it over the folds.

    Examples
    --------
    >>> import statcv
    >>> ape = statcv.Metric(lambda y, p: abs(y - p) / y, greater_is_better=False, per_row=True)
    >>> auto = statcv.datasets.load("auto")
    >>> round(statcv.cv("mpg ~ weight", auto, metric={"relative": ape}).estimate, 2)
    0.14
    """

    fn: Callable[..., Any]
    _: KW_ONLY
    greater_is_better: bool
    needs: str = "prediction"
    per_row: bool = False
    pooled: bool = False

    def __post_init__(self) -> None:
        if not callable(self.fn):
            raise StatcvError(f"Metric takes a function f(observed, predicted), not {self.fn!r}.")
        if hasattr(self.fn, "set_score_request"):
            raise StatcvError(
                "A scikit-learn scorer takes an estimator, but a metric takes (observed, predicted). "
                "Give the function inside it, as in statcv.Metric(r2_score, greater_is_better=True)."
            )
        if not isinstance(self.greater_is_better, bool | np.bool_):
            raise StatcvError(f"greater_is_better must be True or False, not {self.greater_is_better!r}.")
        needs = checks.one_of(self.needs, "value for needs", ("prediction", "probability"))
        object.__setattr__(self, "needs", needs)


def read_metrics(given: Any) -> list[MetricSpec]:
    """The metrics for a name, a function, a `Metric`, or a list or dict of these."""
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
        spec = named(metric)
        if name in (None, spec.name):
            return spec
        return replace(spec, name=str(name), label=str(name))
    wrapped = metric if isinstance(metric, Metric) else Metric(metric, greater_is_better=False)
    inner = wrapped.fn.func if isinstance(wrapped.fn, partial) else wrapped.fn
    function_name = getattr(inner, "__name__", "metric")
    name = name or function_name.replace("<lambda>", "metric")
    caller = Caller.of(wrapped.fn, name, wrapped.needs)
    return MetricSpec(
        name,
        name,
        bool(wrapped.greater_is_better) if isinstance(metric, Metric) else None,
        loss=caller.losses if wrapped.per_row else None,
        value=None if wrapped.per_row else caller.value,
        needs="prediction" if caller.takes == "prediction" else "probability",
        responses=MetricSpec.responses if caller.takes == "prediction" else ("binary", "multiclass"),
        bounds=(-math.inf, math.inf),
        pooled=bool(wrapped.pooled),
        fewest_in_fold=_FEWEST_IN_FOLD.get(function_name, 0) if caller.is_scikit_learn else 0,
        ranks_within_folds=caller.is_scikit_learn and function_name == "roc_auc_score",
        gets_labels=caller.takes == "prediction" and not caller.is_scikit_learn,
        sorts_classes=caller.is_scikit_learn,
    )
