"""Folds in time order, in which the training rows always come before the held-out rows."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statcv.base import checks
from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError
from statcv.data.column import Column, days
from statcv.data.frame import Frame
from statcv.folds.plan import Plan, Structure
from statcv.folds.splits import Splits

INNER_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Forward(Plan):
    order: Any
    k: int
    gap: int = 0
    window: int | None = None

    def __post_init__(self) -> None:
        checks.whole(self.k, "k", 1)
        checks.whole(self.gap, "gap, a number of distinct times,", 0)
        if self.window is not None:
            checks.whole(self.window, "window, a number of distinct times,", 1)

    def column(self, frame: Frame) -> Column:
        if self.order is None:
            return Column("row order", pd.Series(np.arange(frame.n)))
        column = frame.vector(self.order, "time")
        return Column(column.name, pd.Series(_as_numbers(column)))

    def time(self, frame: Frame) -> Floats:
        return self.column(frame).numbers("time")

    def inner(self, k: int | None) -> Plan:
        return Forward(self.order, k or INNER_FOLDS, self.gap)

    def _split(self, structure: Structure) -> Splits:
        assert structure.own is not None
        moment = pd.factorize(structure.own.values, sort=True)[0]
        count = int(moment.max()) + 1
        size = count // (self.k + 1)
        starts = count - size * np.arange(self.k, 0, -1) if size else np.zeros(1, int)
        if starts[0] <= self.gap:
            raise StatcvError(
                f"{count:,} distinct times are too few for {self.k} forward folds with a gap of {self.gap}. "
                "Use a smaller k or gap."
            )
        order = np.argsort(moment, kind="stable")
        first = np.searchsorted(moment[order], np.arange(count + 1))
        tests = [np.sort(order[first[start] : first[start + size]]) for start in starts]
        trains = tuple(
            order[first[max(0, stop - (self.window or stop))] : first[stop]] for stop in starts - self.gap
        )
        window = "expanding window" if self.window is None else f"sliding window of {self.window}"
        gap = f", gap of {self.gap}" if self.gap else ""
        description = f"{self.k} forward by {structure.own.name}, {window}{gap}"
        splits = Splits.from_lists(description, structure.n, tests, trains)
        return replace(splits, units=moment[splits.held], unit="time")


def _as_numbers(column: Column) -> Any:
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


def forward(time: Any = None, k: int = 5, gap: int = 0, window: int | None = None) -> Plan:
    """Folds that train on the past and hold out what follows.

    The distinct times are cut into ``k + 1`` blocks, and each of the last ``k`` is held out in turn.
    Rows may be in any order, and rows with the same time stay together. Standard errors allow for
    serial dependence.

    Parameters
    ----------
    time : str or array, optional
        A column of dates or numbers. Without it, the order of the rows.
    k : int
        The number of folds.
    gap : int
        The number of distinct times left out between the training rows and the held-out rows.
    window : int, optional
        Train on only this many of the latest distinct times. By default the window expands.

    Examples
    --------
    >>> import statcv
    >>> macro = statcv.datasets.load("macro")
    >>> plan = statcv.folds.forward(time="date", k=3)
    >>> statcv.cv("inflation ~ inflation.shift(1)", macro, folds=plan).scores["n_train"].tolist()
    [52, 102, 152]
    """
    return Forward(copy.copy(time), k, gap, window)
