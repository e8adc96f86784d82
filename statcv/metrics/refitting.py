"""The part of the variance of a difference that comes from refitting, which held-out losses do not show.

Each fold trains on the rows that the others hold out, so the folds' losses covary. Where two models nearly
coincide, that is much of the variance of their difference. It is measured by how the difference in loss on
the same row varies from one fold's fits to another's.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError
from statcv.base.quiet import quietly
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.sampling import ProbedRows, sample
from statcv.metrics.scored import ScoredRows
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec
from statcv.numerics.inference.variance import distances
from statcv.protocol.capabilities import Probe
from statcv.responses.prediction import Prediction

_MOST_ROWS = 500
_MOST_FOLDS = 50
_MOST_PREDICTIONS = 10_000
_MOST_COSTLY_ROWS = 125
_FEWEST_COSTLY_FOLDS = 5
_SHARE = 1 / 3
"""The share of the variance over training sets that is added. It was chosen by simulation."""
_STEP_RATIO = 9
"""The ratio of training to held-out rows, that of 10 folds, beyond which a 0/1 loss is scaled as a step."""


def sample_limits(folds: int) -> tuple[int, int]:
    """Return the most rows and folds on which a pair of models that predict quickly is measured."""
    return min(_MOST_ROWS, _MOST_PREDICTIONS // min(folds, _MOST_FOLDS)), _MOST_FOLDS


class Refitting:
    """The term for each pair of some models, whose folds must each answer that model's one of the `probes`.

    ``is_costly`` says by name which models may take longer to predict than to fit. A pair that includes one
    is measured on fewer rows and folds. ``penalised`` names those whose fit does not maximise a likelihood.
    """

    def __init__(
        self, scorer: Scorer, metric: MetricSpec, is_costly: Mapping[str, bool], penalised: set[str]
    ) -> None:
        splits = scorer.splits
        folds = scorer.splits.repeats[0].stop
        self.scorer = scorer
        self.is_costly = is_costly
        self.penalised = penalised
        self.small: ProbedRows | None = None
        self.large: ProbedRows | None = None
        self.probes: dict[str, Probe] = {}
        if len(is_costly) < 2 or not splits.train_on_each_other or not (metric.loss or metric.influence):
            return
        if any(is_costly.values()):
            most_folds = min(_MOST_FOLDS, max(_FEWEST_COSTLY_FOLDS, folds // 2))
            self.small = sample(scorer.observed, splits, _MOST_COSTLY_ROWS, most_folds)
        if sum(not each for each in is_costly.values()) > 1:
            self.large = sample(scorer.observed, splits, *sample_limits(folds))
        probes = {each: self._probe(each) for each in set(is_costly.values())}
        self.probes = {name: probes[each] for name, each in is_costly.items()}

    def _probe(self, is_costly: bool) -> Probe:
        samples = [each for each in (self.small, None if is_costly else self.large) if each]
        rows, folds = zip(*((each.rows, each.folds) for each in samples), strict=True)
        return Probe(np.unique(np.concatenate(rows)), np.unique(np.concatenate(folds)))

    def errors(
        self,
        metric: MetricSpec,
        scores: Mapping[str, MetricEstimate],
        probed: Mapping[str, Sequence[Prediction]],
    ) -> Floats:
        """Return the root of the term for each pair, in the order and on the scale of the scores' parts."""
        names = list(scores)
        found = np.zeros((len(scores), len(scores)))
        cheap = [j for j, name in enumerate(names) if not self.is_costly[name]]
        for taken, places in ((self.small, list(range(len(names)))), (self.large, cheap)):
            if taken and len(places) > 1:
                some = [names[j] for j in places]
                with quietly():
                    scored = [self._scored(taken, probed[name], self.probes[name]) for name in some]
                    errors = self._errors(taken, metric, {name: scores[name] for name in some}, scored)
                found[np.ix_(places, places)] = errors
        return found

    def _scored(self, taken: ProbedRows, probed: Sequence[Prediction], probe: Probe) -> ScoredRows | None:
        """Return the sample's rows with their predictions, one fold after another."""
        if not probed:
            return None
        entries = np.add.outer(
            np.searchsorted(probe.folds, taken.folds) * len(probe.rows),
            np.searchsorted(probe.rows, taken.rows),
        )
        rows = np.tile(taken.rows, len(entries))
        prediction = probed[0].map(lambda _, array: array.take(entries.ravel(), axis=0))
        copies = None if taken.groups is None else taken.splits.copies
        return ScoredRows(
            self.scorer.observed, rows, prediction, None if copies is None else copies.frequencies[rows]
        )

    def _losses(self, taken: ProbedRows, metric: MetricSpec, scored: ScoredRows | None) -> Floats:
        """Return the losses by fold and row. A model that cannot give them all is taken not to vary."""
        with suppress(StatcvError):
            if (
                scored
                and np.isfinite(losses := self.scorer.by_row(metric, scored, taken.fold_of_entry)).all()
            ):
                return losses.reshape(taken.trained.shape)
        return np.zeros(taken.trained.shape)

    def _levels(self, taken: ProbedRows, metric: MetricSpec, scored: ScoredRows | None) -> Floats:
        """Return how far each fold's fit is from the others' in the metric of all the sample's rows."""
        if scored is None:
            return np.zeros(len(taken.folds))
        parts = np.arange(len(scored.rows)).reshape(taken.trained.shape)
        values = np.nan_to_num([self.scorer.value(metric, scored.take(part)) for part in parts])
        return (values - values.mean()) / math.sqrt(len(values) - 1)

    def _errors(
        self,
        taken: ProbedRows,
        metric: MetricSpec,
        named: Mapping[str, MetricEstimate],
        scored: Sequence[ScoredRows | None],
    ) -> Floats:
        scores = list(named.values())
        is_penalised = np.array([name in self.penalised for name in named])
        splits = taken.splits
        weights = self._row_weights(taken, scores[0]) * taken.share
        counts = taken.trained.sum(axis=0)
        losses = [self._losses(taken, metric, each) for each in scored]
        weights = taken.trained * (weights / np.sqrt(counts - 1))
        shares = taken.trained / counts
        changes = np.array(
            [taken.by_unit(weights * (each - np.einsum("ji,ji->i", shares, each))) for each in losses]
        )
        changes[[score.side < 0 for score in scores]] *= -1
        trained, held_out = splits.observations()
        ratio = 1.0 if splits.bootstrap else float(trained.mean() / held_out.mean())
        # The jackknife's ratio turns the variance among the folds' fits into that among fits to new samples.
        # A step changes in proportion to a shift, not to its square, so it takes that ratio's root.
        scores_labels = self.scorer.observed.response.output_for(metric.needs) == "label"
        is_step = scores[0].method == "rate" or scores_labels
        jackknife = min(ratio, math.sqrt(_STEP_RATIO * ratio)) if is_step else ratio
        # With few folds the fits are to fewer rows, and their losses covary more.
        multiple = _SHARE * jackknife * (1 + 1 / max(ratio, 1.0)) ** 2
        spread = distances(changes.reshape(len(scores), -1))
        found = math.sqrt(multiple) * spread
        if metric.follows_threshold:  # a fit that predicts more positives moves it on all rows at once
            levels = distances(np.array([self._levels(taken, metric, each) for each in scored]))
            beyond_chance = np.maximum(levels**2 - 3 * taken.stands_for * spread**2, 0)
            return np.sqrt(found**2 + _SHARE * ratio * beyond_chance)
        is_smooth = scores[0].has_losses and not is_step
        if not (is_smooth and is_penalised.any() and splits.train_on_the_rest and taken is self.large):
            return found
        first_order = self._first_order(taken, scores, changes, spread, ratio)
        return np.hypot(found, first_order * np.logical_or.outer(is_penalised, is_penalised))

    def _row_weights(self, taken: ProbedRows, score: MetricEstimate) -> Floats:
        """Return what each of the sample's rows weighs in the estimate."""
        units = self.scorer.uncertainty.units(score.equal_weights)[0]
        return np.bincount(taken.splits.held[units.entries], units.weights)[taken.rows]

    def _fold_losses(self, score: MetricEstimate) -> Floats:
        starts = self.scorer.splits.bounds[:-1]
        weights = self.scorer.weights
        return np.add.reduceat(weights * score.parts, starts) / np.add.reduceat(weights, starts)

    def _first_order(
        self,
        taken: ProbedRows,
        scores: Sequence[MetricEstimate],
        changes: Floats,
        spread: Floats,
        ratio: float,
    ) -> Floats:
        """Return the root of what the jackknife variance over folds gains once the fits may change too.

        A fit that minimises the scored loss gains nothing to first order. A penalised fit does: rows that
        favour it when held out also improve it when trained on. The gain is read from the training rows'
        losses, which say too little of a tree's or an estimator's error for it to be used with those.
        """
        means = np.array([self._fold_losses(score)[taken.folds] for score in scores])
        means = np.nan_to_num(means, posinf=0.0, neginf=0.0)
        held = (means - means.mean(axis=1, keepdims=True)) / ratio / math.sqrt(len(taken.folds) - 1)
        moved = changes.sum(axis=2) * math.sqrt(taken.stands_for)
        total = distances(held - moved)
        fixed = distances(held)
        # A sample of the rows moves by chance as well, so only what stands clear of that is believed.
        believed = 1 - 3 * (taken.stands_for - 1) * (spread / distances(moved)) ** 2
        gain = np.maximum(1 - (fixed / total) ** 2, 0) * np.maximum(believed, 0)
        return total * np.sqrt(np.nan_to_num(gain) * ratio**2 / (1 + ratio))
