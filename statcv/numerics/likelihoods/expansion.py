"""A log likelihood near its maximum, as a quadratic in each row's linear predictors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from statcv.base.arrays import Floats


@dataclass(frozen=True, eq=False)
class Expansion:
    """The second-order expansion of a log likelihood about a fit. It tells what other columns would gain.

    ``linear`` and ``scores`` have a row for each training row, and a column for each linear predictor.
    ``information`` has a square matrix for each row. The scores and the information include any weights.
    """

    linear: Floats
    scores: Floats
    information: Floats
    effects: Any = None
    """For a mixed model, the sparse design of random effects that are independent and have variance 1."""
    overdispersion: float = 1.0
    """How many times more the rows vary than a family with no dispersion of its own allows."""

    @classmethod
    def of_one(cls, linear: Floats, scores: Floats, information: Floats, **others: Any) -> Expansion:
        """Make the expansion of a model that has one linear predictor."""
        return cls(linear[:, None], scores[:, None], information[:, None, None], **others)

    @property
    def width(self) -> int:
        """The number of linear predictors."""
        return self.linear.shape[1]

    @cached_property
    def weights(self) -> Floats:
        """One weight for each row, which is the trace of its information."""
        return np.einsum("ijj->i", self.information)

    def weighted(self, columns: Floats, weights: Floats) -> Floats:
        """Multiply some columns by the rows' weights, and take out what any random effects would absorb."""
        product = columns * weights[:, None]
        if self.effects is None:
            return product
        return product - weights[:, None] * (self.effects @ self._solve(self.effects.T @ product))

    @cached_property
    def _solve(self) -> Callable[[Floats], Floats]:
        from scipy import sparse
        from scipy.sparse.linalg import splu

        precision = self.effects.T @ sparse.diags(self.weights) @ self.effects
        return splu(sparse.csc_matrix(precision + sparse.identity(precision.shape[0]))).solve
