"""Parsing dates and durations. Each spelling of a date is rewritten as ISO 8601, which pandas checks."""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd

from statcv.base.errors import StatcvError

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: str(n) for n, name in enumerate(_NAMES.split(), 1) for size in (3, 4, 9)}
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[ap]m)?"
    r" ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY, _MONTH, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})\.?", r"(?P<y>\d{4}|\d\d)"
_SPELLINGS = [
    re.compile(date + _TIME, re.IGNORECASE | re.ASCII)
    for date in (
        r"(?P<y>\d{4})(?P<mark>[-/.])(?P<m>\d\d?)(?P=mark)(?P<d>\d\d?)",
        # 1.2.10 is more likely a version than a date.
        r"(?!\d\.\d\d?\.\d\d\b|\d\d\.\d\.\d\d\b)(?P<a>\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)(?P=mark)(?P<c>\d{4}|\d\d)",
        rf"{_WEEKDAY}{_DAY}\.?[- /]?{_MONTH},?[- /]?{_YEAR}",
        rf"{_WEEKDAY}{_MONTH}[- ]{_DAY},?[- ]{_YEAR}",
        rf"{_MONTH}(?:[-/]| ?'|,? ?(?=\d{{4}})){_YEAR}",
    )
]
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?", re.ASCII)
_DURATION = re.compile(r"(?:(-?\d{1,5}) days?,? \+?)?(\d{1,6}):([0-5]\d):([0-5]\d(?:\.\d+)?)", re.ASCII)


def parse(
    texts: list[str], order: str | None, describe: Callable[[int], str], doubts: list[str]
) -> np.ndarray | None:
    """Return the texts as dates or durations, or None if any is not. ``describe`` names a text by place."""
    if all(map(_DURATION.fullmatch, texts)):
        return _durations(texts)
    if all(map(_ISO.fullmatch, texts)):
        stamps = _stamps(texts)
        return None if np.isnat(stamps).any() else stamps
    matches = []
    for text in texts:
        match = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
        if match is None:
            return None
        matches.append(match)
    orders = dict.fromkeys([*_likely_orders(matches), *([order] if order else [])])
    readings = {each: _stamps([_iso(match.groupdict(), each) for match in matches]) for each in orders}
    if np.isnat(list(readings.values())).all(axis=0).any():
        return None
    stamps = _choose({order: readings[order]} if order else readings, describe)
    if short := [place for place, match in enumerate(matches) if _has_short_year(match)]:
        latest = short[stamps[short].argmax()]
        doubts.append(
            f"The century of {describe(latest)} is a guess: it was read as {stamps[latest].astype('M8[D]')}, "
            "since years of two digits are taken to run from 1969 to 2068. Write the years in full."
        )
    return stamps


def _has_short_year(match: re.Match[str]) -> bool:
    return len(match["c" if "c" in match.re.groupindex else "y"]) == 2


def _durations(texts: list[str]) -> np.ndarray | None:
    """Return durations if any text counts days or reaches 24 hours. Times of day stay text."""
    parts = [_DURATION.findall(text)[0] for text in texts]
    if not any(days or int(hours) >= 24 for days, hours, _, _ in parts):
        return None
    seconds = np.array([[float(part or 0) for part in each] for each in parts]) @ [86_400, 3_600, 60, 1]
    return np.round(seconds * 1e6).astype("m8[us]")


def _likely_orders(matches: list[re.Match[str]]) -> list[str]:
    """List the orders to try. Points put the day first, and only dashes may put a short year first."""
    forms = {(match["mark"], len(match["c"])) for match in matches if "c" in match.re.groupindex}
    if all(mark == "." for mark, _ in forms):
        return ["dmy"]
    return ["dmy", "mdy", "ymd"] if ("-", 2) in forms else ["dmy", "mdy"]


def _choose(readings: dict[str, np.ndarray], describe: Callable[[int], str]) -> np.ndarray:
    whole = {order: stamps for order, stamps in readings.items() if not np.isnat(stamps).any()}
    if not whole:
        order = min(readings, key=lambda each: np.isnat(readings[each]).sum())
        raise StatcvError(
            f"{describe(int(np.isnat(readings[order]).argmax()))} is not a date in the order {order!r}. "
            "Write all the dates one way, and check date_order if you gave it."
        )
    first, *others = whole.values()
    for other in others:
        if (first != other).any():
            choices = " or ".join(f"date_order={order!r}" for order in whole)
            place = int((first != other).argmax())
            raise StatcvError(f"{describe(place)} can be read as more than one date. Give {choices}.")
    return first


def _iso(parts: dict[str, str], order: str) -> str:
    parts = {"d": "1", **parts}  # a month stands for its first day
    if "a" in parts:
        parts |= dict(zip(order, (parts["a"], parts["b"], parts["c"]), strict=True))
    year, month = parts["y"], _MONTHS.get(parts["m"].lower(), parts["m"])
    if len(year) == 2:
        year = ("20" if year < "69" else "19") + year
    if len(year) != 4 or len(parts["d"]) > 2:
        return ""
    return f"{year}-{month:0>2}-{parts['d']:0>2}{_iso_time(parts) if parts['hour'] else ''}"


def _iso_time(parts: dict[str, str]) -> str:
    hour, zone = int(parts["hour"]), parts["zone"] or "Z"
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    return f"T{hour:02}{parts['rest'].replace(',', '.')}{'Z' if zone.isalpha() else zone}"


def _stamps(texts: list[str]) -> np.ndarray:
    """Parse ISO 8601. Times with a zone become UTC, and what is not a date becomes NaT."""
    parsed = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    stamps = parsed.tz_localize(None).as_unit("us").to_numpy(copy=True)
    for place in np.flatnonzero(np.isnat(stamps)):  # pandas 2 parses only the years from 1677 to 2262
        with suppress(ValueError, OverflowError):
            stamp = datetime.datetime.fromisoformat(texts[place])
            stamps[place] = stamp.replace(tzinfo=None) - (stamp.utcoffset() or datetime.timedelta())
    return stamps
