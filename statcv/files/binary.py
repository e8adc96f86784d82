"""Excel, Parquet, Stata and SPSS files, each through its usual library."""

from __future__ import annotations

import datetime
import importlib
import io
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.errors import StatcvError, listing, unknown
from statcv.files.options import ReadOptions, check_size
from statcv.files.table import (
    HEAD_ROWS,
    Row,
    build_frame,
    check_distinct,
    clean_name,
    filled,
    find_header,
    unnamed_column,
)


def read_excel(content: bytes, options: ReadOptions) -> pd.DataFrame:
    with _reading("Excel"):
        _check_archive(content)
        book = _library("openpyxl", "excel").load_workbook(
            io.BytesIO(content), read_only=True, data_only=True
        )
        with closing(book):
            rows = [row for row in _rows(_sheet(book, options.sheet)) if row.line > (options.skip or 0)]
    header, *body = rows[find_header(rows[:HEAD_ROWS], options) :]
    width = max(len(row.cells) for row in body)
    if width > len(header.cells):
        raise unnamed_column(width - 1, header.line)
    grid = pd.DataFrame([row.cells for row in body], dtype=object).reindex(columns=range(len(header.cells)))
    return build_frame(header, grid, np.array([row.line for row in body]), options)


def read_parquet(content: bytes, options: ReadOptions) -> pd.DataFrame:
    with _reading("Parquet"):
        file = _library("pyarrow.parquet", "parquet").ParquetFile(io.BytesIO(content))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_size(sum(group.total_byte_size for group in groups), "Its unpacked content")
        return _tidy(file.read(use_pandas_metadata=True).to_pandas(date_as_object=False))


def read_stata(content: bytes, options: ReadOptions) -> pd.DataFrame:
    with _reading("Stata"):
        return _tidy(pd.read_stata(io.BytesIO(content), order_categoricals=False))


def read_spss(content: bytes, options: ReadOptions) -> pd.DataFrame:
    with _reading("SPSS"), tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.sav")  # older versions of pyreadstat take only a path
        path.write_bytes(content)
        frame, about = _library("pyreadstat", "spss").read_sav(str(path), encoding=options.encoding)
        for name, labels in about.variable_value_labels.items():
            frame[name] = _labelled(frame[name], labels)
        return _tidy(frame)


def _library(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise StatcvError(
            f"This format needs {module.partition('.')[0]}. Install it with: pip install 'statcv[{extra}]'"
        ) from error


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    """On a damaged file these libraries raise exceptions of every class."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which we do not read
            yield
    except StatcvError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise StatcvError(f"It is not a sound {kind} file ({reason}). Export it again, or as CSV.") from error


def _check_archive(content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "[Content_Types].xml" not in archive.namelist():
            raise StatcvError(
                "It is a zip archive but not an Excel workbook. Unpack it, or save it as .xlsx."
            )
        check_size(sum(member.file_size for member in archive.infolist()), "Its unpacked content")


def _sheet(book: Any, wanted: str | int | None) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if wanted is None:
        return sheets[_only_table(sheets)]
    numbered = {str(number): sheet for number, sheet in enumerate(sheets.values(), 1)}
    choices = numbered | sheets if isinstance(wanted, str) else sheets | numbered
    if str(wanted) not in choices:
        raise unknown("sheet", wanted, sheets)
    return choices[str(wanted)]


def _only_table(sheets: dict[str, Any]) -> str:
    """The visible sheet that holds a table. One column of notes beside it does not count."""
    heads = {
        name: list(islice(_rows(sheet), HEAD_ROWS))
        for name, sheet in sheets.items()
        if sheet.sheet_state == "visible"
    }
    wide = [name for name, head in heads.items() if any(filled(row.cells) > 1 for row in head)]
    tables = wide or [name for name, head in heads.items() if head] or list(sheets)[:1]
    if len(tables) > 1:
        raise StatcvError(f"It has the sheets {listing(map(repr, tables), 20)}. Choose one with sheet.")
    return tables[0]


def _rows(sheet: Any) -> Iterator[Row]:
    """The rows that hold anything, without their empty ends."""
    sheet.reset_dimensions()  # some programs record the wrong size
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [_cell(value) for value in values]
        while cells and not str(cells[-1]).strip():
            cells.pop()
        if cells:
            yield Row(line, cells)


def _cell(value: Any) -> str | float:
    """Text, except for a fraction, whose decimal mark is not in doubt."""
    if value is None:
        return ""
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return value if isinstance(value, float) else str(value)


def _labelled(codes: pd.Series, labels: dict[Any, str]) -> pd.Series:
    """A factor whose levels are in the order of their codes."""
    levels = {code: labels.get(code, code) for code in sorted(codes.dropna().unique())}
    return codes.map(levels).astype(pd.CategoricalDtype(list(dict.fromkeys(levels.values()))))


def _tidy(frame: pd.DataFrame) -> pd.DataFrame:
    """These formats carry their own types, so cells are not parsed."""
    if frame.empty:
        raise StatcvError("It has no rows of data. Check the file.")
    names = [clean_name(name) for name in frame.columns]
    check_distinct(names)
    columns = {name: _tidy_column(frame.iloc[:, place]).array for place, name in enumerate(names)}
    return pd.DataFrame(columns, index=frame.index)


def _tidy_column(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _partly_labelled(column)
    kind = pd.api.types.infer_dtype(column)
    if kind == "string":
        text = column.str.strip()
        return text.mask(text == "")
    if kind == "decimal":
        return column.astype(float)
    return pd.to_datetime(column) if kind == "date" else column


def _partly_labelled(column: pd.Series) -> pd.Series:
    """Numbers with a label on only some, such as 99 for "refused", are numbers with a stray word."""
    words = [isinstance(level, str) for level in column.cat.categories]
    if all(words) or not any(words):
        return column
    return column.astype(object).map(str, na_action="ignore")
