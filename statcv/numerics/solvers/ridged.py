"""A GLM with a ridge penalty on each coefficient, and what REML needs to know about its fit.

Likelihoods and penalties are per unit of weight, as in `newton`, and the columns have about unit size.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from statcv.base.arrays import Floats, blocks
from statcv.numerics import newton
from statcv.numerics.likelihoods.glm import GlmObjective
from statcv.numerics.linear.basis import cross_product, weighted_product


@dataclass(frozen=True, eq=False)
class RidgedFit:
    """The fit at some ``ridges``. ``hessian`` leaves the penalty out; ``inverse`` and ``log_det`` have it."""

    coef: Floats
    ridges: Floats
    deviance: float
    """With the penalty, and up to a constant where the dispersion is known."""
    hessian: Floats
    inverse: Floats
    log_det: float
    converged: bool = True
    flat_directions: Floats | None = None
    """Under separation, the directions in which the penalised likelihood is flat."""

    @property
    def inverse_diagonal(self) -> Floats:
        return np.diag(self.inverse)

    @property
    def conditional_variances(self) -> Floats:
        """The variance of each coefficient, per unit of weight and dispersion, if the others were known."""
        return 1 / (np.diag(self.hessian) + self.ridges[: len(self.hessian)])

    def solved(self, right: Floats) -> Floats:
        """Multiply by the inverse of the penalised Hessian."""
        return self.inverse @ right

    def hat(self, each: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """Return the diagonal of the hat matrix H, and ``shares' (H * H') shares``.

        The columns of ``each`` are the ridges that the smoothing parameters give.
        """
        hat = self.inverse @ (self.hessian + np.diag(self.ridges - each.sum(axis=1)))
        return np.diag(hat), shares.T @ (hat * hat.T) @ shares


class RidgedProblem(Protocol):
    """A likelihood that can be maximised at any ridges."""

    @property
    def column_information(self) -> Floats:
        """About how much the rows tell of each coefficient."""

    def fit(self, ridges: Floats, near: Floats | None) -> RidgedFit: ...

    def through_weights(
        self, fit: RidgedFit, each: Floats, moves: Floats
    ) -> tuple[Floats | float, Floats | float]: ...


def inverted(hessian: Floats, ridges: Floats) -> tuple[Floats, float]:
    """Return the inverse and log determinant of a penalised Hessian, which must be positive definite."""
    from scipy.linalg import solve_triangular

    root = np.linalg.cholesky(hessian + np.diag(ridges))
    half = solve_triangular(root, np.eye(len(root)), lower=True, check_finite=False)
    return half.T @ half, 2 * float(np.log(np.diag(root)).sum())


class RidgedLeastSquares:
    """A ridged least-squares problem. After one pass over the rows, each fit needs only cross products."""

    def __init__(self, likelihood: GlmObjective) -> None:
        z = likelihood.z
        share = likelihood.share
        y = likelihood.y - likelihood.offset
        self.information = cross_product(z, share)
        self.column_information = np.diag(self.information)
        # Sums of squares are taken about a close fit, or a small error would be lost to cancellation.
        self.pilot = inverted(self.information, np.full(z.shape[1], 1e-10))[0] @ ((share * y) @ z)
        residual = y - z @ self.pilot
        rounding = 1e-28 * (share @ y**2 or 1.0)
        self.pull = (share * residual) @ z
        self.squares = share @ residual**2 + rounding
        self.least = rounding + 1e-14 * self.squares

    def fit(self, ridges: Floats, near: Floats | None) -> RidgedFit:
        inverse, log_det = inverted(self.information, ridges)
        move = inverse @ (self.pull - ridges * self.pilot)
        coef = self.pilot + move
        squares = self.squares + move @ (self.information @ move - 2 * self.pull)
        deviance = max(squares, self.least) + ridges @ coef**2
        return RidgedFit(coef, ridges, deviance, self.information, inverse, log_det)

    def through_weights(
        self, fit: RidgedFit, each: Floats, moves: Floats
    ) -> tuple[Floats | float, Floats | float]:
        return 0.0, 0.0


class RidgedGlm:
    """A ridged GLM of any other family. The first ``free`` columns are orthonormal and have no penalty."""

    def __init__(self, likelihood: GlmObjective, free: int) -> None:
        self.likelihood = likelihood
        z = likelihood.z
        share = likelihood.share
        self.information = likelihood.information * cross_product(z, share)
        self.column_information = np.diag(self.information)
        self.ridge = newton.VANISHING_RIDGE if likelihood.can_separate else 0.0
        self.start = np.zeros(z.shape[1])
        self.start[:free] = (share * (likelihood.null - np.sum(share * likelihood.offset))) @ z[:, :free]
        self.at_start = likelihood.value(self.start)

    def fit(self, ridges: Floats, near: Floats | None) -> RidgedFit:
        """Fit at these ``ridges``, starting from the coefficients ``near`` if they beat the null model."""
        scaled = _Scaled(self, ridges)
        start = None
        if near is not None and scaled.value(near / scaled.sizes) < self.at_start:
            start = near / scaled.sizes
        found = newton.maximise(scaled, start, self.ridge)
        steadied = ridges + self.ridge * scaled.information / scaled.sizes**2
        coef = found.parameters * scaled.sizes
        deviance = 2 * scaled.value(found.parameters) + float((steadied - ridges) @ coef**2)
        inverse, log_det = inverted(scaled.unpenalised, steadied)
        flat = None
        if self.ridge and found.curvature <= newton.SEPARATED:
            flat = newton.flat_directions(found.hessian, scaled.information)
        return RidgedFit(
            coef, steadied, deviance, scaled.unpenalised, inverse, log_det, found.converged, flat
        )

    def through_weights(
        self, fit: RidgedFit, each: Floats, moves: Floats
    ) -> tuple[Floats | float, Floats | float]:
        """Return what the change in the rows' weights adds to the derivatives of ``fit.log_det``.

        The columns of ``each`` are the smooths' ridges, and those of ``moves`` the derivatives of the
        coefficients by their logs. One small term of the Hessian is left out (see Wood 2011), as it
        would cost a pass over the rows for each smooth. That only shortens the steps.
        """
        z = self.likelihood.z
        share = self.likelihood.share
        first, second = self.likelihood.rows.observed_slopes(self.likelihood.eta(fit.coef))
        slope = share * first
        bend = share * second
        shifts = np.empty((len(z), each.shape[1]))
        leverage = np.empty(len(z))
        pull = np.zeros(z.shape[1])
        cross = np.zeros((each.shape[1],) * 2)
        for rows in blocks(*z.shape):
            spread = z[rows] @ fit.inverse
            shifts[rows] = z[rows] @ moves
            leverage[rows] = np.einsum("ij,ij->i", spread, z[rows])
            pull += (leverage[rows] * slope[rows]) @ z[rows]
            cross += (shifts[rows].T * slope[rows]) @ (np.square(spread, out=spread) @ each)
        back = fit.inverse @ pull
        gradient = pull @ moves
        cross += (each.T * back) @ moves
        direct = weighted_product(shifts, leverage * bend - (z @ back) * slope, shifts)
        return gradient, np.diag(gradient) + direct - cross - cross.T


class _Scaled(newton.Objective):
    """The penalised likelihood, in units that keep a huge penalty from swamping the other directions."""

    def __init__(self, problem: RidgedGlm, ridges: Floats) -> None:
        self.problem = problem
        self.inner = problem.likelihood
        self.ridges = ridges
        self.size = len(ridges)
        self.unit = self.inner.unit
        self.information = self.inner.information
        self.has_boundary = self.inner.has_boundary
        self.sizes = 1 / np.sqrt(1 + ridges / self.information)
        self.unpenalised = problem.information
        self._last = (np.empty(0), np.empty(0))

    def start(self) -> Floats:
        return self.problem.start / self.sizes

    def _coef(self, parameters: Floats) -> Floats:
        if parameters is not self._last[0]:  # the inner likelihood remembers its last point by identity
            self._last = parameters, parameters * self.sizes
        return self._last[1]

    def value(self, parameters: Floats) -> float:
        coef = self._coef(parameters)
        return self.inner.value(coef) + float(self.ridges @ coef**2) / 2

    def derivatives(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Use the observed information where it is positive definite, and else the expected."""
        coef = self._coef(parameters)
        inner = self.inner
        if inner.rows.is_canonical:
            gradient, self.unpenalised = inner.derivatives(coef)
        else:
            score, expected = inner.rows.score_and_information(inner.eta(coef))
            weights = inner.share * inner.rows.observed_information(inner.eta(coef))
            gradient = -(inner.share * score) @ inner.z
            self.unpenalised = cross_product(inner.z, np.maximum(weights, 0))
            negative = weights < 0
            if negative.any():
                self.unpenalised -= cross_product(inner.z[negative], -weights[negative])
                if not newton.curvature(self, self._hessian()) > newton.SEPARATED:
                    self.unpenalised = cross_product(inner.z, inner.share * expected)
        return (gradient + self.ridges * coef) * self.sizes, self._hessian()

    def _hessian(self) -> Floats:
        return (self.unpenalised + np.diag(self.ridges)) * np.outer(self.sizes, self.sizes)
