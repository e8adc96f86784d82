"""Give a column of new rows the type that it had in the training rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

import pandas as pd

from statcv.base.errors import listing
from statcv.base.notes import Note, doubt
from statcv.data.column import Column
from statcv.data.frame import Frame

Kind = Literal["text", "numbers", "truth values", "dates", "other"]
_TRUTH = {"true": True, "false": False, "1": True, "0": False}


def kind_of(column: Column) -> Kind:
    kinds: dict[str, Kind] = {"b": "truth values", "M": "dates", **dict.fromkeys("iuf", "numbers")}
    return "text" if column.text else kinds.get(column.values.dtype.kind, "other")


def conformed(frame: Frame, kinds: Mapping[str, Kind], place: str) -> tuple[Frame, list[Note]]:
    """A file forgets that codes such as 1 and 2 were text, and one stray word makes text of a whole column.

    A column in which no value can be converted is left for its user to refuse.
    """
    data, notes = frame.data.copy(deep=False), []
    for name in (name for name in frame.positions if name in kinds):
        column = frame.column(name)
        if kind_of(column) in (kinds[name], "other", "dates") or kinds[name] == "other":
            continue
        values = _converted(column, kinds[name])
        strays = column.values[values.isna() & ~column.missing].unique().tolist()
        if values.count() or not strays:
            data.isetitem(frame.positions[name], values.array)
            found = listing(map(repr, strays), 3)
            notes += [doubt(f"In {place} {name} has {found}, which was taken as missing.")] * bool(strays)
    return Frame(data), notes


def _converted(column: Column, kind: Kind) -> pd.Series:
    values = column.values.astype(object).where(~column.missing)
    if kind == "numbers":
        return pd.to_numeric(values, errors="coerce").astype(float)
    text = values.map(lambda v: f"{v:.15g}" if isinstance(v, float) else str(v), na_action="ignore")
    if kind == "dates":
        return pd.to_datetime(text.where([column.text] * len(text)), format="ISO8601", errors="coerce")
    if kind == "truth values":
        return text.map(lambda v: _TRUTH.get(v.lower()), na_action="ignore").astype("boolean")
    return text.astype(object)
