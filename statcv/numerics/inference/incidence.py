"""The chance of one cause of an event by some times, where other causes compete with it."""

from __future__ import annotations

import math
from itertools import combinations_with_replacement

import numpy as np

from statcv.base.arrays import Floats, Mask, Positions

_BLOCKS = 32
_ROWS_AT_ONCE = 8192
_FEW_STEPS = 64
_DEGREE = 7
_SMALL_HAZARD = 0.15
"""Over a block of times in which a row has no more hazard than this, its series is right to 1e-11."""
_HUGE_HAZARD = 1e6


def cumulative_incidence(relative: Floats, jumps: Floats, reached: Positions) -> Floats:
    """Return each row's chance of the first cause, after each number of times that is ``reached``.

    A row's hazard of a cause at a time is its ``relative`` hazard (causes by rows) times the baseline's jump
    (times by causes). The chance of no event yet is their product limit. Hazards that would add up to more
    than 1 are scaled down, so that no chance leaves the range from 0 to 1.
    """
    found = np.zeros((len(reached), relative.shape[1]))
    for first in range(0, relative.shape[1], _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        free: Floats | float = 1.0
        incidence: Floats | float = 0.0
        done = 0
        for place in np.argsort(reached):
            stays_free, gain = _through(jumps[done : reached[place]], relative[:, rows])
            found[place, rows] = incidence = incidence + free * gain
            free = free * stays_free
            done = reached[place]
    return np.minimum(found.T, 1.0)


def _through(jumps: Floats, relative: Floats) -> tuple[Floats, Floats]:
    """Return the chances that rows which are free before some times stay so, or have the first cause.

    To step through every time for every row would take their product. So the times go in blocks, over each
    of which most rows' chances are a short series in their relative hazards. The others are stepped through.
    """
    if len(jumps) <= _FEW_STEPS:
        hazards = jumps @ relative
        excess = np.maximum(hazards, 1.0)
        return _chained(1 - hazards / excess, np.outer(jumps[:, 0], relative[0]) / excess)
    size = max(math.ceil(len(jumps) / _BLOCKS), _FEW_STEPS // 2)
    blocks = np.pad(jumps, [(0, -len(jumps) % size), (0, 0)]).reshape(-1, size, len(relative))
    stays_free, gains, is_right = _by_series(blocks, relative)
    for place in np.flatnonzero(~is_right.all(axis=1)):
        rows = np.flatnonzero(~is_right[place])
        stays_free[place, rows], gains[place, rows] = _through(blocks[place], relative[:, rows])
    return _chained(stays_free, gains)


def _chained(stays_free: Floats, gains: Floats) -> tuple[Floats, Floats]:
    """Join the chances of some steps, which are the rows of both tables."""
    free = np.ones(gains.shape[1])
    incidence = np.zeros(gains.shape[1])
    for stays, gain in zip(stays_free, gains, strict=True):
        incidence += free * gain
        free *= stays
    return free, incidence


def _by_series(blocks: Floats, relative: Floats) -> tuple[Floats, Floats, Mask]:
    """Return the two chances of `_through` for each block and row, and whether their series are right."""
    causes = len(relative)
    shape = (len(blocks), relative.shape[1])
    if math.comb(_DEGREE + causes, causes) > 10 * blocks.shape[1]:  # With many causes, stepping is quicker.
        return np.empty(shape), np.empty(shape), np.zeros(shape, dtype=bool)
    totals = blocks.sum(axis=(0, 1))
    blocks = blocks / np.where(totals > 0, totals, 1.0)
    relative = relative * totals[:, None]
    is_right = (blocks.sum(axis=1) @ relative <= _SMALL_HAZARD) & (relative.max(axis=0) < _HUGE_HAZARD)
    relative = np.minimum(relative, _HUGE_HAZARD)

    # A power names the causes whose relative hazards it multiplies. Its coefficient in the product limit,
    # before each time of a block and after the last, is a running sum of those of the powers below it.
    coefficients: dict[tuple[int, ...], Floats] = {(): np.ones((len(blocks), blocks.shape[1] + 1))}
    powers: dict[tuple[int, ...], Floats] = {(): np.ones(shape[1])}
    for degree in range(1, _DEGREE + 1):
        for power in combinations_with_replacement(range(causes), degree):
            steps = np.zeros(coefficients[()].shape)
            for cause in set(power):
                place = power.index(cause)
                steps[:, 1:] -= blocks[:, :, cause] * coefficients[power[:place] + power[place + 1 :]][:, :-1]
            coefficients[power] = steps.cumsum(axis=1)
            powers[power] = powers[power[1:]] * relative[power[0]]
    table = np.array(list(coefficients.values()))
    values = np.array(list(powers.values()))
    gains = np.einsum("pbt,bt->bp", table[:, :, :-1], blocks[:, :, 0]) @ values * relative[0]
    return table[:, :, -1].T @ values, gains, is_right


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
