"""The pairs of Harrell's C index, counted for every row in time proportional to n log n.

A pair is comparable if one row's event is known to come first: the other row lasts longer, or is censored at
that very time. It is concordant if the first row has the higher risk, and counts half if the risks are equal.
"""

from __future__ import annotations

import numpy as np

from statcv.base.arrays import Codes, Floats, Mask, Positions
from statcv.numerics.sorting import order_within

_TIE = 1e-10
"""Risk scores that differ by less than this are equal, so that rounding error breaks no tie."""


class Pairs:
    """The comparable pairs within each ``group``. A pair weighs the product of its rows' ``weights``."""

    def __init__(self, time: Floats, event: Mask, risk: Floats, weights: Floats, group: Codes) -> None:
        self.order = order_within(group, time, ~event)
        time, event, risk, weights, group = (each[self.order] for each in (time, event, risk, weights, group))
        self.event = event
        self.weights = weights
        is_new_group = np.diff(group) != 0
        self.group_start, self.group_stop = _runs(is_new_group)
        self.tie_start, self.tie_stop = _runs(is_new_group | (np.diff(time) != 0) | np.diff(event))
        by_risk = order_within(group, risk)
        self.ranks = np.empty(len(risk), dtype=np.intp)
        ranks = np.cumsum(np.append(0, np.diff(risk[by_risk]) > _TIE))
        self.ranks[by_risk] = ranks - ranks[self.group_start]

    def as_earlier(self) -> Floats:
        """Return, for each row, the weights of the concordant and of the comparable rows that outlast it."""
        found = np.zeros((2, len(self.order)))
        own = np.flatnonzero(self.event)
        found[:, self.order[own]] = _below(
            self.ranks, self.weights, self.ranks[own], self.tie_stop[own], self.group_stop[own]
        )
        return found

    def as_later(self) -> Floats:
        """Return, for each row, the weights of the concordant and comparable events that it outlasts."""
        found = np.empty((2, len(self.order)))
        ranks = self.ranks.max() - self.ranks
        found[:, self.order] = _below(
            ranks, self.weights * self.event, ranks, self.group_start, self.tie_start
        )
        return found


def _runs(is_new: Mask) -> tuple[Positions, Positions]:
    """Where each row's run starts and stops, given which rows after the first begin a new one."""
    edges = np.flatnonzero(np.r_[True, is_new, True])
    run = np.cumsum(np.append(0, is_new))
    return edges[run], edges[run + 1]


def _below(ranks: Codes, weights: Floats, limits: Codes, start: Positions, stop: Positions) -> Floats:
    """Return, for each stretch of rows, the weight below its limit and the weight of all.

    Rows that tie with the limit count half.

    The rows are parted by one binary digit of their ranks at a time, highest first, keeping their order. The
    rows of a stretch that agree with its limit so far then stay next to each other.
    """
    ends = np.array([start, stop])
    below = np.zeros(len(limits))
    total = _sums(weights, ends)
    for digit in reversed(range(int(ranks.max()).bit_length())):
        is_low = (ranks & 1 << digit) == 0
        goes_high = (limits & 1 << digit) != 0
        order = np.concatenate([np.flatnonzero(is_low), np.flatnonzero(~is_low)])
        ranks = ranks.take(order)
        weights = weights.take(order)
        lows = _running(is_low, np.intp)
        low_ends = lows.take(ends)
        below += goes_high * _sums(weights[: lows[-1]], low_ends)
        ends = low_ends + goes_high * (lows[-1] + ends - 2 * low_ends)
    return np.array([below + _sums(weights, ends) / 2, total])


def _running(values: Floats | Mask, kind: type) -> Floats:
    """The sum of the values before each position, and then of all."""
    sums: Floats = np.zeros(len(values) + 1, kind)
    np.cumsum(values, out=sums[1:])
    return sums


def _sums(values: Floats, ends: Positions) -> Floats:
    """Sum the values in each stretch. ``ends`` has a row of starts and a row of stops."""
    before, through = _running(values, float).take(ends)
    return through - before


class PairsAtRisk:
    """The pairs of rows that enter late, in which the later row must have entered by the event's time.

    A censored twin that ends at a row's ``start``, and has minus its weight, takes the other pairs away.
    """

    def __init__(
        self, start: Floats, time: Floats, event: Mask, risk: Floats, weights: Floats, group: Codes
    ) -> None:
        self._count = len(time)
        self._pairs = Pairs(
            np.append(time, start),
            np.append(event, np.zeros_like(event)),
            np.tile(risk, 2),
            np.append(weights, -weights),
            np.tile(group, 2),
        )

    def as_earlier(self) -> Floats:
        return self._pairs.as_earlier()[:, : self._count]

    def as_later(self) -> Floats:
        found = self._pairs.as_later()
        return found[:, : self._count] - found[:, self._count :]
