"""The rows that each fold holds out and trains on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from statcv.base.arrays import Codes, Mask, Positions
from statcv.base.errors import StatcvError, listing

MOST_HELD_OUT = 200_000_000
"""The greatest number of held-out predictions in one run, which is rows times repeats."""


@dataclass(frozen=True, eq=False)
class Splits:
    """The folds of a run. Fold ``i`` holds out the rows ``held[bounds[i]:bounds[i + 1]]``.

    It trains on all other ``rows`` unless ``trains`` lists them, so leave-one-out takes O(n) memory.
    """

    description: str
    rows: Positions
    held: Positions
    bounds: Positions
    repeat: Codes
    labels: Any
    trains: tuple[Positions, ...] | None = None
    units: Codes | None = None
    """The group, time or row of each held-out entry. It is None if a repeat's entries are independent."""
    unit: str = "row"
    """The kind of independent unit: ``"row"``, ``"group"`` or ``"time"``."""

    @classmethod
    def from_partitions(cls, description: str, partitions: Sequence[Codes], labels: Any = None) -> Splits:
        """Build the splits from one array per repeat, which gives each row's fold number."""
        sizes = [np.bincount(fold) for fold in partitions]
        # A stable sort of 16-bit numbers is a radix sort, and so takes linear time.
        orders = [np.argsort(f.astype(np.int16) if f.max() < 2**15 else f, kind="stable") for f in partitions]
        return cls(
            description,
            rows=np.arange(len(partitions[0])),
            held=np.concatenate(orders),
            bounds=np.concatenate([[0], np.cumsum(np.concatenate(sizes))]),
            repeat=np.repeat(np.arange(1, len(sizes) + 1), [len(size) for size in sizes]),
            labels=np.concatenate([np.arange(1, len(size) + 1) for size in sizes])
            if labels is None
            else labels,
        )

    @classmethod
    def from_lists(cls, description: str, n: int, tests: Sequence[Positions], trains: Any = None) -> Splits:
        """Build the splits from lists of held-out rows, which may overlap and need not cover all rows."""
        held = np.concatenate(tests)
        bounds = np.concatenate([[0], np.cumsum([len(test) for test in tests])])
        count = len(tests)
        return cls(
            description,
            np.arange(n),
            held,
            bounds,
            np.ones(count, int),
            np.arange(1, count + 1),
            trains,
            held,
        )

    def __len__(self) -> int:
        return len(self.repeat)

    @cached_property
    def sizes(self) -> Codes:
        return np.diff(self.bounds)

    @cached_property
    def fold_of_held(self) -> Codes:
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def train_sizes(self) -> Codes:
        return len(self.rows) - self.sizes if self.trains is None else np.array([len(t) for t in self.trains])

    @cached_property
    def repeats(self) -> list[slice]:
        """The folds of each repeat."""
        edges = [0, *(np.flatnonzero(np.diff(self.repeat)) + 1), len(self)]
        return [slice(int(start), int(stop)) for start, stop in pairwise(edges)]

    @property
    def one_row_each(self) -> bool:
        return len(self.held) == len(self)

    @property
    def is_partition(self) -> bool:
        """Whether each repeat holds out every row once, and trains on the rest."""
        entries = (self.held[self.entries(folds)] for folds in self.repeats)
        return self.trains is None and all(len(e) == len(self.rows) == len(np.unique(e)) for e in entries)

    def entries(self, folds: slice) -> slice:
        return slice(int(self.bounds[folds.start]), int(self.bounds[folds.stop]))

    def test(self, fold: int) -> Positions:
        return self.held[self.bounds[fold] : self.bounds[fold + 1]]

    def train(self, fold: int) -> Positions:
        return self._without(self.test(fold)) if self.trains is None else np.sort(self.trains[fold])

    def excluded(self, fold: int) -> Positions:
        """Return the rows that a fold does not train on."""
        return self.test(fold) if self.trains is None else self._without(self.trains[fold])

    def _without(self, rows: Positions) -> Positions:
        keep = np.ones(self.rows[-1] + 1, dtype=bool)
        keep[rows] = False
        return self.rows[keep[self.rows]]

    def renumbered(self, rows: Positions) -> Splits:
        """Return the same folds with the rows renumbered. ``rows`` gives the new numbers, which increase."""
        trains = None if self.trains is None else tuple(rows[train] for train in self.trains)
        return replace(self, rows=rows[self.rows], held=rows[self.held], trains=trains)

    def within_own_rows(self) -> Splits:
        """The same folds by position within their own rows, which in a nested run are some of the run's."""
        if self.rows[-1] == len(self.rows) - 1:
            return self
        place = np.zeros(self.rows[-1] + 1, dtype=np.intp)
        place[self.rows] = np.arange(len(self.rows))
        return self.renumbered(place)

    def starved(self, codes: Codes) -> Mask:
        """Return the folds whose training rows lack one of the levels in ``codes``."""
        total = np.bincount(codes[self.rows])
        if self.trains is not None:
            return np.array([len(np.unique(codes[train])) < np.count_nonzero(total) for train in self.trains])
        if len(self) * len(total) <= len(self.held):  # a table of folds by levels is small
            held = np.array(
                [np.bincount(codes[self.test(f)], minlength=len(total)) for f in range(len(self))]
            )
            return ((held == total) & (total > 0)).any(axis=1)
        rare = np.flatnonzero((total <= self.sizes.max())[codes[self.held]])
        pairs, counts = np.unique(
            self.fold_of_held[rare] * len(total) + codes[self.held[rare]], return_counts=True
        )
        lacking = np.zeros(len(self), dtype=bool)
        lacking[pairs[counts == total[pairs % len(total)]] // len(total)] = True
        return lacking

    def find(self, label: Any, repeat: int) -> int:
        """Find a fold by its label or, if the labels are not numbers, by its number counted from 1."""
        labels, by_number = self.labels.tolist(), self.labels.dtype.kind not in "biuf"
        for fold in np.flatnonzero(self.repeat == repeat):
            if labels[fold] == label or (by_number and fold + 1 == label):
                return int(fold)
        raise StatcvError(
            f"There is no fold {label!r} in repeat {repeat!r}. The folds are "
            f"{listing(labels[self.repeats[0]])}, and the repeats run from 1 to {len(self.repeats)}."
        )

    def label(self, fold: int) -> str:
        return f"{self.labels[fold]}" + (f" of repeat {self.repeat[fold]}" if len(self.repeats) > 1 else "")

    def name(self, folds: Sequence[int]) -> str:
        if len(folds) == len(self) > 1:
            return "every fold"
        shown = [*map(self.label, folds[:10]), *[""] * (len(folds) - 10)]
        return f"fold{'s' * (len(folds) > 1)} {listing(shown, 10)}"
