"""A part of a term that reads earlier rows, as ``y.shift(1)`` does."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Positions
from statcv.data.column import Column, clean
from statcv.data.frame import Frame
from statcv.data.timeline import Spacing, unit_codes
from statcv.formula.functions.expression import Expression


@dataclass(frozen=True, eq=False)
class Lag:
    """A part of a term that reads earlier rows. To the rest of the formula it is a column of its name."""

    expression: Expression
    column_names: dict[str, str]
    """The data's name for the key of each column that it reads."""
    units: tuple[str, ...]
    """The columns that tell a panel's series apart."""
    spacing: Spacing
    depth: int | None
    """How many of its unit's rows back it reads, or None if it reads them all, as a running total does."""
    nearest: int | None
    """The fewest rows back at which it reads the response, or None if it does not."""

    @property
    def name(self) -> str:
        return self.expression.name

    def on(self, frame: Frame) -> Column:
        """Evaluate it on a frame that is in time order."""
        table = {key: frame.column(name) for key, name in self.column_names.items()}
        return clean(self.name, self.expression.evaluate(table))

    def unit_codes(self, frame: Frame) -> Codes:
        return unit_codes([frame.column(name) for name in self.units], frame.n)

    def first_read(self, frame: Frame, steps: Codes) -> Positions:
        """Return the earliest row that each row of such a frame may read."""
        if self.depth is None:
            return np.zeros(frame.n, dtype=np.intp)
        if not self.units:
            return np.searchsorted(steps, steps - self.depth)
        by_unit = pd.Series(np.arange(frame.n)).groupby(self.unit_codes(frame))
        return by_unit.shift(self.depth).fillna(by_unit.transform("min")).to_numpy(dtype=np.intp)
