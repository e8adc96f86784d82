"""Building a frame with named and typed columns from the cells of a text file or a sheet."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from statcv.base.errors import StatcvError
from statcv.data.column import EXACT_INTEGERS
from statcv.files.cells import Cells
from statcv.files.options import ReadOptions
from statcv.files.rows import Row
from statcv.files.summaries import find_summaries


def build_frame(
    header: Row,
    grid: pd.DataFrame,
    lines: np.ndarray,
    options: ReadOptions,
    doubts: list[str],
    marks: Collection[str] = (),
    sep: str | None = None,
) -> pd.DataFrame:
    """Type and name the columns. ``marks`` are the decimal marks that the file is known to use."""
    names = [clean_name(cell) for cell in header.cells] + [""] * grid.shape[1]
    options.check_text_columns([name for name in names if name])
    columns = [Cells(name, grid[key], lines, options, sep) for name, key in zip(names, grid, strict=False)]
    shown = set(marks).union(*(column.marks for column in columns))
    kept = np.logical_or.reduce([~column.missing for column in columns])
    if not kept.any():
        raise StatcvError("It has no rows of data under a header. Check the file.")
    numbers = [column.numbers(shown) for column in columns if column.numeric and column.name]
    if numbers and options.skip_footer != 0:
        summaries = find_summaries(columns, np.array(numbers).T, lines, doubts)
        if summaries.any():  # their labels and fractions must not decide the columns' types
            kept &= ~summaries
            columns = [
                Cells(column.name, _whole_again(column.raw[kept]), lines[kept], options, sep)
                for column in columns
            ]
            lines, kept = lines[kept], kept[kept]
    typed = {place: column.typed(kept, shown, doubts) for place, column in enumerate(columns)}
    frame, lines = _named(pd.DataFrame(typed, copy=False), names, header.line), lines[kept]
    if lines[-1] - lines[0] == len(lines) - 1:
        frame.attrs["first_line"] = int(lines[0])
    return frame


def _whole_again(raw: pd.Series) -> pd.Series:
    is_whole = raw.dtype.kind == "f" and ((raw == raw.round()) & (raw.abs() < EXACT_INTEGERS)).all()
    return raw.astype(np.int64) if is_whole else raw


def clean_name(cell: object) -> str:
    return unicodedata.normalize("NFC", " ".join(str(cell).replace("\u200b", "").split()))


def _named(frame: pd.DataFrame, names: list[str], line: int) -> pd.DataFrame:
    """Drop empty unnamed columns, and make an unnamed first column the index."""
    used = [place for place in frame if names[place] or frame[place].notna().any()]
    row_names = frame[used.pop(0)] if len(used) > 1 and not names[used[0]] else None
    for place in used:
        if not names[place]:
            raise unnamed_column(place, line)
    check_distinct([names[place] for place in used])
    frame = frame[used].set_axis([names[place] for place in used], axis="columns")
    if row_names is not None and not _only_counts_rows(row_names):
        frame.index = pd.Index(row_names.to_numpy())
    return frame


def unnamed_column(place: int, line: int) -> StatcvError:
    return StatcvError(
        f"Column {place + 1} has values but no name on line {line}. "
        "Name or delete it, or give skip if the header is on another line."
    )


def check_distinct(names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise StatcvError(f"{count} columns are named {name!r}. Give each its own name.")


def _only_counts_rows(row_names: pd.Series) -> bool:
    """Say whether the row names are 1, 2, 3 or 0, 1, 2, as R and pandas write for rows without names."""
    if row_names.dtype.kind != "i":
        return False
    return row_names.iloc[0] in (0, 1) and bool((np.diff(row_names) == 1).all())
