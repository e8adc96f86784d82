"""Standard errors of cross-validated estimates, computed from the losses of the held-out rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from statcv.base.arrays import Codes, Floats

_LARGEST_SHARE = 0.9
_ROUNDING = 1e-13


@dataclass(frozen=True)
class StandardError:
    """A weighted mean of losses, with its standard error, degrees of freedom and skewness."""

    mean: float
    se: float
    df: float
    skewness: float = 0.0
    units: float = 0.0


class Clusters:
    """The held-out entries of one repeat: their weights, which sum to 1, and their independent units.

    ``codes`` is None where each entry is its own unit. ``serial`` units are consecutive times. In a table
    of counts, each code in increasing order stands for ``copies`` identical units.
    """

    def __init__(
        self, entries: slice, weights: Floats, codes: Codes | None, serial: bool, copies: Floats | None = None
    ) -> None:
        self.entries, self.weights, self.serial = entries, weights, serial
        self.codes = None if codes is None else np.unique(codes, return_inverse=True)[1]
        totals = self._by_unit(weights)
        self.counted = slice(None) if totals.all() else totals > 0
        totals, self.copies = totals[self.counted], None if copies is None else copies[self.counted]
        each = totals if self.copies is None else totals / self.copies
        self.count = len(totals) if self.copies is None else int(self.copies.sum())
        self.jackknife = 1 / np.maximum(1 - each, 1e-12) / (1 if self.copies is None else self.copies)
        self.df = 1 / float(totals @ each) - 1

    def _by_unit(self, values: Floats) -> Floats:
        return values if self.codes is None else np.bincount(self.codes, values)

    def influences(self, loss: Floats, mean: float) -> Floats:
        """Return the amount by which the mean falls when each unit is left out."""
        return self._by_unit(self.weights * (loss[self.entries] - mean))[self.counted] * self.jackknife

    def spread(self, loss: Floats) -> StandardError:
        mean = float(self.weights @ loss[self.entries])
        if self.count < 2 or not math.isfinite(mean):
            return StandardError(mean, math.nan, math.nan)
        u = self.influences(loss, mean)
        low, high = float(u.min()), float(u.max())
        if high - low <= _ROUNDING * abs(mean) / self.count:
            return StandardError(mean, 0.0, self.df, 0.0, self.count)
        scale = max(high, -low)  # so that squares and cubes neither overflow nor vanish
        u /= scale
        squares = float((u if self.copies is None else u * self.copies) @ u)
        variance, df = _serial_variance(u) if self.serial else (squares, self.df)
        se = scale * math.sqrt(variance * (self.count - 1) / self.count)
        return StandardError(mean, se, df, _skewness(u, self.copies), self.count)


def _skewness(values: Floats, copies: Floats | None) -> float:
    centred = values - np.average(values, weights=copies)
    squares = centred * centred
    return float(np.average(squares * centred, weights=copies) / np.average(squares, weights=copies) ** 1.5)


def _serial_variance(u: Floats) -> tuple[float, float]:
    """Estimate the variance of a sum of serially dependent terms, and its degrees of freedom.

    This is the equal-weighted cosine estimate of Lazarus, Lewis, Stock and Watson: the mean power
    at the lowest frequencies. Unlike Newey and West's, it comes with an exact t reference.
    """
    from scipy.fft import dct

    count = max(1, int(0.4 * len(u) ** (2 / 3)))
    low = dct(u, norm="ortho")[1 : count + 1]
    return len(u) * float(low @ low) / count, count


def dependence_factor(n: float, size: float) -> float:
    """Return c = (n + P) / (n - P), which inflates a variance because the folds share training rows."""
    size = min(size, _LARGEST_SHARE * n)
    return (n + size) / (n - size)


def spread(loss: Floats, repeats: Sequence[Clusters], factor: float) -> StandardError:
    """Return the mean loss and its standard error. Repeats share rows, so their variances are averaged."""
    parts = [units.spread(loss) for units in repeats]

    def average(values: list[float]) -> float:
        return sum(values) / len(values)

    return StandardError(
        average([part.mean for part in parts]),
        math.sqrt(factor / len(parts)) * math.hypot(*(part.se for part in parts)),
        average([part.df for part in parts]),
        average([part.skewness for part in parts]),
        average([part.units for part in parts]),
    )


def corrected_over_folds(values: Floats, test_to_train: float) -> StandardError:
    """Return the standard error of a mean over folds, with Nadeau and Bengio's correction."""
    variance = values.var(ddof=1) * (1 / len(values) + test_to_train)
    return StandardError(float(values.mean()), math.sqrt(variance), len(values) - 1)


def jackknife(estimate: float, replicates: Floats, factor: float) -> StandardError:
    """Return the jackknife standard error, from the estimates that leave out each block of rows in turn."""
    if len(replicates) < 2:
        return StandardError(estimate, math.nan, math.nan)
    return StandardError(
        estimate, math.sqrt(factor * (len(replicates) - 1) * replicates.var()), len(replicates) - 1
    )
