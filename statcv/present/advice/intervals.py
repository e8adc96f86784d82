"""The one note that gives every reason why a model's interval may be too narrow."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from statcv.base.notes import Note
from statcv.engine.bound import BoundModel
from statcv.metrics.builtin import auc
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec

_FEW_ROWS = 100
_FEW_GROUPS = 30
_FEW_TIMES = 50
_SKEWED_MEAN = 0.4
"""A bound on the skewness of the mean loss. It is 0.28 for the squares of 100 Gaussian errors."""


def on_narrow_interval(reasons: Sequence[str]) -> list[Note]:
    """Make one note of the ``reasons``, each of which is a clause."""
    if not reasons:
        return []
    text = f"{', and '.join(reasons)}, so intervals may be too narrow."
    return [Note(text[0].upper() + text[1:], code="narrow_interval")]


def few_units(scorer: Scorer) -> list[str]:
    """Give as a reason that the held-out rows, groups or times are few, or that few carry the weight."""
    unit = scorer.splits.unit
    units = scorer.uncertainty.units(equal_weights=True)[0]
    enough = _FEW_GROUPS if unit in ("group", "block") else _FEW_ROWS
    if units.count < 2:  # then there is no interval
        return []
    if units.count < enough:
        return [f"only {units.count} {unit}s are held out in all"]
    effective_count = units.df + 1
    if effective_count < 0.8 * enough:
        return [f"the {unit}s weigh so unevenly that they count as about {effective_count:.0f}"]
    return []


def weak_classifier(
    scorer: Scorer, model: BoundModel, metric: MetricSpec, score: MetricEstimate
) -> list[str]:
    """Give as reasons that a classifier is no better than guessing, or that its 0/1 loss is unstable."""
    reasons = []
    if metric.is_rate and scorer.observed.response.classes and not _beats_guessing(scorer, score):
        reasons.append("the model is not clearly better than guessing the commonest class")
    if metric.value is auc and score.ci[0] <= 0.5:
        reasons.append("the AUC is not clearly above 0.5")
    if score.method == "rate" and scorer.splits.one_row_each:
        reasons.append("under leave-one-out a 0/1 loss is unstable")
    elif metric.is_rate and model.family is None:
        reasons.append("an unstable model such as a tree has an erratic 0/1 loss")
    return reasons


def _beats_guessing(scorer: Scorer, score: MetricEstimate) -> bool:
    commonest = scorer.held_out_shares().max()
    if score.greater_is_better:
        return bool(score.ci[0] > commonest)
    return bool(score.ci[1] < 1 - commonest)


def skewed_losses(scorer: Scorer, score: MetricEstimate) -> list[str]:
    """Give as a reason that the losses are too skewed for their mean to be nearly normal."""
    units = scorer.uncertainty.units(score.equal_weights)[0]
    if score.method == "rate" or units.count < _FEW_ROWS:
        return []
    if abs(scorer.uncertainty.skewness(score)) > _SKEWED_MEAN * math.sqrt(units.count):
        return ["a few large errors dominate the loss"]
    return []


def persistent_losses(scorer: Scorer, score: MetricEstimate) -> list[str]:
    """Give as a reason that the losses of neighbouring times are much alike.

    T times with a lag-one autocorrelation r are worth about T (1 - r) / (1 + r) independent ones.
    """
    if scorer.splits.unit != "time":
        return []
    units = scorer.uncertainty.units(score.equal_weights)[0]
    influences = units.influences(score.parts, float(units.weights @ score.parts))
    influences /= np.abs(influences).max()
    autocorrelation = float(influences[1:] @ influences[:-1] / (influences @ influences))
    effective_count = units.count * (1 - autocorrelation) / (1 + autocorrelation)
    if effective_count < min(_FEW_TIMES, units.count / 2):
        return ["the errors are persistent over time"]
    return []
