"""From held-out predictions to a metric's estimate, interval and paired differences."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from statcv.arrays import Codes, Floats
from statcv.folds.splits import Splits
from statcv.forecast import Forecast
from statcv.inference import intervals, variance
from statcv.inference.variance import Spread, Units
from statcv.metrics.builtin import absolute_error, squared_error
from statcv.metrics.cases import Cases, Truth
from statcv.metrics.custom import MetricFailure
from statcv.metrics.rule import Rule
from statcv.quiet import quietly

_JACKKNIFE_BLOCKS = 20
_ROUNDING = 1e-7
"""Two models whose losses differ by less than this share are one model, spelled twice."""
_EXACT = 1e-12
"""A model whose errors are all below this share of the response's range fits exactly."""
_ERROR_POWERS: dict[object, int] = {absolute_error: 1, squared_error: 2}


@dataclass(frozen=True, eq=False)
class Score:
    """One metric of one model, with all that a paired test needs.

    ``method`` says where the standard error comes from: the per-row ``"loss"``, the ``"rate"`` of a
    0/1 loss, the ``"folds"`` or a ``"jackknife"``. ``parts`` holds those losses, folds' values or
    replicates. The metric changes by ``slope`` times the mean loss, or is its ``root``.
    """

    name: str
    label: str
    greater_is_better: bool | None
    by_fold: Floats
    estimate: float
    pooled: float
    is_pooled: bool
    method: str
    parts: Floats
    size: float
    evenly: bool = False
    """Whether every row's loss weighs alike, whatever the size of its fold."""
    slope: float = 1.0
    root: bool = False
    se: float = math.nan
    ci: tuple[float, float] = (math.nan, math.nan)
    training: float = math.nan

    @property
    def badness(self) -> float:
        """For sorting, best first. An estimate that is not finite comes last, whatever its sign."""
        if not math.isfinite(self.estimate):
            return math.inf
        return -self.estimate if self.greater_is_better else self.estimate


@dataclass(frozen=True)
class Difference:
    diff: float
    se: float
    ci: tuple[float, float]
    p_value: float


class Scorer:
    """Scores forecasts for the held-out rows of ``splits``."""

    def __init__(self, truth: Truth, splits: Splits, level: float) -> None:
        self.truth, self.splits, self.level = truth, splits, level
        self.weights = truth.weights[splits.held]
        self._units: dict[bool, list[Units]] = {}
        self._repeat_bounds = splits.bounds[[*(folds.start for folds in splits.repeats), len(splits)]]

    def cases(self, forecast: Forecast) -> Cases:
        return Cases(self.truth, self.splits.held, forecast)

    def score(self, rule: Rule, forecasts: Sequence[Forecast], sizes: Sequence[float]) -> list[Score]:
        """Score several models alike: if a fold cannot give the metric for one, all are pooled."""
        with quietly():
            cases = [self.cases(forecast) for forecast in forecasts]
            losses = [self._loss(rule, each) for each in cases]
            by_fold = [self._by_fold(rule, each, loss) for each, loss in zip(cases, losses, strict=True)]
            pool = self.splits.one_row_each or any(np.isnan(values).any() for values in by_fold)
            return [
                self._from_values(rule, each, values, pool, size)
                if loss is None
                else self._from_losses(rule, loss, values, pool, size)
                for each, loss, values, size in zip(cases, losses, by_fold, sizes, strict=True)
            ]

    def overall(self, rule: Rule, forecast: Forecast) -> float:
        """The metric of a forecast for all the rows."""
        cases = Cases(self.truth, self.splits.rows, forecast)
        with quietly():
            loss = self._loss(rule, cases)
            if loss is None:
                return _value(rule, cases)
            return float(self._aggregate(rule, loss, cases.y, cases.weights, np.zeros(1, int))[0])

    def difference(self, a: Score, b: Score) -> Difference:
        """``a`` less ``b``, paired on the same rows and folds."""
        diff = a.estimate - b.estimate
        if not math.isfinite(diff):
            return Difference(diff, math.nan, (math.nan, math.nan), math.nan)
        parts = a.parts - b.parts
        if len(parts) and np.abs(parts).max() <= _ROUNDING * np.abs(a.parts).sum() / len(parts):
            return Difference(0.0, 0.0, (0.0, 0.0), math.nan)
        factor = self._factor(max(a.size, b.size))
        method = a.method if a.method == b.method else "loss"
        spread = self._spread(method, parts, diff, a.evenly, max(factor, 2.0) if method == "rate" else factor)
        slope = 1 / sum(math.sqrt(self._mean(s.parts, s.evenly)) for s in (a, b)) if a.root else a.slope
        ci = _reaching(slope * np.array(intervals.symmetric(spread, self.level)), diff)
        return Difference(diff, abs(slope) * spread.se, ci, intervals.p_value(spread))

    def _loss(self, rule: Rule, cases: Cases) -> Floats | None:
        """Each row's loss. Rounding error is no loss, or two exact fits would be told apart by it."""
        if rule.loss is None:
            return None
        loss = rule.loss(cases)
        power = _ERROR_POWERS.get(rule.loss)
        if power and loss.max() <= (_EXACT * self._range) ** power:
            return np.zeros_like(loss)
        return np.where(cases.weights > 0, loss, 0.0) if self._has_weightless_rows else loss

    @cached_property
    def _range(self) -> np.float64:
        return np.float64(np.ptp(self.truth.response.y))

    @cached_property
    def _has_weightless_rows(self) -> bool:
        """Their loss must not count even where it is infinite."""
        return not self.truth.weights.all()

    def _by_fold(self, rule: Rule, cases: Cases, loss: Floats | None) -> Floats:
        splits = self.splits
        if loss is not None:
            return self._aggregate(rule, loss, self._y, self.weights, splits.bounds[:-1])
        if splits.one_row_each and rule.builtin:
            return np.full(len(splits), np.nan)
        return np.array(
            [_value(rule, cases.take(splits.entries(slice(f, f + 1)))) for f in range(len(splits))]
        )

    @cached_property
    def _y(self) -> Floats:
        return self.truth.response.y[self.splits.held]

    def _aggregate(self, rule: Rule, loss: Floats, y: Floats, weights: Floats, starts: Codes) -> Floats:
        """The metric of each run of entries that begins at one of ``starts``."""
        total = np.add.reduceat(weights, starts)
        mean = np.add.reduceat(weights * loss, starts) / total
        if rule.form == "explained":
            spread = self._variance(y, weights, starts)
            return 1 - mean / np.where(spread > 0, spread, np.nan)
        if rule.form == "sum":
            return mean * total
        return np.sqrt(mean) if rule.form == "root" else 1 - mean if rule.form == "complement" else mean

    def _variance(self, y: Floats, weights: Floats, starts: Codes) -> Floats:
        total, sizes = np.add.reduceat(weights, starts), np.diff(starts, append=len(y))
        if self.truth.response.classes:
            share = np.add.reduceat(weights * y, starts) / total
            return share * (1 - share)
        y = y - np.repeat(y[starts], sizes)  # exactly zero where a fold's response is constant
        y = y - np.repeat(np.add.reduceat(weights * y, starts) / total, sizes)
        return np.add.reduceat(weights * y * y, starts) / total

    def _from_losses(self, rule: Rule, loss: Floats, by_fold: Floats, pool: bool, size: float) -> Score:
        starts = self._repeat_bounds[:-1]
        pooled = float(self._aggregate(rule, loss, self._y, self.weights, starts).mean())
        is_rate = rule.is_rate or (not rule.builtin and bool(np.isin(loss, (0, 1)).all()))
        score = Score(
            *(rule.name, rule.label, rule.greater_is_better, by_fold),
            estimate=pooled if pool else self._mean_over_folds(by_fold),
            pooled=pooled,
            is_pooled=pool,
            method="rate" if is_rate else "loss",
            parts=loss,
            size=size,
            evenly=pool or rule.form == "sum",
            slope=self._slope(rule, pool),
            root=rule.form == "root",
        )
        return self._with_interval(rule, score)

    def _slope(self, rule: Rule, pool: bool) -> float:
        """The change in the metric for a unit change in the mean loss."""
        starts = self._repeat_bounds[:-1]
        if rule.form == "sum":
            return float(self.weights.sum()) / (len(starts) if pool else len(self.splits))
        if rule.form == "explained":
            return float(-1 / self._variance(self._y, self.weights, starts).mean())
        return -1.0 if rule.form == "complement" else 1.0

    def _with_interval(self, rule: Rule, score: Score) -> Score:
        spread = self._spread(
            score.method, score.parts, score.estimate, score.evenly, self._factor(score.size)
        )
        interval = {"rate": intervals.wilson, "loss": intervals.hall}.get(score.method, intervals.symmetric)
        ends = np.clip(interval(spread, self.level), *((0, 1) if score.method == "rate" else rule.bounds))
        if score.root:
            ends, se = np.sqrt(ends), spread.se and spread.se / (2 * math.sqrt(spread.mean))
        else:
            ends, se = (score.slope < 0) + score.slope * ends, abs(score.slope) * spread.se
        return replace(score, se=se, ci=_reaching(ends, score.estimate))

    def _from_values(self, rule: Rule, cases: Cases, by_fold: Floats, pool: bool, size: float) -> Score:
        assert rule.value is not None
        repeats = [cases.take(self.splits.entries(folds)) for folds in self.splits.repeats]
        pooled = float(np.mean([rule.value(each) for each in repeats]))
        over_folds = not pool and len(self.splits) > 1
        score = Score(
            *(rule.name, rule.label, rule.greater_is_better, by_fold),
            estimate=pooled if pool else self._mean_over_folds(by_fold),
            pooled=pooled,
            is_pooled=pool,
            method="folds" if over_folds else "jackknife",
            parts=by_fold if over_folds else self._replicates(rule, repeats),
            size=size,
        )
        return self._with_interval(rule, score)

    def _replicates(self, rule: Rule, repeats: list[Cases]) -> Floats:
        """The pooled metric without each block of units: consecutive times, else units dealt at random."""
        splits = self.splits
        units = np.unique(splits.held if splits.units is None else splits.units, return_inverse=True)[1]
        count = int(units.max()) + 1
        blocks = min(count, _JACKKNIFE_BLOCKS)
        if blocks < 2:
            return np.empty(0)
        order = np.arange(count) if splits.unit == "time" else np.random.default_rng(0).permutation(count)
        block = np.split((order * blocks // count)[units], self._repeat_bounds[1:-1])
        values = [
            [_value(rule, cases.take(of_entry != left_out)) for left_out in range(blocks)]
            for cases, of_entry in zip(repeats, block, strict=True)
        ]
        return np.mean(values, axis=0)

    def _mean_over_folds(self, by_fold: Floats) -> float:
        return float(np.mean([by_fold[folds].mean() for folds in self.splits.repeats]))

    def _factor(self, size: float) -> float:
        return variance.dependence_factor(len(self.splits.rows), size)

    def _mean(self, loss: Floats, evenly: bool) -> float:
        return float(np.mean([units.weights @ loss[units.entries] for units in self.units(evenly)]))

    def _spread(self, method: str, parts: Floats, estimate: float, evenly: bool, factor: float) -> Spread:
        if method == "folds":
            return variance.corrected_over_folds(
                parts, self.splits.sizes.mean() / self.splits.train_sizes.mean()
            )
        if method == "jackknife":
            return variance.jackknife(estimate, parts, factor)
        return variance.spread(parts, self.units(evenly), factor)

    def units(self, evenly: bool) -> list[Units]:
        if evenly not in self._units:
            splits, weights = self.splits, self.weights
            if not evenly:
                weights = weights / np.add.reduceat(weights, splits.bounds[:-1])[splits.fold_of_held]
            self._units[evenly] = [
                Units(
                    entries,
                    weights[entries] / weights[entries].sum(),
                    None if splits.units is None else splits.units[entries],
                    serial=splits.unit == "time",
                )
                for entries in map(splits.entries, splits.repeats)
            ]
        return self._units[evenly]


def _reaching(ends: Floats, estimate: float) -> tuple[float, float]:
    """The interval, stretched to its estimate.

    A mean of small folds' RMSE or R2 is biased, and may lie beyond an interval made from the squared loss.
    """
    ends = np.append(ends, estimate)
    return float(ends.min()), float(ends.max())


def _value(rule: Rule, cases: Cases) -> float:
    assert rule.value is not None
    try:
        return rule.value(cases)
    except MetricFailure:
        return math.nan
