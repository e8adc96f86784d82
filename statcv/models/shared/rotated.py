"""Linear models fitted in orthonormal columns, which drops aliased columns and guards against bad scaling."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats
from statcv.base.notes import Diagnostic
from statcv.models.shared import diagnostics
from statcv.models.shared.estimates import Estimates, LinearPredictor
from statcv.models.shared.separation import SEPARATION
from statcv.numerics.linear.basis import Basis, orthonormalise
from statcv.protocol.method import Fitted
from statcv.protocol.training import Columns, Predictors, Training


@dataclass(frozen=True, eq=False)
class RotatedDesign:
    """A training set's design matrix as the orthonormal columns ``z`` of its ``basis``."""

    columns: Columns
    basis: Basis
    z: Floats
    skipped: int = 0
    """The number of leading columns that the basis leaves out, as a Cox model's does the intercept."""
    if_separated: Diagnostic = SEPARATION
    """What to say if its coefficients run to infinity."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.columns.names[self.skipped :]

    @property
    def terms(self) -> tuple[str, ...]:
        """The term of each column, which is empty for the intercept."""
        return self.columns.column_terms[self.skipped :]

    def predictor(self, rotated_coef: Floats) -> LinearPredictor:
        """Return the linear predictor that has these coefficients for ``z``."""
        return LinearPredictor(self.names, self.basis, rotated_coef)


def rotate(train: Training, if_separated: Diagnostic = SEPARATION) -> RotatedDesign:
    """Return the design of a training set in orthonormal columns."""
    columns = train.predictors.columns
    basis, z = orthonormalise(train.predictors.matrix(), train.weights, columns.has_intercept)
    return RotatedDesign(columns, basis, z, if_separated=if_separated)


class TwoDesigns(NamedTuple):
    """A training design without its aliased columns, both as the formula has it and rotated."""

    x: pd.DataFrame
    z: Floats
    unrotation: Floats
    """The matrix that turns coefficients of ``z`` into those of ``x``."""


@dataclass(eq=False)
class RotatedFit(Fitted):
    """A fit whose coefficients belong to orthonormal columns."""

    estimates: Estimates

    results_hold_rows = True

    def __post_init__(self) -> None:
        aliased: list[Diagnostic] = []
        for linear in self.estimates.linear:
            aliased += diagnostics.aliasing(linear.basis, linear.names)
        self.diagnostics = (*aliased, *self.estimates.doubts)
        self.is_direct = self.estimates.is_direct

    @property
    def linear(self) -> LinearPredictor:
        """The linear predictor of the formula's terms."""
        return self.estimates.linear[0]

    def linear_predictor(self, new: Predictors) -> tuple[Floats, list[Diagnostic]]:
        """Return the linear predictor with its offset, and a diagnostic on the rows it does not identify."""
        x = new.matrix()
        return self.linear.at(x, new.offset), diagnostics.unidentified(self.linear.basis, x)

    def df(self, train: Training) -> float:
        return sum(linear.rotated_coef.size for linear in self.estimates.linear)

    def coefficients(self) -> pd.Series:
        return self.linear.coefficients()

    def _named_parameter(self, name: str, meaning: str, value: float) -> pd.Series:
        """Return one more entry for the coefficients. Its ``meaning`` tells it from a column of its name."""
        if name in self.linear.names:
            name = f"{name} ({meaning})"
        return pd.Series({name: value})

    def span(self, train: Training) -> Floats:
        """Return the training rows' orthonormal columns."""
        return self.linear.basis.rotate(train.predictors.matrix())

    def rotated_covariance(self, train: Training) -> Floats | None:
        """Return the covariance of the first so many of the estimates, or None if it has none."""
        return None

    def nudged(self, train: Training, step: float) -> list[Fitted]:
        covariance = self.rotated_covariance(train)
        if covariance is None or not (self.estimates.is_regular and np.isfinite(covariance).all()):
            return []
        variances, axes = np.linalg.eigh(covariance)
        fits: list[Fitted] = []
        for axis in (axes * np.sqrt(variances.clip(0))).T:
            vector = self.estimates.vector
            vector[: len(axis)] += step * axis
            fit = copy.copy(self)
            fit.estimates = self.estimates.with_vector(vector)
            fits.append(fit)
        return fits

    def designs(self, train: Training) -> TwoDesigns:
        """Return the training design in both its forms, as statsmodels' results need it."""
        linear = self.linear
        kept = linear.basis.kept
        x = train.predictors.matrix()
        named = pd.DataFrame(x[:, kept], train.predictors.index, [linear.names[j] for j in kept])
        return TwoDesigns(named, linear.basis.rotate(x), linear.unrotation()[kept])


def named_like(x: Floats | pd.DataFrame, y: object, train: Training) -> object:
    """Return the response for statsmodels, with its name and index if the design ``x`` has them too."""
    if isinstance(x, pd.DataFrame):
        return pd.Series(y, x.index, name=train.response.name)
    return y
