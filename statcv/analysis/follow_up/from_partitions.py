"""A model whose held-out rows are in a Dask DataFrame. What needs them is lazy, or takes another pass."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from statcv.analysis.classical import ClassicalTests, FullFit, relation
from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.analysis.kept import drift, fitting
from statcv.analysis.kept.details import Details
from statcv.analysis.kept.model import KeptModel
from statcv.analysis.kept.new_rows import TrainingColumns
from statcv.analysis.run_info import RunInfo
from statcv.analysis.sources import PARTITIONS
from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError
from statcv.base.notes import condense
from statcv.base.quiet import quietly
from statcv.engine.adjustments import ByThreshold
from statcv.engine.bound import BoundModel
from statcv.engine.fit import fitted_model
from statcv.engine.loop import ALL_ROWS
from statcv.formula.design.encoder import Encoder
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scored import ScoredRows
from statcv.partitioned.blocks import Dealer, RowBlock
from statcv.partitioned.fitting import LinearFit, score_products
from statcv.partitioned.held_out import prediction_table
from statcv.partitioned.scoring import SummedEstimate
from statcv.partitioned.study import ModelKey, Study
from statcv.partitioned.sums import Sums
from statcv.partitioned.unavailable import refusal
from statcv.partitioned.validation import Fits, Scored, validate
from statcv.procedures.already_fitted import TestRecord
from statcv.responses.response import Decision

_NO_TESTS = "Classical tests are not computed for a Dask DataFrame or a folder of files."


@dataclass(frozen=True, eq=False, kw_only=True)
class HeldOutInPartitions(HeldOutModel):
    """The candidate at ``place`` among those of one of a study's models."""

    study: Study
    key: ModelKey
    found: Scored
    place: int = 0

    @property
    def scored(self) -> ScoredRows:
        raise refusal("a table or plot of the held-out rows", "Work from the lazy .predictions.")

    @property
    def first_repeat(self) -> ScoredRows:
        return self.scored

    def _confusion(self) -> Floats:
        assert isinstance(self.estimate, SummedEstimate)
        return self.estimate.confusion

    def model(self, what: str) -> BoundModel:
        """Return the model as it is bound to the sample, which is only good for describing it."""
        assert self.bound is not None
        return self.bound

    @property
    def baseline(self) -> MetricEstimate | None:
        return self.found.baseline

    def predictions(self) -> Any:
        """Return the held-out predictions as a lazy Dask DataFrame, with the data's index."""
        study = self.study
        table = partial(prediction_table, study.observer, self.found.folds, study.dealer.splits.labels)
        with quietly():
            like = table(study.block).iloc[:0]
        return study.parts.lazily(partial(_joined, study.dealer.for_width(study.width), table, like), like)

    def fold_coefficients(self) -> pd.DataFrame:
        """Folds that shared the columns of ``poly`` or ``scale`` are fitted again, each with its own."""
        models = self.found.folds.fits
        if not self.found.model.frame.right_side.is_fixed:
            fits = Fits(self.study, {self.key: self.found.model}, exact_columns=True)
            fits.solve([self.key])
            if fits.failures:
                raise fits.failures[self.key]
            models = fits.fold_models(self.key, ()).fits
        rows = [models[fold].fitted.coefficients() for fold in range(len(self.study.dealer.splits))]
        table = pd.DataFrame(rows)
        names = dict.fromkeys([*self.found.whole.encoder.names, *table.columns])
        return table[[name for name in names if name in table.columns]]

    @cached_property
    def full_fit(self) -> FullFit | None:
        return None

    def classical_tests(self, other: HeldOutModel) -> ClassicalTests:
        """Say only whether the models nest on the sample, and that only if it shows all that each can do."""
        study = self.study
        nesting = "undecided"
        with suppress(StatcvError):
            a, b = (FullFit.of(each.model(""), study.sampled, study.run.control) for each in (self, other))
            if a and b and (a.size, b.size) == (self.estimate.size, other.estimate.size):
                nesting = relation(a, b)
        return ClassicalTests(nesting, {}, _NO_TESTS)

    def kept_model(self) -> KeptModel:
        study = self.study
        others = study.names - study.columns_of([self.key]) - study.extras
        if study.tunes or not any(study.surveyed["lacking"][name] for name in others):
            return self._fitted_to_these_rows()
        alone = Study({self.name: study.models[self.name]}, study.data, {**study.given, "missing": "drop"})
        (found,) = validate(alone, alone.bound, alone.run.scoring.metrics).values()
        if isinstance(found, StatcvError):
            raise found
        info = RunInfo.of(alone.run, PARTITIONS)
        return replace(self, info=info, bound=found.model, study=alone, found=found).kept_model()

    def _fitted_to_these_rows(self) -> KeptModel:
        study = self.study
        observed = self.info.scorer.observed
        bound = self.model("the final model")
        whole = self.found.folds.fits[ALL_ROWS]
        thresholds = self.found.folds.thresholds
        assert isinstance(whole.fitted, LinearFit)
        fitted = whole.fitted.only(self.place // (len(thresholds) or 1))
        model = fitted_model(bound.members[0].frame, whole.encoder, fitted)
        if thresholds:
            model = model.adjusted(ByThreshold(observed.positive, thresholds[self.place % len(thresholds)]))
        has_standard_errors = fitted.alphas is None and self.info.scorer.splits.unit == "row"
        with quietly():
            sample = self.found.folds.reader.on(study.block, whole.encoder)[1]
            columns = TrainingColumns.of(sample)
            ways = drift.binnings(sample, columns)
            counted = study.sum([partial(_count_values, ways)], study.width)["values"]
            details = Details(
                standard_errors=self._standard_errors(whole.encoder, fitted) if has_standard_errors else None,
                results=None if fitted.alphas is None else fitted.results(),
                test_record=TestRecord.without_baseline(bound, study.sampled.whole, study.run.control),
            )
        return KeptModel(
            model=model,
            columns=columns,
            response=observed.response.take(np.arange(0)),
            decision=Decision(observed.positive, observed.threshold),
            facts=fitting.facts_of(self.info, bound, fitted),
            notes=condense(fitting.on_final_fit(study.run, fitted)),
            has_standard_errors=has_standard_errors,
            details=details,
            histograms=drift.histograms_from(ways, counted),
            untransformed=fitting.untransformed(study.run, bound),
        )

    def _standard_errors(self, encoder: Encoder, fitted: LinearFit) -> pd.Series:
        """Return the standard errors. Under sampling weights they take one more pass, for a sandwich."""
        reader = self.found.folds.reader
        products = None
        if reader.frame.is_sample:
            share = partial(score_products, reader, encoder, fitted)
            products = self.study.sum([share], self.study.width)["scores"]
        return self.found.whole.standard_errors(products)


def _count_values(ways: drift.Binnings, block: RowBlock) -> Sums:
    return {"values": drift.count_values(ways, block.frame.column)}


def _joined(
    dealer: Dealer,
    table: Callable[[RowBlock], pd.DataFrame],
    like: pd.DataFrame,
    part: pd.DataFrame,
    number: int,
) -> pd.DataFrame:
    """Return the ``table`` of one partition, from those of its blocks."""
    return pd.concat([table(block) for block in dealer.blocks(part, number)] or [like])
