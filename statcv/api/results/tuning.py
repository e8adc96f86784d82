"""The result of a search over a grid."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.analysis.run_info import RunInfo
from statcv.api.results import drawing
from statcv.api.results.base import Result
from statcv.base.errors import StatcvError
from statcv.base.notes import Note, about_winner
from statcv.base.progress import shown
from statcv.metrics.builtin import BUILTIN
from statcv.metrics.winner import Contenders, Corrected
from statcv.present.summary import wording
from statcv.procedures import labels
from statcv.procedures.choosing import no_order
from statcv.procedures.labels import describe
from statcv.protocol.model import Model
from statcv.render import numbers, plots
from statcv.render.summary import Summary, Table
from statcv.saved import records
from statcv.saved.codec import NUMBER, TEXT, WHOLE, Codec, record
from statcv.saved.values import Json

PLOTS = ("curve", "tree")
_ROWS_SHOWN = 15


@dataclass(frozen=True)
class Entry:
    """A candidate's row. ``columns`` holds what a path adds, such as a tree's leaves."""

    settings: dict[str, Any]
    columns: dict[str, float]
    estimate: float
    se: float
    pooled: float | None
    """A file of format 1 does not have it."""
    other_metrics: dict[str, float] | None = None
    """Its estimate of each metric but the first."""


@dataclass(frozen=True, eq=False, repr=False)
class TuneResult(Result):
    """A grid of candidates, cross-validated on the same folds."""

    _description: str
    _metric: str
    _metric_id: str
    _entries: tuple[Entry, ...]
    _rule: str
    _best_min: int
    _best_1se: int | None
    _notes: tuple[Note, ...]
    engine: str
    """What ran."""
    _model: Model | None = None
    _chosen: HeldOutModel | None = None
    _contenders: Contenders | None = None
    _saved_corrected: Corrected | None = None

    _verb = "tune"

    @property
    def best(self) -> dict[str, Any]:
        """The parameters that the rule chose."""
        if self._rule == "min":
            return self.best_min
        return self.best_1se

    @property
    def best_min(self) -> dict[str, Any]:
        """The parameters with the best estimate."""
        return copy.deepcopy(self._entries[self._best_min].settings)

    @property
    def best_1se(self) -> dict[str, Any]:
        """The simplest parameters within one standard error of the best."""
        if self._best_1se is None:
            on_path = bool(self._entries[self._best_min].columns)
            raise no_order([name for name in self._varied if name != "alpha" or not on_path])
        return copy.deepcopy(self._entries[self._best_1se].settings)

    @property
    @shown("Correcting")
    def corrected(self) -> Corrected:
        """The chosen candidate's ``estimate`` and ``ci``, allowing for its having been chosen on these folds.

        The best of many scores flatters, so this is the figure to report for the choice. Nothing is refitted.
        """
        if self._corrected is None:
            raise StatcvError(
                "This run was stored by an earlier release, without the losses that the correction needs. "
                "Run it again."
            )
        return self._corrected

    @cached_property
    def _corrected(self) -> Corrected | None:
        if self._contenders is None:
            return self._saved_corrected
        return self._contenders.corrected(self._info.scorer)

    @property
    def model(self) -> Model:
        """The model with the chosen parameters, to give to `cv` or `compare`."""
        if self._model is None:
            raise self._info.source.refusal("the chosen model")
        return self._model

    @property
    def notes(self) -> list[str]:
        return [note.text for note in self._notes]

    @property
    def _notes_on_winner(self) -> list[Note]:
        return about_winner(self._notes, describe(self.best))

    @property
    def table(self) -> pd.DataFrame:
        """One row per candidate: its parameters, ``estimate``, ``se``, ``pooled`` and any further metrics.

        They are NaN where the candidate failed.
        """
        rows = [{**e.settings, **e.columns, "estimate": e.estimate, "se": e.se} for e in self._entries]
        table = pd.DataFrame(rows, columns=[*self._columns, "estimate", "se"])
        if self._entries[0].pooled is not None:
            table["pooled (metric)" if "pooled" in table else "pooled"] = [e.pooled for e in self._entries]
        for name, values in self._other_metrics.items():
            table[f"{name} (metric)" if name in table else name] = values
        for name in self.best_min:
            if any(row.get(name, 0) is None for row in rows):  # as in max_depth=None, which is not missing
                table[name] = pd.Series([row.get(name) for row in rows], dtype=object)
        return table

    @shown("Fitting")
    def fit(self) -> Any:
        """The choice refitted to all rows: statsmodels results, a tree, a penalised fit or an estimator.

        It is for inspection. Its own ``predict`` takes a design matrix; for new data use `predict`.
        """
        from statcv.api.results.final import FinalModel

        return FinalModel(self._winner.kept_model()).results()

    @shown("Summarising")
    def summary(self) -> Summary:
        """The candidates, both choices, and a verdict."""
        show = numbers.formatter(
            [self._entries[self._best_min].se], [entry.estimate for entry in self._entries]
        )
        verdict = self._verdict(show)
        facts = (("Model", self._description), *self._info.facts(), *self._baseline_fact(self._metric, show))
        if len(self._entries) > 1 and self._corrected is not None:
            facts = (*facts, *self._winner_fact(self._corrected, self._metric, show))
        return Summary(f"Tuning by {self._info.noun}", facts, (self._candidates(show),), self._notes, verdict)

    @shown("Drawing")
    def plot(
        self,
        ax: Any = None,
        *,
        kind: str = "curve",
        column: Any = None,
        time: float | None = None,
        metric: Any = None,
    ) -> Any:
        """Draw on ``ax``, or a new figure, and return the matplotlib axes.

        ``kind`` is ``"curve"`` (error bars and both choices), ``"tree"`` (the final tree) or ``"folds"``.
        The chosen candidate has the pictures of tables that `CVResult.plot` lists.
        """
        asked = drawing.checked(kind, PLOTS, column=column, time=time, metric=metric)
        kind = asked.kind
        if kind not in PLOTS:
            return drawing.draw(self, asked, ax)
        if kind == "tree":
            if "leaves" not in self._entries[self._best_min].columns:
                raise StatcvError("Only a tuned statcv.tree has a tree to draw. Use kind='curve'.")
            return self.fit().plot(ax)
        varied = self._varied or list(self.best_min)
        along = max(varied, key=lambda name: len({repr(entry.settings.get(name)) for entry in self._entries}))
        others = [
            describe({n: e.settings[n] for n in varied if n != along and n in e.settings})
            for e in self._entries
        ]
        values = [entry.settings.get(along, self.best_min[along]) for entry in self._entries]
        return plots.tuning_curve(
            [value if isinstance(value, Real) else labels.show(value) for value in values],
            np.array([entry.estimate for entry in self._entries]),
            np.array([entry.se for entry in self._entries]),
            parameter=along,
            metric=self._metric,
            best_min=self._best_min,
            best_1se=self._best_1se,
            series=others if len(varied) > 1 else None,
            ax=ax,
        )

    def _verdict(self, show: Callable[[float], str]) -> str:
        best = self._entries[self._best_min]
        score = f"{self._info.article} {self._info.adjective} {self._metric} of"
        if sum(not np.isnan(entry.estimate) for entry in self._entries) == 1:
            left = " that did not fail" if len(self._entries) > 1 else ""
            return f"The only candidate{left}, {_name(best)}, has {score} {show(best.estimate)}."
        if self._best_1se in (None, self._best_min):
            agree = "" if self._best_1se is None else "; the one-SE rule agrees"
            return f"The best candidate is {_name(best)}, with {score} {show(best.estimate)}{agree}."
        assert self._best_1se is not None
        simple = self._entries[self._best_1se]
        if self._rule == "1se":
            return (
                f"The one-SE rule chooses {_name(simple)}, with {score} {show(simple.estimate)}; "
                f"the best candidate, {_name(best)}, has {show(best.estimate)}."
            )
        return (
            f"The best candidate is {_name(best)}, with {score} {show(best.estimate)}; "
            f"the simplest within one standard error of it is {_name(simple)}."
        )

    @property
    def _columns(self) -> list[str]:
        """Return the names of the table's columns.

        A failed candidate may lack some of them, but the best has all.
        """
        best = self._entries[self._best_min]
        return [*best.settings, *best.columns]

    @property
    def _other_metrics(self) -> dict[str, list[float]]:
        """Every candidate's estimate of each metric but the first."""
        names = self._entries[self._best_min].other_metrics or {}
        return {
            name: [(entry.other_metrics or {}).get(name, np.nan) for entry in self._entries] for name in names
        }

    @property
    def _varied(self) -> list[str]:
        return [
            name for name in self.best_min if len({repr(e.settings.get(name)) for e in self._entries}) > 1
        ]

    @property
    def _winner(self) -> HeldOutModel:
        if self._chosen is None:
            raise self._info.source.refusal("the chosen candidate")
        return self._chosen

    def _candidates(self, show: Callable[[float], str]) -> Table:
        count = len(self._entries)
        marks = {self._best_min: "min"}
        if self._best_1se is not None:
            marks[self._best_1se] = "min, 1se" if self._best_1se == self._best_min else "1se"
        spread = np.linspace(0, count - 1, _ROWS_SHOWN).round().astype(int).tolist()
        shown = range(count) if count <= 2 * _ROWS_SHOWN else sorted({*spread, *marks})
        entries = [self._entries[place] for place in shown]
        cells = [{**entry.settings, **entry.columns} for entry in entries]
        columns = {name: [labels.show(row.get(name, "")) for row in cells] for name in self._columns}
        columns[f"{self._info.heading} {self._metric}"] = [_shown(show, entry.estimate) for entry in entries]
        columns["SE"] = [show(entry.se) for entry in entries]
        columns |= wording.pooled_column(self._info, [(show, e.estimate, e.pooled) for e in entries])
        for name, values in self._other_metrics.items():
            label = BUILTIN[name].label if name in BUILTIN else name
            columns[label] = [_three_digits(values[place]) for place in shown]
        columns["chosen by"] = [marks.get(place, "") for place in shown]
        footer = (
            f"{len(entries)} of {count:,} candidates are shown; .table has all."
            if len(entries) < count
            else ""
        )
        if "leaves" in self._entries[self._best_min].columns:
            footer += " Leaves are counted on all rows; a fold's tree may have more or fewer."
        return wording.table(columns, left=0, footer=footer.strip())

    @classmethod
    def _codec(cls, info: RunInfo) -> Codec:
        entry = {
            "settings": records.PARAMETERS,
            "columns": records.PARAMETERS,
            "estimate": NUMBER,
            "se": NUMBER,
            "pooled": NUMBER.or_absent(),
            "other_metrics": NUMBER.by_name().if_present(),
        }
        keys = {
            "description": TEXT.at("_description"),
            "engine": TEXT,
            "notes": records.NOTES.at("_notes"),
            "metric": TEXT.at("_metric"),
            "metric_id": TEXT.at("_metric_id"),
            "rule": TEXT.at("_rule"),
            "best_min": WHOLE.at("_best_min"),
            "best_1se": WHOLE.or_none().at("_best_1se"),
            "entries": record(Entry, entry).each().at("_entries"),
        }
        search = record(dict, keys)
        corrected = records.CORRECTED.or_none()

        def write(result: TuneResult) -> Json:
            return {**search.write(result), "corrected": corrected.write(result._corrected)}

        def read(written: Json) -> TuneResult:
            saved = corrected.read(written.get("corrected"))
            return cls(_info=info, _saved_corrected=saved, **search.read(written))

        return Codec(write, read)


def _shown(show: Callable[[float], str], estimate: float) -> str:
    if np.isinf(estimate):
        return "infinite"
    return show(estimate) or "failed"


def _three_digits(value: float) -> str:
    if np.isnan(value):
        return ""
    return f"{value:.3g}"


def _name(entry: Entry) -> str:
    leaves = entry.columns.get("leaves")
    size = "" if leaves is None else f" ({leaves:,.0f} {'leaf' if leaves == 1 else 'leaves'})"
    return describe(entry.settings) + size
