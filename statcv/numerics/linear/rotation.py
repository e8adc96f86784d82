"""Rotate a design with more columns than rows into as many columns as it has rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from statcv.base.arrays import Floats, Mask

_ROUNDING = 1e-14
_CLEAR = 1e-6
"""Between these shares of the largest, an eigenvalue of the cross products has too few good digits."""


def principal_axes(x: Floats) -> tuple[Floats, Floats, Floats]:
    """Return a thin singular value decomposition, which may leave out singular values of zero.

    A wide matrix's comes from the cross products of its rows, which is some ten times as quick.
    """
    if x.shape[1] > len(x):
        values, vectors = np.linalg.eigh(x @ x.T)
        is_clear = values > _CLEAR * values[-1]
        if is_clear.any() and (values[~is_clear] < _ROUNDING * values[-1]).all():
            left = vectors[:, is_clear][:, ::-1]
            sizes = np.sqrt(values[is_clear][::-1])
            return left, sizes, (left / sizes).T @ x
    return np.linalg.svd(x, full_matrices=False)


@dataclass(frozen=True)
class Searched:
    """The columns in which a penalised problem is solved, of which the ``free`` are not penalised."""

    x: Floats
    free: Mask
    originally_free: Mask
    axes: Floats | None
    """Where the penalised columns have been rotated, the directions that the new ones stand for."""

    @classmethod
    def of(cls, x: Floats, free: Mask, l1_ratio: float) -> Searched:
        """Return the columns to search in. A wide ridge's coefficients lie in the span of its rows."""
        if l1_ratio or (~free).sum() <= len(x):
            return cls(x, free, free, None)
        left, sizes, axes = principal_axes(x[:, ~free] if free.any() else x)
        rotated = np.column_stack([x[:, free], left * sizes])
        return cls(rotated, np.arange(rotated.shape[1]) < free.sum(), free, axes)

    @property
    def is_rotated(self) -> bool:
        return self.axes is not None

    def restored(self, coefficients: Floats) -> Floats:
        """Turn coefficients of these columns, along the last axis, into those of the standardised ones."""
        if self.axes is None:
            return coefficients
        restored = np.empty((*coefficients.shape[:-1], len(self.originally_free)))
        restored[..., self.originally_free] = coefficients[..., self.free]
        restored[..., ~self.originally_free] = coefficients[..., ~self.free] @ self.axes
        return restored
