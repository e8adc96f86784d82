"""A ridged GLM with an intercept for each of many clusters, in time proportional to their number.

The clusters' coefficients follow the others. Their part of the Hessian is diagonal, and is eliminated. With E
its inverse, the inverse of the whole is ``E + U M U'``, where M is the inverse of what remains. U stacks the
identity on minus the clusters' shrunken means of the columns.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from statcv.base.arrays import Codes, Floats
from statcv.numerics import newton
from statcv.numerics.likelihoods.glm import GlmObjective
from statcv.numerics.linear.basis import cross_product, weighted_product
from statcv.numerics.solvers.ridged import RidgedFit, inverted

_MOST_HALVINGS = 40


@dataclass(frozen=True, eq=False, kw_only=True)
class ClusteredFit(RidgedFit):
    """A fit whose ``hessian`` and ``inverse`` are those of the other columns, given unknown clusters."""

    means: Floats
    variances: Floats
    """The diagonal of E: the variance of each cluster's intercept if the other coefficients were known."""

    @cached_property
    def carrier(self) -> Floats:
        """The matrix U."""
        return np.vstack([np.eye(len(self.inverse)), -self.means])

    @cached_property
    def own(self) -> Floats:
        """The diagonal of E, with a zero for each of the other columns."""
        return np.append(np.zeros(len(self.inverse)), self.variances)

    @cached_property
    def carried(self) -> Floats:
        """The diagonal of ``U M U'``."""
        return np.einsum("ij,ij->i", self.carrier @ self.inverse, self.carrier)

    @property
    def inverse_diagonal(self) -> Floats:
        return self.own + self.carried

    @property
    def conditional_variances(self) -> Floats:
        return np.append(super().conditional_variances, self.variances)

    def solved(self, right: Floats) -> Floats:
        return (self.own * right.T).T + self.carrier @ (self.inverse @ (self.carrier.T @ right))

    def through_carrier(self, each: Floats) -> Floats:
        """Return ``U' diag(ridges) U`` for each column of ridges."""
        return np.array([cross_product(self.carrier, ridges) for ridges in each.T])

    def hat(self, each: Floats, shares: Floats) -> tuple[Floats, Floats]:
        diagonal = 1 - self.inverse_diagonal * each.sum(axis=1)
        products = self.inverse @ self.through_carrier(each)
        traces = np.einsum("aij,bji->ab", products, products)
        traces += (each.T * self.own * (self.own + 2 * self.carried)) @ each
        return diagonal, traces - (shares.T * (1 - 2 * diagonal)) @ shares


class RidgedClusters:
    """A concave likelihood whose rows are in the clusters ``codes``. ``free`` columns have no penalty."""

    def __init__(self, likelihood: GlmObjective, codes: Codes, free: int) -> None:
        from scipy.sparse import csr_array

        self.likelihood = likelihood
        self.codes = codes
        z = likelihood.z
        share = likelihood.share
        self._sums = csr_array((share, (codes, np.arange(len(codes)))))
        self.column_information = likelihood.information * np.append(share @ z**2, np.bincount(codes, share))
        self._steadying = np.zeros(len(self.column_information))
        if likelihood.can_separate:
            self._steadying[: z.shape[1]] = newton.VANISHING_RIDGE * likelihood.information
        self._start = np.zeros(len(self.column_information))
        self._start[:free] = (share * (likelihood.null - np.sum(share * likelihood.offset))) @ z[:, :free]

    def _times(self, coef: Floats) -> Floats:
        """Multiply by all the columns, those of the clusters too."""
        z = self.likelihood.z
        return z @ coef[: z.shape[1]] + coef[z.shape[1] :][self.codes]

    def _totals(self, values: Floats) -> Floats:
        """Return each column's weighted sum of some values of the rows."""
        return np.append((self.likelihood.share * values) @ self.likelihood.z, self._sums @ values)

    def eta(self, coef: Floats) -> Floats:
        return self._times(coef) + self.likelihood.offset

    def _deviance(self, coef: Floats, ridges: Floats) -> float:
        value = 2 * self.likelihood.share @ self.likelihood.rows.loss(self.eta(coef)) + ridges @ coef**2
        return float(value) if np.isfinite(value) else np.inf

    def expanded(self, coef: Floats, ridges: Floats, information: Floats) -> ClusteredFit:
        """Return the fit at some coefficients, where each row has this ``information``."""
        z = self.likelihood.z
        count = z.shape[1]
        variances = 1 / (self._sums @ information + ridges[count:])
        means = (self._sums @ (z * information[:, None])) * variances[:, None]
        # As sums of squares about the means, no digit is lost where the clusters explain a column.
        hessian = cross_product(z - means[self.codes], self.likelihood.share * information)
        hessian += cross_product(means, ridges[count:])
        inverse, log_det = inverted(hessian, ridges[:count])
        log_det -= float(np.log(variances).sum())
        deviance = self._deviance(coef, ridges)
        return ClusteredFit(
            coef, ridges, deviance, hessian, inverse, log_det, means=means, variances=variances
        )

    def fit(self, ridges: Floats, near: Floats | None) -> RidgedFit:
        """Fit at these ``ridges`` by Newton's method, from the coefficients ``near`` if they do better."""
        rows = self.likelihood.rows
        ridges = ridges + self._steadying
        coef = self._start
        if near is not None and self._deviance(near, ridges) < self._deviance(coef, ridges):
            coef = near
        for _ in range(newton.MOST_STEPS):
            eta = self.eta(coef)
            information = (
                np.ones(len(eta)) if rows.is_linear else np.maximum(rows.observed_information(eta), 0)
            )
            found = self.expanded(coef, ridges, information)
            step = found.solved(self._totals(rows.score(eta)) - ridges * coef)
            if rows.is_linear:
                return replace(found, coef=coef + step, deviance=self._deviance(coef + step, ridges))
            if np.abs(step).max() < 10 * newton.TOLERANCE:
                return self._with_flat_directions(found)
            for _ in range(_MOST_HALVINGS):
                if self._deviance(coef + step, ridges) <= found.deviance + 1e-13 * (1 + abs(found.deviance)):
                    break
                step = step / 2
            coef = coef + step
        return self._with_flat_directions(replace(found, converged=False))

    def _with_flat_directions(self, found: ClusteredFit) -> ClusteredFit:
        ridges = found.ridges[: len(found.hessian)]
        sizes = 1 / np.sqrt(1 + ridges / self.likelihood.information)
        hessian = (found.hessian + np.diag(ridges)) * np.outer(sizes, sizes)
        if self.likelihood.can_separate and newton.curvature(self.likelihood, hessian) <= newton.SEPARATED:
            return replace(
                found, flat_directions=newton.flat_directions(hessian, self.likelihood.information)
            )
        return found

    def through_weights(
        self, fit: RidgedFit, each: Floats, moves: Floats
    ) -> tuple[Floats | float, Floats | float]:
        """Return what `RidgedGlm.through_weights` does."""
        assert isinstance(fit, ClusteredFit)
        if self.likelihood.rows.is_linear:
            return 0.0, 0.0
        share = self.likelihood.share
        slope, bend = self.likelihood.rows.observed_slopes(self.eta(fit.coef))
        means = fit.means[self.codes]
        own = fit.variances[self.codes]
        centred = self.likelihood.z - means
        spread = centred @ fit.inverse
        leverage = own + np.einsum("ij,ij->i", spread, centred)
        shifts = self._times(moves)
        pull = self._totals(leverage * slope)
        of_clusters = own * (own - 2 * np.einsum("ij,ij->i", spread, means))
        squares = of_clusters[:, None] * each[len(fit.inverse) :][self.codes]
        for column, product in enumerate(fit.through_carrier(each)):
            squares[:, column] += np.einsum("ij,ij->i", spread @ product, spread)
        back = fit.solved(pull)
        gradient = pull @ moves
        cross = weighted_product(shifts, share * slope, squares) + (each.T * back) @ moves
        direct = weighted_product(shifts, share * (leverage * bend - self._times(back) * slope), shifts)
        return gradient, np.diag(gradient) + direct - cross - cross.T
