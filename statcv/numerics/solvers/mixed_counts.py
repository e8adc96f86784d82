"""Laplace's approximation for negative binomial counts with random effects, as in glmmTMB.

The last parameter is the root of alpha, so that the Poisson limit is an ordinary point of the search. The
determinant takes the observed information.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Floats
from statcv.numerics.likelihoods.rows import RowCurvature
from statcv.numerics.solvers.mixed import Laplace

_LEAST_ALPHA = 1e-7
_LARGE_SIZE = 1e3
"""Beyond this 1 / alpha, differences of gamma functions lose their digits, and Stirling's series is exact."""


class _Counts:
    """The likelihood of some counts at one alpha, less the terms that have no mean in them."""

    is_canonical = True

    def __init__(self, y: Floats, alpha: float) -> None:
        self.y = y
        self.alpha = alpha

    def curvature(self, eta: Floats) -> RowCurvature:
        mean = np.exp(eta)
        excess = self.alpha * mean
        spread = 1 + excess
        loss = (self.y + 1 / self.alpha) * np.log1p(excess) - self.y * eta
        observed = mean * (1 + self.alpha * self.y) / spread**2
        return RowCurvature(
            loss, (self.y - mean) / spread, observed, observed, observed * (1 - excess) / spread
        )


def _log_rising(y: Floats, alpha: float) -> tuple[Floats, Floats]:
    """Return the sum of log(1 + j alpha) for j below each count, and its derivative in alpha."""
    from scipy.special import digamma, gammaln

    size = 1 / alpha
    end = size + y
    if size < _LARGE_SIZE:
        value = gammaln(end) - gammaln(size) + y * np.log(alpha)
        rise = digamma(end) - digamma(size)
    else:
        value = (end - 0.5) * np.log1p(y * alpha) - y + (1 / end - alpha) / 12
        rise = np.log1p(y * alpha) + y * alpha / (2 * end) + (alpha**2 - 1 / end**2) / 12
    return value, size * (y - size * rise)


class NegativeBinomialLaplace(Laplace):
    """The deviance of counts in the covariances, the fixed effects and the root of ``alpha``."""

    def __init__(
        self,
        codes: Sequence[Codes],
        terms: Sequence[tuple[int, Floats]],
        x: Floats,
        y: Floats,
        offset: Floats | float,
        alpha: float,
    ) -> None:
        super().__init__(codes, terms, x, _Counts(y, alpha), np.ones(len(y)), offset)
        self.y = y
        self.alpha = alpha
        """That of the latest solution."""
        self._first_root = np.sqrt(alpha)
        which, self._distinct = pd.factorize(y)
        self._times = np.bincount(which)

    def parameters(self, roots: Sequence[Floats], coef: Floats) -> Floats:
        if len(coef) == self.x.shape[1]:
            coef = np.append(coef, self._first_root)
        return super().parameters(roots, coef)

    def __call__(self, at: Floats) -> tuple[float, Floats]:
        y = self.y
        self.alpha = alpha = _LEAST_ALPHA + at[-1] ** 2
        self.rows = _Counts(y, alpha)
        value, gradient = super().__call__(at[:-1])
        mean = np.exp(self.x @ self.solution.coef + self.offset + self.z @ self.solution.modes)
        spread = 1 + alpha * mean
        of_loss = ((1 + alpha * y) * mean / spread - np.log1p(alpha * mean) / alpha) / alpha
        of_information = mean * (y - 2 * mean - alpha * y * mean) / spread**3
        of_score = (mean - y) * mean / spread**2
        rising, of_rising = _log_rising(self._distinct, alpha)
        slope = 2 * (of_loss.sum() - self._times @ of_rising)
        slope += self._variances @ of_information + self._through_modes @ of_score
        return value - 2 * float(self._times @ rising), np.append(gradient, 2 * at[-1] * slope)

    def coef_covariance(self, at: Floats) -> Floats:
        return super().coef_covariance(at)[:-1, :-1]
