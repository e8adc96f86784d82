"""Tables as an Excel workbook."""

from __future__ import annotations

import datetime
import io
import math
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.errors import StatcvError
from statcv.base.extras import library
from statcv.render.formats.office import NO_DATE, storable, undated

_MOST_ROWS = 1_048_575
_MOST_COLUMNS = 16_384
_MOST_CHARACTERS = 32_767
_LONGEST_NAME = 31
_LARGEST_WHOLE = 10**15  # Excel keeps 15 digits, which would change a longer identifier
_FIRST_YEAR = 1900
_WIDEST = 70  # characters
_LIKE_AN_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")  # Excel would read the text _x0041_ as A


def workbook(tables: Mapping[str, pd.DataFrame], *, rounds: bool = False) -> bytes:
    """Return a workbook with one sheet per table, and a table's index if that is named.

    Numbers, dates and truth values keep their types. Text stays text, even if it looks like a formula.
    With ``rounds``, each number is shown to a few digits, though its cell holds them all.
    """
    book = library("openpyxl", "excel").Workbook(write_only=True)
    book.properties.creator = "statcv"
    book.properties.created = NO_DATE
    book.properties.modified = NO_DATE
    flat = {name: _flat(name, table) for name, table in tables.items()}
    content = io.BytesIO()
    with _refusing_full_disk(book), zipfile.ZipFile(content, "w") as archive:
        for name, table in flat.items():
            _fill(book.create_sheet(_sheet_name(name, book.sheetnames)), table, rounds)
        library("openpyxl.writer.excel", "excel").ExcelWriter(book, archive).save()
    _check_whole(content)
    return undated(content)


@contextmanager
def _refusing_full_disk(book: Any) -> Iterator[None]:
    """Name the cause if openpyxl cannot write a sheet's draft, which it keeps in a temporary file."""
    failures: tuple[type[Exception], ...] = (OSError,)
    if library("openpyxl", "excel").LXML:
        failures += (library("lxml.etree", "excel").LxmlError,)
    try:
        yield
    except failures as error:
        for sheet in book.worksheets:
            with suppress(Exception):  # a sheet left open would print a traceback when it is collected
                sheet.close()
        raise _no_room_for_drafts(getattr(error, "strerror", None) or str(error)) from error


def _check_whole(content: io.BytesIO) -> None:
    """Refuse a workbook with a sheet cut short. lxml raises nothing if its last write to a draft fails."""
    with zipfile.ZipFile(content) as archive:
        for name in archive.namelist():
            if name.startswith("xl/worksheets/sheet") and not archive.read(name).endswith(b"</worksheet>"):
                raise _no_room_for_drafts("a sheet was cut short")


def _no_room_for_drafts(reason: str) -> StatcvError:
    return StatcvError(
        f"Cannot write the workbook ({reason}). Its sheets are drafted in the folder for temporary files, "
        "which may be full. Free some space, or set TMPDIR to a folder on another disk."
    )


def _flat(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Return a table with its index as columns, or refuse one that does not fit a sheet."""
    if any(level is not None for level in table.index.names):
        table = table.reset_index(allow_duplicates=True)
    texts = (cell for _, column in table.items() if column.dtype.kind == "O" for cell in column)
    if (
        len(table) > _MOST_ROWS
        or table.shape[1] > _MOST_COLUMNS
        or any(isinstance(text, str) and len(text) > _MOST_CHARACTERS for text in texts)
    ):
        raise StatcvError(
            f"The table {name!r} does not fit a sheet, which holds {_MOST_ROWS:,} rows, {_MOST_COLUMNS:,} "
            f"columns and {_MOST_CHARACTERS:,} characters in a cell. Write a .csv file."
        )
    return table


def _sheet_name(name: str, taken: list[str]) -> str:
    """Return the nearest name that Excel allows, and that differs from the others whatever its case."""
    stem = re.sub(r"[\\/*?:\[\]'\s]+", " ", storable(name)).strip() or "table"
    endings = ["", *(f" {number}" for number in range(2, len(taken) + 2))]
    names = (stem[: _LONGEST_NAME - len(ending)] + ending for ending in endings)
    return next(each for each in names if each.casefold() not in map(str.casefold, taken))


def _fill(sheet: Any, table: pd.DataFrame, rounds: bool) -> None:
    """Write a table into a sheet, under a bold header that stays in view."""
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    def cell(value: Any, **style: Any) -> Any:
        if rounds and isinstance(value, int | float) and not isinstance(value, bool):
            number = WriteOnlyCell(sheet, value)
            number.number_format = _number_format(value)
            return number
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, _LIKE_AN_ESCAPE.sub("_x005F_", storable(value)))
        text.data_type = "s"
        for name, setting in style.items():
            setattr(text, name, setting)
        return text

    for place, (name, column) in enumerate(table.head(200).items(), start=1):
        lengths = [14] if column.dtype.kind == "f" else [len(str(value)) for value in column]
        width = min(max(len(str(name)), *lengths, 6), _WIDEST) + 2
        sheet.column_dimensions[get_column_letter(place)].width = width
    sheet.freeze_panes = "A2"
    bold = Font(name="Calibri", size=11, bold=True)
    header = []
    for name, dtype in table.dtypes.items():
        side = "right" if dtype.kind in "biufM" else None
        header.append(cell(str(name), font=bold, alignment=Alignment(horizontal=side)))
    sheet.append(header)
    for row in table.itertuples(index=False, name=None):
        sheet.append([cell(_value(value)) for value in row])


def _number_format(value: float) -> str:
    """Return the format that shows a number to about four digits."""
    if isinstance(value, int):
        return "0"
    size = abs(value)
    if size >= _LARGEST_WHOLE or 0 < size < 1e-4:
        return "0.00E+00"
    decimals = 3 - math.floor(math.log10(size)) if size else 3
    if decimals <= 0:
        return "#,##0"
    return "0." + "0" * min(decimals, 6)


def _value(value: Any) -> Any:
    """Return what Excel can hold exactly, or else its text. A missing value leaves its cell empty."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if isinstance(value, np.bool_ | np.number):
        value = value.item()
    if isinstance(value, int):
        if abs(value) < _LARGEST_WHOLE:
            return value
        return str(value)
    if isinstance(value, float | Decimal):
        if math.isfinite(value):
            return value
        return str(value)
    if isinstance(value, datetime.date) and value.year >= _FIRST_YEAR and not getattr(value, "tzinfo", None):
        if isinstance(value, datetime.datetime) and value.time() == datetime.time():
            return value.date()
        return value
    if isinstance(value, datetime.time | datetime.timedelta) and not getattr(value, "tzinfo", None):
        return value
    return str(value)
