"""The error of a model that won on these very folds, corrected for its having been chosen.

This is the bootstrap of Tsamardinos, Greasidou and Borboudakis, which refits nothing. It resamples the
independent units, chooses a winner on each resample, and scores it on the units that were left out. The
resamples' means are drawn from their normal limit, so all that is needed is the covariance of the losses.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from statcv.base.arrays import Codes, Floats
from statcv.base.quiet import quietly
from statcv.folds.splits import Splits
from statcv.metrics.builtin import builtin_of
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec
from statcv.responses.prediction import Prediction

_RESAMPLES = 4_000
_REACH = 4
"""A model this many of the winner's standard errors behind it was never in the running."""
_MOST_CONTENDERS = 500
_LEFT_OUT_VARIANCE = math.e - 1
"""The variance of a mean over the units that a resample leaves out, relative to that over the resample.

The covariance of the two means is minus the second variance.
"""


@dataclass(frozen=True)
class Corrected:
    """The winner's ``estimate`` and its interval ``ci``, allowing for its having been chosen."""

    estimate: float
    ci: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Contenders:
    """The models that might have won, in the order in which a tie goes to them.

    ``winner`` is the position of the one that did. With ``within_one_se``, the rule was to take the first
    within a standard error of the best.
    """

    scores: list[MetricEstimate]
    predictions: list[Prediction]
    winner: int
    within_one_se: bool

    @classmethod
    def among(
        cls,
        scores: Sequence[MetricEstimate],
        predictions: Sequence[Prediction],
        winner: int,
        within_one_se: bool = False,
    ) -> Contenders:
        """Leave out the models that are far behind, whose wild errors would otherwise swamp the result."""
        chosen = scores[winner]
        limit = chosen.sort_key + _REACH * chosen.se
        rivals = [
            place
            for place, score in enumerate(scores)
            if place != winner
            and score.sort_key <= limit
            and score.parts.shape == chosen.parts.shape
            and math.isfinite(score.sort_key + score.se)
        ]
        rivals.sort(key=lambda place: scores[place].sort_key)
        kept = sorted([winner, *rivals[:_MOST_CONTENDERS]])
        return cls(
            scores=[scores[place] for place in kept],
            predictions=[predictions[place] for place in kept],
            winner=kept.index(winner),
            within_one_se=within_one_se,
        )

    def corrected(self, scorer: Scorer) -> Corrected:
        """The winner's error in the metric by which it was chosen."""
        return self._corrected(scorer, self.scores, self.scores[self.winner])

    def corrected_in(self, scorer: Scorer, metric: MetricSpec, own: MetricEstimate) -> Corrected:
        """The winner's error in another ``metric``, of which ``own`` is its plain estimate."""
        reported = scorer.score(metric, self.predictions, [score.size for score in self.scores])
        if _has_rows(self.scores[0]):
            return self._corrected(scorer, reported, own)
        # The choice cannot be repeated row by row, so take it to have been made by the reported metric.
        best = int(np.argmin([score.sort_key for score in reported]))
        return replace(self, scores=reported, winner=best)._corrected(scorer, reported, own)

    def _corrected(self, scorer: Scorer, reported: list[MetricEstimate], own: MetricEstimate) -> Corrected:
        if len(self.scores) == 1 or not all(math.isfinite(each.estimate + each.se) for each in reported):
            return Corrected(own.estimate, own.ci)
        with quietly():
            if scorer.splits.runs_forward and _has_rows(self.scores[0]):
                changes = np.array([self._change_over_time(scorer, reported)])
            else:
                changes = self._changes_over_resamples(scorer, reported)
        bias = float(changes.mean())
        tail = (1 - scorer.level) / 2
        # The percentiles know nothing of skewness or of few units, which the plain interval allows for.
        ends = [*(own.estimate + np.quantile(changes, [tail, 1 - tail])), *np.add(own.ci, bias)]
        low, high = _value_range(own)
        estimate, lower, upper = np.clip([own.estimate + bias, min(ends), max(ends)], low, high).tolist()
        return Corrected(estimate, (lower, upper))

    def _choices(self, values: Floats) -> Codes:
        """The model that the run's rule takes, for each row of the models' ``values``."""
        first = self.scores[0]
        if first.target is not None:
            keys = np.abs(values - first.target)
        else:
            keys = -values if first.greater_is_better else values
        limits = keys.min(axis=1)
        if self.within_one_se:
            limits = limits + np.array([score.se for score in self.scores])[keys.argmin(axis=1)]
        return (keys <= limits[:, None]).argmax(axis=1)

    def _changes_over_resamples(self, scorer: Scorer, reported: list[MetricEstimate]) -> Floats:
        """How far each resample's choice, on the units left out, is from the winner's plain estimate."""
        count = len(self.scores)
        both = self.scores if reported is self.scores else [*self.scores, *reported]
        variances, axes = np.linalg.eigh(scorer.uncertainty.covariance(both))
        root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
        draws = np.random.default_rng(0).standard_normal((2, _RESAMPLES, len(both))) @ root
        in_resample = draws[0]
        left_out = math.sqrt(_LEFT_OUT_VARIANCE - 1) * draws[1] - in_resample
        choices = self._choices(_values(scorer, self.scores, in_resample[:, :count]))
        values = _values(scorer, reported, left_out[:, -count:])
        return values[np.arange(_RESAMPLES), choices] - values[:, self.winner].mean()

    def _change_over_time(self, scorer: Scorer, reported: list[MetricEstimate]) -> float:
        """How much the estimate changes when each fold scores the model that the earlier folds chose."""
        totals, weights = _by_fold(scorer, self.scores)
        so_far = totals.cumsum(axis=0) / weights.cumsum()[:, None]
        ended = _folds_ended(scorer.splits)
        has_past = ended > 0
        if not has_past.any():
            return float(self._changes_over_resamples(scorer, reported).mean())
        choices = self._choices(_values(scorer, self.scores, so_far - so_far[-1]))[ended[has_past] - 1]
        totals, weights = _by_fold(scorer, reported)
        later = totals[has_past]
        gap = (later[np.arange(len(later)), choices] - later[:, self.winner]).sum() / weights[has_past].sum()
        winner = reported[self.winner]
        return float(_values(scorer, [winner], np.array([[gap]]))[0, 0]) - winner.estimate


def _folds_ended(splits: Splits) -> Codes:
    """Count, for each forward fold, those that end before it begins. Where folds overlap, that is not all."""
    if splits.origins is None:
        return np.arange(len(splits))
    steps = splits.origins.last[splits.fold_of_held] + splits.origins.ahead
    starts = splits.bounds[:-1]
    ends = np.maximum.accumulate(np.maximum.reduceat(steps, starts))
    return np.searchsorted(ends, np.minimum.reduceat(steps, starts))


def _has_rows(score: MetricEstimate) -> bool:
    """Whether its parts belong to the held-out rows, and not to folds or blocks."""
    return score.has_losses or score.method == "influence"


def _values(scorer: Scorer, scores: Sequence[MetricEstimate], changes: Floats) -> Floats:
    """Each model's metric (columns), had the mean of its parts been greater by each row of ``changes``."""
    estimates = np.array([score.estimate for score in scores])
    if not scores[0].root:
        return estimates + np.array([score.slope for score in scores]) * changes
    means = np.array([scorer.uncertainty.mean(score) for score in scores])
    return estimates + np.sqrt(np.maximum(means + changes, 0)) - np.sqrt(means)


def _by_fold(scorer: Scorer, scores: Sequence[MetricEstimate]) -> tuple[Floats, Floats]:
    """The weighted total of each model's parts in each fold (rows), and the weight of each fold."""
    weights = np.concatenate([units.weights for units in scorer.uncertainty.units(scores[0].equal_weights)])
    starts = scorer.splits.bounds[:-1]
    totals = [np.add.reduceat(weights * score.parts, starts) for score in scores]
    return np.column_stack(totals), np.add.reduceat(weights, starts)


def _value_range(score: MetricEstimate) -> tuple[float, float]:
    if metric := builtin_of(score.metric_id):
        low, high = metric.value_range
        return min(low, score.estimate), max(high, score.estimate)
    is_loss = score.has_losses and bool(score.metric_id)  # as the metrics that take arguments all are
    return (0.0 if is_loss else -math.inf), math.inf
