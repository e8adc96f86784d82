"""Codes that look like numbers, such as the plots 1.1 and 1.10, which conversion would merge."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any

_DIGITS = re.compile(r"-?[0-9]+(?:[.,][0-9]+)?|[1-9][0-9]*[eE][0-9]+")
_SECTION = re.compile(r"[0-9]+(?:[.,][1-9][0-9]*)?")


def are_codes(name: str, values: list[Any], numbers: list[Any], in_sheet: bool, doubts: list[str]) -> bool:
    """Say whether a column must stay text because distinct cells of it would become one number.

    A measurement typed as both 1.5 and 1.50 is still a number, so the spelling of the whole column decides.
    """
    if len(set(numbers)) == len(numbers):
        return False
    spellings = defaultdict(set)
    for value, number in zip(values, numbers, strict=True):
        if isinstance(value, str) and _DIGITS.fullmatch(value):
            spellings[number].add(re.sub(r"[.,]0+$", "", value).replace(",", "."))
    twins = [sorted(texts) for number, texts in spellings.items() if len(texts) > 1 and texts != {"0", "-0"}]
    # 1,000 and 1000 are one number, whichever way it is written.
    twins = [texts for texts in twins if len({"." in text for text in texts}) == 1]
    if not twins:
        return False
    whole = [texts for texts in twins if "." not in texts[0]]
    are_sections = all(isinstance(value, str) and _SECTION.fullmatch(value) for value in values) and (
        in_sheet or any(texts[-1].endswith(".10") for texts in twins)
    )
    first, second, *_ = (whole or twins)[0]
    is_codes = bool(whole) or are_sections
    outcome = (
        "so it was kept as text. Spell them alike if they are one number."
        if is_codes
        else "which were read as one number. If they are different codes, name the column with text."
    )
    doubts.append(f"Column {name!r} holds both {first} and {second}, {outcome}")
    return is_codes
