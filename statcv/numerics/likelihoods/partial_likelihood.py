"""Cox's partial likelihood, with Efron's treatment of tied events, strata, case weights and offsets.

Where d events tie, each is set against the rows at risk less a ``fraction`` 0, 1/d, 2/d... of the tied ones,
and takes their mean weight. With the rows sorted, all sums over risk sets are running sums.
"""

from __future__ import annotations

import math

import numpy as np

from statcv.base.arrays import CACHE_CELLS, Codes, Floats, Mask, Positions
from statcv.base.errors import FitError
from statcv.numerics.likelihoods.expansion import Expansion
from statcv.numerics.linear.basis import weighted_product
from statcv.numerics.newton import Objective
from statcv.numerics.sorting import order_within
from statcv.numerics.times import too_wide_a_range

_LEAST_RISK = 1e-250


class RiskSets:
    """The ``rows`` that are at risk at some event: by stratum, latest first, and censored before events.

    The other rows say nothing of the coefficients. ``events`` has the positions of the events among ``rows``.
    """

    def __init__(self, time: Floats, event: Mask, strata: Codes) -> None:
        first_event = np.full(strata.max() + 1, np.inf)
        np.minimum.at(first_event, strata[event], time[event])
        rows = np.flatnonzero(time >= first_event[strata])
        self.rows = rows[order_within(strata[rows], -time[rows], event[rows])]
        self.time = time[self.rows]
        self.strata = strata[self.rows]
        self.events = np.flatnonzero(event[self.rows])
        is_first = np.diff(self.strata, prepend=-1) != 0
        self.starts = np.flatnonzero(is_first)
        self.block = np.cumsum(is_first) - 1
        """Where each stratum with events starts, and the number of each row's stratum among those."""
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
        return np.add(sums, before, out=sums)

    def over_events(self, values: Floats) -> Floats:
        """Return, for each row, the sum of the events' ``values`` over the risk sets that it is in."""
        placed = np.zeros((*values.shape[:-1], len(self.rows)))
        for row, own in zip(np.atleast_2d(placed), np.atleast_2d(values), strict=True):
            np.add.at(row, self._last, own * self._at_last)
            np.add.at(row, self._before, own * self._at_before)
        return _running(placed[..., ::-1], self.block[::-1])[..., ::-1]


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


class PartialLikelihood(Objective):
    """Minus the log partial likelihood, as a mean over the events.

    A row's part in it depends on the other rows, so it is not a row likelihood, and shares only the search.
    The arrays are those of the risk sets' rows, in their order.
    """

    def __init__(self, sets: RiskSets, z: Floats, weights: Floats, offset: Floats | float) -> None:
        self.sets = sets
        self.z = np.ascontiguousarray(z.T)
        self.size = len(self.z)
        self.offset = offset
        self.total = float(weights[sets.events].sum())
        self.share = weights / self.total
        self.own = self.share[sets.events]
        self.mean_share = sets.of_tie(self.own) / sets.tied
        self._at: Floats | None = None

    def start(self) -> Floats:
        return np.zeros(len(self.z))

    def failure(self) -> FitError:
        return too_wide_a_range()

    def _move_to(self, parameters: Floats) -> None:
        """Each stratum's largest linear predictor, its ``top``, is taken out so that nothing overflows."""
        if parameters is not self._at:
            eta = parameters @ self.z + self.offset
            self._at = parameters
            self.top = np.maximum.reduceat(eta, self.sets.starts)[self.sets.block]
            self.eta = eta - self.top
            self.risk = self.share * np.exp(self.eta)
            self.at_risk = self.sets.over_rows(self.risk)

    def value(self, parameters: Floats) -> float:
        self._move_to(parameters)
        if not self.at_risk.min() > _LEAST_RISK:
            return math.inf
        return float(self.mean_share @ np.log(self.at_risk) - self.own @ self.eta[self.sets.events])

    def derivatives(self, parameters: Floats) -> tuple[Floats, Floats]:
        jumps, means = self._jumps_and_means(parameters)
        expected = self.risk * self.sets.over_events(jumps)
        hessian = weighted_product(self.z.T, expected, self.z.T)
        hessian -= weighted_product(means.T, self.mean_share, means.T)
        expected[self.sets.events] -= self.own
        return self.z @ expected, hessian

    def expansion(self, parameters: Floats, count: int) -> Expansion:
        """Expand the likelihood of all ``count`` rows as a Poisson one: events against those expected."""
        self._move_to(parameters)
        expected = self.total * self.risk * self.sets.over_events(self.mean_share / self.at_risk)
        linear, scores, information = np.zeros((3, count))
        linear[self.sets.rows] = parameters @ self.z
        information[self.sets.rows] = expected
        scores[self.sets.rows[self.sets.events]] = self.total * self.own
        return Expansion.of_one(linear, scores - information, information)

    def _jumps_and_means(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Each event's jump in the baseline hazard, and the mean of ``z`` in its risk set."""
        self._move_to(parameters)
        means = np.empty((len(self.z), len(self.at_risk)))
        step = max(CACHE_CELLS // len(self.risk), 1)
        for first in range(0, len(self.z), step):
            columns = slice(first, first + step)
            np.divide(self.sets.over_rows(self.z[columns] * self.risk), self.at_risk, out=means[columns])
        return self.mean_share / self.at_risk, means

    def log_jumps(self, parameters: Floats) -> Floats:
        """The log of each event's jump in the cumulative hazard of a row whose linear predictor is zero."""
        self._move_to(parameters)
        return np.log(self.mean_share / self.at_risk) - self.top[self.sets.events]

    def by_event(self, parameters: Floats) -> tuple[Positions, Floats]:
        """The rows of the events, and their terms in the log partial likelihood."""
        self._move_to(parameters)
        terms = self.own * self.eta[self.sets.events] - self.mean_share * np.log(self.at_risk * self.total)
        return self.sets.rows[self.sets.events], self.total * terms

    def covariance(self, parameters: Floats, *, robust: bool, frequencies: Floats | None = None) -> Floats:
        """The inverse of the information, or Lin and Wei's sandwich of the rows' weighted scores."""
        assert frequencies is None, "A Cox model takes no frequencies."
        inverse = np.linalg.pinv(self.derivatives(parameters)[1], hermitian=True)
        sets = self.sets
        if not robust:
            return inverse / self.total
        jumps, means = self._jumps_and_means(parameters)
        scores = self.risk * (sets.over_events(jumps * means) - self.z * sets.over_events(jumps))
        scores[:, sets.events] += self.own * (self.z[:, sets.events] - sets.of_tie(means) / sets.tied)
        return inverse @ (scores @ scores.T) @ inverse
