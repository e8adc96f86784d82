"""The options and the size limit that every file reader shares."""

from __future__ import annotations

import numbers
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from statcv.base.errors import StatcvError, unknown

SIZE_LIMIT = 2 * 10**9


def check_size(size: int, subject: str = "It") -> None:
    if size > SIZE_LIMIT:
        raise StatcvError(
            f"{subject} is larger than the limit of {SIZE_LIMIT / 10**9:g} GB. "
            "Export only the columns that you need, or load it with pandas and pass the DataFrame."
        )


@dataclass
class ReadOptions:
    """The checked options of ``read``. ``None`` leaves the choice to the file."""

    sheet: str | int | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip: int | None = None
    date_order: str | None = None
    na: Any = None
    text: Any = None
    skip_footer: int | None = None
    verbatim: bool = False
    """Whether, in the columns of ``text``, only an empty cell is missing. NA may be Namibia."""

    def __post_init__(self) -> None:
        if self.sep in ("tab", r"\t"):
            self.sep = "\t"
        separators = [None, *"\t !#$%&*,/:;=@\\^|~"]
        self._require("sep", self.sep in separators, "one character such as ',' or ';', or 'tab'")
        self._require("decimal", self.decimal in (None, ".", ","), "'.' or ','")
        self._require("date_order", self.date_order in (None, "dmy", "mdy", "ymd"), "'dmy', 'mdy' or 'ymd'")
        self._require("encoding", isinstance(self.encoding, str | None), "a name such as 'cp1250'")
        for option in ("skip", "skip_footer"):
            count = getattr(self, option)
            self._require(option, count is None or (type(count) is int and count >= 0), "0 or more lines")
        self.na = self._texts("na", "a text or a number, or a list of them, such as ['n/a', -99]")
        self.text = self._texts("text", "a column's name, or a list of names")

    def _texts(self, option: str, wanted: str) -> tuple[str, ...]:
        given = getattr(self, option)
        is_list = isinstance(given, Iterable) and not isinstance(given, str | bytes | dict)
        items = list(given) if is_list else [] if given is None else [given]
        self._require(option, all(isinstance(item, str | numbers.Real) for item in items), wanted)
        return tuple(str(item).strip() for item in items)

    @cached_property
    def na_numbers(self) -> list[float]:
        """The missing codes that are numbers. They match by value, so -99 also matches -99.0."""
        return [number for number in map(_as_number, self.na) if number is not None]

    def is_na_number(self, cell: str | float) -> bool:
        return _as_number(str(cell)) in self.na_numbers

    def check_text_columns(self, names: Collection[str]) -> None:
        for name in self.text:
            if name not in names:
                raise unknown("column", name, names, " given as text")

    def _require(self, option: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise StatcvError(f"{option} must be {wanted}, not {getattr(self, option)!r}.")

    def allow_only(self, allowed: Collection[str], kind: str) -> None:
        for option in (field.name for field in fields(self)):
            if getattr(self, option) is not None and option not in (*allowed, "na", "text", "verbatim"):
                raise StatcvError(f"The option {option} does not apply to {kind} files. Leave it out.")


def _as_number(text: str) -> float | None:
    """Read a plain number. A comma before three digits may group thousands, so that is left as text."""
    if not re.fullmatch(r"[-+]?\d+(\.\d*|,\d\d?)?([eE][-+]?\d+)?", text):
        return None
    return float(text.replace(",", "."))
