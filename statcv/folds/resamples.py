"""The training rows of a bootstrap, held as the number of times that each row was drawn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from statcv.base.arrays import Codes, Positions
from statcv.folds.training_sets import TrainingSets


@dataclass(frozen=True, eq=False)
class Resamples(TrainingSets):
    """Each resample's rows in order, with repeats. A count takes an eighth of the memory of a position."""

    rows: Positions
    times: Sequence[Codes]

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, fold: int) -> Positions:  # type: ignore[override]
        return np.repeat(self.rows, self.times[fold])

    def renumbered(self, numbers: Positions) -> Resamples:
        return replace(self, rows=numbers[self.rows])

    def sizes(self) -> Codes:
        return np.array([times.sum(dtype=np.intp) for times in self.times])

    def in_order(self, fold: int) -> Positions:
        return self[fold]
