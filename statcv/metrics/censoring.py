"""The weights by which the rows whose fate by a time is known stand for those that were censored before."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Floats, Mask, Positions
from statcv.base.errors import StatcvError
from statcv.numerics.inference.kaplan_meier import KaplanMeier

CENSORING_MODELS = ("auto", "km", "cox")
DEPENDENCE_LEVEL = 0.001
"""Left to itself, a run takes censoring to depend on something if its test has a p value below this."""


@dataclass(frozen=True, eq=False)
class CensoringModel:
    """Which of the `CENSORING_MODELS` was asked for, and what censoring may depend on.

    A saved run holds the ``log_hazards`` and ``parts`` that were found, in place of what they came from.
    """

    name: str = "km"
    find_predictors: Callable[[], Floats] | None = None
    divisions: tuple[Codes, ...] = ()
    """Ways to divide the rows, such as by site, into parts that may each be followed for their own time."""
    log_hazards: Floats | None = None
    parts: Codes | None = None


class _Curve(NamedTuple):
    """The baseline chance of being uncensored: before the first of some times, and after each."""

    times: Floats
    chances: Floats
    end: float
    """The time past which nobody's fate is known, which is infinite if the last rows had events."""


class Censoring:
    """Each row's chance of staying uncensored. Each of the ``parts`` of the rows is censored in its own way.

    Those are at first the ``tables`` of data. A row has ``ended`` if it had an event of any cause. Rows of
    weight zero play no part.
    """

    def __init__(
        self, time: Floats, ended: Mask, weights: Floats, tables: Codes, model: CensoringModel
    ) -> None:
        self._time = time
        self._ended = ended
        self._weights = weights
        self._model = model
        self._is_scored = tables == tables[-1]
        self._fit(tables if model.parts is None else model.parts)
        for division in model.divisions if model.name == "auto" else ():
            finer = pd.factorize(self.parts * (division.max() + 1) + division)[0]
            if self._differs_between(finer):
                self._fit(finer)

    def _rows_by_part(self) -> list[Positions]:
        counted = np.flatnonzero(self._weights > 0)
        order = counted[np.argsort(self.parts[counted], kind="stable")]
        return np.split(order, np.searchsorted(self.parts[order], np.arange(self.parts.max()), "right"))

    def _observed(self, rows: Positions) -> tuple[Floats, Mask, Floats]:
        return self._time[rows], self._ended[rows], self._weights[rows]

    def _fit(self, parts: Codes) -> None:
        model = self._model
        self.parts = parts
        self.log_hazards = np.full(len(parts), np.nan) if model.log_hazards is None else model.log_hazards
        """Each row's log hazard of censoring by a Cox model, or NaN where its part has one curve for all."""
        self._curves = []
        self._before_own_time = np.ones(len(parts))
        for rows in self._rows_by_part():
            if len(rows) and model.name != "km" and model.find_predictors is not None:
                self._find_dependence(rows, model.find_predictors()[rows])
            curve = self._curve(rows)
            self._curves.append(curve)
            self._before_own_time[rows] = curve.chances[np.searchsorted(curve.times, self._time[rows])]
        self._relative = np.exp(np.nan_to_num(self.log_hazards))

    def _find_dependence(self, rows: Positions, x: Floats) -> None:
        from statcv.numerics.inference.censoring_hazards import dependence

        found = dependence(*self._observed(rows), x)
        if found is not None and (self._model.name == "cox" or found.p_value < DEPENDENCE_LEVEL):
            self.log_hazards[rows] = found.log_hazards

    def _curve(self, rows: Positions) -> _Curve:
        if not len(rows):
            return _Curve(np.empty(0), np.ones(1), np.inf)
        time, ended, weights = self._observed(rows)
        end = np.inf if ended[time == time.max()].all() else time.max()
        if np.isnan(self.log_hazards[rows]).all():
            estimate = KaplanMeier(time, ended, weights, reverse=True)
            return _Curve(estimate.times, estimate.chances, end)
        from statcv.numerics.inference.censoring_hazards import cumulative_hazard

        times, hazards = cumulative_hazard(time, ended, weights, self.log_hazards[rows])
        return _Curve(times, np.exp(-hazards), end)

    def _differs_between(self, finer: Codes) -> bool:
        """Test whether some finer parts have more or less censoring than the present model expects."""
        from statcv.numerics.inference.censoring_hazards import log_rank_p_value

        tests = [
            log_rank_p_value(*self._observed(rows), np.nan_to_num(self.log_hazards[rows]), finer[rows])
            for rows in self._rows_by_part()
            if len(rows)
        ]
        return min(tests) * len(tests) < DEPENDENCE_LEVEL

    @property
    def follows_predictors(self) -> bool:
        """Whether a Cox model weighs any of the rows that are scored, which are the last table's."""
        return not np.isnan(self.log_hazards[self._is_scored]).all()

    @property
    def is_in_parts(self) -> bool:
        """Whether the rows that are scored have been divided, as by site."""
        return bool(np.ptp(self.parts[self._is_scored]))

    @property
    def is_one_curve(self) -> bool:
        return not (self.follows_predictors or self.is_in_parts)

    @property
    def in_words(self) -> str:
        """The model that gave the weights, with the value of ``censoring=`` that names it."""
        if self.is_in_parts:
            how = "a Cox model or a curve (cox)" if self.follows_predictors else "a Kaplan-Meier curve (km)"
            return f"weighted by {how} for each group, as their follow-up differs"
        if self.follows_predictors:
            return "weighted by a Cox model on the predictors (cox)"
        return "weighted by one Kaplan-Meier curve (km)"

    def known_until(self, rows: Positions) -> float:
        """Return the time at which follow-up ends in the first of these rows' parts."""
        return min(self._curves[part].end for part in np.unique(self.parts[rows]))

    def check_known(self, horizon: float, rows: Positions) -> None:
        """Refuse a time past the follow-up of some of these rows' parts."""
        end = self.known_until(rows)
        if not horizon < end:
            raise StatcvError(
                f"Follow-up differs between the groups, and in one it ends at {end:g}, so what happens there "
                f"by {horizon:g} is not known. Use an earlier time or c_index, or leave that group out."
            )

    def weights(self, horizon: float, rows: Positions | slice = slice(None)) -> Floats:
        """Return the inverse of the rows' chances of being followed until their fate is known, or else 0."""
        at_horizon = [curve.chances[np.searchsorted(curve.times, horizon, "right")] for curve in self._curves]
        outlives = self._time[rows] > horizon
        chance = np.where(outlives, np.take(at_horizon, self.parts[rows]), self._before_own_time[rows])
        is_known = (outlives | self._ended[rows]) & (self._weights[rows] > 0)
        return np.divide(1.0, chance ** self._relative[rows], out=np.zeros(len(chance)), where=is_known)
