"""What is known of a run's folds without their rows: their names, their sizes and their kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from statcv.base.arrays import Codes
from statcv.base.errors import listing

_MOST_NAMED = 10
"""A column of folds with more labels than this is taken for a column of ids."""
_MOST_LISTED = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class Folds(ABC):
    """The folds of a run, as far as they can be described without listing their rows.

    `statcv.folds.splits.Splits` lists the rows too. `CountedFolds` only counts them.
    """

    description: str
    repeat: Codes
    """The repeat that each fold belongs to, counted from 1."""
    labels: Any
    unit: str = "row"
    """The kind of independent unit: ``"row"``, ``"group"``, ``"time"`` or ``"block"``."""
    bootstrap: str = ""
    """The bootstrap's method, if the folds train on resamples, in which rows repeat."""
    external: bool = False
    """Whether the one fold holds out other data, which no fit may see, not even the fit to all rows."""

    def __len__(self) -> int:
        return len(self.repeat)

    @property
    def has_no_training_rows(self) -> bool:
        """Whether it is the external test of a model that was fitted before, whose rows are not at hand."""
        return self.external and int(self.sizes.sum()) == self.row_count

    @property
    @abstractmethod
    def row_count(self) -> int:
        """The number of rows that are split."""

    @property
    @abstractmethod
    def sizes(self) -> Codes:
        """The number of rows that each fold holds out."""

    @abstractmethod
    def observations(self) -> tuple[Codes, Codes]:
        """Return the numbers of observations that each fold trains on and holds out."""

    @property
    @abstractmethod
    def one_row_each(self) -> bool:
        """Whether each fold holds out a single observation."""

    @property
    @abstractmethod
    def train_on_the_rest(self) -> bool:
        """Whether each fold trains on all the rows that it does not hold out."""

    @property
    @abstractmethod
    def train_on_each_other(self) -> bool:
        """Whether two folds each train on rows that the other holds out, as forward folds never do."""

    @property
    @abstractmethod
    def has_one_cluster_each(self) -> bool:
        """Whether each fold holds out one group or cluster, so that its label is that cluster's id."""

    @property
    def is_table_of_counts(self) -> bool:
        """Whether each row stands for a number of identical observations."""
        return False

    @property
    def count(self) -> float:
        """The number of observations that the rows stand for."""
        return self.row_count

    @property
    def runs_forward(self) -> bool:
        """Whether there are several folds, each of which trains only on what came before it."""
        return len(self) > 1 and not self.bootstrap and not self.train_on_each_other

    @cached_property
    def repeats(self) -> list[slice]:
        """The folds of each repeat."""
        edges = [0, *(np.flatnonzero(np.diff(self.repeat)) + 1), len(self)]
        return [slice(int(start), int(stop)) for start, stop in pairwise(edges)]

    @cached_property
    def shared_labels(self) -> Any:
        """The folds' names in notes and reports. Labels that may identify people give way to #1, #2, ..."""
        is_count = self.labels.dtype.kind in "iu" and np.ptp(self.labels) < len(self)
        if is_count and self.labels.min() in (0, 1):
            return self.labels
        if self.has_one_cluster_each or (len(self) > _MOST_NAMED and not is_count):
            return np.array([f"#{number}" for number in range(1, len(self) + 1)], dtype=object)
        return self.labels

    def label(self, fold: int) -> str:
        """Return one fold's name for a message, such as "3 of repeat 2"."""
        if len(self.repeats) > 1:
            return f"{self.shared_labels[fold]} of repeat {self.repeat[fold]}"
        return f"{self.shared_labels[fold]}"

    def name(self, folds: Sequence[int]) -> str:
        """Return the name of some folds for a message, such as "folds 2 and 5"."""
        if len(folds) == len(self) > 1:
            return "every fold"
        if len(folds) == 1:
            return f"fold {self.label(folds[0])}"
        # The folds beyond the first few are only counted, so their labels are not made.
        shown = [self.label(fold) for fold in folds[:_MOST_LISTED]]
        unnamed = [""] * (len(folds) - len(shown))
        return f"folds {listing([*shown, *unnamed], _MOST_LISTED)}"


@dataclass(frozen=True, eq=False, kw_only=True)
class CountedFolds(Folds):
    """Folds that hold out every row once and train on the rest, where the rows are too many to list."""

    held_out_counts: Codes
    labels_are_clusters: bool = False

    @property
    def row_count(self) -> int:
        return int(self.held_out_counts.sum())

    @property
    def sizes(self) -> Codes:
        return self.held_out_counts

    def observations(self) -> tuple[Codes, Codes]:
        return self.row_count - self.sizes, self.sizes

    @property
    def one_row_each(self) -> bool:
        return self.row_count == len(self)

    @property
    def train_on_the_rest(self) -> bool:
        return True

    @property
    def train_on_each_other(self) -> bool:
        return len(self) > 1

    @property
    def has_one_cluster_each(self) -> bool:
        return self.labels_are_clusters
