"""A model's rows in time order, with the lags by which each reads the earlier ones."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Floats, Mask, Positions
from statcv.base.errors import StatcvError
from statcv.data.column import Column
from statcv.data.frame import Frame
from statcv.formula.functions.lag import Lag
from statcv.responses.scales import ResponseScale


@dataclass(frozen=True, eq=False)
class Series:
    """Every row that has a time, complete or not, in time order. The ``frame`` has the lags as columns."""

    frame: Frame
    steps: Codes
    lags: tuple[Lag, ...]
    responses: tuple[str, ...]
    """The columns that the response is made of."""
    scale: ResponseScale | None
    """The way from the one such column to what the model predicts, if a forecast can stand in for it."""
    places: Positions
    """Where each row of the run is in the frame."""
    steps_ahead: int = 1
    """How far the run's folds predict."""

    @property
    def is_fed_back(self) -> bool:
        """Whether the run's forecasts read the model's own earlier ones."""
        return self.steps_ahead > self.nearest

    def only(self, names: Iterable[str]) -> Series:
        """Return it with only those lags that are among some columns."""
        used = set(names)
        lags = tuple(lag for lag in self.lags if lag.name in used)
        if len(lags) == len(self.lags):
            return self
        return replace(self, lags=lags)

    @cached_property
    def response_lags(self) -> list[Lag]:
        return [lag for lag in self.lags if lag.nearest is not None]

    @cached_property
    def nearest(self) -> float:
        """The most steps ahead that can be predicted from known responses alone."""
        return min((lag.nearest for lag in self.lags if lag.nearest is not None), default=np.inf)

    @cached_property
    def lacks_response(self) -> Mask:
        return np.any([self.frame.column(name).missing for name in self.responses], axis=0)

    @cached_property
    def first_read(self) -> Positions:
        """The earliest row whose response each row may read."""
        own = np.arange(self.frame.n)
        return np.min([own, *(lag.first_read(self.frame, self.steps) for lag in self.response_lags)], axis=0)

    @cached_property
    def copied_rows(self) -> dict[str, Positions]:
        """For each lag that only copies the response, as most do, the row that it copies, or -1."""
        (name,) = self.responses
        y = np.append(self.frame.column(name).amounts, np.nan)
        numbered = self.frame.with_columns([Column(name, pd.Series(np.arange(self.frame.n, dtype=float)))])
        found = {}
        for lag in self.response_lags:
            try:
                rows: Floats = np.nan_to_num(lag.on(numbered).numbers("A lag"), nan=-1)
                values = self.frame.column(lag.name).numbers("A lag")
            except StatcvError:
                continue
            is_row = (rows % 1 == 0) & (rows >= -1) & (rows < np.arange(self.frame.n))
            if is_row.all() and np.array_equal(y[rows.astype(np.intp)], values, equal_nan=True):
                found[lag.name] = rows.astype(np.intp)
        return found

    def unknown_after(self, origin: int, last: int) -> Positions:
        """Return the rows that follow an origin up to a ``last`` step, and those that they read in vain."""
        end = int(np.searchsorted(self.steps, last, "right"))
        following = start = int(np.searchsorted(self.steps, origin, "right"))
        while start < end:
            reach = int(self.first_read[start:end].min())
            missing = np.flatnonzero(self.lacks_response[reach:start])
            if not len(missing):
                break
            start = reach + int(missing[0])
        earlier = start + np.flatnonzero(self.lacks_response[start:following])
        return np.append(earlier, np.arange(following, end))

    def check_feedback(self, steps_ahead: int) -> None:
        """Refuse to forecast so far ahead, if that needs forecasts which cannot stand in for the response."""
        if self.scale is None and steps_ahead > self.nearest:
            name = next(lag.name for lag in self.lags if lag.nearest == self.nearest)
            raise StatcvError(
                f"To predict {steps_ahead} times ahead, counting any gap, {name} would read responses that "
                "are not yet known. Only the forecast of one column of numbers, or of its log or the like, "
                f"can stand in for them. Use a lag of at least {steps_ahead}, as in .shift({steps_ahead}), "
                "or predict one step at a time. If the response is a difference, make it a column."
            )
