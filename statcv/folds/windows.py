"""Training sets that are stretches of the rows in time order."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from statcv.base.arrays import Codes, Mask, Positions
from statcv.folds.training_sets import TrainingSets


@dataclass(frozen=True, eq=False)
class Windows(TrainingSets):
    """The training sets of forward folds. Fold ``i`` trains on the rows ``order[starts[i]:stops[i]]``.

    Many such sets take no more memory than one. Neither ``starts`` nor ``stops`` ever falls.
    """

    order: Positions
    starts: Positions
    stops: Positions

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, fold: int) -> Positions:  # type: ignore[override]
        return self.order[self.starts[fold] : self.stops[fold]]

    def renumbered(self, numbers: Positions) -> Windows:
        return replace(self, order=numbers[self.order])

    def sizes(self) -> Codes:
        return self.stops - self.starts

    def starved(self, codes: Codes, rows: Positions) -> Mask:
        codes = codes[self.order]
        by_level = np.argsort(codes, kind="stable")
        is_same = np.diff(codes[by_level]) == 0
        following = np.full(len(codes), len(codes))
        following[by_level[:-1][is_same]] = by_level[1:][is_same]
        # A window must reach each level's first row, and the next row of every level that it has dropped.
        last_to_appear = by_level[np.append(True, ~is_same)].max()
        must_reach = np.maximum.accumulate(np.append(last_to_appear, following))
        return must_reach[self.starts] >= self.stops
