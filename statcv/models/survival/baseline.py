"""The strata of a proportional hazards model, and the baseline hazard of each."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Floats
from statcv.numerics.likelihoods.risk_sets import RiskSets
from statcv.numerics.times import SAME_TIME
from statcv.protocol.training import Groups, Predictors
from statcv.responses.survival import Survival

_NO_HAZARD = -1e3
"""The log hazard of a stratum without events, which ranks it below all others."""


def _strata_terms(rows: Predictors) -> list[Groups]:
    """Return the levels of each of the formula's strata() terms."""
    terms = [rows.groups(part) for part in rows.columns.parts("strata")]
    return [groups for groups in terms if groups is not None]


def cells_of(rows: Predictors) -> Codes:
    """Return a number for each row's combination of the levels of all strata() terms, or -1 if one is new."""
    cells = np.zeros(len(rows), dtype=np.int64)
    for groups in _strata_terms(rows):
        cells = np.where((cells < 0) | (groups.codes < 0), -1, cells * len(groups.levels) + groups.codes)
    return cells


def strata_among(known: Codes, cells: Codes) -> Codes:
    """Return the position of each of the ``cells`` among the sorted ``known`` ones, or -1 for a new one."""
    places = np.searchsorted(known[:-1], cells)
    return np.where(known[places] == cells, places, -1)


def risk_sets(response: Survival, cells: Codes) -> RiskSets:
    """Return the risk sets of some rows, whose strata are their ``cells``."""
    strata = strata_among(np.sort(pd.unique(cells)), cells)
    return RiskSets(response.y, response.event, strata, response.start)


@dataclass(frozen=True, eq=False, kw_only=True)
class BaselineHazard:
    """The hazard over time of a row whose linear predictor is zero, in each stratum.

    ``last``, ``known_until`` and ``levels`` have one more entry, for the average stratum, which a new one
    gets.
    """

    cells: Codes
    """The number, from `cells_of`, of each training stratum, in increasing order."""
    shares: Floats
    """Each stratum's share of the training rows."""
    last: Floats
    """The latest time in each stratum."""
    known_until: Floats
    """The time past which each stratum's survival is unknown. It is infinite if the last rows had events."""
    levels: Floats
    """The log of each stratum's baseline, averaged over the training times, less the average stratum's."""
    event_times: Floats
    event_strata: Codes
    log_jumps: Floats
    """The log of the jump in the cumulative hazard at each event."""

    @classmethod
    def of(
        cls, cells: Codes, response: Survival, weights: Floats, sets: RiskSets, log_jumps: Floats
    ) -> BaselineHazard:
        """Make the baseline of the training rows, whose ``cells`` are given, from the jump at each event."""
        known = np.sort(pd.unique(cells))
        strata = strata_among(known, cells)
        last = np.zeros(len(known) + 1)
        np.maximum.at(last, strata, response.y)
        last[-1] = last.max()
        ends_censored = np.unique(strata[(response.y == last[strata]) & ~response.event])
        known_until = np.full(len(last), np.inf)
        known_until[ends_censored] = last[ends_censored]
        baseline = cls(
            cells=known,
            shares=np.bincount(strata, weights) / weights.sum(),
            last=last,
            known_until=known_until,
            levels=np.zeros(len(last)),
            event_times=sets.time[sets.events],
            event_strata=sets.strata[sets.events],
            log_jumps=log_jumps,
        )
        return baseline.with_jumps(log_jumps, response.y, weights)

    def with_jumps(self, log_jumps: Floats, time: Floats, weights: Floats) -> BaselineHazard:
        """Return the baseline with other jumps. The training rows have these times and weights."""
        baseline = replace(self, log_jumps=log_jumps)
        if len(self.cells) == 1 or not len(log_jumps):
            return baseline
        return replace(baseline, levels=baseline._levels(time, weights))

    def _levels(self, time: Floats, weights: Floats) -> Floats:
        order = np.argsort(time)
        still_followed = np.cumsum(weights[order][::-1])[::-1] / weights.sum()
        logs = self._log_sums(still_followed[np.searchsorted(time[order], self.event_times)])
        return np.maximum(logs - logs[-1], _NO_HAZARD)

    def _log_sums(self, counts: Floats) -> Floats:
        """Return the log of each stratum's sum of jumps, in which each event's has the weight ``counts``."""
        top = np.full(len(self.cells), _NO_HAZARD)
        np.maximum.at(top, self.event_strata, self.log_jumps)
        scaled_jumps = np.exp(self.log_jumps - top[self.event_strata])
        logs = top + np.log(np.bincount(self.event_strata, counts * scaled_jumps, len(top)))
        return np.append(logs, np.logaddexp.reduce(logs + np.log(self.shares)))

    def strata(self, rows: Predictors) -> Codes:
        """Return each row's position among the training strata, or -1 for a new one."""
        return strata_among(self.cells, cells_of(rows))

    def survival(self, eta: Floats, strata: Codes, times: Floats) -> Floats:
        """Return the chance that each row, with its linear predictor and stratum, survives past each time."""
        survival = np.empty((len(eta), len(times)))
        for column, time in zip(survival.T, times, strict=True):
            has_passed = self.event_times <= time * (1 + SAME_TIME)
            column[:] = np.exp(-np.exp(self._log_sums(1.0 * has_passed)[strata] + eta))
        return survival

    def cumulative_hazards(self, times: Floats) -> pd.Series:
        """Return the cumulative hazard of a linear predictor of zero, by stratum's cell and time."""
        logs = [self._log_sums(1.0 * (self.event_times <= time * (1 + SAME_TIME)))[:-1] for time in times]
        index = pd.MultiIndex.from_product([self.cells, times], names=["cell", "time"])
        is_known = np.less_equal.outer(times, self.known_until[:-1] * (1 + SAME_TIME))
        return pd.Series(np.exp(logs).T.ravel(), index)[is_known.T.ravel()]

    def jumps(self, stratum: int) -> tuple[Floats, Floats]:
        """Return the times of a stratum's events, and the jump at each. A new stratum has the average."""
        jumps = np.exp(self.log_jumps)
        if stratum < 0:
            return self.event_times, jumps * self.shares[self.event_strata]
        is_own = self.event_strata == stratum
        return self.event_times[is_own], jumps[is_own]

    def table(self, training_rows: Predictors) -> pd.DataFrame:
        """Return the cumulative hazard at each event's time for a risk score of zero, beside its strata."""
        jumps = pd.Series(np.exp(self.log_jumps - self.levels[self.event_strata]))
        steps = jumps.groupby([self.event_strata, self.event_times]).sum().groupby(level=0).cumsum()
        table = steps.rename_axis(["stratum", "time"]).reset_index(name="cumulative_hazard")
        first_rows = np.unique(self.strata(training_rows), return_index=True)[1]
        rows = first_rows[table.pop("stratum")]
        labels = {}
        for term in _strata_terms(training_rows):
            labels[term.name] = [term.levels[code] for code in term.codes[rows]]
        return pd.concat([pd.DataFrame(labels), table], axis=1)
