"""Training sets that leave out the rows near the held-out ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from statcv.base.arrays import Codes, Mask, Positions
from statcv.folds.training_sets import TrainingSets
from statcv.numerics.geometry import Points


@dataclass(frozen=True, eq=False)
class Buffered(TrainingSets):
    """Fold ``i`` trains on the ``rows`` that are further than ``distance`` from all of its ``tests``.

    Each set is found when it is needed, so that many take no more memory than one.
    """

    points: Points
    distance: float
    tests: Sequence[Positions]
    counts: Codes
    """The number of rows in each set."""
    rows: Positions
    """The number by which each point is known."""

    are_mutual = True

    @classmethod
    def of(cls, points: Points, distance: float, tests: Sequence[Positions]) -> Buffered:
        n = len(points.x)
        if len(tests) == n:
            left_out = points.counts_near(distance)[np.concatenate(tests)]
        else:
            left_out = np.array([len(points.near(test, distance)) for test in tests])
        return cls(points, distance, tests, n - left_out, np.arange(n))

    def __len__(self) -> int:
        return len(self.tests)

    def __getitem__(self, fold: int) -> Positions:  # type: ignore[override]
        return np.delete(self.rows, self.points.near(self.tests[fold], self.distance))

    def sizes(self) -> Codes:
        return self.counts

    def excluded(self, fold: int, rows: Positions) -> Positions:
        return self.rows[self.points.near(self.tests[fold], self.distance)]

    def starved(self, codes: Codes, rows: Positions) -> Mask:
        totals = np.bincount(codes[self.rows])
        is_starved = np.zeros(len(self), dtype=bool)
        for fold in np.flatnonzero(len(self.rows) - self.counts >= totals[totals > 0].min()).tolist():
            levels, counts = np.unique(codes[self.excluded(fold, rows)], return_counts=True)
            is_starved[fold] = (counts == totals[levels]).any()
        return is_starved

    def renumbered(self, numbers: Positions) -> Buffered:
        return replace(self, rows=numbers[self.rows])
