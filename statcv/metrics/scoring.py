"""From held-out predictions to a metric's estimate, interval and paired differences."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from statcv.base.arrays import Codes, Floats, Positions, excess_by_code, large_blocks
from statcv.base.quiet import quietly
from statcv.folds.splits import Splits
from statcv.metrics import blocks, influence, undefined
from statcv.metrics.builtin import absolute_error, is_impossible, squared_error
from statcv.metrics.calling import MetricFailure
from statcv.metrics.earlier_methods import EARLIER_METHODS
from statcv.metrics.estimate import Difference, MetricEstimate
from statcv.metrics.scored import Observed, ScoredRows
from statcv.metrics.spec import MetricSpec
from statcv.metrics.totals import Totals
from statcv.metrics.uncertainty import Uncertainty
from statcv.responses.prediction import Prediction

METHODS = 3
"""The edition of the methods, which a saved run records."""
_EXACT = 1e-12
"""A model whose errors are all below this share of the response's range fits exactly."""
ROWS_OF_A_SITE = 30
"""Folds of whole groups that are this large show their own calibration, though its estimate is pooled."""
_ERROR_POWERS: dict[object, int] = {absolute_error: 1, squared_error: 2}


class Scorer:
    """The scorer of predictions for the held-out rows of ``splits``.

    ``aggregate`` is ``"folds"``, ``"pooled"``, or ``"auto"``, which pools where the folds would bias.
    """

    def __init__(
        self, observed: Observed, splits: Splits, level: float, aggregate: str, methods: int = METHODS
    ) -> None:
        self.observed = observed
        self.splits = splits
        self.level = level
        self.aggregate = aggregate
        self.methods = methods
        self.counts = None if splits.copies is None else splits.copies.scored
        self.weights = ScoredRows(observed, splits.held, Prediction(), self.counts).weights
        self.uncertainty = EARLIER_METHODS.get(methods, Uncertainty)(splits, self.weights, level)
        self._repeat_bounds = splits.bounds[[*(folds.start for folds in splits.repeats), len(splits)]]

    @cached_property
    def folds(self) -> Codes | None:
        """Each entry's fold, since the risk scores of censored times are comparable only within one."""
        count = len(self.splits)
        smallest_signed = np.min_scalar_type(-count)  # A bootstrap has many entries, and few folds.
        return np.arange(count, dtype=smallest_signed).repeat(self.splits.sizes)

    def scored(self, prediction: Prediction) -> ScoredRows:
        scored = ScoredRows(self.observed, self.splits.held, prediction, self.counts, self.folds)
        vars(scored).update(weights=self.weights)  # All of them share one copy.
        return scored

    def score(
        self, metric: MetricSpec, predictions: Sequence[Prediction], sizes: Sequence[float]
    ) -> list[MetricEstimate]:
        """Score several models alike: if a fold cannot give the metric for one, all are pooled."""
        with quietly():
            scored = list(map(self.scored(Prediction()).with_prediction, predictions))
            losses = [self._loss(metric, each) for each in scored]
            by_fold = [self._by_fold(metric, each, loss) for each, loss in zip(scored, losses, strict=True)]
            pool = self.always_pools(metric) or self.splits.one_row_each
            if np.isnan(by_fold).any() and not self.leaves_out_folds(metric):
                pool = True
            found = []
            for each, loss, values, size in zip(scored, losses, by_fold, sizes, strict=True):
                if loss is None:
                    score = self._from_values(metric, each, values, pool, size)
                else:
                    by_repeat = self._weighted_sums(loss, self._repeat_bounds)
                    parts = self._with_weighting(metric, each, loss, pool)
                    is_rate = metric.is_rate or (not metric.builtin and bool(np.isin(loss, (0, 1)).all()))
                    score = self._from_losses(
                        replace(metric, is_rate=is_rate), values, by_repeat, parts, pool, size
                    )
                found.append(self.uncertainty.with_interval(metric, score))
            return found

    def _weighted_sums(self, loss: Floats, bounds: Positions) -> Floats:
        """Return the weighted sum of the held-out entries' losses between each two ``bounds``."""
        is_weighted = self.counts is not None or not self.observed.is_unweighted
        return np.add.reduceat(self.weights * loss if is_weighted else loss, bounds[:-1])

    @cached_property
    def fold_totals(self) -> Totals:
        return Totals.of(self.observed.response, self.splits.held, self.weights, self.splits.bounds[:-1])

    @cached_property
    def repeat_totals(self) -> Totals:
        return Totals.of(self.observed.response, self.splits.held, self.weights, self._repeat_bounds[:-1])

    def _totals_of(self, scored: ScoredRows) -> Totals:
        """Return the totals of some rows, as one set."""
        return Totals.of(self.observed.response, scored.rows, scored.weights, np.zeros(1, int))

    def always_pools(self, metric: MetricSpec) -> bool:
        """Whether the metric is computed over all held-out rows at once, whatever the predictions are."""
        if self.aggregate == "pooled" or self._has_no_fold_values(metric):
            return True
        if metric.form == "explained" and self.splits.unit != "row":
            return True  # among whole groups or later times, a fold's own variance is no baseline for R2
        if metric.form == "sum" and self.splits.bootstrap:
            return True  # it is set against the sum over all the training rows
        return self.aggregate == "auto" and metric.fewest_in_fold > 0 and self._is_biased_by_folds(metric)

    def leaves_out_folds(self, metric: MetricSpec) -> bool:
        """Whether a fold that cannot give the metric is left out of the mean, rather than all being pooled.

        Pooling would mix the scales of different fits. That biases an AUC downwards, and lets one wild
        resample decide a calibration slope.
        """
        return metric.ranks_within_folds or (metric.target is not None and bool(self.splits.bootstrap))

    def _has_no_fold_values(self, metric: MetricSpec) -> bool:
        return metric.pooled and not self.leaves_out_folds(metric)

    def _is_biased_by_folds(self, metric: MetricSpec) -> bool:
        if metric.loss is None and metric.horizon is not None:
            return self.at(metric.horizon)._is_biased_by_folds(replace(metric, horizon=None))
        if metric.loss is None and self.observed.response.classes:
            return bool(self.class_counts().min() < metric.fewest_in_fold)
        return bool(self.splits.observations()[1].min() < metric.fewest_in_fold)

    def at(self, horizon: float) -> Scorer:
        """Return the scorer of the same folds for the two classes of `Observed.at`."""
        return Scorer(self.observed.at(horizon), self.splits, self.level, self.aggregate, self.methods)

    def can_rank_within_folds(self) -> bool:
        """Whether each class that is held out shares some fold with another class."""
        if self.splits.one_row_each:
            return False
        is_present = self.class_counts() > 0
        is_ranked = (is_present & (is_present.sum(axis=0) > 1)).any(axis=1)
        return bool((is_ranked == is_present.any(axis=1)).all())

    def class_counts(self) -> Floats:
        """The number of held-out observations of each class (rows) in each fold (columns)."""
        scored = self.scored(Prediction())
        counts = (scored.weights > 0) * (1.0 if self.counts is None else self.counts)
        counts = counts * self.observed.response.observations()[self.splits.held]
        starts = self.splits.bounds[:-1]
        return np.array(
            [np.add.reduceat(counts * scored.share(c), starts) for c in range(scored.class_count)]
        )

    @cached_property
    def _distinct_share(self) -> float:
        """The share of a repeat's weight that is left when each held-out observation is counted once.

        It is below 1 where splits overlap, as resamples do.
        """
        entries = self.splits.entries(self.splits.repeats[0])
        rows, which = np.unique(self.splits.held[entries], return_inverse=True)
        once = self.observed.weights[rows]
        if self.counts is not None:
            once = once * np.minimum(
                np.bincount(which, self.counts[entries]), self.splits.frequencies_of(rows)
            )
        return float(once.sum() / self.weights[entries].sum())

    def overall(self, metric: MetricSpec, prediction: Prediction) -> float:
        """The metric of a prediction for all the rows."""
        return self.value(metric, self.all_rows.with_prediction(prediction))

    @cached_property
    def all_rows(self) -> ScoredRows:
        rows, frequencies = self.splits.whole
        return ScoredRows(self.observed, rows, Prediction(), frequencies)

    def from_mse(self, metric: MetricSpec) -> Callable[[Floats], Floats] | None:
        """The metric of all the rows as a function of their mean squared error, if it is one."""
        if metric.loss is not squared_error or self.observed.response.output_for(metric.needs) != "mean":
            return None
        totals = self._totals_of(self.all_rows)
        return lambda mse: totals.metric(metric, mse * totals.weights)

    def value(self, metric: MetricSpec, scored: ScoredRows) -> float:
        with quietly():
            loss = self._loss(metric, scored)
            if loss is None:
                return _value(metric, scored)
            return float(
                self._totals_of(scored).metric(metric, np.add.reduceat(scored.weights * loss, [0]))[0]
            )

    def difference(self, a: MetricEstimate, b: MetricEstimate, refitting: float = 0.0) -> Difference:
        """Return ``a`` less ``b``, paired on the same rows and folds.

        With a target, it is the difference of their distances from it.

        ``refitting`` is the pair's second-order error. Without it the test of two models that nearly
        coincide rejects too often.
        """
        return self.uncertainty.difference(a, b, refitting)

    def by_row(self, metric: MetricSpec, scored: ScoredRows, fold: Codes) -> Floats:
        """Each entry's loss, or else its influence within its ``fold``, on the scale of a loss."""
        if (loss := self._loss(metric, scored)) is not None:
            return loss
        assert metric.influence is not None
        return metric.influence(scored, fold)[0] * np.bincount(fold, scored.weights)[fold]

    def why_not_finite(self, metric: MetricSpec, prediction: Prediction, value: float) -> str:
        """The cause of an estimate's infinite or undefined ``value``, as a clause."""
        return undefined.reason(metric, self.scored(prediction), value)

    def count_impossible(self, prediction: Prediction, score: MetricEstimate) -> int:
        """The number of held-out rows whose observed class was given probability 0."""
        return len(np.unique(self.splits.held[is_impossible(self.scored(prediction))]))

    def held_out_shares(self) -> Floats:
        """The share of the held-out rows that is in each class."""
        return self.scored(Prediction()).class_shares()

    def training_shares(self) -> Floats:
        """The share of each class among the rows that models are fitted to."""
        return self.all_rows.class_shares()

    def worst_row(self, score: MetricEstimate, kept: Positions) -> tuple[int, float]:
        """The position of the row that adds most to the loss, and its share of the loss above the least.

        ``kept`` has the position in the data of each row that the run uses.
        """
        excess = excess_by_code(self.splits.held, self.weights, score.parts, score.parts.min())
        total = excess.sum()
        copies = self.splits.copies
        excess = excess if copies is None else excess / np.maximum(copies.frequencies[: len(excess)], 1)
        return int(kept[excess.argmax()]), float(excess.max() / (total or 1.0))

    def _loss(self, metric: MetricSpec, scored: ScoredRows) -> Floats | None:
        """Each row's loss. Rounding error is no loss, or two exact fits would be told apart by it."""
        if metric.loss is None:
            return None
        loss = _losses(metric, scored)
        if self._is_rounding(metric, loss):
            return np.zeros_like(loss)
        if self._has_weightless_rows:
            return np.where(scored.weights > 0, loss, 0.0)
        return loss

    def _is_rounding(self, metric: MetricSpec, loss: Floats) -> bool:
        power = _ERROR_POWERS.get(metric.loss)
        return bool(power and loss.max() <= (_EXACT * self._range) ** power)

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
            return self.fold_totals.metric(metric, self._weighted_sums(loss, splits.bounds))
        are_sites = splits.unit == "group" and splits.sizes.mean() >= ROWS_OF_A_SITE
        is_shown = not self._has_no_fold_values(metric) or (metric.builtin and are_sites)
        if not is_shown or (splits.one_row_each and metric.builtin):
            return np.full(len(splits), np.nan)
        return np.array(
            [_value(metric, scored.take(splits.entries(slice(f, f + 1)))) for f in range(len(splits))]
        )

    def _from_losses(
        self, metric: MetricSpec, by_fold: Floats, by_repeat: Floats, parts: Floats, pool: bool, size: float
    ) -> MetricEstimate:
        """Make an estimate from the metric of each fold, and the weighted sum of each repeat's losses."""
        pooled = float(self.repeat_totals.metric(metric, by_repeat).mean())
        if metric.form == "sum":
            pooled *= self._distinct_share
        return MetricEstimate(
            name=metric.name,
            label=metric.label,
            metric_id=metric.id,
            greater_is_better=metric.greater_is_better,
            by_fold=by_fold,
            estimate=pooled if pool else self._mean_over_folds(by_fold),
            pooled=pooled,
            is_pooled=pool,
            method="rate" if metric.is_rate else "loss",
            parts=parts,
            size=size,
            equal_weights=pool or metric.form == "sum",
            slope=self._slope(metric, pool),
            root=metric.form == "root",
        )

    def _with_weighting(self, metric: MetricSpec, scored: ScoredRows, loss: Floats, pool: bool) -> Floats:
        """The losses, plus any influence through estimated weights, which leaves their mean as it is."""
        if metric.weighting_influence is None:
            return loss
        parts = loss.copy()
        for units in self.uncertainty.units(pool):
            found = metric.weighting_influence(scored.take(units.entries), loss[units.entries])
            parts[units.entries] += found - units.weights @ found
        return parts

    def _slope(self, metric: MetricSpec, pool: bool) -> float:
        """The change in the metric for a unit change in the mean loss."""
        totals = self.repeat_totals
        if metric.form == "sum" and pool:
            return float(totals.weights.mean()) * self._distinct_share
        if metric.form == "sum":
            return float(totals.weights.sum()) / len(self.splits)
        if metric.form == "explained":
            return float(-1 / totals.variances().mean())
        if metric.form == "complement":
            return -1.0
        return 1.0

    def _from_values(
        self, metric: MetricSpec, scored: ScoredRows, by_fold: Floats, pool: bool, size: float
    ) -> MetricEstimate:
        assert metric.value is not None
        is_macro_average = metric.builtin and len(scored.scored_classes) > 1
        if is_macro_average and not pool and np.isnan(by_fold).any():
            return self._class_by_class(metric, scored, by_fold, size)
        repeats = [scored.take(self.splits.entries(folds)) for folds in self.splits.repeats]
        by_repeat = np.array([metric.value(each) for each in repeats])
        pooled = float(by_repeat.mean())
        if metric.influence is not None:
            method = "influence"
            parts = self._pseudo_values(metric, repeats, by_repeat if pool else by_fold, pool)
        elif not pool and len(self.splits) > 1 and not self.splits.bootstrap:
            method = "folds"
            parts = by_fold[~np.isnan(by_fold)]
        else:
            method = "jackknife"
            parts = blocks.replicates(partial(_value, metric), repeats, self.splits)
        return MetricEstimate(
            name=metric.name,
            label=metric.label,
            metric_id=metric.id,
            greater_is_better=metric.greater_is_better,
            by_fold=by_fold,
            estimate=pooled if pool else self._mean_over_folds(by_fold),
            pooled=pooled,
            is_pooled=pool,
            method=method,
            parts=parts,
            size=size,
            equal_weights=pool,
            target=metric.target,
        )

    def _class_by_class(
        self, metric: MetricSpec, scored: ScoredRows, by_fold: Floats, size: float
    ) -> MetricEstimate:
        """A macro average in which each class is scored in the folds that hold it."""
        scores = [
            self._from_values(metric, each, self._by_fold(metric, each, None), pool=False, size=size)
            for each in scored.each_class()
        ]
        return replace(
            scores[0],
            by_fold=by_fold,
            estimate=float(np.mean([score.estimate for score in scores])),
            pooled=float(np.mean([score.pooled for score in scores])),
            parts=np.mean([score.parts for score in scores], axis=0),
        )

    def _pseudo_values(
        self, metric: MetricSpec, repeats: list[ScoredRows], values: Floats, pool: bool
    ) -> Floats:
        """Return the jackknife's pseudo-values of a metric.

        ``values`` are the metric in each fold. With ``pool``, each repeat is one fold.
        """
        assert metric.influence is not None
        parts = []
        for place, (scored, folds) in enumerate(zip(repeats, self.splits.repeats, strict=True)):
            fold = (self.splits.fold_of_held[self.splits.entries(folds)] - folds.start) * (not pool)
            found = metric.influence(scored, fold)
            own = values[slice(place, place + 1) if pool else folds]
            parts.append(influence.pseudo_values(found, own, scored.weights, fold))
        return np.concatenate(parts)

    def _mean_over_folds(self, by_fold: Floats) -> float:
        return float(np.mean([np.nanmean(by_fold[folds]) for folds in self.splits.repeats]))


def _losses(metric: MetricSpec, scored: ScoredRows) -> Floats:
    """Return each entry's loss. Many are taken a block at a time, but a user's function sees them all."""
    assert metric.loss is not None
    parts = large_blocks(len(scored.rows))
    if len(parts) <= 1 or not metric.builtin:
        return metric.loss(scored)
    losses = np.empty(len(scored.rows))
    for block in parts:
        losses[block] = metric.loss(scored.take(block))
    return losses


def _value(metric: MetricSpec, scored: ScoredRows) -> float:
    assert metric.value is not None
    try:
        return metric.value(scored)
    except MetricFailure:
        return math.nan
