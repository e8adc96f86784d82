"""Finding rows that total or average other rows. Fitted as data, one such row can decide a result.

A row is judged by its arithmetic. One with a label such as "Total" needs only to agree with the rows
that it would summarise. One without needs an agreement that chance would hardly give.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from statcv.base.arrays import Floats, Mask, Positions
from statcv.base.errors import StatcvError
from statcv.files.cells import Cells
from statcv.files.rows import name_lines

_WORDS = {
    "sum": r"(?:grand |sub-? ?)?tota(?:l|ls|le|les|li|al|is|lt)|sum(?:s|me|a|ma)?|som(?:me|a|ma)|all|overall"
    r"|(?:zwischen|gesamt)summe|(?:ins)?gesamt|gesamtergebnis|ensemble|razem|ogółem|celkem|összesen|yhteensä"
    r"|i alt|toplam|jumlah|σύνολο|итого|всего|[合总總小][计計]|합계",
    "mean": r"averages?|avg|means?|mittel(?:wert)?|durchschnitt|moyenne|m[eé]dia|promedio|gemiddelde|średnia"
    r"|medel|среднее|平均|평균",
    "median": r"m[eé]dian[ae]?",
    "sd": r"sd|std|st(?:d|andard)?\.? ?dev(?:iation)?",
    "min": r"min(?:imum)?",
    "max": r"max(?:imum)?",
    "count": r"count|n",
}
_LABEL = re.compile("|".join(rf"\b(?P<{kind}>{words})\b" for kind, words in _WORDS.items()), re.IGNORECASE)
_STATISTICS: dict[str, Any] = {
    **{"sum": np.sum, "mean": np.mean, "median": np.median, "sd": partial(np.std, ddof=1)},
    **{"min": np.min, "max": np.max, "count": len},
}
_LONGEST_LABEL = 60
_SAMPLE = 12
"""This many rows decide whether a label that recurs marks summaries or is an ordinary level."""
_LAST_ROWS = 4
_UNLIKELY = 1e-4


class Label(NamedTuple):
    """A kind of summary named in one column, by a word alone ("Total") or among others ("North total")."""

    column: int
    kind: str
    alone: bool


class Agreement(NamedTuple):
    """The share of a row's numbers that equal a statistic of other rows, and roughly how likely that is."""

    share: float = 0.0
    chance: float = 1.0


@np.errstate(all="ignore")  # sums and squares of huge values overflow, and then agree with nothing
def find_summaries(columns: Sequence[Cells], numbers: Floats, lines: Positions, doubts: list[str]) -> Mask:
    """Mark the summary rows, and refuse a doubtful one. ``numbers`` holds the numeric columns."""
    table = _Table(numbers, lines)
    labels = _labelled_rows(columns)
    for rows in labels.values():
        table.suspect[rows] = True
    for label in sorted(labels, key=lambda label: (label.alone, -len(labels[label]))):
        table.judge_labelled(label, labels[label], doubts)
    gaps = [column.missing for column in columns if 0 < 2 * column.missing.sum() < len(lines)]
    for gap in gaps[:_SAMPLE]:
        table.judge_blank(np.flatnonzero(gap))
    table.judge_unlabelled(np.logical_or.reduce(gaps) if gaps else np.zeros(len(lines), dtype=bool))
    if table.found.any():
        doubts.append(
            f"Left out {name_lines(lines[table.found].tolist())} of the file as a total or other summary of "
            "the rest. Give skip_footer=0 to read every row as data."
        )
    return table.found


def _labelled_rows(columns: Sequence[Cells]) -> dict[Label, Positions]:
    codes = defaultdict(list)
    for place, column in enumerate(columns):
        words = dict.fromkeys(re.findall(r"[^\W\d]+", " ".join(map(str, column.values))))
        if not _LABEL.search(" ".join(words)):  # far quicker than searching each of many identifiers
            continue
        for code, text in enumerate(column.values):
            if isinstance(text, str) and len(text) < _LONGEST_LABEL and (word := _LABEL.search(text)):
                alone = word[0] == text.strip(" :.*")
                if alone or word.lastgroup in ("sum", "mean"):
                    codes[Label(place, str(word.lastgroup), alone)].append(code)
    return {key: np.flatnonzero(np.isin(columns[key.column].codes, some)) for key, some in codes.items()}


class _Table:
    """The numbers of a table, with the rows found to be summaries and those that still may be."""

    def __init__(self, numbers: Floats, lines: Positions) -> None:
        self.numbers, self.lines = numbers, lines
        self.has_numbers = np.asarray(np.isfinite(numbers).any(axis=1))
        self.found = np.zeros(len(lines), dtype=bool)
        self.suspect = self.found.copy()

    def judge_labelled(self, label: Label, rows: Positions, doubts: list[str]) -> None:
        """Find the summaries among the rows with one label."""
        rows = rows[self.has_numbers[rows] & ~self.found[rows]]
        others = np.flatnonzero(~self.suspect & self.has_numbers)
        if not len(rows) or not len(others):
            return
        sample = rows[:: len(rows) // _SAMPLE + 1]
        agrees = partial(self._agrees, kind=label.kind, others=others, alone=label.alone)
        if 2 * sum(map(agrees, sample)) >= len(sample) + (len(sample) > 1 and label.kind != "sum"):
            self.found[rows] = [agrees(row) for row in rows]
        elif label.kind == "sum" and len(rows) > 1:  # subtotals that stand together, away from their rows
            joint = _compare(np.nansum(self.numbers[rows], axis=0).round(9), self.numbers[others], "sum")
            self.found[rows] = joint.share >= 0.5 and joint.chance < _UNLIKELY
        left = rows[~self.found[rows]]
        self.suspect[left] = False
        if len(left) == 1 or self.found[rows].any():
            for row in left[:_SAMPLE]:
                self._doubt(row, label, others, len(left) < len(rows), doubts)

    def _agrees(self, row: int, kind: str, others: Positions, alone: bool) -> bool:
        """Say whether a labelled row is a summary. The less its label and place show, the more it must."""
        for rows in _scopes(row, others):
            is_whole = len(rows) == len(others)
            if kind != "sum" and len(rows) < 3 and not is_whole:
                continue
            found = _compare(self.numbers[row], self.numbers[rows], kind, labelled=True)
            if is_whole and alone and row > others[-1]:
                most_chance = 1.0
            elif kind in ("sum", "mean"):
                most_chance = 0.1 if alone and kind == "sum" and found.share == 1 else 0.01
            else:  # an ordinary row is often the least, middle or greatest of a few
                most_chance = _UNLIKELY
            if (found.share >= 0.5 if kind == "sum" else found.share > 0.5) and found.chance <= most_chance:
                return True
        return False

    def _doubt(self, row: int, label: Label, others: Positions, has_peers: bool, doubts: list[str]) -> None:
        """Refuse or doubt a row that is labelled as a summary, but does not agree with the other rows."""
        claimed, rest = self.numbers[row], self.numbers[others]
        is_outside = row > others[-1] or row < others[0]
        huge = abs(claimed) > 2 * np.fmax.reduce(abs(rest))
        is_huge = huge.sum() > (0 if is_outside else np.isfinite(claimed).sum() / 2)
        is_partial = _compare(claimed, rest, label.kind, labelled=True).chance < 0.01
        if label.kind == "sum" and (is_huge or is_partial) and (label.alone or is_outside or has_peers):
            raise self._refusal(row, "is labelled as a total, but not all its numbers add up")
        if label.alone and (
            has_peers or (row > others[-1] and label.kind in ("sum", "mean", "median", "sd"))
        ):
            doubts.append(
                f"Line {self.lines[row]} of the file is labelled as a summary, but does not agree with the "
                "other rows, so it was kept as data. Delete it if it is not an observation."
            )

    def judge_blank(self, rows: Positions) -> None:
        """Find the summaries of blocks among rows that are empty in one column, if most of them are such."""
        rows = rows[self.has_numbers[rows] & ~self.found[rows]]
        others = np.setdiff1d(np.flatnonzero(self.has_numbers & ~self.found), rows, assume_unique=True)

        def agrees(row: int) -> bool:
            blocks = [self.numbers[scope] for scope in _scopes(row, others) if len(scope) > 1]
            found = (_compare(self.numbers[row], block, kind) for block in blocks for kind in ("sum", "mean"))
            return any(each.share == 1 and each.chance < 0.01 for each in found)

        sample = rows[:: len(rows) // _SAMPLE + 1]
        if len(rows) > 1 and 2 * sum(map(agrees, sample)) > len(sample):
            self.found[rows] = [agrees(row) for row in rows]

    def judge_unlabelled(self, has_gap: Mask) -> None:
        """Find summaries with no label or an unknown one. ``has_gap`` marks the rows with an empty cell."""
        rows = np.flatnonzero(self.has_numbers & ~self.found)
        if len(rows) < 5:
            return
        self._find_running_totals(rows)
        rows = rows[~self.found[rows]]
        largest = [rows[np.nan_to_num(abs(column[rows])).argmax()] for column in self.numbers.T[:_SAMPLE]]
        for row in sorted({rows[0], *largest, *rows[-_LAST_ROWS:]}):
            others = rows[(rows != row) & ~self.found[rows]]
            above = others[others < row]
            for scope in [above] if row in rows[-_LAST_ROWS:] else [others, others[:-1]]:
                if len(scope) >= 4 and not self.found[row]:
                    self._judge_bare(row, self.numbers[scope], has_gap[row])

    def _judge_bare(self, row: int, rest: Floats, has_gap: bool) -> None:
        total, mean = (_compare(self.numbers[row], rest, kind) for kind in ("sum", "mean"))
        is_total = total.chance < _UNLIKELY * (100 if has_gap and total.share == 1 else 1)
        is_mean = mean.share == 1 and mean.chance < _UNLIKELY * (10 if has_gap else 0.01)
        if is_total and total.share <= 0.5:
            raise self._refusal(row, "holds the total of the other rows in some columns, but not in all")
        self.found[row] = is_total or is_mean

    def _find_running_totals(self, rows: Positions) -> None:
        """Find subtotals, each of which equals the sum of the rows since the last one."""
        start = 0
        while True:
            size, hit = 64, None
            while hit is None and size < 4 * max(len(rows) - start, 64):  # a growing window keeps this linear
                hit = _first_total(self.numbers[rows[start : start + size]])
                size *= 4
            if hit is None:
                return
            self.found[rows[start + hit]] = True
            start += hit + 1

    def _refusal(self, row: int, reason: str) -> StatcvError:
        return StatcvError(
            f"Line {self.lines[row]} {reason}. If it is a summary, delete it, or give the number of lines "
            "below the data as skip_footer. If it is an observation, give skip_footer=0."
        )


def _first_total(block: Floats) -> int | None:
    """Return the place of the first row whose numbers all equal the sums of the rows above it."""
    given = np.isfinite(block)
    values = np.where(given, block, 0.0)
    is_sum = np.isclose(2 * values, values.cumsum(axis=0), rtol=2e-3, atol=0)
    for row in np.flatnonzero((is_sum | ~given).all(axis=1) & values.any(axis=1))[:_SAMPLE]:
        # Every row is tried, so the agreement must be the less likely.
        if row >= 3 and _compare(block[row], block[:row], "sum").chance < _UNLIKELY / 10:
            return int(row)
    return None


def _scopes(row: int, others: Positions) -> Iterator[Positions]:
    """Yield the sets of rows that a row may summarise: the block above it, the block below it, and all."""
    place = int(np.searchsorted(others, row))
    for side in (others[:place][::-1], others[place:]):
        size = 64
        while size < len(side) and abs(side[size] - side[0]) == size:
            size *= 2
        near = side[:size]
        if len(near):
            yield near[abs(near - near[0]) == np.arange(len(near))]
    yield others


def _compare(claimed: Floats, rest: Floats, kind: str, labelled: bool = False) -> Agreement:
    """Compare a row with one statistic of other rows, to the digits that the row shows.

    A row of totals may hold means in columns that cannot be added, such as rates.
    """
    agreeing, chance, given, is_informative = 0, 1.0, np.flatnonzero(np.isfinite(claimed)), False
    for column in given:
        claim, values = claimed[column], rest[:, column]
        values = values[np.isfinite(values)]
        if len(values) < 1 + (kind == "sd"):
            continue
        slack = 0.5 * 10.0 ** -len(np.format_float_positional(claim).partition(".")[2]) + 1e-9 * abs(claim)
        # The values may have been rounded after they were added.
        allowed = slack if kind != "sum" else slack * (1 + (claim % 1 != 0) * np.sqrt(len(values)))
        allowed = max(allowed, 1e-3 * abs(claim) * (labelled and kind == "sum"))
        if abs(_STATISTICS[kind](values) - claim) <= allowed:
            agreeing += 1
            is_informative |= claim != 0 or kind != "sum"
            chance *= _chance(claim, values, allowed, kind, labelled)
        elif kind == "sum" and abs(values.mean() - claim) <= slack:
            agreeing += 1
    return Agreement(agreeing / len(given), chance) if is_informative else Agreement()


def _chance(claim: float, values: Floats, allowed: float, kind: str, labelled: bool) -> float:
    """Estimate how often an ordinary value would come within ``allowed`` of a statistic of the others."""
    largest = abs(values).max()
    terms = abs(values).sum() / largest if largest else 0
    if not labelled and (claim == 0 or terms < 2):  # a zero, or a repeat of the one large value, is common
        return 1.0
    if (kind != "sum" or not labelled) and (repeats := (abs(values - claim) <= allowed).mean()) > 0.1:
        return float(repeats)
    spread = max(values.std(), abs(claim - values.mean()), abs(claim) * (len(values) == 1), 2 * allowed)
    stands_out = kind == "sum" and abs(claim) > largest > 0
    # An ordinary value is seldom as large as the sum of many.
    return float(2 * allowed / spread / ((claim / largest) ** 2 if stands_out else 1))
