"""Standard errors of cross-validated estimates, computed from the losses of the held-out rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from statcv.base.arrays import Codes, Floats, constant, excess_by_code

_LARGEST_SHARE = 0.9
ROUNDING = 1e-13
_MOST_PERSISTENCE = 0.97

Squares = Callable[[Floats], Any]
"""The sum of squares of a vector, or that of the difference between each two rows of a matrix."""
SerialVariance = Callable[[Floats, Squares], tuple[Any, float]]


@dataclass(frozen=True)
class StandardError:
    """A weighted mean of losses, with its standard error, degrees of freedom and skewness."""

    mean: float
    se: float
    df: float
    skewness: float = 0.0
    units: float = 0.0
    tail_df: float = math.inf
    """Satterthwaite's degrees of freedom, which are few where a few units make most of the variance."""


class Clusters:
    """The held-out entries of one repeat: their weights, which sum to 1, and their independent units.

    ``codes`` is None where each entry is its own unit. Units that are consecutive times have a ``serial``
    estimate of variance. In a table of counts, each code in increasing order stands for ``copies``
    identical units.
    """

    def __init__(
        self,
        entries: slice,
        weights: Floats,
        codes: Codes | None,
        serial: SerialVariance | None,
        copies: Floats | None = None,
    ) -> None:
        self.entries = entries
        self.weights = weights
        self.serial = serial
        self.codes = None if codes is None else _numbered(codes)
        ones = constant(1.0, len(weights))
        totals = self._by_unit(ones, level=0.0)  # Each unit's weight is its weighted sum of ones.
        self.counted = slice(None) if totals.all() else totals > 0
        totals = totals[self.counted]
        self.copies = None if copies is None else copies[self.counted]
        each = totals if self.copies is None else totals / self.copies
        self.count = len(totals) if self.copies is None else int(self.copies.sum())
        self.jackknife = 1 / np.maximum(1 - each, 1e-12) / (1 if self.copies is None else self.copies)
        self.df = 1 / float(totals @ each) - 1

    def _by_unit(self, values: Floats, level: float) -> Floats:
        """Return for each unit the weighted sum of what its entries' ``values`` have above a ``level``."""
        if self.codes is None:
            return self.weights * (values - level)
        return excess_by_code(self.codes, self.weights, values, level)

    def influences(self, loss: Floats, mean: float) -> Floats:
        """Return the amount by which the mean falls when each unit is left out."""
        return self._by_unit(loss[self.entries], mean)[self.counted] * self.jackknife

    def spread(self, loss: Floats) -> StandardError:
        mean = float(self.weights @ loss[self.entries])
        if self.count < 2 or not math.isfinite(mean):
            return StandardError(mean, math.nan, math.nan)
        u = self.influences(loss, mean)
        low = float(u.min())
        high = float(u.max())
        if high - low <= ROUNDING * abs(mean) / self.count:
            return StandardError(mean, 0.0, self.df, 0.0, self.count)
        scale = max(high, -low)  # so that squares and cubes neither overflow nor vanish
        u /= scale
        variance, df = self.variance(u, lambda values: float(values @ values))
        return StandardError(mean, scale * math.sqrt(variance), df, *self._shape(u))

    def variance(self, u: Floats, squares: Squares) -> tuple[Any, float]:
        """Return the jackknife variance from the units' influences, and its degrees of freedom."""
        u = u if self.copies is None else u * np.sqrt(self.copies)
        total, df = (squares(u), self.df) if self.serial is None else self.serial(u, squares)
        return total * (self.count - 1) / self.count, df

    def _shape(self, u: Floats) -> tuple[float, float, float]:
        """Return the skewness of the influences, their number, and Satterthwaite's degrees of freedom."""
        centred = u - (u.sum() if self.copies is None else u @ self.copies) / self.count
        squares = centred * centred
        counted = squares if self.copies is None else squares * self.copies
        second, third, fourth = (
            float(x) / self.count for x in (counted.sum(), counted @ centred, counted @ squares)
        )
        return shape(second, third, fourth, self.count)


def _numbered(codes: Codes) -> Codes:
    """Number the distinct codes from 0 in order. Codes that are so already need no copy."""
    if len(codes) and codes.min() == 0 and codes.max() < len(codes) and np.bincount(codes).all():
        return codes
    return np.unique(codes, return_inverse=True)[1]


def spreads_by_segment(loss: Floats, weights: Floats, segments: Codes) -> list[StandardError]:
    """Return what `Clusters.spread` gives in each segment, for units with these mean losses and weights.

    A segment whose units do not vary has a standard error of NaN.
    """

    def total(values: Floats) -> Floats:
        return np.bincount(segments, values)

    counts = np.bincount(segments)
    weights = weights / total(weights)[segments]
    means = total(weights * loss)
    u = weights * (loss - means[segments]) / np.maximum(1 - weights, 1e-12)
    errors = np.sqrt(total(u * u) * (counts - 1) / counts)
    u = (u - (total(u) / counts)[segments]) / errors[segments]
    second, third, fourth = (total(power) / counts for power in (u * u, u * u * u, (u * u) ** 2))
    does_vary = errors * np.sqrt(second) > 1e3 * ROUNDING * np.abs(means)
    errors[~does_vary] = np.nan
    df = 1 / total(weights**2) - 1
    found = []
    for mean, se, own_df, *moments in np.column_stack(
        [means, errors, df, second, third, fourth, counts]
    ).tolist():
        if se > 0:
            found.append(StandardError(mean, se, own_df, *shape(*moments)))
        else:
            found.append(StandardError(mean, se, own_df))
    return found


def shape(second: float, third: float, fourth: float, count: int) -> tuple[float, float, float]:
    """Return the last three fields of a `StandardError`, from the central moments of the influences."""
    return third / second**1.5, count, 2 * count / max(fourth / second**2 - 1, 1e-12)


def squared_distances(table: Floats) -> Floats:
    """Return the sum of squares of the difference between each two rows, from one cross product."""
    products = table @ table.T
    return np.maximum(np.add.outer(np.diag(products), np.diag(products)) - 2 * products, 0.0)


def distances(table: Floats) -> Floats:
    """Return the distance between each two rows, from one cross product, however unlike their sizes are."""
    table = table - table[np.abs(table).max(axis=1).argmin()]
    sizes = np.maximum(np.abs(table).max(axis=1), 1e-300)
    table /= sizes[:, None]
    products = table @ table.T
    larger = np.maximum.outer(sizes, sizes)
    share = sizes[:, None] / larger
    own = share**2 * np.diag(products)[:, None]
    return larger * np.sqrt(np.maximum(own + own.T - 2 * share * share.T * products, 0.0))


def _lowest_frequencies(u: Floats, fewest: int = 1) -> Floats:
    from scipy.fft import dct

    times = u.shape[-1]
    count = min(max(fewest, int(0.4 * times ** (2 / 3))), times - 1)
    return dct(u, norm="ortho")[..., 1 : count + 1] * math.sqrt(times / count)


def cosine_variance(u: Floats, squares: Squares) -> tuple[Any, float]:
    """Estimate the variance of a sum of serially dependent terms, and its degrees of freedom.

    This is the equal-weighted cosine estimate of Lazarus, Lewis, Stock and Watson: the mean power
    at the lowest frequencies. Unlike Newey and West's, it comes with an exact t reference.
    """
    low = _lowest_frequencies(u)
    return squares(low), low.shape[-1]


def whitened_cosine_variance(
    u: Floats, squares: Squares, fewest: int = 1, most_persistence: float = _MOST_PERSISTENCE
) -> tuple[Any, float]:
    """Return the cosine estimate, with each frequency's power raised to what an AR(1) would have at zero.

    Persistent terms have less power even at the lowest frequencies than at zero, where it is wanted.
    """
    low = _lowest_frequencies(u, fewest)
    times = u.shape[-1]
    r = np.maximum(1 - squares(np.diff(u)) / np.maximum(2 * squares(u), 1e-300), 0.0)
    r = np.minimum(r * (1 + 4 / times), most_persistence)  # a sample's autocorrelation is biased downwards
    sines = np.sin(np.pi * np.arange(1, low.shape[-1] + 1) / (2 * times))
    return squares(low) + 4 * r / (1 - r) ** 2 * squares(low * sines), low.shape[-1]


def bounded_cosine_variance(u: Floats, squares: Squares) -> tuple[Any, float]:
    """Return the whitened cosine estimate, with no more persistence than so many times can show.

    T times with an autocorrelation r are worth T (1 - r) / (1 + r) independent ones, and it takes two to show
    any variance. A few times that merely drift look as persistent as a random walk, and without this bound no
    difference could be found among them. Two frequencies are used for the same reason.
    """
    times = u.shape[-1]
    most_persistence = min((times - 2) / (times + 2), _MOST_PERSISTENCE)
    return whitened_cosine_variance(u, squares, 2, most_persistence)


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
        average([part.tail_df for part in parts]),
    )


def between_rows(losses: Floats, repeats: Sequence[Clusters]) -> tuple[Floats, float]:
    """Return the variance of the mean difference between each two rows, and its degrees of freedom."""
    total = np.zeros((len(losses), len(losses)))
    df = 0.0
    for units in repeats:
        u = np.array([units.influences(loss, float(units.weights @ loss[units.entries])) for loss in losses])
        variances, own_df = units.variance(u, squared_distances)
        total = total + variances
        df = df + own_df
    return total / len(repeats), df / len(repeats)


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
