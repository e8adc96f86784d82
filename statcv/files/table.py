"""From a grid of cells, as a text file or a sheet holds it, to a frame with named and typed columns."""

from __future__ import annotations

import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statcv.base.errors import StatcvError
from statcv.files import numerals
from statcv.files.cells import Cells
from statcv.files.options import ReadOptions

HEAD_ROWS = 200  # how many rows are searched for the header
_TOTAL = re.compile(r"(grand )?(total[es]?|totaal|sum(me|a)?|gesamt|all)\b.*", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[Any]


def filled(cells: Sequence[Any]) -> int:
    return sum(1 for cell in cells if str(cell).strip())


def find_header(head: list[Row], options: ReadOptions) -> int:
    """The header's place among the first rows that are not empty."""
    place = 0
    if options.skip is None:
        usual = statistics.median_low([n for row in head if (n := filled(row.cells)) > 1] or [1])
        while place < len(head) - 1 and _is_title(head[place], head[place + 1], usual):
            place += 1
    if place + 1 >= len(head):
        raise StatcvError("It has no rows of data under a header. Check the file, and skip if you gave it.")
    if options.skip is None:
        _refuse_data_as_header(head[place], head[place + 1])
    return place


def _is_title(row: Row, following: Row, usual: int) -> bool:
    count = filled(row.cells)
    if str(row.cells[0]).startswith("# ") and not numerals.is_number(str(following.cells[0]).strip()):
        return True
    if count >= usual or (count == usual - 1 and not filled(row.cells[:1])):  # row names have no heading
        return False
    return count <= usual / 2 or following.line > row.line + 1


def _refuse_data_as_header(header: Row, first: Row) -> None:
    """Numbers just where the next row has them are data, unless they are all years."""
    texts = [[str(cell).strip() for cell in row.cells] for row in (header, first)]
    pairs = [(top, under) for top, under in zip(*texts, strict=False) if top not in ("", "NA")]
    numbers = [top for top, _ in pairs if numerals.is_number(top)]
    named = any(numerals.is_number(under) and not numerals.is_number(top) for top, under in pairs)
    years = len(numbers) > 1 and all(re.fullmatch(r"(19|20)\d\d", top) for top in numbers)
    if numbers and not named and not years:
        raise StatcvError(
            f"Line {header.line} should name the columns, but holds numbers such as {numbers[0]}. "
            f"Add a header, or give skip={header.line - 1} if this is the header. "
            "If the cells were split wrongly, give sep."
        )


def build_frame(
    header: Row,
    grid: pd.DataFrame,
    lines: np.ndarray,
    options: ReadOptions,
    marks: Collection[str] = (),
    sep: str | None = None,
) -> pd.DataFrame:
    """Type and name the columns. ``marks`` are the decimal marks that the file is known to use."""
    names = [clean_name(cell) for cell in header.cells] + [""] * grid.shape[1]
    columns = [Cells(name, grid[key], lines) for name, key in zip(names, grid, strict=False)]
    kept = np.logical_or.reduce([~column.missing for column in columns])
    if not kept.any():
        raise StatcvError("It has no rows of data under a header. Check the file.")
    shown = set(marks).union(*(column.marks for column in columns))
    typed = {place: column.typed(kept, options, shown, sep) for place, column in enumerate(columns)}
    frame, lines = pd.DataFrame(typed, copy=False), lines[kept]
    _refuse_total(frame, lines[-1])
    frame = _named(frame, names, header.line)
    if lines[-1] - lines[0] == len(lines) - 1:
        frame.attrs["first_line"] = int(lines[0])
    return frame


def _refuse_total(frame: pd.DataFrame, line: int) -> None:
    """A last row of sums would pass for one very large observation."""
    last = frame.iloc[-1]
    labels = [place for place in frame if isinstance(last[place], str) and _TOTAL.fullmatch(last[place])]
    if not labels or len(frame) < 3:
        return
    numbers = frame.select_dtypes("number")
    sums, claimed = numbers.iloc[:-1].sum().to_numpy(), numbers.iloc[-1].to_numpy()
    if (np.isclose(sums, claimed, rtol=1e-3) & (sums != 0)).any():
        raise StatcvError(f"Line {line} ({last[labels[0]]!r}) sums the rows above it. Delete that line.")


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
    """R writes 1, 2, 3 and pandas 0, 1, 2 for rows that have no names."""
    if row_names.dtype.kind != "i":
        return False
    return row_names.iloc[0] in (0, 1) and bool((np.diff(row_names) == 1).all())
