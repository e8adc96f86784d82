"""The chance of one cause of an event by some times, where other causes compete with it."""

from __future__ import annotations

import numpy as np

from statcv.base.arrays import CACHE_CELLS, Floats, Mask, Positions


def cumulative_incidence(relative: Floats, jumps: Floats, reached: Positions) -> Floats:
    """Return each row's chance of the first cause, after each number of times that is ``reached``.

    A row's hazard of a cause at a time is its ``relative`` hazard (causes by rows) times the baseline's jump
    (times by causes). The chance of no event yet is their product limit. Hazards that would add up to more
    than 1 are scaled down, so that no chance leaves the range from 0 to 1.
    """
    found = np.zeros((len(reached), relative.shape[1]))
    order = np.argsort(reached)
    width = CACHE_CELLS // 32
    for first in range(0, relative.shape[1], width):
        rows = slice(first, first + width)
        walk = _Walk(np.ascontiguousarray(relative[:, rows]))
        done = 0
        for place in order:
            walk.through(jumps[done : reached[place]])
            done = reached[place]
            found[place, rows] = walk.incidence
    return np.minimum(found.T, 1.0)


class _Walk:
    """Some rows' chances of no event yet and of the first cause, as time passes."""

    def __init__(self, relative: Floats) -> None:
        self.relative = relative
        self.free = np.ones(relative.shape[1])
        self.incidence = np.zeros(relative.shape[1])

    def through(self, jumps: Floats) -> None:
        step = max(CACHE_CELLS // len(self.free), 1)
        greatest = self.relative.max(axis=1)
        for first in range(0, len(jumps), step):
            some = jumps[first : first + step]
            hazards = some @ self.relative
            excess = np.maximum(hazards, 1.0) if (some @ greatest).max() > 1 else None
            if excess is not None:
                hazards /= excess
            free = np.empty((len(some) + 1, len(self.free)))
            free[0] = self.free
            np.subtract(1.0, hazards, out=free[1:])
            np.multiply.accumulate(free, out=free)
            self.free = free[-1]
            before = free[:-1] if excess is None else free[:-1] / excess
            self.incidence += self.relative[0] * (some[:, 0] @ before)


def aalen_johansen(time: Floats, event: Mask, is_other: Mask, weights: Floats) -> tuple[Floats, Floats]:
    """Return the distinct times, and the share of the rows that has had the ``event`` by each.

    A row that ``is_other`` ended by another cause, and so never will.
    """
    times, place = np.unique(time, return_inverse=True)
    at_risk = np.cumsum(np.bincount(place, weights)[::-1])[::-1]
    at_risk = np.where(at_risk > 0, at_risk, np.inf)
    own, other = (np.bincount(place, weights * each) / at_risk for each in (event, is_other))
    free = np.append(1.0, np.cumprod(1 - own - other)[:-1])
    return times, np.cumsum(free * own)
