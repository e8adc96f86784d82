"""Names and numbers as a report's reader meets them."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable

from statcv.metrics.builtin import builtin_of
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scoring import Scorer
from statcv.render import numbers

_LONGEST_NAME = 110  # characters
_MEANINGS = {
    "mse": "mean squared error: the average of the squared misses, in which large misses count most",
    "rmse": "root mean squared error: a kind of average miss in which large misses count most",
    "sse": "sum of squared errors: the total of the squared misses, in which large misses count most",
    "r2": "share of the variation that the predictions account for, where 1 is perfect",
    "mae": "mean absolute error: the average miss",
    "median_ae": "median absolute error: the miss that half of the predictions stay within",
    "mape": "mean absolute percentage error: the average miss as a share of the true value",
    "mase": "mean absolute scaled error: the average miss, over that of copying an earlier value in the past",
    "deviance": "gap between the predictions and what happened, as the model's own distribution counts it",
    "log_score": "average surprise at what happened, given what was predicted",
    "log_loss": "average surprise at what happened, in which confident mistakes count most",
    "brier": "average squared gap between the predicted probabilities and what happened",
    "rps": "gap between the predicted probabilities and what happened, in which near misses count less",
    "mer": "misclassification error rate: the share of predictions that are wrong",
    "accuracy": "share of predictions that are right",
    "balanced_accuracy": "share of predictions that are right, with every class counting equally",
    "precision": "share of the predictions of a class that are right",
    "recall": "share of the true cases of a class that are found",
    "specificity": "share of the rows outside a class that are rightly kept out of it",
    "f1": "balance of how many true cases are found and how many of the alarms are right",
    "auc": "chance that a true case is rated likelier than a row that is not one, where 0.5 is a coin toss",
    "mcc": "correlation between the predicted and the true classes, where 0 is no link and 1 is perfect",
    "average_precision": "share of the alarms that are right, averaged over every strictness of alarm",
    "calibration_slope": "rate at which the outcome rises with the prediction",
    "calibration_intercept": "amount by which the predictions are too low overall",
    "c_index": "share of pairs in which the earlier event got the higher risk, where 0.5 is a coin toss",
    "partial_likelihood": "gain over no predictors in how likely the model finds the order of the events",
    "brier_at": "average squared gap between the predicted chance of the event by then and what happened",
    "integrated_brier": "squared gap between the predicted chances and what happened, averaged over time",
    "auc_at": "chance that a row with the event by then is rated above one without, where 0.5 is a coin toss",
    "calibration_slope_at": "rate at which the odds of the event by then rise with the predicted odds",
    "calibration_intercept_at": "amount by which the predicted log odds of the event by then are too low",
    "pinball": "average miss, with misses above and below the true value counted at different rates",
    "cost": "average cost of the mistakes, at the prices given for a false alarm and a missed case",
}


def name(text: object) -> str:
    """A name or formula without its backticks, and cut short if it would fill the screen."""
    plain = str(text).replace("`", "")
    short = textwrap.shorten(plain, _LONGEST_NAME, placeholder=" …")
    if len(plain) <= _LONGEST_NAME:
        return plain
    if len(short) > 1:
        return short
    return plain[:_LONGEST_NAME] + "…"


def quoted(text: object) -> str:
    return f"“{name(text)}”"


def positive(scorer: Scorer) -> str:
    """The positive class of two, in quotation marks."""
    return quoted(scorer.observed.response.classes[scorer.observed.positive])


def metric(metric_id: str, label: str) -> str:
    """A metric's label and what it is, to end a sentence. Then which way is better, if statcv defines it."""
    if metric_id not in _MEANINGS:
        return f"{name(label)}, a measure that was supplied for this analysis."
    spec = builtin_of(metric_id)
    if spec and spec.target is not None:
        better = f"Closer to {spec.target:g}"
    else:
        better = "Higher" if spec and spec.greater_is_better else "Lower"
    return f"{name(label)}, the {_MEANINGS[metric_id]}. {better} is better."


def scored_by(score: MetricEstimate) -> str:
    """Return what `metric` does, with the direction of a user's own metric where that is known."""
    text = metric(score.metric_id, score.label)
    if score.metric_id in _MEANINGS or score.greater_is_better is None:
        return text
    return f"{text} {'Higher' if score.greater_is_better else 'Lower'} is better."


def formatter(*scores: MetricEstimate) -> Callable[[float], str]:
    """Rounds a metric as the summaries do."""
    show = numbers.formatter([score.se for score in scores], [score.estimate for score in scores])
    return lambda value: "undefined" if math.isnan(value) else show(value)
