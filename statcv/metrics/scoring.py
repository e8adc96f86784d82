"""From held-out predictions to a metric's estimate, interval and paired differences."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from statcv.base.arrays import Codes, Floats
from statcv.base.quiet import quietly
from statcv.folds.splits import Splits
from statcv.metrics.builtin import absolute_error, squared_error
from statcv.metrics.calling import MetricFailure
from statcv.metrics.scored import Observed, ScoredRows
from statcv.metrics.spec import MetricSpec
from statcv.numerics import intervals, variance
from statcv.numerics.variance import Clusters, StandardError
from statcv.protocol.prediction import Prediction

METHODS = 2
"""The version of the methods for uncertainty, which a saved run records."""
_JACKKNIFE_BLOCKS = 20
_ROUNDING = 1e-7
"""Two models whose losses differ by less than this share are one model, spelled twice."""
_EXACT = 1e-12
"""A model whose errors are all below this share of the response's range fits exactly."""
_ERROR_POWERS: dict[object, int] = {absolute_error: 1, squared_error: 2}


@dataclass(frozen=True, eq=False)
class MetricEstimate:
    """One metric of one model, with all that a paired test needs.

    ``method`` says where the standard error comes from: the per-row ``"loss"``, the ``"rate"`` of a
    0/1 loss, the ``"folds"`` or a ``"jackknife"``. ``parts`` holds those losses, folds' values or
    replicates. The metric changes by ``slope`` times the mean loss, or is its ``root``.
    """

    name: str
    label: str
    metric_id: str
    greater_is_better: bool | None
    by_fold: Floats
    estimate: float
    pooled: float
    is_pooled: bool
    method: str
    parts: Floats
    size: float
    equal_weights: bool = False
    """Whether every row's loss weighs alike, whatever the size of its fold."""
    slope: float = 1.0
    root: bool = False
    se: float = math.nan
    ci: tuple[float, float] = (math.nan, math.nan)
    training: float = math.nan
    target: float | None = None
    correction: float = 0.0
    """What a bootstrap method added to the out-of-bag estimate, to which ``parts`` belong."""

    @property
    def sort_key(self) -> float:
        """For sorting, best first. An estimate that is not finite comes last, whatever its sign."""
        if not math.isfinite(self.estimate):
            return math.inf
        if self.target is not None:
            return abs(self.estimate - self.target)
        return -self.estimate if self.greater_is_better else self.estimate


@dataclass(frozen=True)
class Difference:
    diff: float
    se: float
    ci: tuple[float, float]
    p_value: float


class Scorer:
    """Scores predictions for the held-out rows of ``splits``."""

    def __init__(
        self, observed: Observed, splits: Splits, level: float, aggregate: str, methods: int = METHODS
    ) -> None:
        self.observed, self.splits, self.level = observed, splits, level
        self.aggregate, self.methods = aggregate, methods
        self.counts = None if splits.copies is None else splits.copies.scored
        self.weights = self.scored(Prediction()).weights
        self._units: dict[bool, list[Clusters]] = {}
        self._repeat_bounds = splits.bounds[[*(folds.start for folds in splits.repeats), len(splits)]]

    def scored(self, prediction: Prediction) -> ScoredRows:
        return ScoredRows(self.observed, self.splits.held, prediction, self.counts)

    def score(
        self, metric: MetricSpec, predictions: Sequence[Prediction], sizes: Sequence[float]
    ) -> list[MetricEstimate]:
        """Score several models alike: if a fold cannot give the metric for one, all are pooled."""
        with quietly():
            scored = [self.scored(prediction) for prediction in predictions]
            losses = [self._loss(metric, each) for each in scored]
            by_fold = [self._by_fold(metric, each, loss) for each, loss in zip(scored, losses, strict=True)]
            pool = self.always_pools(metric) or self.splits.one_row_each or bool(np.isnan(by_fold).any())
            return [
                self._from_values(metric, each, values, pool, size)
                if loss is None
                else self._from_losses(metric, loss, values, pool, size)
                for each, loss, values, size in zip(scored, losses, by_fold, sizes, strict=True)
            ]

    def always_pools(self, metric: MetricSpec) -> bool:
        """Among whole groups or later times, a fold's own variance is no baseline for R2."""
        is_baseless = metric.form == "explained" and self.splits.unit != "row"
        return self.aggregate == "pooled" or metric.pooled or is_baseless

    def overall(self, metric: MetricSpec, prediction: Prediction) -> float:
        """The metric of a prediction for all the rows."""
        return self.value(
            metric,
            ScoredRows(self.observed, self.splits.whole.rows, prediction, self.splits.whole.frequencies),
        )

    def value(self, metric: MetricSpec, scored: ScoredRows) -> float:
        with quietly():
            loss = self._loss(metric, scored)
            if loss is None:
                return _value(metric, scored)
            return float(self._aggregate(metric, loss, scored.y, scored.weights, np.zeros(1, int))[0])

    def difference(self, a: MetricEstimate, b: MetricEstimate) -> Difference:
        """``a`` less ``b``, paired on the same rows and folds. With a target, their distances from it."""
        diff = a.estimate - b.estimate if a.target is None else a.sort_key - b.sort_key
        if not math.isfinite(diff):
            return Difference(diff, math.nan, (math.nan, math.nan), math.nan)
        sides = [1.0 if s.target is None else math.copysign(1, s.estimate - s.target) for s in (a, b)]
        parts = sides[0] * a.parts - sides[1] * b.parts
        if len(parts) and np.abs(parts).max() <= _ROUNDING * np.abs(a.parts).sum() / len(parts):
            return Difference(0.0, 0.0, (0.0, 0.0), math.nan)
        factor = self._factor(max(a.size, b.size))
        method = a.method if a.method == b.method else "loss"
        spread = self._spread(
            method, parts, diff, a.equal_weights, max(factor, 2.0) if method == "rate" else factor
        )
        slope = (
            1 / sum(math.sqrt(self._mean(s.parts, s.equal_weights)) for s in (a, b)) if a.root else a.slope
        )
        if method != "jackknife" and a.correction != b.correction:
            spread = replace(spread, mean=spread.mean + (a.correction - b.correction) / slope)
        ci = _reaching(slope * np.array(intervals.symmetric(spread, self.level)), diff)
        return Difference(diff, abs(slope) * spread.se, ci, intervals.p_value(spread))

    def _loss(self, metric: MetricSpec, scored: ScoredRows) -> Floats | None:
        """Each row's loss. Rounding error is no loss, or two exact fits would be told apart by it."""
        if metric.loss is None:
            return None
        loss = metric.loss(scored)
        power = _ERROR_POWERS.get(metric.loss)
        if power and loss.max() <= (_EXACT * self._range) ** power:
            return np.zeros_like(loss)
        return np.where(scored.weights > 0, loss, 0.0) if self._has_weightless_rows else loss

    @cached_property
    def _range(self) -> np.float64:
        return np.float64(np.ptp(self.observed.response.y))

    @cached_property
    def _has_weightless_rows(self) -> bool:
        """Their loss must not count even where it is infinite."""
        return not (self.observed.weights.all() and self.weights.all())

    def _by_fold(self, metric: MetricSpec, scored: ScoredRows, loss: Floats | None) -> Floats:
        splits = self.splits
        if loss is not None:
            return self._aggregate(metric, loss, self._y, self.weights, splits.bounds[:-1])
        if metric.pooled or (splits.one_row_each and metric.builtin):
            return np.full(len(splits), np.nan)
        return np.array(
            [_value(metric, scored.take(splits.entries(slice(f, f + 1)))) for f in range(len(splits))]
        )

    @cached_property
    def _y(self) -> Floats:
        return self.observed.response.y[self.splits.held]

    def _aggregate(
        self, metric: MetricSpec, loss: Floats, y: Floats, weights: Floats, starts: Codes
    ) -> Floats:
        """The metric of each run of entries that begins at one of ``starts``."""
        total = np.add.reduceat(weights, starts)
        mean = np.add.reduceat(weights * loss, starts) / total
        if metric.form == "explained":
            spread = self._variance(y, weights, starts)
            return 1 - mean / np.where(spread > 0, spread, np.nan)
        if metric.form == "sum":
            return mean * total
        return np.sqrt(mean) if metric.form == "root" else 1 - mean if metric.form == "complement" else mean

    def _variance(self, y: Floats, weights: Floats, starts: Codes) -> Floats:
        total, sizes = np.add.reduceat(weights, starts), np.diff(starts, append=len(y))
        if self.observed.response.classes:
            share = np.add.reduceat(weights * y, starts) / total
            return share * (1 - share)
        y = y - np.repeat(y[starts], sizes)  # exactly zero where a fold's response is constant
        y = y - np.repeat(np.add.reduceat(weights * y, starts) / total, sizes)
        return np.add.reduceat(weights * y * y, starts) / total

    def _from_losses(
        self, metric: MetricSpec, loss: Floats, by_fold: Floats, pool: bool, size: float
    ) -> MetricEstimate:
        starts = self._repeat_bounds[:-1]
        pooled = float(self._aggregate(metric, loss, self._y, self.weights, starts).mean())
        is_rate = metric.is_rate or (not metric.builtin and bool(np.isin(loss, (0, 1)).all()))
        score = MetricEstimate(
            *(metric.name, metric.label, metric.id, metric.greater_is_better, by_fold),
            estimate=pooled if pool else self._mean_over_folds(by_fold),
            pooled=pooled,
            is_pooled=pool,
            method="rate" if is_rate else "loss",
            parts=loss,
            size=size,
            equal_weights=pool or metric.form == "sum",
            slope=self._slope(metric, pool),
            root=metric.form == "root",
        )
        return self._with_interval(metric, score)

    def _slope(self, metric: MetricSpec, pool: bool) -> float:
        """The change in the metric for a unit change in the mean loss."""
        starts = self._repeat_bounds[:-1]
        if metric.form == "sum":
            return float(self.weights.sum()) / (len(starts) if pool else len(self.splits))
        if metric.form == "explained":
            return float(-1 / self._variance(self._y, self.weights, starts).mean())
        return -1.0 if metric.form == "complement" else 1.0

    def _with_interval(self, metric: MetricSpec, score: MetricEstimate) -> MetricEstimate:
        spread = self._spread(
            score.method, score.parts, score.estimate, score.equal_weights, self._factor(score.size)
        )
        interval = {"rate": intervals.wilson, "loss": intervals.hall}.get(score.method, intervals.symmetric)
        ends = np.clip(interval(spread, self.level), *((0, 1) if score.method == "rate" else metric.bounds))
        if score.root:
            ends, se = np.sqrt(ends), spread.se and spread.se / (2 * math.sqrt(spread.mean))
        else:
            ends, se = (score.slope < 0) + score.slope * ends, abs(score.slope) * spread.se
        return replace(score, se=se, ci=_reaching(ends, score.estimate))

    def _from_values(
        self, metric: MetricSpec, scored: ScoredRows, by_fold: Floats, pool: bool, size: float
    ) -> MetricEstimate:
        assert metric.value is not None
        repeats = [scored.take(self.splits.entries(folds)) for folds in self.splits.repeats]
        pooled = float(np.mean([metric.value(each) for each in repeats]))
        over_folds = not pool and len(self.splits) > 1 and not self.splits.bootstrap
        score = MetricEstimate(
            *(metric.name, metric.label, metric.id, metric.greater_is_better, by_fold),
            estimate=pooled if pool else self._mean_over_folds(by_fold),
            pooled=pooled,
            is_pooled=pool,
            method="folds" if over_folds else "jackknife",
            parts=by_fold if over_folds else self._replicates(metric, repeats),
            size=size,
            target=metric.target,
        )
        return self._with_interval(metric, score)

    def _replicates(self, metric: MetricSpec, repeats: list[ScoredRows]) -> Floats:
        """The pooled metric without each block of units: consecutive times, else units dealt at random."""
        splits = self.splits
        if self.counts is not None and splits.unit == "row":
            return np.mean([_dealt_replicates(metric, scored) for scored in repeats], axis=0)
        units = np.unique(splits.held if splits.units is None else splits.units, return_inverse=True)[1]
        count = int(units.max()) + 1
        blocks = min(count, _JACKKNIFE_BLOCKS)
        if blocks < 2:
            return np.empty(0)
        order = np.arange(count) if splits.unit == "time" else np.random.default_rng(0).permutation(count)
        block = np.split((order * blocks // count)[units], self._repeat_bounds[1:-1])
        values = [
            [_value(metric, scored.take(of_entry != left_out)) for left_out in range(blocks)]
            for scored, of_entry in zip(repeats, block, strict=True)
        ]
        return np.mean(values, axis=0)

    def _mean_over_folds(self, by_fold: Floats) -> float:
        return float(np.mean([by_fold[folds].mean() for folds in self.splits.repeats]))

    def _factor(self, size: float) -> float:
        return 1.0 if self.splits.external else variance.dependence_factor(self.splits.count, size)

    def _mean(self, loss: Floats, equal_weights: bool) -> float:
        return float(np.mean([units.weights @ loss[units.entries] for units in self.units(equal_weights)]))

    def _spread(
        self, method: str, parts: Floats, estimate: float, equal_weights: bool, factor: float
    ) -> StandardError:
        if method == "folds":
            trained, held_out = self.splits.observations()
            return variance.corrected_over_folds(parts, held_out.mean() / trained.mean())
        if method == "jackknife":
            return variance.jackknife(estimate, parts, factor)
        return variance.spread(parts, self.units(equal_weights), factor)

    def units(self, equal_weights: bool) -> list[Clusters]:
        if equal_weights not in self._units:
            splits, weights = self.splits, self.weights
            if not equal_weights:
                weights = weights / np.add.reduceat(weights, splits.bounds[:-1])[splits.fold_of_held]
            self._units[equal_weights] = [
                self._clusters(entries, weights[entries] / weights[entries].sum())
                for entries in map(splits.entries, splits.repeats)
            ]
        return self._units[equal_weights]

    def _clusters(self, entries: slice, weights: Floats) -> Clusters:
        """In a table of counts each observation is a unit, though several splits may hold it out."""
        splits, codes = self.splits, None if self.splits.units is None else self.splits.units[entries]
        if self.counts is None or splits.unit != "row":
            return Clusters(entries, weights, codes, serial=splits.unit == "time")
        rows, which = np.unique(splits.held[entries], return_inverse=True)
        held, frequencies = np.bincount(which, self.counts[entries]), splits.frequencies_of(rows)
        if (held <= frequencies).all():
            return Clusters(entries, weights, None, False, self.counts[entries])
        return Clusters(entries, weights, which, False, np.minimum(held, frequencies))


def _reaching(ends: Floats, estimate: float) -> tuple[float, float]:
    """The interval, stretched to its estimate.

    A mean of small folds' RMSE or R2 is biased, and may lie beyond an interval made from the squared loss.
    """
    ends = np.append(ends, estimate)
    return float(ends.min()), float(ends.max())


def _dealt_replicates(metric: MetricSpec, scored: ScoredRows) -> list[float]:
    """The same for a table of counts, whose observations are dealt to the blocks one by one."""
    counts, shares = np.asarray(scored.counts), [1 / _JACKKNIFE_BLOCKS] * _JACKKNIFE_BLOCKS
    blocks = np.random.default_rng(0).multinomial(counts.astype(np.int64), shares).T
    return [_value(metric, replace(scored, counts=counts - block)) for block in blocks]


def _value(metric: MetricSpec, scored: ScoredRows) -> float:
    assert metric.value is not None
    try:
        return metric.value(scored)
    except MetricFailure:
        return math.nan
