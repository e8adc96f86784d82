"""The metrics that have names."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError
from statcv.metrics import calibration, concordance, influence
from statcv.metrics.scored import ScoredRows
from statcv.metrics.spec import MetricSpec

SMALLEST_PROBABILITY = float(np.finfo(float).eps)


def squared_error(scored: ScoredRows) -> Floats:
    return scored.response.squared_errors(scored.y, scored.prediction)


def absolute_error(scored: ScoredRows) -> Floats:
    return scored.response.absolute_errors(scored.y, scored.prediction)


def percentage_error(scored: ScoredRows) -> Floats:
    if not scored.y[scored.weights > 0].all():
        raise StatcvError(
            f"mape divides by the response, but {scored.observed.response.name} has zeros. Use mae."
        )
    return absolute_error(scored) / np.abs(scored.y)


def pinball(q: float, scored: ScoredRows) -> Floats:
    error = scored.y - (scored.predicted if scored.prediction.median is None else scored.prediction.median)
    return np.maximum(q * error, (q - 1) * error)


def cost(false_positive: float, false_negative: float, scored: ScoredRows) -> Floats:
    is_flagged = scored.predicted_class == scored.observed.positive
    return np.where(is_flagged, false_positive, false_negative) * misclassified(scored)


def ranked_probability(scored: ScoredRows) -> Floats:
    """The ranked probability score is the mean Brier score of being at most each class but the highest."""
    cuts = scored.class_count - 1
    at_most = scored.probability.cumsum(axis=1)
    above = scored.probability[:, ::-1].cumsum(axis=1)[:, ::-1]
    share_at_most = np.zeros(len(scored.rows))
    total = np.zeros(len(scored.rows))
    for code in range(cuts):
        share_at_most += scored.share(code)
        total += share_at_most * above[:, code + 1] ** 2 + (1 - share_at_most) * at_most[:, code] ** 2
    return total / cuts


def median_error(scored: ScoredRows) -> float:
    errors = absolute_error(scored)
    order = np.argsort(errors)
    reached = np.cumsum(scored.weights[order])
    if not reached[-1] > 0:
        return math.nan
    middle = np.searchsorted(reached, reached[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(errors[order[middle]].mean())


def brier(scored: ScoredRows) -> Floats:
    """The Brier score is the squared error of the probabilities."""
    return squared_error(scored)


def log_loss(scored: ScoredRows) -> Floats:
    surprise = -np.log(np.maximum(scored.probability, SMALLEST_PROBABILITY))
    return scored.response.at_observed(scored.y, surprise)


def is_impossible(scored: ScoredRows) -> Floats:
    """Whether each row's observed class had probability 0, so that its log loss is capped."""
    return log_loss(scored) >= -math.log(SMALLEST_PROBABILITY) * (1 - 1e-9)


def deviance(scored: ScoredRows) -> Floats:
    if scored.prediction.deviance is None:
        return 2 * log_loss(scored)
    return scored.prediction.deviance


def log_score(scored: ScoredRows) -> Floats:
    if scored.prediction.log_score is None:
        return log_loss(scored)
    return scored.prediction.log_score


def partial_likelihood(scored: ScoredRows) -> Floats:
    assert scored.prediction.partial_likelihood is not None
    return scored.prediction.partial_likelihood


def misclassified(scored: ScoredRows) -> Floats:
    return 1.0 - scored.share(scored.predicted_class)


def _ratio(part: influence.Ratio, scored: ScoredRows) -> float:
    """The mean over the scored classes of a ratio of counts. NaN where one has nothing to divide by."""
    matrix = scored.confusion()
    hits = np.diag(matrix)
    observed = matrix.sum(axis=1)
    predicted = matrix.sum(axis=0)
    top, bottom = (counts[scored.scored_classes] for counts in part(hits, observed, predicted, matrix.sum()))
    if (bottom > 1e-12 * matrix.sum()).all():
        return float((top / bottom).mean())
    return math.nan


def _precision(hits: Floats, observed: Floats, predicted: Floats, total: float) -> tuple[Floats, Floats]:
    return hits, predicted


def _recall(hits: Floats, observed: Floats, predicted: Floats, total: float) -> tuple[Floats, Floats]:
    return hits, observed


def _specificity(hits: Floats, observed: Floats, predicted: Floats, total: float) -> tuple[Floats, Floats]:
    return total - observed - predicted + hits, total - observed


def _f1(hits: Floats, observed: Floats, predicted: Floats, total: float) -> tuple[Floats, Floats]:
    return 2 * hits, observed + predicted


def balanced_accuracy(scored: ScoredRows) -> float:
    matrix = scored.confusion()
    return float((np.diag(matrix) / matrix.sum(axis=1)).mean())


def matthews(scored: ScoredRows) -> float:
    """The correlation of observed and predicted classes. It is 0 if one class is always predicted."""
    matrix = scored.confusion()
    observed = matrix.sum(axis=1) / matrix.sum()
    predicted = matrix.sum(axis=0) / matrix.sum()
    if np.count_nonzero(observed) < 2 or np.count_nonzero(predicted) < 2:
        if np.count_nonzero(observed) > 1:
            return 0.0
        return math.nan
    agreement = np.trace(matrix) / matrix.sum() - observed @ predicted
    return float(agreement / np.sqrt((1 - observed @ observed) * (1 - predicted @ predicted)))


def auc(scored: ScoredRows) -> float:
    """The chance that a case outranks a non-case."""
    values = [
        positive @ (np.cumsum(negative) - negative / 2) / (positive.sum() * negative.sum())
        for positive, negative in (_by_rank(scored, code) for code in scored.scored_classes)
    ]
    return float(np.mean(values))


def average_precision(scored: ScoredRows) -> float:
    """The precision at each threshold, averaged over the cases that the threshold admits."""
    values = []
    for positive, negative in (_by_rank(scored, code) for code in scored.scored_classes):
        found = np.cumsum(positive[::-1])
        flagged = np.cumsum((positive + negative)[::-1])
        values.append(positive[::-1] @ (found / np.where(flagged > 0, flagged, 1)) / found[-1])
    return float(np.mean(values))


def _by_rank(scored: ScoredRows, code: int) -> tuple[Floats, Floats]:
    """The weights of cases and non-cases at each score, lowest first."""
    evidence = scored.evidence(code)
    order = np.argsort(evidence)
    tie = np.concatenate([[0], np.cumsum(scored.rises(evidence[order]))])
    share = scored.share(code)[order]
    weights = scored.weights[order]
    return np.bincount(tie, weights * share), np.bincount(tie, weights * (1 - share))


_numbers = partial(MetricSpec, responses=("numeric", "binary"), needs="mean")
_classes = partial(MetricSpec, responses=("binary", "multiclass"), bounds=(0.0, 1.0))
_probabilities = partial(MetricSpec, responses=("binary", "multiclass"), needs="probability")
_calibration = partial(_numbers, bounds=(-math.inf, math.inf), pooled=True)


def _of_counts(name: str, label: str, part: influence.Ratio, fewest_in_fold: int = 0) -> MetricSpec:
    return _classes(
        name,
        label,
        True,
        value=partial(_ratio, part),
        influence=partial(influence.ratio, part),
        follows_threshold=True,
        fewest_in_fold=fewest_in_fold,
    )


BUILTIN = {
    metric.name: replace(metric, id=metric.name)
    for metric in (
        _numbers("mse", "MSE", False, squared_error),
        _numbers("rmse", "RMSE", False, squared_error, form="root", fewest_in_fold=10),
        _numbers("sse", "SSE", False, squared_error, form="sum", fewest_in_fold=math.inf),
        _numbers("r2", "R2", True, squared_error, form="explained", fewest_in_fold=math.inf),
        _numbers("mae", "MAE", False, absolute_error, needs="median"),
        _numbers(
            "median_ae",
            "median AE",
            False,
            value=median_error,
            needs="median",
            responses=("numeric",),
            fewest_in_fold=10,
        ),
        _numbers("mape", "MAPE", False, percentage_error, needs="median", responses=("numeric",)),
        MetricSpec("deviance", "deviance", False, deviance, needs="deviance"),
        MetricSpec(
            "log_score",
            "log score",
            False,
            log_score,
            needs="log_score",
            responses=(*MetricSpec.responses, "survival"),
            bounds=(-math.inf, math.inf),
        ),
        MetricSpec(
            "c_index",
            "C index",
            True,
            value=concordance.c_index,
            influence=concordance.c_index_influence,
            needs="risk",
            responses=("survival", "start-stop"),
            bounds=(0.0, 1.0),
        ),
        MetricSpec(
            "partial_likelihood",
            "partial likelihood gain",
            True,
            partial_likelihood,
            needs="partial_likelihood",
            responses=("survival", "start-stop"),
            bounds=(-math.inf, math.inf),
            fewest_in_fold=math.inf,
        ),
        _classes("mer", "MER", False, misclassified, is_rate=True),
        _classes("accuracy", "accuracy", True, misclassified, form="complement", is_rate=True),
        _of_counts("precision", "precision", _precision),
        _of_counts("recall", "recall", _recall),
        _of_counts("specificity", "specificity", _specificity),
        _of_counts("f1", "F1", _f1, fewest_in_fold=3),
        _classes(
            "auc", "AUC", True, value=auc, influence=influence.auc, needs="score", ranks_within_folds=True
        ),
        _classes(
            "balanced_accuracy",
            "balanced accuracy",
            True,
            value=balanced_accuracy,
            influence=partial(influence.ratio, _recall, every_class=True),
        ),
        _classes(
            "mcc",
            "MCC",
            True,
            value=matthews,
            influence=influence.matthews,
            bounds=(-1.0, 1.0),
            fewest_in_fold=3,
        ),
        _classes(
            "average_precision",
            "average precision",
            True,
            value=average_precision,
            influence=influence.average_precision,
            fewest_in_fold=20,
            needs="score",
        ),
        _calibration(
            "calibration_slope",
            "calibration slope",
            False,
            value=calibration.slope,
            influence=partial(influence.by_fold, calibration.slope_influence),
            target=1.0,
        ),
        _calibration(
            "calibration_intercept",
            "calibration intercept",
            False,
            value=calibration.intercept,
            influence=partial(influence.by_fold, calibration.intercept_influence),
            target=0.0,
        ),
        _probabilities("rps", "RPS", False, ranked_probability, bounds=(0.0, 1.0)),
        _probabilities("log_loss", "log loss", False, log_loss),
        _probabilities("brier", "Brier score", False, brier, bounds=(0.0, 2.0)),
    )
}

AT_A_HORIZON = "_at"
"""The ending of the id of a metric of two classes that is taken at a horizon of censored times."""


def builtin_of(metric_id: str) -> MetricSpec | None:
    """Return the metric of `BUILTIN` whose direction and range a score has, if there is one."""
    return BUILTIN.get(metric_id.removesuffix(AT_A_HORIZON))
