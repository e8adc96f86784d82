"""The function ``read``, which passes a path or stream to the reader of its format."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any

import pandas as pd

from statcv.base import inputs
from statcv.base.errors import StatcvError
from statcv.base.notes import Note, condense, warn
from statcv.base.progress import shown
from statcv.data.containers import is_dask
from statcv.data.frame import DOUBTS
from statcv.files import delimited, excel, typed
from statcv.files.as_given import AsGiven
from statcv.files.folder_contents import refuse_logged_table
from statcv.files.options import ReadOptions, check_size

__all__ = ["read"]

_SAVE_AS = "Save the table as CSV, Excel (.xlsx), Parquet, Stata or SPSS."

# How each binary format begins, and the extensions that promise it.
_FORMATS = {
    "Excel": (rb"PK\x03\x04", (".xlsx", ".xlsm")),
    "Parquet": (rb"PAR1[\x00-\x08\x15]", (".parquet", ".pq")),
    "Stata": (rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01", (".dta",)),
    "SPSS": (rb"\$FL[23]@", (".sav", ".zsav")),
}
_TEXT_EXTENSIONS = ("", ".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".psv")
_UNREAD = {
    rb"\xd0\xcf\x11\xe0": "It is an old (.xls) or password-protected workbook. Save it as plain .xlsx.",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "It is packed, or an R data file. Unpack or export it.",
}
_LAYOUT_OPTIONS = {"text": ("sep", "encoding", "skip"), "Excel": ("sheet", "skip"), "SPSS": ("encoding",)}
_READERS = {
    "text": delimited.read_text,
    "Excel": excel.read_excel,
    "Parquet": typed.read_parquet,
    "Stata": typed.read_stata,
    "SPSS": typed.read_spss,
}


@shown("Reading")
def read(
    source: str | os.PathLike[str] | IO[bytes] | pd.DataFrame,
    *,
    sheet: str | int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    skip: int | None = None,
    date_order: str | None = None,
    na: str | float | Iterable[str | float] | None = None,
    text: str | Iterable[str] | None = None,
    skip_footer: int | None = None,
    real: str | Iterable[str] | None = None,
    first_year: int | None = None,
) -> pd.DataFrame:
    """Read a table from a CSV, TSV, Excel, Parquet, Stata or SPSS file of up to 2 GB.

    The options are seldom needed: where a file can be read in two ways, the error names the one
    that settles it.

    Parameters
    ----------
    source : path, binary file object or DataFrame
        The file. Its content tells the format, so a stream needs no name. Given a DataFrame, it returns
        a copy to which the options have been applied. For a Dask DataFrame, that copy is lazy.
    sheet : str or int, optional
        The sheet of a workbook, by name or by number from 1.
    sep : str, optional
        The character between cells; ``"tab"`` is a tab.
    decimal : {".", ","}, optional
        The decimal mark. The other one may then group thousands.
    encoding : str, optional
        The text's encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    skip : int, optional
        The number of lines above the header.
    date_order : {"dmy", "mdy", "ymd"}, optional
        How to read a date such as 01/02/2024.
    na : str, number or list of them, optional
        Further cells or value labels that stand for a missing value in any column, such as ``"n/a"``
        or ``-99``.
    text : str or list of str, optional
        The columns to keep as text, just as it is written, such as codes that look like numbers.
    skip_footer : int, optional
        The number of lines below the data. By default, footnotes and rows that summarise the others
        are left out with a warning. With 0, every row is data.
    real : str or list of str, optional
        The columns in which every number is a real value, even one such as -999 or one given as ``na``.
    first_year : int, optional
        The earliest year that two digits can mean. With 1920, ``3/15/55`` lies in 1955.

    Returns
    -------
    pandas.DataFrame
        Empty cells, ``NA`` and ``#N/A`` are missing. A column of numbers with a stray word stays text.
        If the rows lie on consecutive lines, ``attrs["first_line"]`` is the line of the first.

    Raises
    ------
    StatcvError
        If the file is missing, damaged, too large or ambiguous.

    Warns
    -----
    StatcvWarning
        If a row was left out or a code was taken as missing. The texts stay in ``attrs["doubts"]``, and so
        reach the notes of every run on the frame.

    Examples
    --------
    >>> import io
    >>> from statcv.files.reading import read
    >>> read(io.BytesIO(b"Trial 7\\n\\ndose;effect\\n0,5;None\\n1,25;Mild\\n"))
       dose effect
    0  0.50   None
    1  1.25   Mild
    """
    options = ReadOptions(
        sheet, sep, decimal, encoding, skip, date_order, na, text, skip_footer, real, first_year
    )
    return _read(source, options)


@shown("Reading")
def read_new(source: str | os.PathLike[str] | IO[bytes], **options: Any) -> pd.DataFrame:
    """Read new or test rows. The cells of a text file or a sheet stay as they are spelled.

    They get their types from the training rows, in `statcv.data.conforming.ConformedFrame`.
    """
    return _read(source, ReadOptions(**options, as_spelled=True))


@shown("Reading")
def read_with_copy(
    source: str | os.PathLike[str] | IO[bytes], is_new: bool, **options: Any
) -> tuple[pd.DataFrame, AsGiven]:
    """Parse a file once, for what `read` or `read_new` gives and for its table as it was given."""
    copies: list[AsGiven] = []
    frame = _read(source, ReadOptions(**options, as_spelled=is_new, copies=copies))
    return frame, copies[0]


def _read(source: object, options: ReadOptions) -> pd.DataFrame:
    if is_dask(source):
        return typed.read_partitions(source, options)
    doubts: list[Note] = []
    if isinstance(source, Mapping) or hasattr(source, "columns"):
        options.check_layout((), "a DataFrame")
        frame = typed.read_frame(source, options, doubts)
    else:
        frame = _read_file(source, options, doubts)
    said = frame.attrs.get(DOUBTS, [])
    notes = condense(doubts)
    warn(note for note in notes if note.text not in said)
    if notes:
        frame.attrs[DOUBTS] = [note.text for note in notes]
    return frame


def _read_file(source: object, options: ReadOptions, doubts: list[Note]) -> pd.DataFrame:
    name = str(source) if isinstance(source, str | os.PathLike) else "the input"
    try:
        content = _content(source)
        kind = _format(content, Path(name).suffix.lower(), options)
        options.check_layout(_LAYOUT_OPTIONS.get(kind, ()), f"{kind} files")
        return _READERS[kind](content, options, doubts)
    except StatcvError as error:
        raise StatcvError(f"Cannot read {name}. {error}") from error.__cause__


def _content(source: object) -> bytes:
    try:
        content = _from_path(Path(source)) if isinstance(source, str | os.PathLike) else _from_stream(source)
    except FileNotFoundError:
        raise StatcvError(
            f"There is no such file. Check the path; the current folder is {Path.cwd()}."
        ) from None
    except StatcvError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        raise StatcvError(f"It cannot be opened ({error}). Check its path and permissions.") from error
    if not content:
        raise StatcvError("It is empty. Save or export it again.")
    inputs.remember(source)
    return content


def _from_path(path: Path) -> bytes:
    path = path.expanduser()
    if path.is_dir():
        refuse_logged_table(path)
        raise StatcvError("It is a folder. Name a file in it, or read it with dask.dataframe.read_parquet.")
    check_size(path.stat().st_size)
    with path.open("rb") as stream:
        return _from_stream(stream)


def _from_stream(stream: object) -> bytes:
    if not hasattr(stream, "read") or not isinstance(stream.read(0), bytes):
        raise StatcvError(f"Give a path or a file opened in binary mode ('rb'), not {type(stream).__name__}.")
    pieces = []
    size = 0
    while piece := stream.read(1 << 24):
        pieces.append(piece)
        size += len(piece)
        check_size(size)
    return b"".join(pieces)


def _format(content: bytes, extension: str, options: ReadOptions) -> str:
    for signature, reason in _UNREAD.items():
        if re.match(signature, content):
            raise StatcvError(reason)
    for kind, (signature, _) in _FORMATS.items():
        if re.match(signature, content):
            return kind
    for kind, (_, extensions) in _FORMATS.items():
        if extension in extensions:
            raise StatcvError(
                f"Its name promises {kind}, but its content is not. Export it again, or rename it."
            )
    if extension not in _TEXT_EXTENSIONS and options.sep is None:
        raise StatcvError(f"The format {extension} is unknown. {_SAVE_AS} If it is delimited text, give sep.")
    return "text"
