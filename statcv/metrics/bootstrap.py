"""Correct an out-of-bag estimate by Efron's optimism, or by Efron and Tibshirani's .632+ rule."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scored import ScoredRows
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec
from statcv.responses.prediction import Prediction

_MOST_SHIFTS = 300


def corrected(
    scorer: Scorer,
    metric: MetricSpec,
    out_of_bag: MetricEstimate,
    training: Prediction,
    probed: Prediction | None,
) -> MetricEstimate:
    """Return the bootstrap's corrected estimate.

    ``probed`` has each resample's predictions for all rows. The interval moves with the estimate.
    """
    apparent = out_of_bag.training
    value = out_of_bag.estimate
    if probed is not None:
        value = apparent - _optimism(scorer, metric, probed)
    elif scorer.splits.bootstrap == "632+":
        value = _point_632_plus(apparent, value, _no_information(scorer, metric, training))
    shift = value - out_of_bag.estimate
    low, high = metric.value_range
    lower, upper = np.clip(np.add(out_of_bag.ci, shift), min(low, value), max(high, value)).tolist()
    return replace(out_of_bag, estimate=value, ci=(lower, upper), correction=shift)


def optimism_flatters(
    scorer: Scorer, metric: MetricSpec, score: MetricEstimate, training: Prediction
) -> bool:
    """Whether an optimism-corrected ``score`` is better than .632+ by more than a standard error.

    A fit that nearly reproduces its rows scores well on the 63% of the original rows that its resample
    holds, so its optimism comes out too small.
    """
    if metric.greater_is_better is None or metric.target is not None:
        return False
    sign = 1 if metric.greater_is_better else -1
    if not sign * score.correction > score.se:
        return False  # it is close even to the out-of-bag score, which .632+ can only improve on
    out_of_bag = score.estimate - score.correction
    blend = _point_632_plus(score.training, out_of_bag, _no_information(scorer, metric, training))
    return bool(sign * (score.estimate - blend) > score.se)


def _optimism(scorer: Scorer, metric: MetricSpec, probed: Prediction) -> float:
    """Return the mean optimism of the resamples' fits.

    As in rms, a resample that cannot give the metric is passed over.
    """
    rows = scorer.splits.rows
    gaps = []
    for fold in range(len(scorer.splits)):
        original = ScoredRows(
            scorer.observed, rows, probed.take(slice(fold * len(rows), (fold + 1) * len(rows)))
        )
        gaps.append(
            scorer.value(metric, original.take(scorer.splits.train(fold))) - scorer.value(metric, original)
        )
    defined = [gap for gap in gaps if not np.isnan(gap)]
    if defined:
        return float(np.mean(defined))
    return np.nan


def _no_information(scorer: Scorer, metric: MetricSpec, training: Prediction) -> float:
    """The metric where predictions are unrelated to responses: over all pairs, or a sample for many rows."""
    rows = scorer.splits.rows
    random = np.random.default_rng(0)
    order = random.permutation(len(rows))
    values = []
    for shift in random.permutation(len(rows))[:_MOST_SHIFTS]:
        paired = np.roll(order, shift)[np.argsort(order)]
        prediction = training
        if training.deviance is not None and training.distribution is not None:
            prediction = replace(
                training, deviance=training.distribution.deviance(scorer.observed.response.take(paired))
            )
        values.append(scorer.value(metric, ScoredRows(scorer.observed, paired, prediction)))
    if metric.form == "root":
        return float(np.sqrt(np.mean(np.square(values))))
    defined = [value for value in values if not np.isnan(value)]
    if defined:
        return float(np.mean(defined))
    return np.nan


def _point_632_plus(apparent: float, out_of_bag: float, no_information: float) -> float:
    """The relative overfitting is the share of the way from the apparent to the no-information value."""
    room = no_information - apparent
    overfitting = float(np.clip((out_of_bag - apparent) / room, 0, 1)) if room else 0.0
    extra = overfitting * room * 0.368 * 0.632 * overfitting / (1 - 0.368 * overfitting)
    return 0.368 * apparent + 0.632 * out_of_bag + extra
