"""Histograms of training columns, against which new rows are compared without keeping any training row.

A histogram is made from counts of rounded values. Such counts add up over any parts of the rows, so a Dask
DataFrame gives the same histogram as the same rows in memory.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats
from statcv.data.column import Column

ValueCounts = Mapping[Any, float]
"""The number of observations of each level, or of each rounded amount."""

_BINS = 10
_MOST_LEVELS_APART = 20
"""Rarer levels than these share a bin, since each nearly empty bin adds noise to a comparison."""
_STEPS = 256
"""A rounded amount is a whole number of this many parts of a power of two, and so is within 1%."""


@dataclass(frozen=True)
class LevelHistogram:
    """The number of training observations that have each level of a column."""

    levels: tuple[Any, ...]
    counts: tuple[float, ...]

    def binned(self, column: Column) -> tuple[Floats, Floats]:
        """Return the training and the new counts in each bin. The last bin holds all new levels."""
        new = count_levels(column)
        known = np.array([new.pop(level, 0.0) for level in self.levels])
        rank = np.argsort(np.argsort(np.negative(self.counts), kind="stable"))
        bins = np.minimum(rank, _MOST_LEVELS_APART)
        training = np.append(np.bincount(bins, self.counts), 0.0)
        return training, np.append(np.bincount(bins, known), sum(new.values()))

    def count_outside(self, column: Column) -> float:
        """Count the new rows that have a level which the training rows lack."""
        return float(self.binned(column)[1][-1])


@dataclass(frozen=True)
class Landmarks:
    """Some percentiles of a column's values. Zeros are left out, since they are the same in any units."""

    first: float
    tenth: float
    median: float
    ninetieth: float
    ninety_ninth: float
    small: float
    """The lower quartile of the absolute values."""

    @classmethod
    def of(cls, values: Floats, counts: Floats) -> Landmarks | None:
        """Find the landmarks of some values that occur so many times each, or None if all are zero."""
        counts = counts[values != 0]
        values = values[values != 0]
        if not len(values):
            return None
        (small,) = _quantiles(np.abs(values), counts, [0.25])
        first, tenth, median, ninetieth, last = _quantiles(values, counts, [0.01, 0.1, 0.5, 0.9, 0.99])
        return cls(first, tenth, median, ninetieth, last, small)


@dataclass(frozen=True)
class AmountHistogram:
    """The training observations in about ten equally full bins of numbers, dates or durations."""

    low: float
    high: float
    """The range of the training rows, with dates as days."""
    edges: tuple[float, ...]
    """Where each bin but the first begins, measured from the point of that range which is nearest to zero."""
    counts: tuple[float, ...]
    landmarks: Landmarks | None

    @property
    def starts(self) -> Floats:
        """About the least value in each bin."""
        edges = np.add(self.edges, _origin(self.low, self.high))
        return np.clip(np.append(self.low, edges), self.low, self.high)

    @property
    def has_few_values(self) -> bool:
        """Whether the last bin is one value, as each is where a column has only a few."""
        return len(self.counts) < 3 or bool(len(self.counts) < _BINS and self.starts[-1] == self.high)

    @property
    def median(self) -> float:
        """The start of the bin that holds the middle row, or of the next if that is nearer to it."""
        before = np.cumsum(self.counts) - self.counts
        half = sum(self.counts) / 2
        if len(self.counts) == _BINS:
            return float(self.starts[np.abs(before - half).argmin()])
        return float(self.starts[np.searchsorted(before, half, side="right") - 1])

    def binned(self, column: Column) -> tuple[Floats, Floats]:
        """Return the training and the new counts in each bin. The outer bins have no ends."""
        distances = column.amounts[~column.missing] - _origin(self.low, self.high)
        bins = np.searchsorted(self.edges, distances, side="right")
        return np.array(self.counts), np.bincount(bins, minlength=len(self.counts)).astype(float)

    def count_outside(self, column: Column) -> float:
        """Count the new rows that lie beyond the range of the training rows."""
        return float(np.count_nonzero((column.amounts < self.low) | (column.amounts > self.high)))


Histogram = LevelHistogram | AmountHistogram


@dataclass(frozen=True)
class Binning:
    """How one column is counted: as amounts that lie within ``limits``, or without those as levels."""

    limits: tuple[float, float] | None = None

    def count(self, column: Column, frequencies: Floats | None = None) -> dict[Any, float]:
        """Count some training rows, each of which stands for one observation or for its frequency."""
        if self.limits is None:
            return count_levels(column, frequencies)
        mantissa, exponent = np.frexp(column.amounts - _origin(*self.limits))
        rounded = np.ldexp(np.floor(mantissa * _STEPS) / _STEPS, exponent)
        return _value_counts(pd.Series(rounded), frequencies)

    def histogram(self, counted: ValueCounts) -> Histogram:
        """Make the histogram from the counts of all the training rows."""
        if self.limits is None:
            levels = tuple(sorted(counted, key=str))
            return LevelHistogram(levels, tuple(counted[level] for level in levels))
        distances = np.array(sorted(counted))
        counts = np.array([counted[distance] for distance in distances])
        bins = np.arange(len(distances))
        if len(distances) > _BINS:  # equal values share the bin in which their middle falls
            bins = np.floor(_BINS * (np.cumsum(counts) - counts / 2) / counts.sum())
        _, starts = np.unique(bins, return_index=True)
        low, high = self.limits
        return AmountHistogram(
            low=low,
            high=high,
            edges=tuple(distances[starts[1:]].tolist()),
            counts=tuple(np.add.reduceat(counts, starts).tolist()),
            landmarks=Landmarks.of(distances + _origin(low, high), counts),
        )


def count_levels(column: Column, frequencies: Floats | None = None) -> dict[Any, float]:
    """Count the observations of each distinct value of a column."""
    return _value_counts(column.values, frequencies)


def _value_counts(values: pd.Series, frequencies: Floats | None) -> dict[Any, float]:
    codes, distinct = pd.factorize(values)
    counts = np.bincount(codes + 1, frequencies, len(distinct) + 1)[1:]  # the first counts the gaps
    return dict(zip(distinct.tolist(), counts.astype(float).tolist(), strict=True))


def _origin(low: float, high: float) -> float:
    """Return the point of a range that is nearest to zero. Years or dates would else all round alike."""
    return min(max(0.0, low), high)


def _quantiles(values: Floats, counts: Floats, shares: list[float]) -> list[float]:
    order = np.argsort(values)
    reached = np.cumsum(counts[order])
    return values[order[np.searchsorted(reached, np.multiply(shares, reached[-1]))]].tolist()
