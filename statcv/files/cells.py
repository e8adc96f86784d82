"""Conversion of one column of a file's cells to numbers, truth values, dates or text."""

from __future__ import annotations

import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Mask
from statcv.base.errors import StatcvError
from statcv.data.column import EXACT_INTEGERS
from statcv.files import dates, numerals
from statcv.files.codes import are_codes
from statcv.files.options import ReadOptions

MISSING = ("", "NA", "#N/A", "#NV", "#N/D", "#N/B", "#I/T", "#Н/Д")
"""Cells that are always missing: R's spelling, and a spreadsheet's in several languages."""
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－＋", "0123456789.,-+")
_SPACES = " \t\n\r\xa0\u2009\u200b\u202f\u3000\ufeff"


class Cells:
    """A column as it was read. ``sep`` is the file's separator, or None for a sheet.

    Unless pandas has converted the column already, ``values`` holds its distinct cells and ``codes`` holds
    each row's place among them, so that each spelling is parsed only once.
    """

    def __init__(
        self, name: str, raw: pd.Series, lines: np.ndarray, options: ReadOptions, sep: str | None
    ) -> None:
        self.name, self.raw, self.lines, self.options, self.sep = name, raw, lines, options, sep
        self.values: list[Any] = []
        self._spelled: list[str | None] = []
        self.missing = raw.isna().to_numpy()
        if raw.dtype.kind not in "biuf":
            codes, distinct = pd.factorize(raw)
            tidied = [_tidy(value) for value in distinct.tolist()]
            is_verbatim = options.verbatim and name in options.text
            absent = {""} if is_verbatim else {*MISSING, *options.na}
            present = [value not in absent for value in tidied]
            if options.na_numbers and not is_verbatim:
                present = [
                    keep and not options.is_na_number(v) for v, keep in zip(tidied, present, strict=True)
                ]
            self.values = [value for value, keep in zip(tidied, present, strict=True) if keep]
            has_place = np.array([*present, False])  # the last is for pandas' code -1
            self.codes = np.where(has_place, has_place.cumsum() - 1, -1)[codes]
            self.missing = self.codes < 0
        self.numeric = name not in options.text and (raw.dtype.kind in "iuf" or self._is_mostly_numbers())
        texts = (value for value in self.values if isinstance(value, str))
        self.marks = numerals.marks_shown(texts) if self.numeric else set()

    def _is_mostly_numbers(self) -> bool:
        """Say whether half of the distinct values, or half of the cells, are numbers. A sample decides."""
        if not self.values:
            return False
        for places in (np.arange(len(self.values)), self.codes[~self.missing]):
            sample = places[:: len(places) // 1000 + 1]
            if len(sample) <= 2 * sum(numerals.is_number(str(self.values[place])) for place in sample):
                return True
        return False

    def numbers(self, file_marks: set[str]) -> Floats:
        """Return a numeric column as floats, with NaN for each cell that is not a number."""
        if not self.values:
            return self.raw.to_numpy(dtype=float)
        return np.array([*(float(text or "nan") for text in self._plain(file_marks)), np.nan])[self.codes]

    def typed(self, kept: Mask, file_marks: set[str], doubts: list[str]) -> Any:
        """Return an array of the column's values in the ``kept`` rows."""
        if self.raw.dtype.kind in "biuf":
            return self.raw.to_numpy(copy=True) if kept.all() else self.raw.to_numpy()[kept]
        if not self.values:
            return np.full(kept.sum(), np.nan)
        distinct = self._as_numbers(file_marks, doubts) if self.numeric else self._as_words(doubts)
        is_long = distinct.dtype.kind == "i" and (abs(distinct) >= EXACT_INTEGERS).any()
        if (distinct.dtype == bool or is_long) and self.missing[kept].any():
            distinct = pd.array(distinct)  # these types can hold a gap without becoming floats
        return pd.api.extensions.take(distinct, self.codes[kept], allow_fill=True)

    def _as_words(self, doubts: list[str]) -> Any:
        texts = [str(value) for value in self.values]
        if self.name in self.options.text:
            return _text_array(texts)
        if all(text.lower() in ("true", "false") for text in texts):
            return np.array([text.lower() == "true" for text in texts])
        times = dates.parse(texts, self.options.date_order, self._describe, doubts)
        return _text_array(texts) if times is None else times

    def _describe(self, place: int) -> str:
        line = self.lines[np.argmax(self.codes == place)]
        return f"{self.values[place]!r} in column {self.name!r} on line {line}"

    def _mark(self, file_marks: set[str]) -> str:
        """Return the column's decimal mark, or else the file's. Without either, 1,234 is refused."""
        if len(self.marks) == 1:
            return next(iter(self.marks))
        doubtful = [place for place, value in enumerate(self.values) if numerals.is_ambiguous(value)]
        if not doubtful:
            return "."
        if file_marks == {"."} or (file_marks == {","} and self.sep != ","):
            return next(iter(file_marks))
        if "," not in file_marks and self.sep != ";":  # nothing suggests that a point groups thousands
            doubtful = [place for place in doubtful if "," in self.values[place]]
        if doubtful:
            raise StatcvError(
                f"{self._describe(doubtful[0])} may have a decimal mark or a thousands separator. "
                "Give decimal=',' if the file writes one and a half as 1,5, or decimal='.' if as 1.5."
            )
        return "."

    def _plain(self, file_marks: set[str]) -> list[str | None]:
        if not self._spelled:
            decimal = self.options.decimal
            # A cell that is a number only under a later mark is still not in doubt.
            marks = decimal + "." if decimal else self._mark(file_marks) + ".,"
            self._spelled = numerals.plain(self.values, marks)
        return self._spelled

    def _as_numbers(self, file_marks: set[str], doubts: list[str]) -> Any:
        """Return numbers if every cell is one. Otherwise return text, with its numbers spelled plainly."""
        plain = self._plain(file_marks)
        texts = [number or str(value) for value, number in zip(self.values, plain, strict=True)]
        parsed: list[Any] = [
            _number(text) if number else text for text, number in zip(texts, plain, strict=True)
        ]
        are_whole = all(isinstance(number, int) for number in parsed)
        if None in plain or (are_whole and not -(2**63) <= min(parsed) <= max(parsed) < 2**63):
            return _text_array(texts)  # floats would merge such long identifiers
        numbers = np.array(parsed, dtype=np.int64) if are_whole else np.array([float(text) for text in texts])
        if are_codes(self.name, self.values, numbers.tolist(), self.sep is None, doubts):
            return _text_array([str(value) for value in self.values])
        return numbers


def _number(text: str) -> Any:
    return int(text) if text.lstrip("-").isdigit() and len(text) < 100 else float(text)


def _text_array(texts: list[str]) -> Any:
    """Return text in the type that this version of pandas gives it."""
    series = pd.Series(texts)
    return series.to_numpy() if series.dtype == object else series.array


def _tidy(value: Any) -> Any:
    """Return stripped text, or a float that the file stores as a number."""
    if isinstance(value, float):
        return value
    text = str(value).strip(_SPACES)
    if text.isascii():
        return text
    narrow = text.translate(_FULL_WIDTH)
    return narrow if numerals.is_number(narrow) else unicodedata.normalize("NFC", text)
