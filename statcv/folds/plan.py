"""The base class of fold plans, and the description of the rows that a plan splits."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from statcv.base.arrays import Codes, Floats, Mask, Positions
from statcv.base.errors import StatcvError
from statcv.data.column import Column
from statcv.data.frame import Frame
from statcv.data.timeline import Timeline
from statcv.folds.splits import MOST_HELD_OUT, Copies, Splits
from statcv.numerics.geometry import Points


@dataclass(frozen=True, eq=False)
class Structure:
    """The rows to split, with their strata and groups. ``own`` holds the plan's fold labels or times."""

    n: int
    seed: int
    response: Floats
    strata: Codes | None = None
    strata_name: str = ""
    groups: Codes | None = None
    groups_name: str = ""
    own: Column | None = None
    group_labels: Any = None
    frequencies: Floats | None = None
    """In a table of counts, the number of observations that each row stands for."""
    clusters: Codes | None = None
    """The independent units for standard errors, where they need not stay whole."""
    given: Mask | None = None
    """Which of the user's rows these are."""
    groups_are_copies: bool = False
    """Whether the groups are the copies of each row, which were found and not given."""
    steps: Codes | None = None
    """Under forward folds, each row's place among the data's times, which count those of dropped rows."""

    def take(self, rows: Positions, frequencies: Floats | None = None) -> Structure:
        """Return the structure of some of the rows, such as a training set."""

        def renumbered(codes: Codes | None) -> Any:
            if codes is None:
                return None
            return np.unique(codes[rows], return_inverse=True)[1]

        return replace(
            self,
            n=len(rows),
            response=self.response[rows],
            strata=renumbered(self.strata),
            groups=renumbered(self.groups),
            own=self.own and self.own.take(rows),
            group_labels=None,
            frequencies=frequencies,
            clusters=renumbered(self.clusters),
            steps=None if self.steps is None else self.steps[rows],
        )

    @property
    def unit_count(self) -> int:
        """The number of groups, or else of rows."""
        if self.groups is None:
            return self.n
        return int(self.groups.max()) + 1

    @property
    def has_few_copies(self) -> bool:
        """Whether its groups are copies, and so few that they change a standard error by under 3%."""
        return self.groups_are_copies and self.n < 1.03 * self.unit_count

    def manner(self) -> str:
        """Describe the strata and groups that the split respects, for the printed summary."""
        text = ""
        if self.strata is not None:
            text += f", stratified by {self.strata_name}"
        if self.groups is not None:
            text += f", keeping each of {self.unit_count:,} {self.groups_name} groups whole"
        return text


class Plan:
    """A way to split rows. A new plan is a subclass that gives `_split`."""

    declares_independence: ClassVar[bool] = True
    """This is False for folds given by the user, who may have meant them as groups."""
    takes_strata: ClassVar[bool] = False

    def as_call(self) -> tuple[str, dict[str, Any]] | None:
        """Return the function of `statcv.folds` that makes the plan, and its arguments, for a saved run."""
        return None

    def column(self, frame: Frame) -> Column | None:
        """Return the column that the plan reads, if any."""
        return None

    def columns_read(self, frame: Frame) -> list[Column]:
        """Return the data's columns that its `column` is made of, if it is not one of them itself."""
        return []

    def points(self, own: Column) -> Points | None:
        """Return the places on a map that the plan's ``own`` column stands for, if it does."""
        return None

    def timeline(self, frame: Frame) -> Timeline | None:
        """Return the rows' times, if the plan trains only on the past."""
        return None

    def steps_ahead(self, frame: Frame) -> int:
        """Return how many distinct times a prediction may lie beyond the last response that it may know."""
        return 1

    def inner(self, k: int | None) -> Plan | None:
        """Return the plan for choosing a model inside a training set, or None for plain k-fold."""
        return None

    def _split(self, structure: Structure) -> Splits:
        raise NotImplementedError

    def _split_copies(self, structure: Structure) -> Splits:
        """Split a table of counts. A plan overrides this if it can part the observations of one row."""
        return self._split_whole_rows(structure)

    def _split_whole_rows(self, structure: Structure) -> Splits:
        """Split a table of counts so that all the observations of a row stay together."""
        splits = self._split(structure)
        frequencies = np.asarray(structure.frequencies)
        if (np.add.reduceat(frequencies[splits.held], splits.bounds[:-1]) == 0).any():
            raise StatcvError("A fold holds out only rows whose freq_weights are zero. Drop those rows.")
        return replace(splits, copies=Copies(frequencies, frequencies[splits.held], frequencies[splits.held]))

    def split(self, structure: Structure) -> Splits:
        """Return the folds, with the units that their standard errors count."""
        if not self.takes_strata:
            structure = replace(structure, strata=None)
        if structure.frequencies is None:
            splits = self._split(structure)
        elif structure.groups is None:
            splits = self._split_copies(structure)
        else:
            splits = self._split_whole_rows(structure)
        if structure.groups is not None:
            _check_groups_whole(splits, structure)
        return _with_units(splits, structure)


def _with_units(splits: Splits, structure: Structure) -> Splits:
    """Make the clusters, or else the groups, the independent units."""
    if structure.clusters is not None:
        description = f"{splits.description}; standard errors count {structure.clusters.max() + 1:,} clusters"
        return replace(splits, description=description, units=structure.clusters[splits.held], unit="group")
    if structure.groups is None or splits.unit in ("time", "block") or structure.has_few_copies:
        return splits
    return replace(splits, units=structure.groups[splits.held], unit="group")


def check_work(rows: int, repeats: int) -> None:
    """Refuse a plan that would make too many held-out predictions."""
    if rows * repeats > MOST_HELD_OUT:
        raise StatcvError(
            f"{repeats:,} repeats of {rows:,} rows are more than the limit of {MOST_HELD_OUT:,} held-out "
            "predictions. Use fewer repeats."
        )


def _check_groups_whole(splits: Splits, structure: Structure) -> None:
    """Refuse folds that put a group on both sides of a split."""
    groups = structure.groups
    name = structure.groups_name
    assert groups is not None
    if splits.trains is None:
        sizes = np.bincount(groups)
        pairs, counts = np.unique(splits.fold_of_held * len(sizes) + groups[splits.held], return_counts=True)
        broken = (pairs[counts < sizes[pairs % len(sizes)]] // len(sizes)).tolist()
    else:
        broken = [
            f for f, train in enumerate(splits.trains) if np.isin(groups[splits.test(f)], groups[train]).any()
        ]
    if broken and structure.groups_are_copies:
        raise StatcvError(
            f"The data hold {structure.n - structure.unit_count:,} copies of other rows, and the folds put a "
            f"row and its copy on both sides, first in {splits.name(broken[:1])}. Drop the copies, or leave "
            "out folds=. If they are separate observations, number them with groups=range(len(data))."
        )
    if broken:
        raise StatcvError(
            f"The folds split a {name} group between training and held-out rows, first in "
            f"{splits.name(broken[:1])}. Use folds that keep groups whole, or give cluster= "
            "in place of groups=."
        )
