"""Standard errors, intervals and paired tests, from the parts of one or more estimates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from statcv.base.arrays import Floats, constant
from statcv.folds.splits import Splits
from statcv.metrics.estimate import Difference, MetricEstimate
from statcv.metrics.spec import MetricSpec
from statcv.numerics.inference import intervals, variance
from statcv.numerics.inference.variance import Clusters, StandardError

_ROUNDING = 1e-7
"""Two models whose losses differ by less than this share are one model, spelled twice."""


class Uncertainty:
    """The independent units of ``splits``, whose held-out entries have these ``weights``."""

    serial_variance = staticmethod(variance.bounded_cosine_variance)

    def __init__(self, splits: Splits, weights: Floats, level: float) -> None:
        self.splits = splits
        self.weights = weights
        self.level = level
        self._units: dict[bool, list[Clusters]] = {}

    def with_interval(self, metric: MetricSpec, score: MetricEstimate) -> MetricEstimate:
        spread = self._spread(score, score.parts, self.factor(score))
        if (
            score.target is not None
            and score.method == "influence"
            and self.splits.unit in ("group", "block")
        ):
            spread = self._no_less_than_of_rows(score, spread)
        return self.with_spread(metric, score, spread)

    def with_spread(self, metric: MetricSpec, score: MetricEstimate, spread: StandardError) -> MetricEstimate:
        """Give a score the standard error and interval that follow from the spread of its parts."""
        ends = self._ends(metric, score, spread)
        se = spread.se
        if score.root and se > 0:
            se /= 2 * math.sqrt(spread.mean)
        return replace(score, se=abs(score.slope) * se, ci=_reaching(ends, score.estimate))

    def _no_less_than_of_rows(self, score: MetricEstimate, spread: StandardError) -> StandardError:
        """A few sites may agree by chance, but calibration is never known better than its rows allow."""
        rows = [Clusters(each.entries, each.weights, None, None) for each in self.units(score.equal_weights)]
        return replace(spread, se=max(spread.se, variance.spread(score.parts, rows, self.factor(score)).se))

    def with_training(self, metric: MetricSpec, score: MetricEstimate, training: float) -> MetricEstimate:
        """Add the training score, and widen the interval of a classifier that it shows to be unstable."""
        score = replace(score, training=training)
        factor = _instability(metric, score) if self.splits.train_on_each_other else 1.0
        if not factor > self.factor(score):
            return score
        ends = self._ends(metric, score, self._spread(score, score.parts, factor))
        return replace(score, ci=_reaching(ends, score.estimate))

    def _ends(self, metric: MetricSpec, score: MetricEstimate, spread: StandardError) -> Floats:
        if score.method == "rate" or (score.method == "influence" and metric.bounds == (0, 1)):
            ends = intervals.wilson(spread, self.level)
        elif score.method == "loss":
            ends = intervals.hall(spread, self.level)
            if self.splits.unit != "row" and metric.bounds[0] == 0:
                ends = ends[0], max(ends[1], intervals.upper_for_scale(spread, self.level))
        else:
            ends = intervals.symmetric(spread, self.level)
        within = np.clip(ends, *((0, 1) if score.method == "rate" else metric.bounds))
        if score.root:
            return np.sqrt(within)
        return (score.slope < 0) + score.slope * within

    def difference(self, a: MetricEstimate, b: MetricEstimate, refitting: float) -> Difference:
        diff = a.estimate - b.estimate if a.target is None else a.sort_key - b.sort_key
        if not math.isfinite(diff):
            return Difference(diff, math.nan, (math.nan, math.nan), math.nan)
        parts = a.side * a.parts - b.side * b.parts
        if len(parts) and np.abs(parts).max() <= _ROUNDING * np.abs(a.parts).sum() / len(parts):
            return Difference(0.0, 0.0, (0.0, 0.0), math.nan)
        spread = self._spread(a, parts, 1.0)
        slope = 1 / (math.sqrt(self.mean(a)) + math.sqrt(self.mean(b))) if a.root else a.slope
        mean = spread.mean + (a.correction - b.correction) / slope if a.has_losses else diff
        se = float(_paired_error(spread.se, self.factor(a, b), refitting))
        spread = replace(spread, mean=mean, se=se)
        ci = _reaching(slope * np.array(intervals.symmetric(spread, self.level)), diff)
        return Difference(diff, abs(slope) * se, ci, intervals.p_value(spread))

    def all_pairs(self, scores: Sequence[MetricEstimate], refitting: Floats) -> tuple[Floats, Floats, float]:
        """Return every pair's t statistic and relative variance, and their degrees of freedom.

        They are those of `difference`, from one cross product. A statistic is positive where the row's model
        is worse than the column's, and 0 where there is no test.
        """
        first = scores[0]
        parts = np.array([score.side * score.parts for score in scores])
        parts -= parts[0].copy()  # so that what the models share cannot swamp their differences
        scale = max(parts.max(), -parts.min())
        parts /= scale
        if first.method in ("folds", "jackknife"):
            probe = self._spread(first, parts[1], 1.0)
            variances = variance.squared_distances(parts - parts.mean(axis=1, keepdims=True))
            variances = variances * probe.se**2 / (variances[0, 1] or 1.0)
            df = probe.df
        else:
            variances, df = variance.between_rows(parts, self.units(first.equal_weights))
        factors = np.array([self.factor(score) for score in scores])
        refitting = refitting / scale
        errors = _paired_error(np.sqrt(variances), np.maximum.outer(factors, factors), refitting)
        has_test = variances > 1e-12 * np.add.outer(variances[0], variances[0])
        t = self._gaps(scores) / scale / np.where(has_test, errors, np.inf)
        return t, variances + refitting**2, df

    def _gaps(self, scores: Sequence[MetricEstimate]) -> Floats:
        """Return how much worse each model is than each other, on the scale of the parts."""
        if not scores[0].has_losses:
            keys = np.array([score.sort_key for score in scores])
            return np.subtract.outer(keys, keys)
        means, shifts = np.array([(self.mean(score), score.correction) for score in scores]).T
        slope = 1 / np.add.outer(np.sqrt(means), np.sqrt(means)) if scores[0].root else scores[0].slope
        gaps = np.subtract.outer(means, means) + np.subtract.outer(shifts, shifts) / slope
        if bool(scores[0].greater_is_better) == (scores[0].slope > 0):
            return -gaps
        return gaps

    def factor(self, *scores: MetricEstimate) -> float:
        """Return c for a model or a pair. On one split an influence has none, and so gives DeLong's error."""
        is_delong = scores[0].method == "influence" and len(self.splits) == 1
        if is_delong or scores[0].method == "folds" or self.splits.external:
            return 1.0
        return variance.dependence_factor(self.splits.count, max(score.size for score in scores))

    def skewness(self, score: MetricEstimate) -> float:
        """Return the skewness of the units' losses in the first repeat."""
        return self.units(score.equal_weights)[0].spread(score.parts).skewness

    def covariance(self, scores: Sequence[MetricEstimate]) -> Floats:
        """Return the covariance of the means of some scores' parts, taking the units as independent."""
        if scores[0].method in ("folds", "jackknife"):
            parts = np.array([score.parts for score in scores])
            count = parts.shape[1]
            return np.cov(parts) * (1 / count if scores[0].method == "folds" else (count - 1) ** 2 / count)
        total = np.zeros((len(scores), len(scores)))
        for repeat in range(len(self.splits.repeats)):
            influences = []
            for score in scores:
                units = self.units(score.equal_weights)[repeat]
                own = units.influences(score.parts, float(units.weights @ score.parts[units.entries]))
                influences.append(own if units.copies is None else own * np.sqrt(units.copies))
            table = np.array(influences)
            total += table @ table.T * (units.count - 1) / units.count
        return total / len(self.splits.repeats)

    def mean(self, score: MetricEstimate) -> float:
        """Return the weighted mean of a score's parts."""
        repeats = self.units(score.equal_weights)
        return sum(float(units.weights @ score.parts[units.entries]) for units in repeats) / len(repeats)

    def _spread(self, like: MetricEstimate, parts: Floats, factor: float) -> StandardError:
        if like.method == "folds":
            trained, held_out = self.splits.observations()
            return variance.corrected_over_folds(parts, held_out.mean() / trained.mean())
        if like.method == "jackknife":
            return variance.jackknife(like.estimate, parts, factor)
        return variance.spread(parts, self.units(like.equal_weights), factor)

    @property
    def unit_count(self) -> int:
        """The number of units in the first repeat, which does not depend on how they are weighed."""
        already_found = list(self._units.values())
        repeats = already_found[0] if already_found else self.units(equal_weights=True)
        return repeats[0].count

    def units(self, equal_weights: bool) -> list[Clusters]:
        """Return each repeat's units. Without ``equal_weights`` for the rows, the folds weigh alike."""
        if equal_weights not in self._units:
            self._units[equal_weights] = [
                self._clusters(self.splits.entries(folds), self._shares(folds, equal_weights))
                for folds in self.splits.repeats
            ]
        return self._units[equal_weights]

    def _shares(self, folds: slice, equal_weights: bool) -> Floats:
        """Return each held-out entry's share of the estimate from one repeat's ``folds``."""
        entries = self.splits.entries(folds)
        weights = self.weights[entries]
        if equal_weights and weights.min() == weights.max():
            return constant(weights[0] / weights.sum(), len(weights))
        if equal_weights:
            return weights / weights.sum()
        totals = np.add.reduceat(weights, self.splits.bounds[folds] - entries.start)
        shares = np.repeat(1 / (totals * len(totals)), self.splits.sizes[folds])
        shares *= weights
        return shares

    def _clusters(self, entries: slice, weights: Floats) -> Clusters:
        """Return the independent units of some held-out entries.

        In a table of counts each observation is a unit, though several splits may hold it out.
        """
        splits = self.splits
        codes = None if self.splits.units is None else self.splits.units[entries]
        if splits.copies is None or splits.unit != "row":
            return Clusters(entries, weights, codes, self.serial_variance if splits.unit == "time" else None)
        rows, which = np.unique(splits.held[entries], return_inverse=True)
        counts = splits.copies.scored[entries]
        held = np.bincount(which, counts)
        frequencies = splits.frequencies_of(rows)
        if (held <= frequencies).all():
            return Clusters(entries, weights, None, None, counts)
        return Clusters(entries, weights, which, None, np.minimum(held, frequencies))


def _paired_error(plain: Floats | float, factor: Floats | float, refitting: Floats | float) -> Floats:
    """The factor c and the refitting term stand for the same covariance of folds, so the larger is taken."""
    return np.maximum(np.sqrt(factor) * plain, np.hypot(plain, refitting))


def _instability(metric: MetricSpec, score: MetricEstimate) -> float:
    """Return the factor for a classifier's variance that its overfitting suggests, which is at most 2.

    For least squares c is about the held-out over the training error. The instability of a 0/1 loss shows
    less in that ratio, so its excess is doubled. An AUC near one half is unstable too, as far as overfitting
    explains why the training AUC is above one half.
    """
    if not (score.method == "rate" or (score.method == "influence" and metric.bounds[1] == 1)):
        return 1.0
    if metric.follows_threshold:  # the sample's share of cases moves every fold's fit alike, and unseen
        return 2.0
    held_out, training = (1 - x if score.greater_is_better else x for x in (score.estimate, score.training))
    room = min(training, 0.5 - training) if metric.id in ("auc", "auc_at", "c_index") else training
    return 1 + min(2 * (held_out - training) / max(room, 1e-12), 1.0)


def _reaching(ends: Floats, estimate: float) -> tuple[float, float]:
    """The interval, stretched to its estimate.

    A mean of small folds' RMSE or R2 is biased, and may lie beyond an interval made from the squared loss.
    """
    ends = np.append(ends, estimate)
    return float(ends.min()), float(ends.max())
