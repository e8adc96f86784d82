"""Intervals and p-values from a `StandardError`."""

from __future__ import annotations

import math

import numpy as np

from statcv.base.arrays import Floats
from statcv.numerics.variance import StandardError

Interval = tuple[float, float]


def _t_quantile(spread: StandardError, level: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(spread.df, (1 + level) / 2))


def symmetric(spread: StandardError, level: float) -> Interval:
    half = _t_quantile(spread, level) * spread.se
    return spread.mean - half, spread.mean + half


def hall(spread: StandardError, level: float) -> Interval:
    """Return the interval with Hall's correction for the skewness of the losses."""
    if not abs(spread.skewness) > 1e-6:
        return symmetric(spread, level)
    a, t = spread.skewness / (3 * math.sqrt(spread.units)), _t_quantile(spread, level)

    def h(x: float) -> float:
        return (math.cbrt(1 + 3 * a * (x - a / 2)) - 1) / a

    return spread.mean - spread.se * h(t), spread.mean - spread.se * h(-t)


def wilson(spread: StandardError, level: float) -> Interval:
    """Return Wilson's interval for a rate, for the number of rows that would give its standard error."""
    if math.isnan(spread.se):
        return math.nan, math.nan
    rate, t = min(max(spread.mean, 0.0), 1.0), _t_quantile(spread, level)
    rows = rate * (1 - rate) / spread.se**2 if spread.se > 0 and 0 < rate < 1 else spread.units
    centre = rate + t * t / (2 * rows)
    half = t * math.sqrt(rate * (1 - rate) / rows + t * t / (4 * rows * rows))
    return (centre - half) / (1 + t * t / rows), (centre + half) / (1 + t * t / rows)


def p_value(spread: StandardError) -> float:
    """Return the two-sided p-value for a true mean of zero, or NaN if there is no standard error."""
    from scipy.special import stdtr

    return float(2 * stdtr(spread.df, -abs(spread.mean) / spread.se)) if spread.se > 0 else math.nan


def holm(p_values: Floats) -> Floats:
    """Adjust p-values by Holm's method. A NaN counts towards the number of tests, and stays NaN."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return np.minimum(adjusted, 1.0)
