"""Find the rows of start and stop times that belong to one subject, and see that they are kept together."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Positions
from statcv.base.errors import StatcvError
from statcv.data.column import Column
from statcv.data.frame import Rows
from statcv.engine.bound import BoundModel
from statcv.folds.plan import Structure
from statcv.responses.response import Intervals, Response

_FEWEST_JOINS = 3
_ID = re.compile(r"id|(subject|patient|person|participant)([ _.]?id)?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Subjects:
    """Subjects that have several rows: the column that names them and each row's number, where known."""

    name: str | None = None
    codes: Codes | None = None

    def changing_predictors(self, models: Iterable[BoundModel]) -> frozenset[str]:
        """Name the columns of the models' predictors that may change within a subject."""
        names = set()
        for frame in (member.frame for model in models for member in model.members):
            side = frame.right_side
            for key in {key for position in side.used for key in side.factors[position].columns}:
                if self.codes is None or _changes_within(self.codes, frame.design.table[key].values):
                    names.add(side.column_names[key])
        return frozenset(names)

    def check_kept_whole(self, structure: Structure, rows: Rows, test_from: int | None) -> None:
        """Refuse a validation in which one subject's rows could be both trained on and held out.

        In an external test, ``test_from`` is the position in the data of the first test row.
        """
        role = "groups" if test_from is None else "cluster"
        remedy = f"Give {role}={self.name!r}."
        if self.name is None:
            remedy = f"Give each row's subject as {role}=, even if every row is a subject of its own."
        if test_from is None:
            if structure.groups is None or (
                self.codes is not None and _changes_within(self.codes, structure.groups)
            ):
                raise StatcvError(
                    "Some subjects have several rows, whose intervals follow on from each other, and a "
                    f"subject would be split across folds. {remedy}"
                )
        elif structure.clusters is None:
            raise StatcvError(f"Some subjects have several rows, which are not independent. {remedy}")
        elif self.codes is not None and _changes_within(self.codes, rows.kept >= test_from):
            raise StatcvError(
                f"A subject, by {self.name}, has rows both in data and in the test data. Keep each subject "
                "in one table; or if each table numbers its own subjects, make the ids differ."
            )


def _changes_within(codes: Codes, values: Any) -> bool:
    return bool((pd.DataFrame(values).groupby(codes).nunique() > 1).to_numpy().any())


class _Steps:
    """Each step from a row to the next one in time that has the same code."""

    def __init__(self, intervals: Intervals, codes: Codes) -> None:
        order = np.lexsort((intervals.start, codes))
        is_within = (np.diff(codes[order]) == 0) & (codes[order][1:] >= 0)
        self.later: Positions = order[1:][is_within]
        gaps = intervals.start[self.later] - intervals.stop[order[:-1][is_within]]
        self.overlaps = gaps < 0
        self.joins = int((gaps == 0).sum())

    @property
    def follow_on(self) -> bool:
        """Whether the rows mostly start where the last stopped, as only those of one subject do."""
        count = len(self.later)
        return self.joins >= max(_FEWEST_JOINS, count / 2) and self.overlaps.sum() <= count / 10


def subjects_of(response: Response, extras: Mapping[str, Column], rows: Rows) -> Subjects | None:
    """Return the subjects, or None if each row is one. ``extras`` has the run's groups and clusters."""
    intervals = response.intervals()
    if intervals is None:
        return None
    for column in (rows.take(extras[role]) for role in ("cluster", "groups") if role in extras):
        codes = pd.factorize(column.values)[0]
        steps = _Steps(intervals, codes)
        if _are_sites(intervals, codes, steps):
            continue
        if steps.overlaps.any():
            place = rows.name(steps.later[steps.overlaps])
            raise StatcvError(
                f"Intervals of one {column.name} overlap in {place}, which would put a subject at risk twice "
                "at once. Correct those rows, so that each starts no earlier than the last one stops. If "
                "they are different subjects, give each one's own id as cluster=."
            ).naming(place)
        if len(steps.later):
            return Subjects(column.name, codes)
        return None
    found = _by_some_column(intervals, rows)
    if found is None and not _has_an_id_for_each(rows):
        return _by_times_alone(intervals)
    return found


def _has_an_id_for_each(rows: Rows) -> bool:
    """Say whether a column that is named as the subjects' ids tells every row from the others."""
    places = [place for place, name in enumerate(rows.frame.names) if _ID.fullmatch(name)]
    return any(rows.frame.data.iloc[rows.kept, place].is_unique for place in places)


def _are_sites(intervals: Intervals, codes: Codes, steps: _Steps) -> bool:
    """Say whether the groups hold several subjects each: most overlap, and some have several events."""
    with_several_rows = len(np.unique(codes[steps.later]))
    overlapping = np.unique(codes[steps.later[steps.overlaps]])
    with_several_events = (np.bincount(codes, intervals.ended)[overlapping] > 1).sum()
    return len(overlapping) > with_several_rows / 2 and with_several_events > max(1, with_several_rows / 10)


def _by_some_column(intervals: Intervals, rows: Rows) -> Subjects | None:
    """Find a column within whose values the intervals follow on. A label is preferred to a measurement."""
    found = []
    for place, name in enumerate(rows.frame.names):
        values = rows.frame.data.iloc[rows.kept, place]
        try:
            codes, levels = pd.factorize(values)
        except TypeError:  # Its cells are lists or the like, which cannot be compared.
            continue
        if len(levels) < len(values) and (steps := _Steps(intervals, codes)).follow_on:
            found.append(((steps.joins, values.dtype.kind != "f"), Subjects(name, codes)))
    if found:
        return max(found, key=lambda each: each[0])[1]
    return None


def _by_times_alone(intervals: Intervals) -> Subjects | None:
    """Tell rows that carry on from others by their times: nearly every late start ends a censored row."""
    late = pd.Series(intervals.start[intervals.start > intervals.start.min()]).value_counts()
    stops = pd.Series(intervals.stop[~intervals.ended]).value_counts().reindex(late.index, fill_value=0)
    joins = np.minimum(late, stops).sum()
    next_row_joins = ((intervals.start[1:] == intervals.stop[:-1]) & ~intervals.ended[:-1]).sum()
    is_clear = joins >= 0.95 * late.sum() or next_row_joins > len(intervals.stop) / 4
    if is_clear and joins >= _FEWEST_JOINS:
        return Subjects()
    return None
