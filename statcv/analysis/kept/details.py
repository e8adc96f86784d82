"""What a final model can tell beyond its predictions. All of it comes from the training rows."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from statcv.base.errors import StatcvError
from statcv.base.quiet import quietly
from statcv.engine.bound import BoundModel
from statcv.engine.fit import FoldFit
from statcv.engine.scoring import RunControl
from statcv.folds.splits import Subset
from statcv.procedures.already_fitted import TestRecord
from statcv.protocol.method import Fitted


@dataclass(frozen=True, eq=False, kw_only=True)
class Details:
    """The details of a fit, without its rows. Each is None where the model has none."""

    standard_errors: pd.Series | None = None
    results: Any = None
    """The fit as a user inspects it, unless that would hold rows."""
    test_record: TestRecord | None = None

    def nudged(self, step: float) -> list[Fitted]:
        return []

    def without_rows(self, with_errors: bool) -> Details:
        return self


@dataclass(eq=False)
class LazyDetails:
    """The details of a fit whose rows are still at hand. Each is worked out when it is first needed."""

    model: BoundModel
    fit: FoldFit
    train: Subset
    control: RunControl
    follows_threshold: bool

    @cached_property
    def standard_errors(self) -> pd.Series | None:
        coefficients = self.fit.fitted.listed_coefficients()
        if coefficients is None:
            return None
        with quietly():
            errors = self.fit.fitted.standard_errors(self.fit.train)
        known = coefficients.dropna().index
        if len(errors) == len(known):
            return pd.Series(errors, known)
        return None

    @cached_property
    def results(self) -> Any:
        with quietly():
            return self.fit.results()

    def nudged(self, step: float) -> list[Fitted]:
        """Return the fits of `Fitted.nudged`."""
        with quietly():
            return self.fit.fitted.nudged(self.fit.train, step)

    @cached_property
    def test_record(self) -> TestRecord:
        with quietly():
            return TestRecord.of(self.model, self.fit, self.train, self.control, self.follows_threshold)

    def without_rows(self, with_errors: bool) -> Details:
        """Work out all the details, so that the rows can be dropped."""
        results = None
        if not self.fit.fitted.results_hold_rows:
            with suppress(StatcvError):
                results = self.results
        return Details(
            standard_errors=self.standard_errors if with_errors else None,
            results=results,
            test_record=self.test_record,
        )
