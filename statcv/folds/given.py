"""Folds that the user has already chosen: a label per row, or a scikit-learn splitter."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from statcv.base.arrays import Positions
from statcv.base.errors import StatcvError, without_addresses
from statcv.base.portable import Portable
from statcv.base.quiet import quietly
from statcv.data.column import Column
from statcv.data.frame import Frame
from statcv.data.timeline import Timeline
from statcv.folds.by_time import Forward
from statcv.folds.origins import Origins
from statcv.folds.plan import Plan, Structure
from statcv.folds.splits import Splits
from statcv.folds.training_sets import Listed

_REFUSALS = (ValueError, IndexError, TypeError, AssertionError)
_TestsAndTrains = tuple[list[Positions], Listed | None]
"""Each fold's held-out rows, and its training rows unless those are always all the others."""


@dataclass(frozen=True, eq=False)
class Labelled(Plan):
    """The plan of folds from a column, or from one label for each row."""

    labels: Any
    declares_independence: ClassVar[bool] = False

    def column(self, frame: Frame) -> Column:
        return frame.vector(self.labels, "folds")

    def _split(self, structure: Structure) -> Splits:
        assert structure.own is not None
        fold, labels = sorted_codes(structure.own)
        if len(labels) < 2:
            raise StatcvError(
                "The fold labels are all the same, so nothing is left to train on. Give at least two."
            )
        source = f"column {self.labels}" if isinstance(self.labels, str) else "the given labels"
        return Splits.from_partitions(f"{len(labels):,} from {source}{structure.manner()}", [fold], labels)


def sorted_codes(column: Column) -> tuple[Positions, Any]:
    """Return each row's position among the column's distinct values, and those values in order."""
    codes, labels = pd.factorize(column.values, sort=True)
    labels = np.asarray(labels, dtype=object if column.is_time else None)
    if labels.dtype.kind == "f" and (labels % 1 == 0).all():
        labels = labels.astype(np.int64)
    return codes, labels


@dataclass(frozen=True, eq=False)
class Splitter(Plan, Portable):
    """The plan of a scikit-learn splitter. A ``TimeSeriesSplit`` counts as forward folds."""

    splitter: Any
    declares_independence: ClassVar[bool] = False

    @property
    def _is_serial(self) -> bool:
        return any(kind.__name__ == "TimeSeriesSplit" for kind in type(self.splitter).__mro__)

    @property
    def _as_forward(self) -> Forward:
        return Forward(None, self.splitter.n_splits, self.splitter.gap, horizon=self.splitter.test_size)

    def column(self, frame: Frame) -> Column | None:
        if self._is_serial:
            return Forward(None, 1).column(frame)
        return None

    def timeline(self, frame: Frame) -> Timeline | None:
        if self._is_serial:
            return Timeline.of_rows(frame.n)
        return None

    def steps_ahead(self, frame: Frame) -> int:
        if not self._is_serial:
            return 1
        return self._as_forward.steps_ahead(frame)

    def inner(self, k: int | None) -> Plan | None:
        if self._is_serial:
            return self._as_forward.inner(k)
        return None

    def _split(self, structure: Structure) -> Splits:
        splitter = copy.deepcopy(self.splitter)
        # Left at None, it would draw from the global generator and the run could not be repeated.
        if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
            splitter.random_state = structure.seed
        name = without_addresses(" ".join(repr(splitter).split()))
        with quietly():
            tests, trains = _tests_and_trains(splitter, name, structure)
        description = f"{len(tests):,} from {name}{structure.manner()}"
        splits = Splits.from_lists(description, structure.n, tests, trains)
        if self._is_serial:
            return replace(splits, unit="time", origins=self._origins(splits, structure))
        if trains is None:
            return _as_repeats(splits)
        return splits

    def _origins(self, splits: Splits, structure: Structure) -> Origins:
        steps = structure.steps
        assert steps is not None
        first, last = np.transpose([splits.train(fold)[[0, -1]] for fold in range(len(splits))])
        ahead = steps[splits.held] - steps[last][splits.fold_of_held]
        are_fixed = bool(self.splitter.gap or self.splitter.test_size)
        return Origins(np.where(first > 0, steps[first], 0), steps[last], ahead, are_fixed)


def _tests_and_trains(splitter: Any, name: str, structure: Structure) -> _TestsAndTrains:
    """Ask a splitter for its splits of the complete rows.

    One that fails on those may be made for all the user's rows, as a ``PredefinedSplit`` is.
    """
    n = structure.n
    is_complete = structure.given
    try:
        pairs = splitter.split(np.zeros((n, 1)), structure.response, structure.groups)
        return _among_complete_rows(pairs, np.arange(n), n)
    except _REFUSALS as error:
        if is_complete is not None and not is_complete.all():
            with suppress(*_REFUSALS):
                pairs = splitter.split(np.zeros((len(is_complete), 1)))
                return _among_complete_rows(pairs, np.where(is_complete, is_complete.cumsum() - 1, -1), n)
        raise StatcvError(
            f"{name} cannot split the {n:,} complete rows: {str(error).rstrip('.')}. Change its settings; "
            "a splitter by group also needs groups=."
        ) from error


def _among_complete_rows(pairs: Iterable[Any], place: Positions, n: int) -> _TestsAndTrains:
    """Check a splitter's pairs of training and held-out rows, and renumber them.

    ``place`` has the position of each of the splitter's rows among the ``n`` complete ones, or -1.
    """
    tests = []
    listed_trains = {}
    for fold, pair in enumerate(pairs):
        train, test = (place[rows][place[rows] >= 0] for rows in pair)
        uses = np.bincount(np.concatenate([train, test]), minlength=n)
        if not len(train) or not len(test) or (uses[test] > 1).any():
            raise ValueError("a split has no training rows, no held-out rows, or a row among both")
        tests.append(np.sort(test))
        if (uses != 1).any():
            listed_trains[fold] = train
    if not tests:
        raise ValueError("it gives no splits")
    if not listed_trains:
        return tests, None
    trains = [listed_trains.get(fold, np.delete(np.arange(n), test)) for fold, test in enumerate(tests)]
    return tests, Listed(trains)


def _as_repeats(splits: Splits) -> Splits:
    """Number the repeats, if the folds partition the rows several times over."""
    repeat = splits.bounds[:-1] // len(splits.rows)
    labels = np.arange(len(splits)) - np.searchsorted(repeat, repeat) + 1
    repeated = replace(splits, repeat=repeat + 1, labels=labels, units=None)
    if repeated.is_partition:
        return repeated
    return splits
