"""Correct an out-of-bag estimate by Efron's optimism, or by Efron and Tibshirani's .632+ rule."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scored import ScoredRows
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec
from statcv.responses.prediction import Prediction

_MOST_SHIFTS = 300


@dataclass(frozen=True, eq=False)
class Optimism:
    """The measure of how much better a resample's fit scores on its resample than on the original rows.

    The fold loop applies it to each fit in turn, so that no predictions for all rows need be kept.
    """

    scorer: Scorer
    metrics: Sequence[MetricSpec]

    def of_resample(self, fold: int, predictions: list[Prediction]) -> Floats | StatcvError:
        """Return the optimism of a fit's predictions for all rows, by candidate and metric.

        A metric's refusal is returned and not raised, since the fold loop would blame the model for it.
        """
        resample = self.scorer.splits.train(fold)
        value = self.scorer.value
        gaps = []
        for prediction in predictions:
            original = self.scorer.all_rows.with_prediction(prediction)
            resampled = original.take(resample)
            try:
                gaps.append([value(metric, resampled) - value(metric, original) for metric in self.metrics])
            except StatcvError as refusal:
                return refusal
        return np.array(gaps)

    def averaged(self, by_resample: Sequence[Floats | StatcvError]) -> list[dict[str, float]]:
        """Return each candidate's mean optimism by metric, or raise the first refusal.

        As in rms, a resample in which a metric is undefined is passed over.
        """
        gaps = []
        for found in by_resample:
            if isinstance(found, StatcvError):
                raise found
            gaps.append(found)
        names = [metric.name for metric in self.metrics]
        return [
            dict(zip(names, map(_mean_of_defined, by_metric), strict=True))
            for by_metric in np.stack(gaps, axis=-1)
        ]


def corrected(
    scorer: Scorer,
    metric: MetricSpec,
    out_of_bag: MetricEstimate,
    training: Prediction,
    optimism: float | None,
) -> MetricEstimate:
    """Return the bootstrap's corrected estimate. The interval moves with it."""
    apparent = out_of_bag.training
    value = out_of_bag.estimate
    if optimism is not None:
        value = apparent - optimism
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


def _mean_of_defined(values: Floats) -> float:
    defined = values[~np.isnan(values)]
    if len(defined):
        return float(defined.mean())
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
    return _mean_of_defined(np.array(values))


def _point_632_plus(apparent: float, out_of_bag: float, no_information: float) -> float:
    """The relative overfitting is the share of the way from the apparent to the no-information value."""
    room = no_information - apparent
    overfitting = float(np.clip((out_of_bag - apparent) / room, 0, 1)) if room else 0.0
    extra = overfitting * room * 0.368 * 0.632 * overfitting / (1 - 0.368 * overfitting)
    return 0.368 * apparent + 0.632 * out_of_bag + extra
