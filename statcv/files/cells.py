"""One column of a file's cells, to numbers, truth values, dates or text."""

from __future__ import annotations

import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.errors import StatcvError
from statcv.files import dates, numerals
from statcv.files.options import ReadOptions

_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－＋", "0123456789.,-+")
_SPACES = " \t\n\r\xa0\u2009\u200b\u202f\u3000\ufeff"


class Cells:
    """A column as read. Text is worked on one distinct value at a time."""

    def __init__(self, name: str, raw: pd.Series, lines: np.ndarray) -> None:
        self.name, self.raw, self.lines = name, raw, lines
        self.values: list[Any] = []
        self.missing = raw.isna().to_numpy()
        if raw.dtype.kind not in "biuf":
            codes, distinct = pd.factorize(raw)
            tidied = [_tidy(value) for value in distinct.tolist()]
            present = np.array([value not in ("", "NA") for value in tidied] + [False])
            self.values = [value for value, keep in zip(tidied, present, strict=False) if keep]
            self.codes = np.where(present, present.cumsum() - 1, -1)[codes]
            self.missing = self.codes < 0
        self.numeric = self._is_mostly_numbers()
        texts = (value for value in self.values if isinstance(value, str))
        self.marks = numerals.marks_shown(texts) if self.numeric else set()

    def _is_mostly_numbers(self) -> bool:
        """Whether half of the distinct values, or half of the cells, are numbers. A sample decides."""
        if not self.values:
            return False
        for places in (np.arange(len(self.values)), self.codes[~self.missing]):
            sample = places[:: len(places) // 1000 + 1]
            if len(sample) <= 2 * sum(numerals.is_number(str(self.values[place])) for place in sample):
                return True
        return False

    def typed(self, kept: np.ndarray, options: ReadOptions, file_marks: set[str], sep: str | None) -> Any:
        """An array of the column's values in the ``kept`` rows."""
        if self.raw.dtype.kind in "biuf":
            return self.raw.to_numpy(copy=True) if kept.all() else self.raw.to_numpy()[kept]
        if not self.values:
            return np.full(kept.sum(), np.nan)
        distinct = self._typed_values(options, file_marks, sep)
        if distinct.dtype == bool and self.missing[kept].any():
            distinct = pd.array(distinct, dtype="boolean")
        return pd.api.extensions.take(distinct, self.codes[kept], allow_fill=True)

    def _typed_values(self, options: ReadOptions, file_marks: set[str], sep: str | None) -> Any:
        if self.numeric:
            # A cell that is a number only under a later mark is still not in doubt.
            marks = options.decimal + "." if options.decimal else self._mark(file_marks, sep) + ".,"
            return self._numbers(marks)
        texts = [str(value) for value in self.values]
        if all(text.lower() in ("true", "false") for text in texts):
            return np.array([text.lower() == "true" for text in texts])
        stamps = dates.parse(texts, options.date_order, self._describe)
        return _text_array(texts) if stamps is None else stamps

    def _describe(self, place: int) -> str:
        line = self.lines[np.argmax(self.codes == place)]
        return f"{self.values[place]!r} in column {self.name!r} on line {line}"

    def _mark(self, file_marks: set[str], sep: str | None) -> str:
        """The decimal mark: the column's own, else the file's. Without either, 1,234 is refused."""
        if len(self.marks) == 1:
            return next(iter(self.marks))
        doubtful = [place for place, value in enumerate(self.values) if numerals.is_ambiguous(value)]
        if not doubtful:
            return "."
        if file_marks == {"."} or (file_marks == {","} and sep != ","):
            return next(iter(file_marks))
        if "," not in file_marks and sep != ";":  # nothing suggests that a point groups thousands
            doubtful = [place for place in doubtful if "," in self.values[place]]
        if doubtful:
            raise StatcvError(
                f"{self._describe(doubtful[0])} may have a decimal mark or a thousands separator. "
                "Give decimal=',' if the file writes one and a half as 1,5, or decimal='.' if as 1.5."
            )
        return "."

    def _numbers(self, marks: str) -> Any:
        """Numbers if every cell is one; else text, with the numbers in it spelled plainly."""
        plain = numerals.plain(self.values, marks)
        texts = [
            str(value) if number is None else number for value, number in zip(self.values, plain, strict=True)
        ]
        if None in plain:
            return _text_array(texts)
        try:
            return np.array([int(text) for text in texts], dtype=np.int64)
        except OverflowError:  # identifiers, which floats would merge
            return _text_array(texts)
        except ValueError:
            return np.array([float(text) for text in texts])


def _text_array(texts: list[str]) -> Any:
    """Text in the type that this version of pandas gives it."""
    series = pd.Series(texts)
    return series.to_numpy() if series.dtype == object else series.array


def _tidy(value: Any) -> Any:
    """Stripped text, or a float that the file stores as a number."""
    if isinstance(value, float):
        return value
    text = str(value).strip(_SPACES)
    if text.isascii():
        return text
    narrow = text.translate(_FULL_WIDTH)
    return narrow if numerals.is_number(narrow) else unicodedata.normalize("NFC", text)
