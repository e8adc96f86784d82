"""The training rows of folds that do not simply train on all the rows that they do not hold out."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from statcv.base.arrays import Codes, Mask, Positions


def without(rows: Positions, left_out: Positions) -> Positions:
    """Return the ``rows``, which must be in increasing order, less those ``left_out``."""
    keep = np.ones(rows[-1] + 1, dtype=bool)
    keep[left_out] = False
    return rows[keep[rows]]


class TrainingSets(Sequence[Positions]):
    """Each fold's training rows. A kind of plan may hold them compactly, and answer these more quickly.

    ``rows`` are always those from which the folds were made.
    """

    are_mutual: ClassVar[bool] = False
    """Whether the folds are known to train on each other's held-out rows."""

    @abstractmethod
    def __getitem__(self, fold: int) -> Positions: ...  # type: ignore[override]

    @abstractmethod
    def renumbered(self, numbers: Positions) -> TrainingSets:
        """Return the same sets with each row known by its new number. The ``numbers`` increase."""

    def sizes(self) -> Codes:
        return np.array([len(train) for train in self])

    def in_order(self, fold: int) -> Positions:
        return np.sort(self[fold])

    def excluded(self, fold: int, rows: Positions) -> Positions:
        """Return the rows that a fold does not train on."""
        return without(rows, self[fold])

    def starved(self, codes: Codes, rows: Positions) -> Mask:
        """Return the folds whose training rows lack one of the levels in ``codes``."""
        levels = len(np.unique(codes[rows]))
        return np.array([len(np.unique(codes[train])) < levels for train in self])


@dataclass(frozen=True, eq=False)
class Listed(TrainingSets):
    """Training sets that are written out in full."""

    sets: Sequence[Positions]

    def __len__(self) -> int:
        return len(self.sets)

    def __getitem__(self, fold: int) -> Positions:  # type: ignore[override]
        return self.sets[fold]

    def renumbered(self, numbers: Positions) -> Listed:
        return Listed([numbers[train] for train in self.sets])
