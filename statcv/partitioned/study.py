"""A run on a Dask DataFrame, up to the point where models can be fitted.

1. `survey` counts the rows and gathers a sample, on which the run is prepared as any other. If
   the counts show that text must be converted or levels united, the survey is made again with those types.
2. The census counts each fold's levels and sums what ``poly`` and ``scale`` learn from. If it meets rows that
   the sample gave no hint of, they join the sample, and the run is prepared again.
3. `validation` takes each fold's cross products, then a pass for each Newton step, and then the losses.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.errors import StatcvError
from statcv.base.quiet import quietly
from statcv.data.frame import Frame, Rows, none_complete
from statcv.data.reading import Reading
from statcv.data.typed import TypedFrame
from statcv.engine.bound import SingleModel
from statcv.engine.lost_rows import check_most_rows_kept, on_dropped
from statcv.engine.options import Options
from statcv.engine.run import Run, each
from statcv.formula.design.binding import BoundFormula, bind
from statcv.formula.model import FormulaModel
from statcv.metrics.custom import read_metrics
from statcv.models.glm.penalty_grid import probe_step
from statcv.partitioned import refusals, survey
from statcv.partitioned.blocks import Dealer, RowBlock
from statcv.partitioned.column_types import ColumnTypes
from statcv.partitioned.designs import BlockDesign, census, rows_at, scored_census
from statcv.partitioned.held_out import Observer
from statcv.partitioned.passes import Partitions, stacked
from statcv.partitioned.probing import ProbeFinder
from statcv.partitioned.scoring import SummedScorer
from statcv.partitioned.sums import Sums
from statcv.partitioned.unavailable import refusal
from statcv.procedures.dependence import with_declared_dependence
from statcv.procedures.given import prepare_run
from statcv.procedures.search import Search
from statcv.procedures.selection import Tuned
from statcv.protocol.model import Model

ModelKey = tuple[Any, ...]
"""A model's name, or a candidate's place in the grid, alone in a tuple."""
_MOST_CENSUSES = 5
_LABELS = {"plan": "folds", "groups": "groups", "cluster": "cluster"}


class Study:
    """A run on a Dask DataFrame, prepared for fitting.

    ``run`` has the true counts and a scorer of sums, but its models are bound to the sample alone.
    """

    sample: pd.DataFrame
    types: ColumnTypes

    def __init__(
        self, models: Mapping[str, Model], data: Any, given: Mapping[str, Any], tunes: Tuned | None = None
    ) -> None:
        given = with_declared_dependence(models.values(), given)
        self.options = options = Options.read(given)
        refusals.check_options(options)
        refusals.check_metrics([] if options.metric is None else read_metrics(options.metric))
        refusals.check_most(getattr(options.plan(), "k", 0), refusals.MOST_FOLDS, "folds", "Use fewer.")
        self.data = data
        self.models = models
        self.tunes = tunes
        self.given = {**given, "seed": options.seed}
        self.labels = {role: name for role, key in _LABELS.items() if (name := getattr(options, key))}
        self.extras = {*self.labels.values(), *filter(None, [options.score_weights])}
        named = models.items() if tunes is None else enumerate(model for _, model in tunes.grid.variants)
        self.recipes: dict[ModelKey, FormulaModel] = {
            (n,): refusals.checked_model(model) for n, model in named
        }
        self.failures: dict[ModelKey, StatcvError] = {}
        self.passes = 0
        self.names = set[str]()
        self.search: ProbeFinder | None = None
        self.formulas = self._first_formulas()
        for _ in range(_MOST_CENSUSES):
            sampled = self._prepared()
            found = self._census(sampled)
            if not found["strays"]:
                self.run = self._counted(sampled, found)
                return
            self.sample = stacked([self.sample, *(rows.value for rows in found["strays"].values())])
        raise (found["error"].value if "error" in found else refusal("a factor with so many rare levels"))

    def sum(self, shares: Sequence[Callable[[RowBlock], Sums]], width: int) -> Sums:
        """Make one pass. A comparison's search for its probe goes along with it."""
        search = self.search if self.search and self.search.share else None
        shares = [*shares, search.share] if search and search.share else shares
        found = self.parts.sum(self.dealer.for_width(width).sharing(shares))
        self.passes = self.passes + 1
        if search:
            search.advance(found["probe"])
        return found

    def _bound(
        self, frame: Frame, keys: Any, failures: dict[ModelKey, StatcvError]
    ) -> dict[ModelKey, BoundFormula]:
        def formula(model: FormulaModel) -> BoundFormula:
            named = {role: frame.vector(name, role).name for role, name in model.vectors.items()}
            carried = [named[role] for role in ("offset", "exposure") if role in named]
            reserved = {*self.extras, *named.values()}
            return bind(model.formula, frame, reserved, None, carried, model.method.accepts)

        for option in (*_LABELS.values(), "score_weights"):
            if (name := getattr(self.options, option)) is not None:
                frame.vector(name, option)
        with quietly():
            found = each({key: self.recipes[key] for key in keys}, formula, failures)
        for formula_found in found.values():
            refusals.check_formula(formula_found)
        return found

    def _first_formulas(self) -> dict[ModelKey, BoundFormula]:
        """Read the formulas on the first partition that has complete rows for them."""
        found: dict[ModelKey, BoundFormula] = {}
        error = StatcvError("The data have no rows. Check the file or the filter that produced them.")
        for rows in survey.first_rows(self.data):
            self.failures = {}
            self.types = ColumnTypes(Reading.of(rows))
            rows.attrs["is_excerpt"] = True
            found = {}
            try:
                found = self._bound(TypedFrame(rows), self.recipes, self.failures)
            except StatcvError as refusal:
                error = refusal
            errors = list(self.failures.values()) if found else [error]
            are_few = len(rows) < survey.SAMPLE_ROWS  # so few may not show what a column of text holds
            if not any(are_few or each.fault for each in errors):
                break
        if not found:
            raise error
        return found

    def columns_of(self, keys: Any) -> set[str]:
        own = {column.name for key in keys for column in self.formulas[key].columns.values()}
        return own | {str(name) for key in keys for name in self.recipes[key].vectors.values()}

    def _survey(self) -> None:
        formulas = self.formulas.values()
        names = self.columns_of(self.formulas) | self.extras
        if names == self.names:
            return
        coded = {
            formula.columns[key].name
            for formula in formulas
            for term in (formula.response, *(f for f in formula.factors if not (f.bare_column or f.stateful)))
            for key in term.columns
        }
        work = partial(
            survey.survey, frozenset({*coded, *self.labels.values()}), self.labels, survey.SAMPLE_ROWS
        )
        self.names = names
        self.parts = Partitions(self.data, names)
        as_stored = ColumnTypes(self.types.reading)
        self.surveyed = self.parts.sum(partial(work, as_stored))
        self.passes += 1
        self.types = as_stored.with_verdicts(self.surveyed.pop("labels", {}), self.surveyed.get("totals", {}))
        if self.types.changes_values:
            self.surveyed = self.parts.sum(partial(work, self.types))
            self.passes += 1
        if not any(self.surveyed["sizes"].values()):
            raise none_complete({name: count for name, count in self.surveyed["lacking"].items() if count})
        self.sample = self.surveyed.pop("sample").rows
        if not self.types.reading.all_rows:
            survey.check_totals(self.data, self.types.frame(self.sample), self.surveyed)

    def _prepared(self) -> Run:
        """Prepare the run on the sample. A model that fails there must not cost the others their rows."""
        while True:
            self._survey()
            sample = self.sample.reindex(columns=self.data.columns)
            models = {n: m for n, m in self.models.items() if self.tunes or (n,) in self.formulas}
            with quietly():
                frame = self.types.frame(self.sample)
                rows = Rows(frame, np.flatnonzero(survey.is_complete(frame)))
                for formula in self.formulas.values():
                    refusals.check_terms(formula, rows)
            run = prepare_run(models, self.types.excerpt(sample), {**self.given, "missing": "drop"})
            self.failures |= {(name,): error for name, error in run.failures.items()}
            left = [key for key in self.formulas if key not in self.failures]
            self.formulas = self._bound(self.types.excerpt(sample), left, {})
            if not run.failures:
                return run

    def _census(self, run: Run) -> Sums:
        self.bound: dict[ModelKey, SingleModel] = {}
        for key, model in _singles(run).items():
            if model.rescaling:
                raise _rescaling()
            if len(model.response.classes) > 2:
                raise refusal(f"a response with more than two classes, as {model.response.name} has,")
            self.bound[key] = model
        self.dealer = Dealer.of(self.surveyed, self.options, self.labels, self.types)
        refusals.check_most(len(self.dealer.splits), refusals.MOST_FOLDS, "folds", "Use fewer.")
        self.sampled = run.scorer.splits
        self.block = self.dealer.block(self.types.frame(self.sample.iloc[run.kept]), 0)
        self.readers = {key: self.reader(key, model) for key, model in self.bound.items()}
        observed = replace(run.scorer.observed, find_keys=None)
        shared = next(key for key, model in self.bound.items() if model.response is observed.response)
        self.observer = Observer(self.readers[shared], observed, self.options.score_weights)
        if len(run.bound) > 1:
            self.search = ProbeFinder(
                self.observer, self.dealer, self.block, sorted(self.columns_of(self.bound))
            )
        folds = len(self.dealer.splits)
        first = self.readers[shared]
        shares = [partial(census, key, reader, first, folds) for key, reader in self.readers.items()]
        shares.append(partial(scored_census, first, self.options.score_weights))
        if self.tunes and self.tunes.grid.alphas == ():
            shares.append(partial(rows_at, probe_step(int(self.dealer.splits.count))))
        self.censuses = self.sum(shares, self.width)
        return {"strays": {}, **self.censuses}

    def reader(self, key: ModelKey, model: SingleModel) -> BlockDesign:
        with quietly():
            return BlockDesign.of(model, self.formulas[key], self.recipes[key].vectors.get("weights"))

    @property
    def width(self) -> int:
        return max(len(self.names), *(len(reader.pilot.names) for reader in self.readers.values()))

    def _counted(self, run: Run, found: Sums) -> Run:
        """The run with its true rows, folds and notes in place of the sample's."""
        splits = self.dealer.splits
        observed = self.observer.like
        options = self.options
        response = observed.response.with_values(observed.response.y, np.array([found["trials"]]))
        observed = replace(observed, response=response)
        scorer = SummedScorer(observed, splits, options.level, options.aggregate or "auto", found["response"])
        n_given = sum(count for count, _ in self.surveyed["signatures"].values())
        lacking = {c.name: n for c in run.columns if (n := self.surveyed["lacking"][c.name])}
        if options.missing is None:
            check_most_rows_kept(splits.row_count, n_given, lacking, can_fill=False)
        notes = [note for note in run.notes if note.code != "dropped"]  # that one counts the sample's rows
        on_columns = sum(len(verdict.like.notes) for verdict in self.types.verdicts.values())
        notes[on_columns:on_columns] = on_dropped(n_given - splits.row_count, lacking, len(run.bound))
        failures = {} if self.tunes else {name: error for (name,), error in self.failures.items()}
        return replace(
            run,
            models=dict(self.models),
            failures=failures,
            scorer=scorer,
            n_given=n_given,
            notes=notes,
        )


def _singles(run: Run) -> dict[ModelKey, SingleModel]:
    models: dict[Any, Any] = run.bound
    search = next(iter(models.values()))
    if isinstance(search, Search):
        if search.rescaling:
            raise _rescaling()
        models = dict(enumerate(branch.model for branch in search.branches))
    return {(name,): model for name, model in models.items() if isinstance(model, SingleModel)}


def _rescaling() -> StatcvError:
    return refusal(
        "scoring a transformed response on its original scale",
        "Give the models one left side; a GLM with a log link predicts on the original scale.",
    )
