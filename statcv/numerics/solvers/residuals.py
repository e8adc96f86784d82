"""A least-squares elastic net with more columns than rows, by Newton's method on its residuals.

At the solution each slope is its column's product with the residuals, less the lasso's penalty, over the
ridge's. So there is one unknown for each row, however many columns a path keeps. This is the dual problem,
which is piecewise quadratic: a whole step that changes no slope's sign ends at the exact solution.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from statcv.base.arrays import Floats, Mask

_MOST_STEPS = 200
_SETTLED = 1e-12
"""The residuals are found once a step moves them by less than this share of their length."""


def path(a: Floats, b: Floats, alphas: Floats, l1_ratio: float, start: Floats | None) -> tuple[Floats, bool]:
    """Return the slopes at each of some falling ``alphas``, and whether all were found.

    ``l1_ratio`` must be below 1. ``start`` has slopes near to the first solution.
    """
    search = _Search(a, b, b if start is None else b - a @ start)
    found = np.empty((len(alphas), a.shape[1]))
    converged = True
    for position, alpha in enumerate(alphas):
        lasso = alpha * l1_ratio
        ridge = alpha - lasso
        converged = search.move_to(lasso, ridge) and converged
        found[position] = _shrunk(search.pulls, lasso) / ridge
    return found, converged


def _shrunk(pulls: Floats, lasso: float) -> Floats:
    """Move each pull towards zero by the lasso's penalty, and no further. This is soft thresholding."""
    return pulls - np.clip(pulls, -lasso, lasso)


class _Search:
    """The ``residuals`` at one penalty after another. ``pulls`` are their products with the columns."""

    def __init__(self, a: Floats, b: Floats, residuals: Floats) -> None:
        self.a = a
        self.b = b
        self.residuals = residuals
        self.pulls = residuals @ a
        self._is_kept = np.zeros(a.shape[1], dtype=bool)
        self._products = np.zeros((len(a), len(a)))

    def move_to(self, lasso: float, ridge: float) -> bool:
        """Solve the problem with these penalties, and say whether the search converged."""
        for _ in range(_MOST_STEPS):
            shrunk = _shrunk(self.pulls, lasso)
            gradient = self.residuals - self.b + self.a @ shrunk / ridge
            hessian = self._row_products(shrunk != 0) / ridge + np.eye(len(self.a))
            step = -cho_solve(cho_factor(hessian, check_finite=False), gradient, check_finite=False)
            change = step @ self.a
            is_exact = np.array_equal(np.sign(shrunk), np.sign(_shrunk(self.pulls + change, lasso)))
            is_last = is_exact or np.linalg.norm(step) <= _SETTLED * np.linalg.norm(self.residuals)
            length = 1.0 if is_last else self._length(step, change, lasso, ridge)
            self.residuals = self.residuals + length * step
            self.pulls += length * change
            if is_last:
                return True
        return False

    def _row_products(self, is_kept: Mask) -> Floats:
        """Return the rows' cross products in the kept columns, by adding and dropping those that changed."""
        entering = self.a[:, is_kept & ~self._is_kept]
        leaving = self.a[:, self._is_kept & ~is_kept]
        self._products += entering @ entering.T - leaving @ leaving.T
        self._is_kept = is_kept
        return self._products

    def _length(self, step: Floats, change: Floats, lasso: float, ridge: float) -> float:
        """Return the share of a step to take: all of it, or else about as much as minimises the dual loss."""
        from scipy.optimize import brentq

        def slope_at(length: float) -> float:
            shrunk = _shrunk(self.pulls + length * change, lasso)
            return float(step @ (self.residuals + length * step - self.b) + change @ shrunk / ridge)

        if slope_at(1.0) <= 0 or slope_at(0.0) >= 0:  # The second is so only through rounding.
            return 1.0
        return float(brentq(slope_at, 0.0, 1.0, xtol=1e-300, rtol=1e-6, disp=False))
