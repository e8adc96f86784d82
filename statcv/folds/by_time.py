"""Folds in time order, in which the training rows always come before the held-out rows."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statcv.base import checks
from statcv.base.arrays import Codes
from statcv.base.errors import StatcvError, counted
from statcv.data.column import Column, days
from statcv.data.frame import Frame
from statcv.data.timeline import Timeline
from statcv.folds.origins import Origins
from statcv.folds.plan import Plan, Structure, check_work
from statcv.folds.splits import Splits
from statcv.folds.windows import Windows

DEFAULT_FOLDS = INNER_FOLDS = 5
_MOST_INNER_ORIGINS = 20


@dataclass(frozen=True, eq=False)
class Forward(Plan):
    """The plan that `forward` makes. ``order`` is its ``time``, or None for the order of the rows."""

    order: Any
    k: int | None
    gap: int = 0
    window: int | None = None
    initial: int | None = None
    horizon: int | None = None
    step: int | None = None

    def __post_init__(self) -> None:
        if self.k is not None:
            checks.whole(self.k, "k", 1)
        checks.whole(self.gap, "gap, a number of distinct times,", 0)
        for name in ("window", "initial", "horizon", "step"):
            if getattr(self, name) is not None:
                checks.whole(getattr(self, name), f"{name}, a number of distinct times,", 1)
        if self.window and self.initial and self.window < self.initial:
            raise StatcvError(
                f"The first training window cannot have initial={self.initial} times if none may have more "
                f"than window={self.window}. For a window of fixed length, make them equal."
            )

    def as_call(self) -> tuple[str, dict[str, Any]]:
        return "forward", {
            "time": self.order,
            "k": self.k,
            "gap": self.gap,
            "window": self.window,
            "initial": self.initial,
            "horizon": self.horizon,
            "step": self.step,
        }

    def column(self, frame: Frame) -> Column:
        if self.order is None:
            return Column("row order", pd.Series(np.arange(frame.n)))
        column = frame.vector(self.order, "time")
        return Column(column.name, pd.Series(_as_numbers(column)))

    def timeline(self, frame: Frame) -> Timeline:
        if self.order is None:
            return Timeline.of_rows(frame.n)
        column = frame.vector(self.order, "time")
        is_in_data = isinstance(self.order, str) and not column.is_labels
        return Timeline(column, self.column(frame).numbers("time"), is_in_data)

    @property
    def _has_fixed_origins(self) -> bool:
        return self.horizon is not None or self.gap > 0

    def steps_ahead(self, frame: Frame) -> int:
        """Return how many steps ahead the furthest held-out row lies.

        Without a horizon or a gap, each held-out row is a forecast of one step.
        """
        if not self._has_fixed_origins:
            return 1
        _, _, size = self._blocks(self.column(frame).values.nunique())
        return self.gap + max(size, 1)

    def inner(self, k: int | None) -> Plan:
        if self.horizon is None and self.k is not None:
            return Forward(self.order, k or INNER_FOLDS, self.gap)
        return _InnerOrigins(self.order, k, self.gap, horizon=self.horizon or 1)

    def _blocks(self, count: int) -> tuple[int, int, int]:
        """Among ``count`` times: the first that is held out, the number of blocks, and their length."""
        if self.initial is None:
            k = self.k or DEFAULT_FOLDS
            size = self.horizon or count // (k + 1)
            return count - size - (k - 1) * (self.step or size), k, size
        start = self.initial + self.gap
        if self.horizon is not None:
            size = self.horizon
        elif self.k is not None:
            size = (count - start) // self.k
        else:
            size = 1
        return start, self.k or (count - start - size) // (self.step or size) + 1, size

    def _too_few_times(self, count: int, k: int) -> StatcvError:
        names = [name for name in ("initial", "horizon", "step") if getattr(self, name) is not None]
        settings = "".join(f", {name}={getattr(self, name)}" for name in names)
        folds = "a forward fold"
        if self.k is not None or self.initial is None:
            folds = f"{k} forward folds"
            names.insert(0, "k")
        return StatcvError(
            f"{count:,} distinct times are too few for {folds} with a gap of {self.gap}{settings}. "
            f"Use a smaller {', '.join(names)} or gap."
        )

    def _counted_times(self, steps: Codes) -> Codes:
        """Return the times that the folds are cut from.

        Where the user counts times, those of dropped rows count too, so that no lag or gap moves an origin.
        """
        if self.initial is not None:
            return np.arange(steps.max() + 1)
        if self.horizon is not None:
            return np.arange(steps.min(), steps.max() + 1)
        return np.unique(steps)

    def _split(self, structure: Structure) -> Splits:
        steps = structure.steps
        assert steps is not None
        assert structure.own is not None
        times = self._counted_times(steps)
        count = len(times)
        first_held_out, k, size = self._blocks(count)
        starts = first_held_out + (self.step or size) * np.arange(max(k, 1))
        unused = count - int(starts[-1]) - size
        if min(k, size) < 1 or first_held_out <= self.gap or unused < 0:
            raise self._too_few_times(count, k)

        order = np.argsort(steps, kind="stable")
        rows_before = np.append(np.searchsorted(steps[order], times), len(steps))
        starts = starts[rows_before[starts + size] > rows_before[starts]]
        training_stops = starts - self.gap
        training_starts = np.maximum(0, training_stops - (self.window or count))
        trains = Windows(order, rows_before[training_starts], rows_before[training_stops])
        if not len(starts) or (trains.starts == trains.stops).any():
            raise StatcvError(
                "A forward fold has no complete rows, since lags or missing values use them up. Give a "
                "larger initial, window or horizon, or use shorter lags."
            )
        check_work(int(np.mean(rows_before[starts + size] - rows_before[starts])), len(starts))
        tests = [np.sort(order[rows_before[start] : rows_before[start + size]]) for start in starts]

        description = self._description(structure.own.name, len(starts), size, unused)
        splits = Splits.from_lists(description, structure.n, tests, trains)
        first = np.where(training_starts > 0, times[training_starts], 0)
        last = times[training_stops - 1]
        origins = Origins(
            first, last, steps[splits.held] - last[splits.fold_of_held], self._has_fixed_origins
        )
        return replace(splits, units=steps[splits.held], unit="time", origins=origins)

    def _description(self, time_name: str, k: int, size: int, unused: int) -> str:
        parts = [f"{k} forward by {time_name}"]
        if self.window is None:
            parts.append("expanding window")
        else:
            parts.append(f"sliding window of {self.window}")
        if self.gap:
            parts.append(f"gap of {self.gap}")
        if self.initial:
            parts.append(f"first trained on {counted(self.initial, 'time')}")
        if self.initial or self.horizon:
            parts.append(f"horizon of {size}")
        if self.step:
            parts.append(f"origins {self.step} apart")
        if unused:
            parts.append(f"leaving the last {counted(unused, 'time')} unused")
        return ", ".join(parts)


class _InnerOrigins(Forward):
    """The inner folds of a search. They predict as far as the run's do, if the training set is long enough.

    Unless ``k`` is given they cover its later half, since a few short blocks would choose at random.
    """

    def _blocks(self, count: int) -> tuple[int, int, int]:
        assert self.horizon is not None
        k = self.k or min(max(count // (2 * self.horizon), 2), _MOST_INNER_ORIGINS)
        size = min(self.horizon, (count - self.gap) // (k + 1))
        return count - k * size, k, size


def _as_numbers(column: Column) -> Any:
    """Return numbers that put a column of times in order."""
    values = column.values
    if column.is_time:
        return days(values)
    if not column.is_labels:
        return values
    if values.cat.ordered:
        return values.cat.codes.where(values.notna())
    if values.cat.categories.dtype.kind in "iuf":
        return values.astype(float)
    try:
        return days(pd.to_datetime(values.astype(object), format="ISO8601", utc=True))
    except (ValueError, TypeError):
        raise StatcvError(
            f"The time column {column.name!r} holds text, whose order in time is not known. Convert it with "
            "pd.to_datetime, or to numbers or an ordered Categorical."
        ) from None


def forward(
    time: Any = None,
    k: int | None = None,
    gap: int = 0,
    window: int | None = None,
    *,
    initial: int | None = None,
    horizon: int | None = None,
    step: int | None = None,
) -> Plan:
    """Folds that train on the past and hold out what follows.

    By default the distinct times are cut into ``k + 1`` blocks, and each of the last ``k`` is held out
    in turn. Rows may be in any order, and rows with the same time stay together. Standard errors allow
    for serial dependence.

    With a ``horizon`` or a ``gap``, each fold forecasts from its origin: a lag of the response that reaches
    past it takes the model's own forecast. Otherwise each such prediction is of one step.

    Parameters
    ----------
    time : str or array, optional
        A column of dates or numbers. Without it, the order of the rows.
    k : int, optional
        The number of folds: by default 5, or with ``initial`` as many as fit.
    gap : int
        The number of distinct times left out between the training rows and the held-out rows.
    window : int, optional
        Train on only this many of the latest distinct times. By default the window expands.
    initial : int, optional
        The number of distinct times in the first training window. The held-out blocks follow it, after
        the gap. Without it, they end at the last time.
    horizon : int, optional
        The number of distinct times that each fold holds out. With ``initial`` the default is 1, or if
        ``k`` is given an equal share of the later times.
    step : int, optional
        The number of distinct times from one origin to the next. By default it is the horizon, and with
        fewer the held-out blocks overlap.

    Examples
    --------
    >>> import statcv
    >>> macro = statcv.datasets.load("macro")
    >>> plan = statcv.folds.forward(time="date", k=3)
    >>> statcv.cv("inflation ~ inflation.shift(1)", macro, folds=plan).scores["n_train"].tolist()
    [52, 102, 152]
    >>> plan = statcv.folds.forward(time="date", initial=180, horizon=8)
    >>> statcv.cv("inflation ~ unemployment", macro, folds=plan).scores["n_train"].tolist()
    [180, 188]
    """
    if k is None and initial is None:
        k = DEFAULT_FOLDS
    return Forward(copy.copy(time), k=k, gap=gap, window=window, initial=initial, horizon=horizon, step=step)
