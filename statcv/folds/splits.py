"""The rows that each fold holds out and trains on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from statcv.base.arrays import Codes, Floats, Mask, Positions
from statcv.base.errors import StatcvError, listing
from statcv.folds.origins import Origins
from statcv.folds.outline import Folds
from statcv.folds.training_sets import TrainingSets, without

MOST_HELD_OUT = 200_000_000
"""The greatest number of held-out predictions in one run, which is rows times repeats."""


class Subset(NamedTuple):
    """Some rows to fit. In a table of counts, ``frequencies`` says how many observations each gives."""

    rows: Positions
    frequencies: Floats | None = None


class Copies(NamedTuple):
    """How a table of counts is split: its rows stand for ``frequencies`` identical observations.

    Each held-out entry takes ``withheld`` of them from its fold's training rows, and is scored ``scored``
    times. The two differ only under leave-one-out, where one fold serves all the copies of a row.
    """

    frequencies: Floats
    withheld: Floats
    scored: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Splits(Folds):
    """The folds of a run, with their rows. Fold ``i`` holds out ``held[bounds[i]:bounds[i + 1]]``.

    It trains on all other ``rows`` unless ``trains`` lists them, so leave-one-out takes O(n) memory.
    """

    rows: Positions
    held: Positions
    bounds: Positions
    trains: TrainingSets | None = None
    units: Codes | None = None
    """The group, time or row of each held-out entry. It is None if a repeat's entries are independent."""
    copies: Copies | None = None
    origins: Origins | None = None
    local: Splits | None = None
    """For folds within a training set, the same folds by position among its rows."""

    @classmethod
    def from_partitions(cls, description: str, partitions: Sequence[Codes], labels: Any = None) -> Splits:
        """Build the splits from one array per repeat, which gives each row's fold number."""
        sizes = [np.bincount(fold) for fold in partitions]
        # A stable sort of 16-bit numbers is a radix sort, and so takes linear time.
        orders = [np.argsort(f.astype(np.int16) if f.max() < 2**15 else f, kind="stable") for f in partitions]
        return cls(
            description=description,
            rows=np.arange(len(partitions[0])),
            held=np.concatenate(orders),
            bounds=np.concatenate([[0], np.cumsum(np.concatenate(sizes))]),
            repeat=np.repeat(np.arange(1, len(sizes) + 1), [len(size) for size in sizes]),
            labels=np.concatenate([np.arange(1, len(size) + 1) for size in sizes])
            if labels is None
            else labels,
        )

    @classmethod
    def from_lists(
        cls, description: str, n: int, tests: Sequence[Positions], trains: TrainingSets | None = None
    ) -> Splits:
        """Build the splits from lists of held-out rows, which may overlap and need not cover all rows."""
        held = np.concatenate(tests)
        bounds = np.concatenate([[0], np.cumsum([len(test) for test in tests])])
        count = len(tests)
        return cls(
            description=description,
            rows=np.arange(n),
            held=held,
            bounds=bounds,
            repeat=np.ones(count, int),
            labels=np.arange(1, count + 1),
            trains=trains,
            units=held,
        )

    @property
    def row_count(self) -> int:
        return len(self.rows)

    @property
    def is_table_of_counts(self) -> bool:
        return self.copies is not None

    @cached_property
    def sizes(self) -> Codes:
        return np.diff(self.bounds)

    @cached_property
    def fold_of_held(self) -> Codes:
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def train_sizes(self) -> Codes:
        if self.trains is None:
            return len(self.rows) - self.sizes
        return self.trains.sizes()

    @property
    def one_row_each(self) -> bool:
        return len(self.held) == len(self) and (self.copies is None or self.copies.withheld.max() == 1)

    @property
    def test_from(self) -> int:
        """The position of the first row of an external test, or 0 if there is none."""
        if self.external:
            return int(self.held.min())
        return 0

    @property
    def whole(self) -> Subset:
        if self.external:
            return self.training(0)
        return Subset(self.rows, None if self.copies is None else self.copies.frequencies)

    @property
    def count(self) -> float:
        if self.copies is None:
            return len(self.rows)
        return float(self.copies.frequencies.sum())

    def observations(self) -> tuple[Codes, Codes]:
        if self.copies is None:
            return self.train_sizes, self.sizes
        held = np.add.reduceat(self.copies.withheld, self.bounds[:-1]).astype(np.int64)
        if self.trains is None:
            return int(self.count) - held, held
        return np.array([self.frequencies_of(train).sum() for train in self.trains], dtype=np.int64), held

    def frequencies_of(self, rows: Positions) -> Floats:
        assert self.copies is not None
        return self.copies.frequencies[np.searchsorted(self.rows, rows)]

    def withheld_shares(self, folds: slice) -> Floats | float:
        """The share of its row that each entry takes from the training rows."""
        if self.copies is None or self.trains is not None:
            return 1.0
        return self.copies.withheld[self.entries(folds)] / self.frequencies_of(self.held[self.entries(folds)])

    def training(self, fold: int) -> Subset:
        if self.copies is None or self.trains is not None:
            train = self.train(fold)
            return Subset(train, None if self.copies is None else self.frequencies_of(train))
        left = self.copies.frequencies.copy()
        left[np.searchsorted(self.rows, self.test(fold))] -= self.copies.withheld[
            self.entries(slice(fold, fold + 1))
        ]
        return Subset(self.rows[left > 0], left[left > 0])

    @property
    def is_partition(self) -> bool:
        """Whether each repeat holds out every row once, and trains on the rest."""
        if self.copies is not None and self.trains is None:
            parts = ((self.held[e], self.copies.scored[e]) for e in map(self.entries, self.repeats))
            totals = (np.bincount(held, scored, self.rows[-1] + 1)[self.rows] for held, scored in parts)
            return all(np.array_equal(total, self.copies.frequencies) for total in totals)
        entries = (self.held[self.entries(folds)] for folds in self.repeats)
        return self.trains is None and all(len(e) == len(self.rows) == len(np.unique(e)) for e in entries)

    @property
    def train_on_the_rest(self) -> bool:
        return self.trains is None

    @cached_property
    def train_on_each_other(self) -> bool:
        last = self.repeats[0].stop - 1
        if self.trains is None or self.trains.are_mutual or not last:
            return last > 0
        return any(
            np.isin(self.test(fold), self.trains[0]).any() and np.isin(self.test(0), self.trains[fold]).any()
            for fold in range(last, max(last - 10, 0), -1)
        )

    def entries(self, folds: slice) -> slice:
        return slice(int(self.bounds[folds.start]), int(self.bounds[folds.stop]))

    def test(self, fold: int) -> Positions:
        return self.held[self.bounds[fold] : self.bounds[fold + 1]]

    def train(self, fold: int) -> Positions:
        if self.trains is not None:
            return self.trains.in_order(fold)
        if self.copies is None:
            return without(self.rows, self.test(fold))
        return self.training(fold).rows

    def trained(self, fold: int) -> Mask:
        """Return whether a fold trains on each row, where the rows are numbered from 0 without gaps."""
        is_listed = self.trains is not None or self.copies is not None
        trained = np.full(len(self.rows), not is_listed)
        trained[self.train(fold) if is_listed else self.test(fold)] = is_listed
        return trained

    def in_training(self, values: Floats, fold: int) -> Floats:
        """Return the values of the rows that are `trained` on, given one value for each row."""
        if self.trains is None and self.copies is None:
            return np.delete(values, self.test(fold))
        return values[self.trained(fold)]

    def excluded(self, fold: int) -> Positions:
        """Return the rows that a fold does not train on."""
        if self.trains is None:
            return self.test(fold)
        return self.trains.excluded(fold, self.rows)

    def renumbered(self, rows: Positions) -> Splits:
        """Return the same folds with the rows renumbered. ``rows`` gives the new numbers, which increase."""
        trains = None if self.trains is None else self.trains.renumbered(rows)
        return replace(self, rows=rows[self.rows], held=rows[self.held], trains=trains, local=self)

    def starved(self, codes: Codes) -> Mask:
        """Return the folds whose training rows lack one of the levels in ``codes``."""
        if self.trains is not None:
            return self.trains.starved(codes, self.rows)
        total = np.bincount(codes[self.rows])
        if self.copies is not None:
            total = np.bincount(codes[self.rows], self.copies.frequencies)
            pairs, which = np.unique(self.fold_of_held * len(total) + codes[self.held], return_inverse=True)
            emptied = pairs[np.bincount(which, self.copies.withheld) == total[pairs % len(total)]]
            return np.isin(np.arange(len(self)), emptied // len(total))
        if len(self) * len(total) <= len(self.held):  # a table of folds by levels is small
            codes = codes.astype(np.min_scalar_type(len(total)))  # so that they stay in the cache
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
        labels = self.labels.tolist()
        by_number = self.labels.dtype.kind not in "biuf"
        for fold in np.flatnonzero(self.repeat == repeat):
            if labels[fold] == label or (by_number and fold + 1 == label):
                return int(fold)
        raise StatcvError(
            f"There is no fold {label!r} in repeat {repeat!r}. The folds are "
            f"{listing(labels[self.repeats[0]])}, and the repeats run from 1 to {len(self.repeats)}."
        )

    @property
    def has_one_cluster_each(self) -> bool:
        if self.unit != "group" or self.units is None:
            return False
        return bool((self.units == np.repeat(self.units[self.bounds[:-1]], self.sizes)).all())
