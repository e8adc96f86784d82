"""Fitting users' text to a width, for every format that has to do so itself."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_AFTER_OPERATOR = re.compile(r"(?<=[+*:,~/])(?![*/])")


def one_line(text: str) -> str:
    """Line breaks, tabs and other control characters become one space."""
    return _CONTROLS.sub(" ", text).strip()


def pieces(word: str, most: int) -> Iterator[str]:
    """Cut a word longer than ``most``: after a formula's operators if possible, else anywhere."""
    for part in _AFTER_OPERATOR.split(word) if len(word) > most else [word]:
        for start in range(0, len(part), most):
            yield part[start : start + most]


def wrap_label(text: str, width: int, indent: str = "") -> list[str]:
    """A name or formula as lines no longer than ``width``, all but the first indented."""
    text = one_line(text)
    if len(text) <= width:
        return [text]
    lines = [""]
    for word in text.split():
        for piece in pieces(word, width - len(indent)):
            if len(lines[-1] + piece) > width:
                lines.append(indent)
            lines[-1] += piece
        lines[-1] += " "
    return [line.rstrip() for line in lines]


def widest_allowed(widths: Sequence[float], room: float) -> float:
    """The cap at which columns of these natural widths fill ``room``, the widest giving way first."""
    for place, width in enumerate(sorted(widths)):
        share = room / (len(widths) - place)
        if width > share:
            return share
        room -= width
    return float("inf")
