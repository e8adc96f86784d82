"""The training rows of a bootstrap, held as the number of times that each row was drawn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from statcv.base.arrays import Codes, Positions


@dataclass(frozen=True, eq=False)
class Resamples(Sequence[Positions]):
    """Each resample's rows in order, with repeats. A count takes an eighth of the memory of a position."""

    rows: Positions
    times: Sequence[Codes]

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, fold: Any) -> Any:
        return np.repeat(self.rows, self.times[fold])
