"""An external test: the model is fitted to one table and scored on another."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from statcv.base.arrays import Positions
from statcv.base.errors import StatcvError, listing
from statcv.data.column import Column
from statcv.data.conforming import conformed, kind_of
from statcv.data.frame import DOUBTS, Frame
from statcv.files.reading import read_like
from statcv.folds.plan import Plan, Structure
from statcv.folds.splits import Splits


@dataclass(frozen=True)
class External(Plan):
    """The test rows follow the first ``training`` rows. ``names`` are the columns that they came with."""

    training: int
    names: frozenset[str]
    unlike: frozenset[str]
    """The columns that hold another kind of value than in the training rows."""

    def _split(self, structure: Structure) -> Splits:
        assert structure.given is not None
        rows, count = np.arange(structure.n), int(structure.given[: self.training].sum())
        if not 0 < count < structure.n:
            raise StatcvError(
                f"No row of {'test' if count else 'data'} is complete in the columns that are used. Every "
                "row needs its response; for gaps in the predictors, give missing=."
            )
        description = f"external test, fitted to {count:,} rows and scored on {structure.n - count:,} more"
        return replace(Splits.from_lists(description, structure.n, [rows[count:]]), external=True)

    def check_columns(self, frame: Frame, columns: list[Column]) -> None:
        lacking = [c.name for c in columns if c.name in frame.positions and c.name not in self.names]
        if lacking:
            raise StatcvError(
                f"The test data have no column {listing(map(repr, dict.fromkeys(lacking)))}. Add it, or "
                "leave it out of the model."
            )
        if unlike := [column.name for column in columns if column.name in self.unlike]:
            raise StatcvError(
                f"{unlike[0]} holds another kind of value in the test data than in data, such as text in "
                "place of numbers or dates. Convert it."
            )

    def check_response(self, column: Column, kept: Positions) -> None:
        """A third value in the test rows would change the kind of model that is fitted to the others."""
        known = column.values[kept < self.training].unique()
        if len(known) == 2 and len(new := column.values[~column.values.isin(known)].unique()):
            was, found = (listing(map(repr, values.tolist()), 3) for values in (known, new))
            raise StatcvError(
                f"{column.name} is {was} in data, but also {found} in the test data. Code it alike in both."
            )


def stacked(data: object, test: object) -> tuple[Frame, External]:
    """The two tables as one, with the columns of ``data`` and the order of its levels."""
    first = Frame(data)
    if isinstance(test, str | os.PathLike):
        test = read_like(test, first.has_text)
    given = Frame(test)
    shared = [name for name in first.names if name in given.positions and _is_other(first, given, name)]
    second, doubts = conformed(given, {name: kind_of(first.column(name)) for name in shared}, "the test data")
    unlike = [name for name in shared if _is_other(first, second, name)]
    columns = {name: _stacked(first, second, name) for name in first.names}
    table = pd.DataFrame(columns).set_axis(first.data.index.append(second.data.index))
    table.attrs[DOUBTS] = [note.text for note in (*first.notes, *given.notes, *doubts)]
    return Frame(table), External(first.n, frozenset(second.names), frozenset(unlike))


def _is_other(first: Frame, second: Frame, name: str) -> bool:
    """Whether a column holds another kind of value in each table, and is not empty in either."""
    with suppress(StatcvError):  # a column that cannot be read is refused if a model uses it
        top, bottom = first.column(name), second.column(name)
        is_empty = top.missing.all() or bottom.missing.all()
        return not is_empty and len({kind_of(top), kind_of(bottom)} - {"other"}) == 2
    return False


def _stacked(first: Frame, second: Frame, name: str) -> pd.Series:
    top = first.data.iloc[:, first.positions[name]].reset_index(drop=True)
    if name not in second.positions or second.data.iloc[:, second.positions[name]].isna().all():
        return top.reindex(range(first.n + second.n))
    bottom = second.data.iloc[:, second.positions[name]]
    if isinstance(top.dtype, pd.CategoricalDtype):
        levels = top.cat.categories.append(pd.Index(bottom.dropna().astype(object).unique())).unique()
        return pd.concat([top.astype(object), bottom.astype(object)], ignore_index=True).astype(
            pd.CategoricalDtype(levels, top.cat.ordered)
        )
    return pd.concat([top, bottom], ignore_index=True)
