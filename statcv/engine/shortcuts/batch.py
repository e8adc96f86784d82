"""What a shortcut is asked for and what it returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Mask
from statcv.base.notes import Diagnostic
from statcv.folds.splits import Splits
from statcv.models import diagnostics
from statcv.models.formula_model import Sample
from statcv.models.protocol import FitControl
from statcv.models.regression import Regression, Training
from statcv.protocol.prediction import Prediction

_WORST_CONDITION = 1e7
"""Beyond this, rounding alone can make two exact methods differ in the eighth digit."""


@dataclass(frozen=True, eq=False)
class Batch:
    """``prediction`` is valid in the ``sure`` folds, all of which have the same ``diagnostics``."""

    name: str
    prediction: Prediction
    sure: Mask
    training: Prediction
    sizes: Floats
    diagnostics: tuple[Diagnostic, ...] = ()
    coefficients: pd.DataFrame | None = None
    seconds: float = 0.0


@dataclass(frozen=True, eq=False)
class Order:
    learner: Any
    splits: Splits
    control: FitControl
    keep_coefficients: bool
    tick: Callable[[int], object]

    @property
    def sample(self) -> Sample:
        return self.learner.sample

    @cached_property
    def local(self) -> Splits:
        """The splits by position within their own rows, which in a nested run are some of the sample's."""
        rows = self.splits.rows
        if rows[-1] == len(rows) - 1:
            return self.splits
        place = np.zeros(rows[-1] + 1, dtype=np.intp)
        place[rows] = np.arange(len(rows))
        return self.splits.renumbered(place)

    def has_one_design(self, span_is_enough: bool) -> bool:
        """Whether one design matrix, with positive weights, serves every fold that has all the levels."""
        design, weights = self.sample.design, self.sample.weights
        same = design.is_fixed or (span_is_enough and not self.keep_coefficients and design.has_fixed_span)
        return same and (weights is None or bool(weights[self.splits.rows].all()))

    def with_all_levels(self) -> Mask:
        sure = np.ones(len(self.splits), dtype=bool)
        for codes in self.sample.design.level_codes:
            sure &= ~self.splits.starved(codes)
        return sure

    def training_counts(self) -> Floats:
        """The number of observations in each fold's training rows."""
        if self.sample.frequencies is None:
            return self.splits.train_sizes
        excluded = [self.sample.count(self.splits.excluded(fold)) for fold in range(len(self.splits))]
        return self.sample.count(self.splits.rows) - np.array(excluded)

    def whole_fit(self) -> Training | None:
        """The design of all rows, if this is a plain regression whose folds can be derived from it."""
        if type(self.learner) is not Regression or not self.has_one_design(span_is_enough=True):
            return None
        training = Training.of(self.sample, self.splits.rows)
        n, p = training.z.shape
        return training if 0 < p < n and training.basis.condition < _WORST_CONDITION else None

    def finished(self, batch: Batch, training: Training, rotated_coefs: list[Floats]) -> Batch:
        """Add what every fold of a regression shares: its aliased columns, and its coefficients' names."""
        basis, names = training.basis, training.coding.names
        table = (
            pd.DataFrame(basis.coefficients(np.vstack(rotated_coefs).T).T, columns=names)
            if rotated_coefs
            else None
        )
        return replace(batch, diagnostics=tuple(diagnostics.aliasing(basis, names)), coefficients=table)
