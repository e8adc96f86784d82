"""The naive forecast of a run's response, which copies an earlier value, and the errors scaled by its."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from statcv.base.arrays import Codes, Floats, Positions
from statcv.base.errors import StatcvError, counted
from statcv.data.timeline import Timeline
from statcv.folds.splits import Splits
from statcv.metrics.builtin import absolute_error
from statcv.metrics.scored import ScoredRows
from statcv.metrics.spec import MetricSpec


@dataclass(frozen=True, eq=False)
class Past:
    """The response in every row of the data, even in those that the run has dropped.

    ``units`` tell a panel's series apart, and ``kept`` has the positions of the run's rows.
    """

    values: Floats
    timeline: Timeline
    units: Codes
    kept: Positions

    @cached_property
    def _by_unit(self) -> Positions:
        return self.timeline.by_unit(self.units)

    def changes(self, steps_back: int) -> tuple[Codes, Codes, Floats]:
        """Return each known change over so many steps: the time before it, the time after, and its size."""
        earlier, later = self._by_unit[:-steps_back], self._by_unit[steps_back:]
        changes = self.values[later] - self.values[earlier]
        is_known = (self.units[earlier] == self.units[later]) & np.isfinite(changes)
        steps = self.timeline.steps
        return steps[earlier[is_known]], steps[later[is_known]], changes[is_known]

    def last_seen(self, splits: Splits) -> Floats:
        """Return the latest response of its unit that each held-out entry may know, or else NaN."""
        assert splits.origins is not None
        steps = self.timeline.steps
        rows = self.kept[splits.held]
        known_until = steps[rows] - (splits.origins.ahead if splits.origins.are_fixed else 1)
        known = self._by_unit[np.isfinite(self.values[self._by_unit])]
        count = steps.max() + 1
        keys = self.units[known] * count + steps[known]
        found = known[np.searchsorted(keys, self.units[rows] * count + known_until, "right") - 1]
        is_own = (self.units[found] == self.units[rows]) & (steps[found] <= known_until)
        return np.where(is_own, self.values[found], np.nan)

    def naive_errors(self, season: int, splits: Splits) -> Floats:
        """Return the naive forecast's MAE within each fold's training times, and last within all times."""
        assert splits.origins is not None
        if season > 1:
            self.timeline.checked_spacing(self.units, "", f"mase({season})")
        earlier, later, changes = self.changes(season)
        size = int(self.timeline.steps.max()) + 1
        first = np.append(splits.origins.first, 0)
        last = np.append(splits.origins.last, size - 1)

        def within(values: Floats) -> Floats:
            ended = np.cumsum(np.bincount(later, values, size))
            begun_before = np.append(0, np.cumsum(np.bincount(earlier, values, size)))
            return ended[last] - begun_before[first]

        totals = within(np.abs(changes))
        counts = within(np.ones(len(changes)))
        if counts.min() < 1 or totals.min() <= 1e-12 * totals.max():
            raise StatcvError(
                f"mase({season}) needs the response to change over {counted(season, 'time')} within every "
                "training window. Give a larger initial or window, or use mae."
            )
        return totals / counts


def mase(season: int) -> MetricSpec:
    """Return the mean absolute error, over that of the naive forecast of a season in the training rows."""
    return MetricSpec(
        f"mase({season})",
        f"MASE({season})",
        greater_is_better=False,
        loss=partial(_scaled_error, season),
        needs="median",
        responses=("numeric",),
        season=season,
        id="mase",
    )


def _scaled_error(season: int, scored: ScoredRows) -> Floats:
    scales = scored.observed.naive_errors[season]
    return absolute_error(scored) / scales[-1 if scored.folds is None else scored.folds]
