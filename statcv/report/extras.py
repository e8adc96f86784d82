"""The tables that an output adds to a result: what matters, and the segments that were asked for."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import pandas as pd

from statcv.analysis.follow_up.segments import names_groups
from statcv.analysis.follow_up.sites import heterogeneity
from statcv.base.errors import StatcvError
from statcv.base.quiet import quietly
from statcv.metrics.scoring import ROWS_OF_A_SITE
from statcv.present import words
from statcv.present.summary import wording
from statcv.present.views.kinds import view_of
from statcv.procedures.reduced import terms_of
from statcv.render import numbers
from statcv.render.content import Table
from statcv.report.answer import AnyResult

_SLOW = (
    "This is left out, since it means refitting the model many times. To have it, add --importance on the "
    'command line, importance = true in a TOML file, or importance="always" to write_report.'
)
_MOST_SITES = 100
_MOST_SECONDS = 10.0
_FIRST_USE = 3.0
"""A first fit may take this many seconds only to import its libraries."""


@dataclass(frozen=True)
class Extras:
    """The tables that an output adds to a result.

    Each is a table, or the sentence that says why it is left out. Unwanted importance is None.
    """

    importance: pd.DataFrame | str | None
    segments: dict[str, pd.DataFrame | str]
    sites: dict[str, pd.DataFrame] = field(default_factory=dict)
    """The spread between the groups that the run held out, by their column."""

    @classmethod
    def of(cls, result: AnyResult, by: Sequence[str], importance: bool | None) -> Extras:
        """Compute the extras of a result.

        With ``importance=None`` it is included unless it would be slow, or cannot be had.
        """
        source = result._info.source
        if source.left_out:
            return cls(None if importance is False else source.left_out, dict.fromkeys(by, source.left_out))
        segments: dict[str, pd.DataFrame | str] = {column: result.by(column) for column in by}
        sites = _between_sites(result, by) if source.has_data else {}
        return cls(_importance(result, importance), segments, sites)

    @property
    def tables(self) -> dict[str, pd.DataFrame | str]:
        """Them all, by the names of their sheets."""
        first = {} if self.importance is None else {"importance": self.importance}
        return first | {f"by {column}": table for column, table in self.segments.items()}


def _importance(result: AnyResult, is_wanted: bool | None) -> pd.DataFrame | str | None:
    if is_wanted is not None:
        return result.importance() if is_wanted else None
    if not result._info.source.can_refit:
        return None
    try:
        return _SLOW if _is_slow(result) else result.importance()
    except StatcvError as error:
        return f"This is left out. {error.shared_text}"


def _between_sites(result: AnyResult, by: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Pool the run's groups if they were asked for, or if a risk model's are as few and large as sites."""
    run = result._info.live("the spread between sites")
    winner = result._winner
    columns = [column for column in by if names_groups(winner, column)]
    groups = run.scoring.options.groups
    if isinstance(groups, str) and view_of(run.scorer).risk_metrics(winner):
        count = run.column(groups).take(run.kept).values.nunique()
        if count <= min(_MOST_SITES, len(run.kept) / ROWS_OF_A_SITE):
            columns.append(groups)
    found = {}
    for column in dict.fromkeys(columns):
        with suppress(StatcvError):  # which says that they are too few
            table = heterogeneity(winner, column, run.scoring.metrics)
            table.attrs["labels"] = [metric.label for metric in run.scoring.metrics]
            found[column] = table
    return found


def spread_between_sites(table: pd.DataFrame, level: float, caption: str = "") -> Table:
    """A table of each metric at the average site, and at a new one."""
    rows = [
        (row, numbers.formatter([(row.upper - row.lower) / 4], [row.pooled])) for row in table.itertuples()
    ]
    columns = {
        "metric": [words.name(label) for label in table.attrs["labels"]],
        "average": [show(row.pooled) or "undefined" for row, show in rows],
        f"{numbers.percent(level)} interval": [
            wording.interval(show, (row.lower, row.upper)) for row, show in rows
        ],
        "in a new one": [wording.interval(show, (row.new_lower, row.new_upper)) for row, show in rows],
    }
    return wording.table(columns, caption=caption, footer=table.attrs["reason"])


def _is_slow(result: AnyResult) -> bool:
    """Whether importance would take long, going by the time of one fit and its predictions."""
    model = result._winner.model("importance")
    splits = result._info.scorer.splits
    control = result._info.refittable("importance").control
    fits = len(terms_of(model)) * (1 if model.may_take_shortcut(splits) else len(splits) + 1)

    def seconds() -> float:
        start = time.perf_counter()
        with quietly():
            model.fit(splits.training(0), control).predict(splits.test(0), control.wanted)
        return time.perf_counter() - start

    taken = seconds()
    if taken * fits > _MOST_SECONDS and taken < _FIRST_USE and model.fit_count == 1:
        taken = min(taken, seconds())
    return taken * fits > _MOST_SECONDS


def formatted(table: pd.DataFrame, column: str, heading: str, level: float, caption: str = "") -> Table:
    """A table of importance or of segments, with its ``column`` under ``heading`` and then its interval."""
    show = numbers.formatter([table["se"].median()], table[column])
    pairs = zip(table["lower"], table["upper"], strict=True)
    columns = [
        (words.name(table.index.name), [words.name(label) for label in table.index]),
        *([("rows", [f"{n:,.0f}" for n in table["n"]])] if "n" in table else []),
        *([("average miss", [numbers.rounded(miss) for miss in table["miss"]])] if "miss" in table else []),
        (words.name(heading), [show(value) or "undefined" for value in table[column]]),
        (f"{numbers.percent(level)} interval", [wording.interval(show, ends) for ends in pairs]),
    ]
    names, cells = zip(*columns, strict=True)
    return Table(names, tuple(zip(*cells, strict=True)), "l" + "r" * (len(names) - 1), caption)
