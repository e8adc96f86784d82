"""The Kaplan-Meier estimate of the chance of lasting past a time, and of staying uncensored."""

from __future__ import annotations

import math

import numpy as np

from statcv.base.arrays import Floats, Mask


class KaplanMeier:
    """``chances`` holds the estimate before the first of the distinct ``times``, and then after each.

    With ``reverse`` it is the chance of being uncensored. Events come before censoring at the same time.
    """

    def __init__(self, time: Floats, event: Mask, weights: Floats, reverse: bool = False) -> None:
        self.times, self._place = np.unique(time, return_inverse=True)
        self._is_ended = ~event if reverse else event
        ended, leaving = (np.bincount(self._place, each) for each in (weights * self._is_ended, weights))
        later = np.append(np.cumsum(leaving[:0:-1])[::-1], 0.0)
        self._staying = later if reverse else later + (leaving - ended)
        self._hazard = np.divide(ended, ended + self._staying, out=np.zeros_like(ended), where=ended > 0)
        self.chances = np.append(1.0, np.cumprod(1 - self._hazard))
        self._last = time.max(initial=-math.inf, where=weights > 0)

    def before(self, time: Floats) -> Floats:
        return self.chances[np.searchsorted(self.times, time)]

    def at(self, time: float) -> float:
        """The estimate, or NaN if follow-up ends before this time with rows still at risk."""
        chance = float(self.chances[np.searchsorted(self.times, time, "right")])
        return math.nan if time > self._last and chance > 0 else chance

    def influence(self, time: float) -> Floats:
        """The derivative of `at` by each row's weight. Their squares add up to Greenwood's variance."""
        counts = (self.times <= time) & (self._staying > 0)
        step = np.divide(1.0, self._staying, out=np.zeros(len(counts)), where=counts)
        return self.at(time) * (
            np.cumsum(step * self._hazard)[self._place] - step[self._place] * self._is_ended
        )
