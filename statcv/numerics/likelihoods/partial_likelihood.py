"""Cox's partial likelihood, with Efron's treatment of tied events, strata, case weights and offsets.

A row's part in it depends on the other rows, so it is not a row likelihood, and shares only the searches.
The arrays here are those of the risk sets' rows, in their order.
"""

from __future__ import annotations

import math

import numpy as np

from statcv.base.arrays import CACHE_CELLS, Floats, Mask, Positions
from statcv.base.errors import FitError
from statcv.numerics.likelihoods.expansion import Expansion
from statcv.numerics.likelihoods.risk_sets import RiskSets
from statcv.numerics.linear.basis import cross_product
from statcv.numerics.newton import Objective
from statcv.numerics.times import too_wide_a_range

_LEAST_RISK = 1e-250


class PartialLoss:
    """Minus the log partial likelihood as a function of the linear predictor, on rows of these ``shares``.

    Tied events take their mean share. The methods take ``eta`` as a table of one row, as a penalty's
    search has it.
    """

    def __init__(self, sets: RiskSets, shares: Floats) -> None:
        self.sets = sets
        self.shares = shares
        self.own = shares[sets.events]
        self.mean_share = sets.of_tie(self.own) / sets.tied
        self._last: tuple[Floats, Hazards] | None = None

    def at(self, eta: Floats) -> Hazards:
        if self._last is None or self._last[0] is not eta:
            self._last = eta, Hazards(self, eta.ravel())
        return self._last[1]

    def value(self, eta: Floats) -> float:
        return self.at(eta).value()

    def gradient(self, x: Floats, eta: Floats) -> Floats:
        return -self.at(eta).scores()[None] @ x

    def hessian(self, x: Floats, eta: Floats) -> Floats:
        return self.at(eta).information(np.ascontiguousarray(x.T))


class Hazards:
    """The rows' relative hazards under one linear predictor, and their sum over each risk set.

    Each block's largest linear predictor, its ``top``, is taken out so that nothing overflows.
    """

    def __init__(self, loss: PartialLoss, eta: Floats) -> None:
        self.sets = sets = loss.sets
        self.own = loss.own
        self.mean_share = loss.mean_share
        self.top = np.maximum.reduceat(eta, sets.starts)[sets.block]
        self.eta = eta - self.top
        self.risk = loss.shares * np.exp(self.eta)
        self.at_risk = sets.over_rows(self.risk)
        self._expected: Floats | None = None

    def value(self) -> float:
        if not self.at_risk.min() > _LEAST_RISK:
            return math.inf
        return float(self.mean_share @ np.log(self.at_risk) - self.own @ self.eta[self.sets.events])

    def jumps(self) -> Floats:
        """Return each event's jump in the cumulative hazard of a row at its block's top."""
        return self.mean_share / self.at_risk

    def log_jumps(self) -> Floats:
        """Return the log of each event's jump for a row whose linear predictor is zero."""
        return np.log(self.jumps()) - self.top[self.sets.events]

    def expected(self) -> Floats:
        """Return each row's expected number of events, times its share."""
        if self._expected is None:
            self._expected = self.risk * self.sets.over_events(self.jumps())
        return self._expected

    def scores(self) -> Floats:
        """Return each row's events less those expected, times its share."""
        scores = -self.expected()
        scores[self.sets.events] += self.own
        return scores

    def means(self, z: Floats) -> Floats:
        """Return the mean of each row of ``z`` in each event's risk set."""
        means = np.empty((len(z), len(self.at_risk)))
        step = max(CACHE_CELLS // len(self.risk), 1)
        for first in range(0, len(z), step):
            columns = slice(first, first + step)
            np.divide(self.sets.over_rows(z[columns] * self.risk), self.at_risk, out=means[columns])
        return means

    def information(self, z: Floats) -> Floats:
        """Return the information in the coefficients of the rows of ``z``."""
        means = self.means(z)
        information = cross_product(z.T, np.maximum(self.expected(), 0.0))
        information -= cross_product(means.T, self.mean_share)
        return information


class PartialLikelihood(Objective):
    """Minus the log partial likelihood in the coefficients of the columns ``z``, as a mean over events."""

    def __init__(self, sets: RiskSets, z: Floats, weights: Floats, offset: Floats | float) -> None:
        self.sets = sets
        self.z = np.ascontiguousarray(z.T)
        self.size = len(self.z)
        self.offset = offset
        self.total = float(weights[sets.events].sum())
        self.loss = PartialLoss(sets, weights / self.total)
        self._last: tuple[Floats, Hazards] | None = None

    def start(self) -> Floats:
        return np.zeros(len(self.z))

    def failure(self) -> FitError:
        return too_wide_a_range()

    def at(self, parameters: Floats) -> Hazards:
        if self._last is None or self._last[0] is not parameters:
            self._last = parameters, Hazards(self.loss, parameters @ self.z + self.offset)
        return self._last[1]

    def value(self, parameters: Floats) -> float:
        return self.at(parameters).value()

    def derivatives(self, parameters: Floats) -> tuple[Floats, Floats]:
        hazards = self.at(parameters)
        return -self.z @ hazards.scores(), hazards.information(self.z)

    def expansion(self, parameters: Floats, count: int) -> Expansion:
        """Expand the likelihood of all ``count`` rows as a Poisson one: events against those expected."""
        hazards = self.at(parameters)
        linear, scores, information = np.zeros((3, count))
        linear[self.sets.rows] = parameters @ self.z
        scores[self.sets.rows] = self.total * hazards.scores()
        information[self.sets.rows] = self.total * hazards.expected()
        return Expansion.of_one(linear, scores, information)

    def by_event(self, parameters: Floats) -> tuple[Positions, Floats]:
        """The rows of the events, and their terms in the log partial likelihood."""
        hazards = self.at(parameters)
        events = self.sets.events
        terms = hazards.own * hazards.eta[events] - hazards.mean_share * np.log(hazards.at_risk * self.total)
        return self.sets.rows[events], self.total * terms

    def covariance(self, parameters: Floats, *, robust: bool, frequencies: Floats | None = None) -> Floats:
        """The inverse of the information, or Lin and Wei's sandwich of the rows' weighted scores."""
        assert frequencies is None, "A Cox model takes no frequencies."
        hazards = self.at(parameters)
        inverse = np.linalg.pinv(hazards.information(self.z), hermitian=True)
        sets = self.sets
        if not robust:
            return inverse / self.total
        jumps = hazards.jumps()
        means = hazards.means(self.z)
        scores = hazards.risk * (sets.over_events(jumps * means) - self.z * sets.over_events(jumps))
        scores[:, sets.events] += hazards.own * (self.z[:, sets.events] - sets.of_tie(means) / sets.tied)
        return inverse @ (scores @ scores.T) @ inverse


def added_likelihood(sets: RiskSets, old: RiskSets | None, is_new: Mask, eta: Floats) -> Floats:
    """Return each new row's part in what the new rows add to the log partial likelihood of the old ones.

    That is Verweij and van Houwelingen's score of held-out rows. ``sets`` are those of all rows, and
    ``old`` those of the old rows, which come first. ``eta`` has a row for each of several fits.

    A new event has its own term. What the new rows add to the other events' risk sets is shared among them
    by their hazards.
    """
    eta = eta - eta.max(axis=1, keepdims=True)
    risk = np.exp(np.maximum(eta, math.log(_LEAST_RISK)))
    new_risk = (risk * is_new)[:, sets.rows]
    event_rows = sets.rows[sets.events]
    is_new_event = is_new[event_rows]
    terms = np.zeros(eta.shape)
    terms[:, event_rows] = np.log(sets.over_rows(risk[:, sets.rows]))
    if old is not None and len(old.events):
        terms[:, old.rows[old.events]] -= np.log(old.over_rows(risk[:, old.rows]))
    own = is_new_event * np.log(sets.over_whole_sets(risk[:, sets.rows]))
    to_share = terms[:, event_rows] - own
    among = sets.over_whole_sets(new_risk)
    has_new_rows = (sets.over_whole_sets(1.0 * is_new[sets.rows]) > 0.5) & (among > 0)
    for_each = np.divide(to_share, among, out=np.zeros(among.shape), where=has_new_rows)
    parts = np.zeros(eta.shape)
    parts[:, sets.rows] = -new_risk * sets.over_events(for_each, is_whole=True)
    parts[:, event_rows] += is_new_event * eta[:, event_rows] - own
    return parts[:, is_new]
