"""Training sets that leave out the rows near the held-out ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from statcv.base.arrays import Codes, Mask, Positions
from statcv.numerics.geometry import Points


@dataclass(frozen=True, eq=False)
class Buffered(Sequence):
    """Fold ``i`` trains on the ``rows`` that are further than ``distance`` from all of its ``tests``.

    Each set is found when it is needed, so that many take no more memory than one.
    """

    points: Points
    distance: float
    tests: Sequence[Positions]
    sizes: Codes
    rows: Positions
    """The number by which each point is known."""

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

    def excluded(self, fold: int) -> Positions:
        return self.rows[self.points.near(self.tests[fold], self.distance)]

    def starved(self, codes: Codes) -> Mask:
        """Return the folds whose training rows lack one of the levels in ``codes``."""
        totals = np.bincount(codes[self.rows])
        is_starved = np.zeros(len(self), dtype=bool)
        for fold in np.flatnonzero(len(self.rows) - self.sizes >= totals[totals > 0].min()).tolist():
            levels, counts = np.unique(codes[self.excluded(fold)], return_counts=True)
            is_starved[fold] = (counts == totals[levels]).any()
        return is_starved

    def renumbered(self, rows: Positions) -> Buffered:
        return replace(self, rows=rows[self.rows])
