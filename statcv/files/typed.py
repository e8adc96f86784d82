"""Readers for Parquet, Stata and SPSS files, which store the type of each column."""

from __future__ import annotations

import io
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from statcv.base.errors import StatcvError
from statcv.base.extras import library
from statcv.data.column import clean
from statcv.data.containers import from_arrow
from statcv.files.labels import apply_labels, spelled
from statcv.files.libraries import refusing_damage
from statcv.files.options import ReadOptions, check_size
from statcv.files.table import check_distinct, clean_name

_SECONDS_IN_A_DAY = 86_400


def read_parquet(content: bytes, options: ReadOptions, doubts: list[str]) -> pd.DataFrame:
    with refusing_damage("Parquet"):
        # In nanoseconds, the default, the timestamps that Spark writes overflow after the year 2262.
        file = library("pyarrow.parquet", "parquet").ParquetFile(
            io.BytesIO(content), coerce_int96_timestamp_unit="us"
        )
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_size(sum(group.total_byte_size for group in groups), "Its unpacked content")
        frame = from_arrow(file.read(use_pandas_metadata=True), with_index=True)
    return _tidy(frame, {}, options, doubts)


def read_stata(content: bytes, options: ReadOptions, doubts: list[str]) -> pd.DataFrame:
    with refusing_damage("Stata"), pd.read_stata(io.BytesIO(content), iterator=True) as reader:
        frame = reader.read(convert_categoricals=False)
        sets = reader.value_labels()
        # pandas has no public way to tell which set of labels belongs to which column.
        labels = {name: sets[key] for name, key in zip(frame, reader._lbllist, strict=True) if key in sets}
    return _tidy(frame, labels, options, doubts)


def read_spss(content: bytes, options: ReadOptions, doubts: list[str]) -> pd.DataFrame:
    with refusing_damage("SPSS"), tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.sav")  # older versions of pyreadstat take only a path
        path.write_bytes(content)
        read_sav = library("pyreadstat", "spss").read_sav
        frame, about = read_sav(str(path), encoding=options.encoding)
        formats = about.original_variable_types
        # pyreadstat makes a time of day of every duration, and so loses its whole days.
        if times := [name for name in frame if str(formats[name]).startswith(("TIME", "DTIME", "MTIME"))]:
            raw, _ = read_sav(
                str(path), encoding=options.encoding, usecols=times, disable_datetime_conversion=True
            )
            for name, seconds in raw.items():
                if not formats[name].startswith("TIME") or (seconds // _SECONDS_IN_A_DAY).any():
                    frame[name] = pd.to_timedelta(seconds, unit="s")
    return _tidy(frame, about.variable_value_labels, options, doubts)


def _tidy(
    frame: pd.DataFrame, labels: dict[str, dict[Any, str]], options: ReadOptions, doubts: list[str]
) -> pd.DataFrame:
    """Apply the value labels and the options. Text is not parsed, since the file says that it is text."""
    if frame.empty:
        raise StatcvError("It has no rows of data. Check the file.")
    names = [clean_name(name) for name in frame.columns]
    check_distinct(names)
    options.check_text_columns(names)
    columns = {}
    for name, (stored_name, stored) in zip(names, frame.items(), strict=True):
        column = _without_na(_plain(stored.rename(name)), options)
        if name in options.text:
            column = _as_text(column, labels.get(stored_name, {}), options)
        elif stored_name in labels and column.dtype.kind not in "mM":
            column = apply_labels(column, labels[stored_name], options.na, doubts)
        columns[name] = column.array
    return pd.DataFrame(columns, index=frame.index)


def _plain(column: pd.Series) -> pd.Series:
    kind = pd.api.types.infer_dtype(column)
    if kind == "string":
        text = column.str.strip()
        return text.mask(text == "")
    if column.dtype == object and kind in ("decimal", "integer", "date", "datetime"):
        return clean(column.name, column).values.set_axis(column.index)
    return column


def _without_na(column: pd.Series, options: ReadOptions) -> pd.Series:
    if not options.na:
        return column
    if column.dtype.kind in "iuf":
        absent = clean(column.name, column).values.isin(options.na_numbers).to_numpy()
    else:
        absent = column.astype(object).map(spelled, na_action="ignore").isin(options.na).to_numpy()
    if absent.any() and column.dtype.kind in "iu":
        column = column.convert_dtypes()  # floats would merge long integers
    return column.mask(absent)


def _as_text(column: pd.Series, labels: dict[Any, str], options: ReadOptions) -> pd.Series:
    values = clean(column.name, column).values.astype(object)
    text = values.map(lambda value: labels.get(value) or spelled(value), na_action="ignore")
    return text.mask(text.isin(options.na))
