"""The rows at risk at each event, and sums over them, with Efron's treatment of tied events.

Where d events tie, each is set against the rows at risk less a fraction 0, 1/d, 2/d... of the tied ones.
With the rows sorted, all sums over risk sets are running sums.
"""

from __future__ import annotations

import numpy as np

from statcv.base.arrays import Codes, Floats, Mask, Positions
from statcv.numerics.sorting import order_within


class RiskSets:
    """The ``rows`` that are at risk at some event: by stratum, latest first, and censored before events.

    The other rows say nothing of the coefficients. ``events`` has the positions of the events among ``rows``.
    With a ``start``, a row is at risk only after it. A ``block`` of rows shares no risk set with another, as
    a stratum does not, and ``starts`` has the position at which each block starts.
    """

    def __init__(self, time: Floats, event: Mask, strata: Codes, start: Floats | None = None) -> None:
        first_event = np.full(strata.max() + 1, np.inf)
        np.minimum.at(first_event, strata[event], time[event])
        rows = np.flatnonzero(time >= first_event[strata])
        rows = rows[order_within(strata[rows], -time[rows], event[rows])]
        is_first = np.diff(strata[rows], prepend=-1) != 0
        self._late: _LateEntry | None = None
        if start is not None and len(rows):
            first, beyond = _events_spanned(start[rows], time[rows], event[rows], strata[rows])
            rows, first, beyond = (each[first < beyond] for each in (rows, first, beyond))
            is_first = first >= np.append(0, np.maximum.accumulate(beyond)[:-1])
            self._late = _LateEntry(beyond, np.cumsum(is_first) - 1, np.flatnonzero(event[rows]))
        self.rows = rows
        self.time = time[rows]
        self.strata = strata[rows]
        self.events = np.flatnonzero(event[rows])
        self.starts = np.flatnonzero(is_first)
        self.block = np.cumsum(is_first) - 1
        moment = np.cumsum(is_first | (np.diff(self.time, prepend=np.inf) != 0))[self.events]
        is_new = np.diff(moment, prepend=0) != 0
        self._tie = np.cumsum(is_new) - 1
        self._tie_starts = np.flatnonzero(is_new)
        self.tied = np.bincount(self._tie)[self._tie]
        earlier = self._tie_starts[self._tie]
        first = self.events[earlier]
        fraction = (np.arange(len(self.events)) - earlier) / self.tied
        # Tied events end their risk set. So Efron's sum, which lacks a fraction of them, is a blend of the
        # running sums at the last of them and just before the first.
        self._last = first + self.tied - 1
        self._at_last = 1 - fraction
        self._before = np.maximum(first - 1, 0)
        self._at_before = fraction * ~is_first[first]

    def of_tie(self, values: Floats) -> Floats:
        """Return, for each event, the sum of ``values`` over the events tied with it, along the last axis."""
        return np.add.reduceat(values, self._tie_starts, axis=-1).take(self._tie, axis=-1)

    def over_rows(self, values: Floats) -> Floats:
        """Return, for each event, the sum of the rows' ``values`` over its risk set."""
        running = _running(values, self.block)
        sums = running.take(self._last, axis=-1)
        before = running.take(self._before, axis=-1)
        sums *= self._at_last
        before *= self._at_before
        sums += before
        if self._late is not None:
            sums -= self._late.not_yet_entered(values)
        return sums

    def over_whole_sets(self, values: Floats) -> Floats:
        """Return the same sums with all the tied events in each, as Breslow has them."""
        sums = _running(values, self.block).take(self._last, axis=-1)
        if self._late is not None:
            sums -= self._late.not_yet_entered(values)
        return sums

    def over_events(self, values: Floats, is_whole: bool = False) -> Floats:
        """Return, for each row, the sum of the events' ``values`` over the risk sets that it is in.

        If the sets are taken whole, a tied event is wholly in those of the others.
        """
        placed = np.zeros((*values.shape[:-1], len(self.rows)))
        for row, own in zip(np.atleast_2d(placed), np.atleast_2d(values), strict=True):
            if is_whole:
                np.add.at(row, self._last, own)
            else:
                np.add.at(row, self._last, own * self._at_last)
                np.add.at(row, self._before, own * self._at_before)
        sums = _running(placed[..., ::-1], self.block[::-1])[..., ::-1]
        if self._late is not None:
            sums -= self._late.before_entry(values)
        return sums


def _events_spanned(start: Floats, stop: Floats, event: Mask, strata: Codes) -> tuple[Positions, Positions]:
    """Return the range of the events at which each sorted row is at risk: its first, and the one beyond."""
    times = np.unique(stop[event])
    by_stratum = strata * np.int64(len(times) + 1)
    stop_keys, start_keys = (by_stratum - np.searchsorted(times, each, "right") for each in (stop, start))
    return np.searchsorted(stop_keys[event], stop_keys), np.searchsorted(stop_keys[event], start_keys)


class _LateEntry:
    """What running sums count too much, where the events from ``beyond`` on come before a row's entry."""

    def __init__(self, beyond: Positions, block: Codes, events: Positions) -> None:
        self._block = block
        self._event_block = block[events]
        self._by_entry = np.argsort(beyond, kind="stable")  # This keeps each block in its place.
        self._last_absent = np.searchsorted(beyond[self._by_entry], np.arange(len(events)), "right") - 1
        self._has_absent = (self._last_absent >= 0) & (block[self._last_absent] == self._event_block)
        self._first_missed = np.minimum(beyond, len(events) - 1)
        self._has_missed = (beyond < len(events)) & (self._event_block[self._first_missed] == block)

    def not_yet_entered(self, values: Floats) -> Floats:
        """Return, for each event, the sum of ``values`` over the rows of its block that enter later."""
        running = _running(values.take(self._by_entry, axis=-1), self._block)
        return running.take(self._last_absent, axis=-1) * self._has_absent

    def before_entry(self, values: Floats) -> Floats:
        """Return, for each row, the sum of ``values`` over the events of its block before its entry."""
        running = _running(values[..., ::-1], self._event_block[::-1])[..., ::-1]
        return running.take(self._first_missed, axis=-1) * self._has_missed


def _running(values: Floats, block: Codes) -> Floats:
    """Cumulative sums along the last axis that start again in each block.

    Subtracting the earlier blocks from one long sum would lose the small risk sets to rounding.
    """
    if block[0] == block[-1]:
        return np.cumsum(values, axis=-1)
    sums = values.copy()
    reach = 1
    while (is_same := block[reach:] == block[:-reach]).any():
        sums[..., reach:] += sums[..., :-reach] * is_same
        reach *= 2
    return sums
