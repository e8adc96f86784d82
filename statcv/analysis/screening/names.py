"""What a column's name suggests about its values."""

from __future__ import annotations

import re

_OF_IDENTIFIERS = frozenset({"id", "identifier", "uuid", "guid"})
_OF_ROW_NUMBERS = frozenset({"index", "key", "no", "nr", "num", "number", "row", "rownames", "unnamed"})
_OF_SUBJECTS = frozenset(
    {"subject", "patient", "participant", "person", "respondent", "customer", "client", "user", "household"}
)
_OF_TIMES = frozenset(
    {"t", "time", "date", "year", "yr", "quarter", "month", "week", "day", "period", "wave"}
)


def _words(name: str) -> list[str]:
    """Split a name at its punctuation and its capitals, so that ``customerID`` has two words."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def names_a_subject(name: str) -> bool:
    """Whether it is a name such as ``Subject`` or ``patient_id``, and not ``patient_age``."""
    words = set(_words(name)) - _OF_IDENTIFIERS - _OF_ROW_NUMBERS
    return len(words) == 1 and words <= _OF_SUBJECTS


def names_an_identifier(name: str) -> bool:
    words = _words(name)
    return names_a_subject(name) or not _OF_IDENTIFIERS.isdisjoint([*words[:1], *words[-1:]])


def names_a_row_number(name: str) -> bool:
    """Whether it is a name such as ``order_no``, which is an identifier's if no two rows share a value."""
    return not _OF_ROW_NUMBERS.isdisjoint(_words(name)[-1:])


def names_a_time(name: str) -> bool:
    return not _OF_TIMES.isdisjoint(_words(name)[-1:])
