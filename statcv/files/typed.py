"""Readers for DataFrames and for Parquet, Stata and SPSS files, which store the type of each column."""

from __future__ import annotations

import io
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Mask, Positions
from statcv.base.errors import StatcvError
from statcv.base.extras import library
from statcv.base.notes import Note, doubt
from statcv.data.checks.summaries import on_leaving_out
from statcv.data.checks.totals import summary_rows
from statcv.data.column import Column, clean
from statcv.data.containers import as_pandas, from_arrow
from statcv.data.frame import DOUBTS, Frame
from statcv.data.reading import Reading, plain_number
from statcv.data.text.cells import Cells, RowNamer
from statcv.data.text.levels import spaced, spelled
from statcv.data.typed import TypedFrame
from statcv.files.as_given import AsGiven
from statcv.files.labels import apply_labels
from statcv.files.libraries import refusing_damage
from statcv.files.options import ReadOptions, check_size
from statcv.files.table import check_distinct

_SECONDS_IN_A_DAY = 86_400


def read_parquet(content: bytes, options: ReadOptions, doubts: list[Note]) -> pd.DataFrame:
    with refusing_damage("Parquet"):
        file = parquet_file(io.BytesIO(content))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_size(sum(group.total_byte_size for group in groups), "Its unpacked content")
        frame = from_arrow(file.read(use_pandas_metadata=True), with_index=True)
    return _tidy(frame, {}, options, doubts)


def parquet_file(stream: IO[bytes]) -> Any:
    # In nanoseconds, the default, the timestamps that Spark writes overflow after the year 2262.
    return library("pyarrow.parquet", "parquet").ParquetFile(stream, coerce_int96_timestamp_unit="us")


def read_stata(content: bytes, options: ReadOptions, doubts: list[Note]) -> pd.DataFrame:
    with refusing_damage("Stata"), pd.read_stata(io.BytesIO(content), iterator=True) as reader:
        frame = reader.read(convert_categoricals=False)
        sets = reader.value_labels()
        # pandas has no public way to tell which set of labels belongs to which column.
        labels = {name: sets[key] for name, key in zip(frame, reader._lbllist, strict=True) if key in sets}
    return _tidy(frame, labels, options, doubts)


def read_spss(content: bytes, options: ReadOptions, doubts: list[Note]) -> pd.DataFrame:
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


def read_frame(data: Any, options: ReadOptions, doubts: list[Note]) -> pd.DataFrame:
    """Apply the options to a table in memory, beside any that it was read with before."""
    table = as_pandas(data)
    doubts += map(doubt, table.attrs.get(DOUBTS, []))
    now = options.reading([str(name) for name in table.columns])
    return _with_options(table.copy(), {}, _beside(Reading.of(table), now), options.skip_footer, doubts)[0]


def read_partitions(data: Any, options: ReadOptions) -> Any:
    """Apply the options to each partition of a Dask DataFrame, when it is computed."""
    options.check_partitioned("a Dask DataFrame")
    reading = options.reading([str(name) for name in data.columns])
    meta = with_declarations(library("dask.dataframe.utils", "dask").make_meta(data), reading)
    return data.map_partitions(with_declarations, reading, meta=meta, enforce_metadata=False)


def with_declarations(part: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Return some rows of a table with the options that need no other rows applied, and all attached."""
    part = part.copy(deep=False)
    _apply_to_cells(part, {}, _beside(Reading.of(part), reading), [])
    return part


def _beside(before: Reading, now: Reading) -> Reading:
    return replace(
        before,
        na=(*before.na, *now.na),
        text=(*before.text, *now.text),
        real=(*before.real, *now.real),
        decimal=now.decimal,
        date_order=now.date_order,
        first_year=now.first_year,
        all_rows=before.all_rows or now.all_rows,
    )


def _tidy(
    frame: pd.DataFrame, labels: dict[str, dict[Any, str]], options: ReadOptions, doubts: list[Note]
) -> pd.DataFrame:
    """Tidy the names and text of a file's table, and apply its value labels and the options."""
    if frame.empty:
        raise StatcvError("It has no rows of data. Check the file.")
    table = tidied(frame)
    labels = {spaced(name): own for name, own in labels.items()}
    table, rows_read = _with_options(table, labels, options.reading(list(table)), options.skip_footer, doubts)
    if options.copies is not None:
        options.copies.append(AsGiven.of_frame(_with_labels(frame, table, labels), rows_read))
    return table


def _with_labels(stored: pd.DataFrame, read: pd.DataFrame, labels: dict[str, Any]) -> pd.DataFrame:
    """Return the stored table with the value labels of its factors, since a copy has no place for them."""
    shown = stored.copy(deep=False)
    for place, (name, dtype) in enumerate(read.dtypes.items()):
        if name in labels and dtype.kind == "O":
            codes = stored.iloc[:, place]
            shown.isetitem(place, codes.map(labels[name]).fillna(codes.map(spelled, na_action="ignore")))
    return shown


def tidied(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a file's table without outer spaces in its names and text. Empty text is missing."""
    names = [spaced(str(name)) for name in frame.columns]
    check_distinct(names)
    columns = {name: _plain(stored).array for name, (_, stored) in zip(names, frame.items(), strict=True)}
    return pd.DataFrame(columns, index=frame.index)


def _plain(column: pd.Series) -> pd.Series:
    kind = pd.api.types.infer_dtype(column)
    if kind == "string":
        text = column.str.strip()
        return text.mask(text == "")
    if column.dtype == object and kind in ("decimal", "integer", "date", "datetime"):
        return clean(column.name, column).values
    return column


def _with_options(
    table: pd.DataFrame, labels: dict[str, Any], reading: Reading, footer: int | None, doubts: list[Note]
) -> tuple[pd.DataFrame, Positions]:
    """Return the table with the options applied, and the positions of the rows that it kept."""
    if footer:
        table = table.iloc[:-footer].copy()
    _apply_to_cells(table, labels, reading, doubts)
    frame = TypedFrame(table)
    is_summary = summary_rows(frame, (Column(str(name), values) for name, values in table.items()))
    if is_summary.any():
        doubts.append(on_leaving_out(frame.name_rows(np.flatnonzero(is_summary))))
        table = table[~is_summary].copy()
    if reading.decimal or reading.date_order or reading.first_year:
        _convert_text(table, reading)
    return table, np.flatnonzero(~is_summary)


def _apply_to_cells(
    table: pd.DataFrame, labels: dict[str, Any], reading: Reading, doubts: list[Note]
) -> None:
    """Apply ``na``, ``text`` and any value labels to a table, in place."""
    for place, name in enumerate(map(str, table.columns)):
        if not (reading.na or name in reading.text or name in labels):
            continue
        column = _without_na(table.iloc[:, place], reading, lambda rows: Frame(table).name_rows(rows))
        if name in reading.text:
            column = _as_text(column, labels.get(name, {}), reading)
        elif name in labels and column.dtype.kind not in "mM":
            column = apply_labels(column, labels[name], reading, doubts)
        table.isetitem(place, column.array)
    reading.attach(table)


def _convert_text(table: pd.DataFrame, reading: Reading) -> None:
    """Convert the text that the options settle. Any other text is converted when a model uses it."""
    frame = TypedFrame(table)
    for name, place in frame.positions.items():
        if pd.api.types.infer_dtype(table.iloc[:, place]) != "string":
            continue
        column = frame.column(name)
        if not column.is_labels:
            table.isetitem(place, column.for_table())
            reading = reading.with_order(name, column.reading.order_of(name))
    reading.applied().attach(table)


def _without_na(column: pd.Series, reading: Reading, name_rows: RowNamer) -> pd.Series:
    numbers = reading.na_numbers(str(column.name))
    if column.dtype.kind == "M":
        is_absent = reading.without_na_dates(clean(str(column.name), column).values).isna()
        return column.mask(is_absent.to_numpy())
    if column.dtype.kind in "iuf":
        absent = clean(str(column.name), column).values.isin(numbers).to_numpy()
    else:
        absent = _are_named_by_na(column, reading)
    if not absent.any():
        return column
    if column.dtype.kind in "iu":
        column = column.convert_dtypes()  # floats would merge long integers
    column = column.mask(absent)
    if pd.api.types.infer_dtype(column) == "string":  # those words may be all that made text of numbers
        cells = Cells(str(column.name), column, replace(reading, marks=(), sep=None), name_rows)
        if cells.is_numeric:
            return pd.Series(cells.typed((), []), name=column.name)
    return column


def _are_named_by_na(column: pd.Series, reading: Reading) -> Mask:
    try:
        places, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError):  # it holds lists, which are refused only if a formula uses them
        return np.zeros(len(column), dtype=bool)
    words = reading.na_words()
    numbers = reading.na_numbers(str(column.name))
    texts = [spelled(value).strip() for value in distinct.tolist()]
    return np.array([*(text in words or plain_number(text) in numbers for text in texts), False])[places]


def _as_text(column: pd.Series, labels: dict[Any, str], reading: Reading) -> pd.Series:
    values = clean(str(column.name), column).values.astype(object)
    text = values.map(lambda value: labels.get(value) or spelled(value), na_action="ignore")
    return text.mask(text.isin(reading.na_words()))
