"""Pool estimates whose true values differ, by REML random effects with Knapp and Hartung's interval."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

from statcv.base.arrays import Floats


class RandomEffects(NamedTuple):
    """The true values' mean with its interval, their standard deviation, and a new one's interval."""

    pooled: float
    lower: float
    upper: float
    tau: float
    new_lower: float
    new_upper: float


def random_effects(estimates: Floats, variances: Floats, level: float) -> RandomEffects:
    """Pool three or more ``estimates``, which have these sampling ``variances``."""
    count = len(estimates)
    between = _between_variance(estimates, variances)
    weights = 1 / (variances + between)
    mean = float(np.average(estimates, weights=weights))
    variance = float(np.average((estimates - mean) ** 2, weights=weights)) / (count - 1)
    reach = stdtrit(count - 1, (1 + level) / 2) * math.sqrt(variance)
    new_reach = stdtrit(count - 2, (1 + level) / 2) * math.sqrt(between + variance)
    return RandomEffects(
        mean, mean - reach, mean + reach, math.sqrt(between), mean - new_reach, mean + new_reach
    )


def _between_variance(estimates: Floats, variances: Floats) -> float:
    """Return the true values' variance at the highest peak of the restricted likelihood."""

    def weights_and_squares(between: float) -> tuple[Floats, Floats]:
        weights = 1 / (variances + between)
        return weights, (estimates - np.average(estimates, weights=weights)) ** 2

    def deviance(between: float) -> float:
        weights, squares = weights_and_squares(between)
        return float(weights @ squares - np.log(weights).sum() + np.log(weights.sum()))

    def slope(between: float) -> float:
        weights, squares = weights_and_squares(between)
        return float(weights.sum() - weights**2 @ (squares + 1 / weights.sum()))

    largest = 2 * (np.ptp(estimates) ** 2 + variances.max())
    grid = np.append(0.0, np.geomspace(variances.min() * 1e-4, largest, 60))
    is_rising = np.array([slope(each) > 0 for each in grid])
    turns = np.flatnonzero(~is_rising[:-1] & is_rising[1:])
    peaks = [brentq(slope, grid[turn], grid[turn + 1], xtol=1e-14 * grid[turn + 1]) for turn in turns]
    return float(min([0.0, *peaks], key=deviance))
