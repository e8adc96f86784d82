"""An external test: the model is fitted to one table and scored on another."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from statcv.base.errors import StatcvError, listing
from statcv.data.column import Column
from statcv.data.frame import DOUBTS, Frame
from statcv.files.reading import read_keeping
from statcv.folds.plan import Plan, Structure
from statcv.folds.splits import Splits


@dataclass(frozen=True)
class External(Plan):
    """The test rows follow the first ``training`` rows. ``names`` are the columns that they came with."""

    training: int
    names: frozenset[str]

    def _split(self, structure: Structure) -> Splits:
        assert structure.given is not None
        rows, count = np.arange(structure.n), int(structure.given[: self.training].sum())
        if not 0 < count < structure.n:
            raise StatcvError(
                f"No row of {'test' if count else 'data'} is complete in the columns that are used. Fill the "
                "gaps, or give missing=."
            )
        description = f"external test, fitted to {count:,} rows and scored on {structure.n - count:,} others"
        return replace(Splits.from_lists(description, structure.n, [rows[count:]]), external=True)

    def check_columns(self, frame: Frame, columns: list[Column]) -> None:
        lacking = [c.name for c in columns if c.name in frame.positions and c.name not in self.names]
        if lacking:
            raise StatcvError(
                f"The test data have no column {listing(map(repr, dict.fromkeys(lacking)))}. Add it, or "
                "leave it out of the model."
            )


def stacked(data: object, test: object) -> tuple[Frame, External]:
    """The two tables as one, with the columns of ``data`` and the order of its levels."""
    first = Frame(data)
    if isinstance(test, str | os.PathLike):
        test = read_keeping(test, lambda name, _: first.has_text(name))
    second = Frame(test)
    columns = {name: _stacked(first, second, name) for name in first.names}
    table = pd.DataFrame(columns).set_axis(first.data.index.append(second.data.index))
    table.attrs[DOUBTS] = [note.text for frame in (first, second) for note in frame.notes]
    return Frame(table), External(first.n, frozenset(second.names))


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
    if top.dtype.kind == "O" and bottom.dtype.kind == "f" and not (bottom.dropna() % 1).any():
        bottom = bottom.astype("Int64")  # codes that a gap made floats are spelled 1, not 1.0
    return pd.concat([top, bottom], ignore_index=True)
