"""The second-order term in the variance of a difference: the part that comes from refitting.

Each fold trains on the rows that the others hold out, so the folds' losses covary. Where two models nearly
coincide, that is much of the variance of their difference, and the held-out losses do not show it. It is
measured by how the difference in loss on the same row varies from one fold's fits to another's.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from statcv.base.arrays import Codes, Floats, Mask, Positions
from statcv.base.errors import StatcvError
from statcv.base.quiet import quietly
from statcv.data.ordering import evenly_spaced
from statcv.metrics.blocks import held_out_keys
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scored import ScoredRows
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec
from statcv.numerics.variance import distances
from statcv.protocol.capabilities import Probe
from statcv.protocol.prediction import Prediction

_MOST_FOLDS = 50
_MOST_ROWS = 500
_MOST_COSTLY_ROWS = 125
_FEWEST_COSTLY_FOLDS = 5
_FEWEST_GROUPS = 30
_SHARE = 1 / 3
"""The share of the variance over training sets that is added. It was chosen by simulation."""
_STEP_RATIO = 9
"""The ratio of training to held-out rows, that of 10 folds, beyond which a 0/1 loss is scaled as a step."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Some ``rows`` and ``folds`` of the first repeat. Either may recur, in a table of counts.

    A row's weight in the mean loss is to be multiplied by its ``scale``, for the rows that it stands for.
    """

    scorer: Scorer
    rows: Positions
    folds: Positions
    scale: Floats | float
    groups: Codes | None = None

    @property
    def probe(self) -> Probe:
        """The optimism bootstrap has every fit predict every row in any case."""
        splits = self.scorer.splits
        if splits.bootstrap == "optimism":
            return Probe(splits.rows, np.arange(len(splits)))
        return Probe(np.unique(self.rows), np.unique(self.folds))

    def errors(
        self, metric: MetricSpec, scores: Sequence[MetricEstimate], probed: Sequence[Prediction | None]
    ) -> Floats:
        """Return the root of the term for each pair of models, on the scale of their ``parts``."""
        splits, probe = self.scorer.splits, self.probe
        entries = np.add.outer(
            np.searchsorted(probe.folds, self.folds) * len(probe.rows), np.searchsorted(probe.rows, self.rows)
        )
        units, trained = self.scorer.uncertainty.units(scores[0].equal_weights)[0], self._trained()
        weights = np.bincount(splits.held[units.entries], units.weights)[self.rows] * self.scale
        counts = trained.sum(axis=0)
        weights, changes = trained * weights / np.sqrt(counts - 1), []
        with quietly():
            for score, prediction in zip(scores, probed, strict=True):
                losses = score.side * self._losses(metric, prediction, entries)
                changes.append(self._by_unit(weights * (losses - (trained * losses).sum(axis=0) / counts)))
        return math.sqrt(self._multiple(metric, scores[0])) * distances(np.array(changes))

    def _losses(self, metric: MetricSpec, prediction: Prediction | None, entries: Positions) -> Floats:
        """Return the losses by fold and row. A model that cannot give them all is taken not to vary."""
        if prediction is not None:
            prediction = prediction.map(lambda _, array: array.take(entries.ravel(), axis=0))
            rows, fold = np.tile(self.rows, len(entries)), np.arange(len(entries)).repeat(len(self.rows))
            copies = None if self.groups is None else self.scorer.splits.copies
            counts = None if copies is None else copies.frequencies[rows]
            try:
                losses = self.scorer.by_row(
                    metric, ScoredRows(self.scorer.observed, rows, prediction, counts), fold
                )
            except StatcvError:
                return np.zeros(entries.shape)
            if np.isfinite(losses).all():
                return losses.reshape(entries.shape)
        return np.zeros(entries.shape)

    def _trained(self) -> Mask:
        """Return the folds that train on each row, or all if fewer than two do.

        A flexible model does far better on a row that it has seen, and that is no variation among its fits.
        """
        splits = self.scorer.splits
        if splits.one_row_each and splits.trains is None:
            trained = splits.held[self.folds, None] != self.rows
        else:
            table = np.ones((len(self.folds), len(splits.rows)), dtype=bool)
            for row, fold in zip(table, self.folds.tolist(), strict=True):
                row[splits.excluded(fold)] = False
            trained = table[:, self.rows]
        return trained | (trained.sum(axis=0) < 2)

    def _by_unit(self, table: Floats) -> Floats:
        if self.groups is not None:
            table = np.add.reduceat(table, np.flatnonzero(np.diff(self.groups, prepend=-1)), axis=1)
        return table.ravel()

    def _multiple(self, metric: MetricSpec, score: MetricEstimate) -> float:
        """From the variance among the folds' fits to the term.

        The jackknife's ratio of training to held-out rows gives the variance among fits to new samples. A
        step changes in proportion to a shift, not to its square, so it takes that ratio's root. With few
        folds, the fits are to fewer rows and their losses covary more.
        """
        splits = self.scorer.splits
        trained, held_out = splits.observations()
        ratio = 1.0 if splits.bootstrap else float(trained.mean() / held_out.mean())
        has_classes = bool(self.scorer.observed.response.classes)
        is_step = score.method == "rate" or (has_classes and metric.needs == "prediction")
        jackknife = min(ratio, math.sqrt(_STEP_RATIO * ratio)) if is_step else ratio
        return _SHARE * jackknife * (1 + 1 / max(ratio, 1.0)) ** 2


def sample(scorer: Scorer, metric: MetricSpec, is_costly: bool) -> Sample | None:
    """Choose rows and folds by their values, never their positions. It is None where there is no term.

    The sample is smaller where predicting ``is_costly``, as it can be beside the fit for an estimator.
    """
    splits = scorer.splits
    if not splits.train_on_each_other or (metric.loss is None and metric.influence is None):
        return None
    count, most_rows = splits.repeats[0].stop, _MOST_COSTLY_ROWS if is_costly else _MOST_ROWS
    most_folds = min(_MOST_FOLDS, max(_FEWEST_COSTLY_FOLDS, count // 2)) if is_costly else _MOST_FOLDS
    first, frequencies = splits.entries(splits.repeats[0]), splits.whole.frequencies
    keys, held = held_out_keys(scorer.observed, splits), splits.held[first]
    if splits.one_row_each:
        folds = evenly_spaced(np.argsort(keys[held]), most_folds, scorer.counts)
    else:
        folds = evenly_spaced(np.arange(count), most_folds)
    rows = np.flatnonzero(np.bincount(held))
    if splits.unit == "row" or splits.units is None:
        chosen = evenly_spaced(rows[np.argsort(keys[rows])], most_rows, frequencies)
        if frequencies is None:
            return Sample(scorer, chosen, folds, math.sqrt(len(rows) / len(chosen)))
        return Sample(
            scorer, chosen, folds, np.sqrt(frequencies[rows].sum() / len(chosen)) / frequencies[chosen]
        )
    group = np.zeros(len(keys), dtype=int)
    group[held] = splits.units[first]
    groups = np.flatnonzero(np.bincount(group[rows]))
    some = evenly_spaced(groups, max(_FEWEST_GROUPS, most_rows * len(groups) // len(rows)))
    rows = rows[np.isin(group[rows], some)]
    rows = rows[np.argsort(keys[rows])]
    chosen = evenly_spaced(rows[np.argsort(group[rows], kind="stable")], 4 * most_rows)
    return Sample(
        scorer, chosen, folds, math.sqrt(len(groups) / len(some)) * len(rows) / len(chosen), group[chosen]
    )
