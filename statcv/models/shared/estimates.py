"""What a fit in orthonormal columns has estimated: its linear predictors, and any other parameters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats
from statcv.base.notes import Diagnostic
from statcv.numerics.linear.basis import Basis


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """The coefficients of a design whose columns have these ``names``, held in its orthonormal ``basis``."""

    names: tuple[str, ...]
    basis: Basis
    rotated_coef: Floats
    """A vector, or for a multinomial model a matrix with a column for each class but the first."""

    def at(self, x: Floats, offset: Floats | None = None) -> Floats:
        """Return the linear predictor of the rows of the design ``x``."""
        eta = self.basis.rotate(x) @ self.rotated_coef
        if offset is None:
            return eta
        return eta + offset

    def coefficients(self) -> pd.Series:
        """Return the coefficients of the design's own columns, with NaN for those that are aliased."""
        return pd.Series(self.basis.coefficients(self.rotated_coef), self.names, float)

    def unrotation(self) -> Floats:
        """Return the matrix that turns rotated coefficients into the `coefficients`."""
        return self.basis.coefficients(np.eye(len(self.basis.kept)))

    def carried_to(self, basis: Basis, names: Sequence[str]) -> Floats:
        """Return the coefficients in the basis of another training set. A column that is new gets zero."""
        own = np.nan_to_num(self.basis.coefficients(self.rotated_coef))
        padded = np.concatenate([own, np.zeros((1, *own.shape[1:]))])
        place = {name: j for j, name in enumerate(self.names)}
        return basis.rotated(padded[[place.get(name, -1) for name in names]])


@dataclass(frozen=True, eq=False)
class Estimates:
    """The parameters of a fit, and how its search ended."""

    linear: tuple[LinearPredictor, ...]
    """One linear predictor for each design. Only a two-part model has more than one."""
    _: KW_ONLY
    extras: Floats = field(default_factory=lambda: np.zeros(0))
    """The parameters that belong to no column, such as cut points or the log of a dispersion."""
    doubts: tuple[Diagnostic, ...] = ()
    """Why the optimum is not finite or was not reached."""
    is_unrivalled: bool = False
    """Whether the likelihood has no other maximum nearby, so that a fold may start from this one."""
    is_direct: bool = False
    """Whether statcv's own solver stood in for statsmodels'."""

    @property
    def is_regular(self) -> bool:
        """Whether the optimum is finite and was reached."""
        return not self.doubts

    @property
    def vector(self) -> Floats:
        """All the parameters in the order of an objective: each set of coefficients, and then the extras."""
        return np.concatenate([*(each.rotated_coef.ravel("F") for each in self.linear), self.extras])

    def with_vector(self, vector: Floats) -> Estimates:
        """Return the estimates that have another `vector`."""
        *own, extras = np.split(vector, np.cumsum([each.rotated_coef.size for each in self.linear]))
        linear = []
        for each, values in zip(self.linear, own, strict=True):
            linear.append(replace(each, rotated_coef=values.reshape(each.rotated_coef.shape, order="F")))
        return replace(self, linear=tuple(linear), extras=extras)
