"""The options and the size limit that every file reader shares."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from statcv.base.errors import StatcvError

SIZE_LIMIT = 2 * 10**9


def check_size(size: int, subject: str = "It") -> None:
    if size > SIZE_LIMIT:
        raise StatcvError(
            f"{subject} is larger than the limit of {SIZE_LIMIT / 10**9:g} GB. "
            "Export only the columns that you need, or load it with pandas and pass the DataFrame."
        )


@dataclass
class ReadOptions:
    """The options of ``read``, checked. ``None`` leaves the choice to the file."""

    sheet: str | int | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip: int | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        if self.sep in ("tab", r"\t"):
            self.sep = "\t"
        separators = [None, *"\t !#$%&*,/:;=@\\^|~"]
        self._require("sep", self.sep in separators, "one character such as ',' or ';', or 'tab'")
        self._require("decimal", self.decimal in (None, ".", ","), "'.' or ','")
        self._require("date_order", self.date_order in (None, "dmy", "mdy", "ymd"), "'dmy', 'mdy' or 'ymd'")
        self._require("encoding", isinstance(self.encoding, str | None), "a name such as 'cp1250'")
        self._require(
            "skip", self.skip is None or (type(self.skip) is int and self.skip >= 0), "0 or more lines"
        )

    def _require(self, option: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise StatcvError(f"{option} must be {wanted}, not {getattr(self, option)!r}.")

    def allow_only(self, allowed: Collection[str], kind: str) -> None:
        for option, value in vars(self).items():
            if value is not None and option not in allowed:
                raise StatcvError(f"The option {option} does not apply to {kind} files. Leave it out.")
