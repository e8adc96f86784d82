"""The metrics that have names."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from statcv.arrays import Floats
from statcv.metrics.cases import Cases
from statcv.metrics.rule import Rule

SMALLEST_PROBABILITY = float(np.finfo(float).eps)


def squared_error(cases: Cases) -> Floats:
    return brier(cases) if cases.class_count else (cases.y - cases.predicted) ** 2


def absolute_error(cases: Cases) -> Floats:
    if cases.class_count:
        return cases.share(1) * cases.probability[:, 0] + cases.share(0) * cases.probability[:, 1]
    return np.abs(cases.y - (cases.predicted if cases.forecast.median is None else cases.forecast.median))


def median_error(cases: Cases) -> float:
    errors = absolute_error(cases)
    order = np.argsort(errors)
    reached = np.cumsum(cases.weights[order])
    if not reached[-1] > 0:
        return math.nan
    middle = np.searchsorted(reached, reached[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(errors[order[middle]].mean())


def brier(cases: Cases) -> Floats:
    p = cases.probability
    if cases.class_count == 2:
        return cases.share(1) * p[:, 0] ** 2 + cases.share(0) * p[:, 1] ** 2
    return ((p - (cases.y[:, None] == np.arange(cases.class_count))) ** 2).sum(axis=1)


def log_loss(cases: Cases) -> Floats:
    surprise = -np.log(np.maximum(cases.probability, SMALLEST_PROBABILITY))
    if cases.class_count <= 2:
        return cases.share(1) * surprise[:, 1] + cases.share(0) * surprise[:, 0]
    return surprise[np.arange(len(surprise)), cases.y]


def deviance(cases: Cases) -> Floats:
    return 2 * log_loss(cases) if cases.forecast.deviance is None else cases.forecast.deviance


def log_score(cases: Cases) -> Floats:
    return log_loss(cases) if cases.forecast.log_score is None else cases.forecast.log_score


def misclassified(cases: Cases) -> Floats:
    return 1.0 - cases.share(cases.predicted_class)


def _ratio(part: Callable[..., tuple[Floats, Floats]], cases: Cases) -> float:
    """The mean over the scored classes of a ratio of counts. NaN where one has nothing to divide by."""
    matrix = cases.confusion()
    hits, observed, predicted = np.diag(matrix), matrix.sum(axis=1), matrix.sum(axis=0)
    top, bottom = (counts[cases.scored_classes] for counts in part(hits, observed, predicted, matrix.sum()))
    return float((top / bottom).mean()) if (bottom > 1e-12 * matrix.sum()).all() else math.nan


def _precision(hits: Floats, observed: Floats, predicted: Floats, total: float) -> tuple[Floats, Floats]:
    return hits, predicted


def _recall(hits: Floats, observed: Floats, predicted: Floats, total: float) -> tuple[Floats, Floats]:
    return hits, observed


def _specificity(hits: Floats, observed: Floats, predicted: Floats, total: float) -> tuple[Floats, Floats]:
    return total - observed - predicted + hits, total - observed


def _f1(hits: Floats, observed: Floats, predicted: Floats, total: float) -> tuple[Floats, Floats]:
    return 2 * hits, observed + predicted


def auc(cases: Cases) -> float:
    return float(np.mean([_one_auc(cases, code) for code in cases.scored_classes]))


def _one_auc(cases: Cases, code: int) -> float:
    """The chance that a case outranks a non-case. Scores that differ only by rounding error are ties."""
    evidence = cases.evidence(code)
    order = np.argsort(evidence)
    ranked = evidence[order]
    scale = np.abs(ranked[1:]) if cases.forecast.score is not None else np.minimum(ranked, 1 - ranked)[1:]
    tie = np.concatenate([[0], np.cumsum(np.diff(ranked) > 1e-12 * scale)])
    share, weights = cases.share(code)[order], cases.weights[order]
    positive, negative = np.bincount(tie, weights * share), np.bincount(tie, weights * (1 - share))
    pairs = positive.sum() * negative.sum()
    return float(positive @ (np.cumsum(negative) - negative / 2) / pairs) if pairs > 0 else math.nan


_numbers = partial(Rule, responses=("numeric", "binary"), needs="mean")
_classes = partial(Rule, responses=("binary", "multiclass"), bounds=(0.0, 1.0))
_probabilities = partial(Rule, responses=("binary", "multiclass"), needs="probability")

BUILTIN = {
    rule.name: rule
    for rule in (
        _numbers("mse", "MSE", False, squared_error),
        _numbers("rmse", "RMSE", False, squared_error, form="root"),
        _numbers("sse", "SSE", False, squared_error, form="sum"),
        _numbers("r2", "R2", True, squared_error, form="explained"),
        _numbers("mae", "MAE", False, absolute_error, needs="median"),
        _numbers("median_ae", "median AE", False, value=median_error, needs="median", responses=("numeric",)),
        Rule("deviance", "deviance", False, deviance, needs="deviance"),
        Rule("log_score", "log score", False, log_score, needs="log_score", bounds=(-math.inf, math.inf)),
        _classes("mer", "MER", False, misclassified, is_rate=True),
        _classes("accuracy", "accuracy", True, misclassified, form="complement", is_rate=True),
        _classes("precision", "precision", True, value=partial(_ratio, _precision)),
        _classes("recall", "recall", True, value=partial(_ratio, _recall)),
        _classes("specificity", "specificity", True, value=partial(_ratio, _specificity)),
        _classes("f1", "F1", True, value=partial(_ratio, _f1)),
        _classes("auc", "AUC", True, value=auc, needs="score"),
        _probabilities("log_loss", "log loss", False, log_loss),
        _probabilities("brier", "Brier score", False, brier, bounds=(0.0, 2.0)),
    )
}
