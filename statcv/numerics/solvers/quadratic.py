"""The least of a quadratic plus absolute values, found exactly by a search among the coefficients' signs."""

from __future__ import annotations

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from statcv.base.arrays import Floats, Positions

_DAMPING = 1e-12
_MOST_PASSES = 100
_SETTLED = 1e-12
_ROUNDING = 1e-18
"""Large coefficients of collinear columns cancel, and rounding then leaves steps of up to this share."""
_FEW_ENTERING = 10
"""Collinear columns all pull at once, though few will stay. So they come in by small batches."""
_LARGE = 200
"""With fewer coefficients than this, a whole product is quicker than to pass over the zeros."""


def quadratic_path(
    gram: Floats, pull: Floats, alphas: Floats, l1_ratio: float, start: Floats | None
) -> tuple[Floats, bool]:
    """Solve a least-squares elastic net from its cross products, at each of some falling ``alphas``."""
    quadratic = Quadratic(gram)
    beta = np.zeros(len(pull)) if start is None else start
    found = np.empty((len(alphas), len(pull)))
    converged = True
    for position, alpha in enumerate(alphas):
        bounds = np.full(len(pull), alpha * l1_ratio)
        ridges = alpha - bounds
        for _ in range(_MOST_PASSES):  # Each pass takes out some of what the damping held back.
            step = quadratic.minimum(beta, gram @ beta - pull + ridges * beta, bounds, ridges) - beta
            beta = beta + step
            negligible = _SETTLED * (beta @ gram @ beta) + _ROUNDING * quadratic.scale * (beta @ beta)
            if step @ gram @ step <= negligible:
                break
        else:
            converged = False
        found[position] = beta
    return found, converged


def strongest(candidates: Positions, pulls: Floats, most: int) -> Positions:
    """Return at ``most`` so many of the candidates, which are those with the largest ``pulls``."""
    if len(candidates) <= most:
        return candidates
    return candidates[np.argsort(-pulls[candidates], kind="stable")[:most]]


class Quadratic:
    """The curvature of a loss, which solves the lasso problems that have it."""

    def __init__(self, hessian: Floats) -> None:
        self.hessian = hessian
        self.scale = float(hessian.diagonal().max())
        self.damping = _DAMPING * self.scale + np.finfo(float).tiny
        self._key = b""
        self._factor = hessian

    def minimum(self, at: Floats, gradient: Floats, bounds: Floats, ridges: Floats) -> Floats:
        """Minimise the quadratic with this ``gradient`` at a point, plus ``bounds`` times absolute values.

        With the coefficients' signs fixed the problem is linear. Each pass solves that, and moves towards
        the solution until a coefficient reaches zero. Then those that the gradient calls for come in.
        """
        ridges = ridges + self.damping
        is_free = bounds == 0
        if is_free.all():
            return at - self._solve(np.arange(len(at)), ridges, gradient)
        limits = np.where(is_free, np.inf, bounds * (1 + 1e-10))
        beta = at.copy()
        signs = np.where(is_free, 0.0, np.sign(beta))
        slope = gradient
        is_solved = False
        for count in range(10 * len(beta) + 10):
            if is_solved or not count:
                pulls = np.abs(slope)
                entering = ((pulls > limits) & (signs == 0)).nonzero()[0]
                if is_solved and not len(entering):
                    break
                most = max(_FEW_ENTERING, int(np.count_nonzero(signs)) // 2)
                entering = strongest(entering, pulls, most)
                signs[entering] = -np.sign(slope[entering])
            active = np.logical_or(signs, is_free).nonzero()[0]
            move = self._solve(active, ridges, -(slope + bounds * signs)[active])
            # A coefficient that has just come in, but would move against its sign, goes out again.
            crossing = ((beta[active] + move) * signs[active] < 0).nonzero()[0]
            is_solved = not len(crossing)
            if is_solved:
                beta[active] += move
            else:
                room = -beta[active[crossing]] / move[crossing]
                beta[active] += room.min() * move
                leaving = active[crossing[room == room.min()]]
                beta[leaving] = signs[leaving] = 0.0
            moved = beta - at
            slope = gradient + self.times(moved) + ridges * moved
        return beta

    def times(self, vector: Floats) -> Floats:
        """Return the Hessian times a vector, passing over its zeros where they are many."""
        if len(vector) < _LARGE or 4 * np.count_nonzero(vector) > len(vector):
            return self.hessian @ vector
        used = vector.nonzero()[0]
        return vector[used] @ self.hessian[used]

    def _solve(self, active: Positions, ridges: Floats, targets: Floats) -> Floats:
        """Solve the linear equations of the ``active`` coefficients, with the last factor if it still serves.

        This calls LAPACK directly, since SciPy's checks cost more than the work on so small a matrix.
        """
        if not len(active):
            return targets
        added = ridges[active]
        key = active.tobytes() + added.tobytes()
        if key != self._key:
            part = self.hessian.take(active, axis=0).take(active, axis=1)
            part.flat[:: len(active) + 1] += added
            self._factor, failure = dpotrf(part.T, lower=True, clean=False, overwrite_a=True)
            if failure:
                raise np.linalg.LinAlgError("the curvature of the penalised fit is not positive")
            self._key = key
        return dpotrs(self._factor, targets, lower=True)[0]
