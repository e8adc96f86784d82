"""The reader for delimited text, which splits it into cells and finds the line that each row starts on."""

from __future__ import annotations

import csv
import io
import re
import statistics
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.errors import StatcvError, counted
from statcv.base.notes import Note
from statcv.data.reading import Reading
from statcv.data.text import codes, numerals
from statcv.data.text.cells import MISSING
from statcv.data.text.levels import spaced
from statcv.files import spaces
from statcv.files.footnotes import find_footnotes
from statcv.files.options import ReadOptions
from statcv.files.rows import HEAD_ROWS, Row, filled, find_header
from statcv.files.table import build_frame

_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]  # in order of preference
# In order of preference: a comma beside one of the others is a decimal mark or part of a name.
_SEPARATORS = "\t;,|"
# pandas 3.1 always parses floats exactly, and deprecates the option.
_EXACT = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}
# As pandas' decimal mark, this leaves every number with a point or comma as text.
_NO_MARK = "\x01"
_LEADING_ZERO = re.compile(rb"0(?<![.0-9]0)[0-9]{2}")


def read_text(content: bytes, options: ReadOptions, doubts: list[Note]) -> pd.DataFrame:
    data = _as_utf8(content, options.encoding)
    skipped = options.skip or 0
    data = _drop_lines(data, skipped)
    sep = options.sep or _separator(data)
    if sep == " ":
        data = spaces.with_single_spaces(data, seeks_header=options.skip is None)
    if options.skip_footer:
        data = _first_lines(data, data.rstrip(f" \n{sep}".encode()).count(b"\n") + 1 - options.skip_footer)
    head = list(islice((row for row in _rows(data, sep, skipped + 1) if filled(row.cells)), HEAD_ROWS))
    header, first, *_ = head[find_header(head, options, may_have_titles=sep != " ") :]
    body = _drop_lines(data, first.line - skipped - 1).rstrip(b"\n")
    below = [row for row in head if row.line >= first.line]
    if options.skip_footer != 0 and (
        footnotes := find_footnotes(header, below, _tail(body, sep, first.line), doubts)
    ):
        body = _first_lines(body, footnotes[0].line - first.line).rstrip(b"\n")
        below = [row for row in below if row.line < footnotes[0].line]
    names = header.cells
    header_text = next(islice(io.BytesIO(data), header.line - skipped - 1, None))
    if _lacks_row_name_heading(header_text, sep, names, [row.cells for row in below]):
        names = ["", *names]
    marks = numerals.marks_shown([cell.strip() for row in below for cell in row.cells])
    as_text = [
        place for place, name in enumerate(names) if options.keeps_spelling or spaced(name) in options.text
    ]
    parse = partial(_parse, sep=sep, mark=_fast_mark(options.decimal, marks, sep), as_text=as_text)
    cells, lines = _rectangle(body, first.line, names, sep, partial(parse, options=options))
    return build_frame(Row(header.line, names), cells, lines, options, doubts, marks=marks, sep=sep)


def _as_utf8(content: bytes, encoding: str | None) -> bytes:
    """Return the text in UTF-8, with plain line ends and no byte-order mark."""
    text = _decode(content, encoding)
    if "\0" in text:
        raise StatcvError(
            "It holds zero bytes, so it is damaged or not text. Export it again as CSV, "
            "or give encoding='utf-16-le' if it is UTF-16 without a byte-order mark."
        )
    data = text.lstrip("\ufeff").rstrip("\x1a").encode(errors="replace")
    if b"\r" in data:
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data


def _decode(content: bytes, encoding: str | None) -> str:
    if encoding is None:
        from charset_normalizer import from_bytes

        # A table has too little prose for the library's scores, which can rank garbled text first.
        matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
        if not matches:
            raise StatcvError(
                "It is not text in UTF-8, UTF-16 or Windows-1252. Give encoding, or save it as UTF-8."
            )
        return str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding)))
    try:
        return content.decode(encoding)
    except (LookupError, ValueError) as error:
        raise StatcvError(f"encoding={encoding!r} does not fit ({error}). Give another, or none.") from None


def _drop_lines(data: bytes, count: int) -> bytes:
    stream = io.BytesIO(data)
    start = sum(len(line) for _, line in zip(range(count), stream, strict=False))
    return data[start:]


def _first_lines(data: bytes, count: int) -> bytes:
    return b"".join(islice(io.BytesIO(data), max(count, 0)))


def _tail(body: bytes, sep: str, first_line: int) -> list[Row]:
    """Return the last rows that hold anything, up from the end to any line with a quotation mark open."""
    last_line = first_line + body.count(b"\n")
    rows = []
    for back, text in enumerate(reversed(body.rsplit(b"\n", HEAD_ROWS)[-HEAD_ROWS:])):
        rows += [row for row in _rows(text, sep, last_line - back) if filled(row.cells)]
        if text.count(b'"') % 2:
            break
    return rows[::-1]


def _separator(data: bytes) -> str:
    unquoted = re.sub(r'(?:"[^"]*")+', spaces.QUOTED, data[:1_000_000].decode(errors="ignore"))
    lines = [line for line in unquoted.split("\n")[:1000] if line.strip() and not line.startswith("#")]
    sep = _likeliest_separator(lines)
    if lines and spaces.part_the_columns(lines, sep):
        return " "
    return sep


def _likeliest_separator(lines: list[str]) -> str:
    """Look at the first line that is as wide as the table, since titles and ragged rows would mislead."""
    widths = [max(map(line.count, _SEPARATORS)) for line in lines]
    if not any(widths):
        return ","
    usual = statistics.median_low(filter(None, widths))
    sample = next(line for line, width in zip(lines, widths, strict=True) if width >= usual)
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    return sniffer.sniff(re.sub(f"[^{_SEPARATORS}]+", "x", sample), _SEPARATORS).delimiter


def _rows(data: bytes, sep: str, first_line: int) -> Iterator[Row]:
    stream = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    reader = csv.reader(stream, delimiter=sep, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            yield Row(line, cells)
            line = first_line + reader.line_num
    except csv.Error:
        raise _open_quote(line) from None


def _open_quote(line: int) -> StatcvError:
    return StatcvError(f"A cell on line {line} does not end. Look there for a quotation mark left open.")


def _lacks_row_name_heading(header_text: bytes, sep: str, names: list[str], below: list[list[str]]) -> bool:
    """Say whether this is R's write.table, whose header has no cell for the row names."""
    return (
        (header_text.startswith(b'"') or sep in " \t")
        and all(len(cells) == len(names) + 1 for cells in below)
        and all(cells[-1] for cells in below)
        and len({cells[0] for cells in below}) == len(below)
    )


def _fast_mark(decimal: str | None, shown: set[str], sep: str) -> str:
    """Return the decimal mark with which pandas may convert numbers unchecked."""
    if decimal is None and len(shown) == 1:
        (decimal,) = shown
    elif decimal is None and not shown and sep == ",":
        decimal = "."
    if decimal in (None, sep):
        return _NO_MARK
    return str(decimal)


def _rectangle(
    body: bytes, first: int, names: list[str], sep: str, parse: Callable[..., pd.DataFrame]
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the cells and each row's line. Only an irregular file is walked row by row."""
    with suppress(pd.errors.ParserError):
        cells = parse(body)
        if _is_regular(cells, body, sep, len(names)):
            return cells, np.arange(first, first + len(cells))
    lines, empty, width = _check_rows(_rows(body, sep, first), names, sep)
    try:
        # Left in, empty rows would make floats of whole numbers.
        cells = parse(_without_lines(body, first, empty), names=range(width))
    except pd.errors.ParserError:
        raise _open_quote(lines[-1]) from None
    _refuse_swallowed_rows(body, lines - first, first, sep, len(names))
    return cells, lines


def _without_lines(body: bytes, first: int, unwanted: set[int]) -> bytes:
    if not unwanted:
        return body
    return b"".join(text for line, text in enumerate(io.BytesIO(body), first) if line not in unwanted)


def _refuse_swallowed_rows(body: bytes, starts: np.ndarray, first: int, sep: str, width: int) -> None:
    """Refuse a quoted cell whose lines look like whole rows, as they do between two ditto marks."""
    texts = body.split(b"\n")
    ends = np.append(starts[1:], len(texts))
    for start, end in zip(starts[ends > starts + 1], ends[ends > starts + 1], strict=True):
        lines = [text.decode() for text in texts[start:end]]
        split = [line.split(sep) for line in lines if line.replace('""', "").strip(f" \r{sep}")]
        if len(split) < 2 or min(len(split[0]), len(split[-1])) < max(width, 2):
            continue
        top, bottom = (
            [numerals.is_number(cell.strip()) for cell in cells] for cells in (split[0], split[-1])
        )
        if not any(top) or any(above and below for above, below in zip(top, bottom, strict=False)):
            raise StatcvError(
                f"A quotation mark on line {first + start} opens a cell that takes in the rows below it. "
                "If it is a ditto mark, write the value out. Otherwise delete it, or close it on its line."
            )


def _parse(
    body: bytes, sep: str, mark: str, as_text: list[int], options: ReadOptions, **layout: Any
) -> pd.DataFrame:
    """Split the text with pandas, which also converts the columns of plain numbers."""
    split = partial(
        pd.read_csv,
        sep=sep,
        decimal=mark,
        header=None,
        na_values=[""] if options.keeps_spelling else [*MISSING, *Reading(options.na).na_words()],
        keep_default_na=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
        **_EXACT,
        **layout,
    )
    cells = split(io.BytesIO(body), dtype=dict.fromkeys(as_text, object))
    # Codes such as 007, and numbers with two spellings such as 1.1 and 1.10, go on as text to be judged.
    distinct = {key: cells[key].nunique() for key in cells if cells[key].dtype.kind in "iuf"}
    has_zeros = bool(_LEADING_ZERO.search(body))
    doubtful = [key for key, count in distinct.items() if has_zeros or count < cells[key].count()]
    if doubtful:
        for key, column in split(io.BytesIO(body), usecols=doubtful, dtype=object).items():
            spellings = column.dropna().unique().tolist()
            if len(spellings) > distinct[key] or (has_zeros and codes.has_leading_zeros(spellings)):
                cells[key] = column
    return cells


def _is_regular(cells: pd.DataFrame, body: bytes, sep: str, width: int) -> bool:
    """Say whether each line is one full row. pandas refuses long rows, but pads short ones silently."""
    if cells.shape != (body.count(b"\n") + 1, width):
        return False
    maybe_short = cells[cells.iloc[:, -1].isna()]
    if maybe_short.empty:
        return True
    if sep == " " or maybe_short.isna().all(axis="columns").any():
        return False
    quoted = sum(_count_within(cells[key], sep) for key in cells) if b'"' in body else 0
    return body.count(sep.encode()) - quoted == len(cells) * (width - 1)


def _count_within(column: pd.Series, sep: str) -> int:
    if column.dtype.kind in "biuf":
        return 0
    counts = column.value_counts(sort=False)
    return sum(
        str(text).count(sep) * count for text, count in zip(counts.index.tolist(), counts, strict=True)
    )


def _check_rows(rows: Iterator[Row], names: list[str], sep: str) -> tuple[np.ndarray, set[int], int]:
    """Refuse a ragged row. Give the lines of the full rows, those of the empty ones, and the width."""
    width = max((place for place, name in enumerate(names, 1) if name.strip()), default=0)
    lines = []
    empty = set()
    widest = width
    for line, cells in rows:
        text = "".join(cells)
        if not text.strip() and "\n" not in text:
            empty.add(line)
            continue
        if len(cells) != width and (len(cells) < width or filled(cells[width:])):
            raise StatcvError(
                f"Line {line} has {counted(len(cells), 'cell')}, but the header has {width}. "
                f"Mend or delete that line, and put quotes around any cell that holds {sep!r}. "
                "If the separator or the header was mistaken, give sep or skip; for a footer, skip_footer."
            )
        lines.append(line)
        widest = max(widest, len(cells))
    return np.array(lines), empty, widest
