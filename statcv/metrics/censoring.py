"""The weights by which the rows whose fate by a time is known stand for those that were censored before."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from statcv.base.arrays import Floats, Mask, Positions
from statcv.numerics.inference.kaplan_meier import KaplanMeier

CENSORING_MODELS = ("auto", "km", "cox")
DEPENDENCE_LEVEL = 0.001
"""Left to itself, a run takes censoring to depend on the predictors if its test has a p value below this."""


@dataclass(frozen=True, eq=False)
class CensoringModel:
    """Which of the `CENSORING_MODELS` was asked for, and how to get the run's predictors for it."""

    name: str = "km"
    find_predictors: Callable[[], Floats] | None = None
    log_hazards: Floats | None = None
    """Those of `Censoring`, which a saved run holds in place of the predictors."""


class _Curve(NamedTuple):
    """The baseline chance of being uncensored: before the first of some times, and after each."""

    times: Floats
    chances: Floats


class Censoring:
    """Each row's chance of staying uncensored. Each of the ``tables`` of data is censored in its own way.

    Rows of weight zero play no part. A row has ``ended`` if it had an event of any cause.
    """

    def __init__(
        self, time: Floats, ended: Mask, weights: Floats, tables: Sequence[slice], model: CensoringModel
    ) -> None:
        self._time = time
        self._ended = ended
        self._weights = weights
        self.log_hazards = np.full(len(time), np.nan) if model.log_hazards is None else model.log_hazards
        """Each row's log hazard of censoring by a Cox model, or NaN where its table has one curve for all."""
        self._table = np.zeros(len(time), dtype=np.intp)
        self._curves: list[_Curve] = []
        self._before_own_time = np.ones(len(time))
        for number, table in enumerate(tables):
            rows = np.arange(len(time))[table][weights[table] > 0]
            self._table[table] = number
            if len(rows) and model.name != "km" and model.find_predictors is not None:
                self._find_dependence(rows, model.find_predictors()[rows], model.name == "cox")
            curve = self._curve(rows)
            self._curves.append(curve)
            self._before_own_time[rows] = curve.chances[np.searchsorted(curve.times, time[rows])]
        self._relative = np.exp(np.nan_to_num(self.log_hazards))

    def _find_dependence(self, rows: Positions, x: Floats, is_asked: bool) -> None:
        from statcv.numerics.inference.censoring_hazards import dependence

        found = dependence(self._time[rows], self._ended[rows], self._weights[rows], x)
        if found is not None and (is_asked or found.p_value < DEPENDENCE_LEVEL):
            self.log_hazards[rows] = found.log_hazards

    def _curve(self, rows: Positions) -> _Curve:
        if not len(rows):
            return _Curve(np.empty(0), np.ones(1))
        observed = self._time[rows], self._ended[rows], self._weights[rows]
        if np.isnan(self.log_hazards[rows]).all():
            estimate = KaplanMeier(*observed, reverse=True)
            return _Curve(estimate.times, estimate.chances)
        from statcv.numerics.inference.censoring_hazards import cumulative_hazard

        times, hazards = cumulative_hazard(*observed, self.log_hazards[rows])
        return _Curve(times, np.exp(-hazards))

    @property
    def follows_predictors(self) -> bool:
        """Whether the rows that are scored, which are the last table's, have their weights by a Cox model."""
        return not np.isnan(self.log_hazards[self._table == self._table[-1]]).all()

    @property
    def in_words(self) -> str:
        """The model that gave the weights, with the value of ``censoring=`` that names it."""
        if self.follows_predictors:
            return "weighted by a Cox model on the predictors (cox)"
        return "weighted by one Kaplan-Meier curve (km)"

    def weights(self, horizon: float, rows: Positions | slice = slice(None)) -> Floats:
        """Return the inverse of the rows' chances of being followed until their fate is known, or else 0."""
        at_horizon = [curve.chances[np.searchsorted(curve.times, horizon, "right")] for curve in self._curves]
        outlives = self._time[rows] > horizon
        chance = np.where(outlives, np.take(at_horizon, self._table[rows]), self._before_own_time[rows])
        is_known = (outlives | self._ended[rows]) & (self._weights[rows] > 0)
        return np.divide(1.0, chance ** self._relative[rows], out=np.zeros(len(chance)), where=is_known)
