"""The likelihoods of mixed models, after Bates, Mächler, Bolker and Walker (2015), with their gradients.

Each term's covariance is the square of a symmetric matrix whose entries are free. So a variance of zero and
a correlation of 1 are ordinary points of the search, whatever the order of the term's columns.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from statcv.base.arrays import Codes, Floats
from statcv.numerics.likelihoods.rows import RowCurvature
from statcv.numerics.linear.random_effects import Effects, System
from statcv.numerics.newton import VANISHING_RIDGE
from statcv.numerics.solvers import descent

SINGULAR = 1e-4
"""A standard deviation below this, relative to the residual's or on the link's scale, counts as zero."""
_FIRST_TRY = 1.0
_OTHER_TRIES = (0.1, 5.0)
_CLEAR = 5.0
"""A covariance this many standard errors from singular is taken to be the only optimum."""


@dataclass(frozen=True)
class MixedSolution:
    """A mixed model at some parameters. ``roots`` has the root of each covariance, in units of ``sigma``."""

    coef: Floats
    modes: Floats
    roots: list[Floats]
    sigma: float
    deviance: float
    """Minus twice the log likelihood or its REML form; for counts, less that of the fitted means."""
    system: System


class MixedLikelihood(ABC):
    """The deviance of a mixed model, as a function of its parameters.

    ``terms`` has each random term's factor and well-conditioned columns. The first factor should be largest.
    """

    def __init__(self, codes: Sequence[Codes], terms: Sequence[tuple[int, Floats]], x: Floats) -> None:
        from scipy.sparse import csr_array

        self.x = x
        widths = [0] * len(codes)
        self.places: list[tuple[int, slice]] = []
        """Each term's factor, and its columns among that factor's."""
        for factor, columns in terms:
            self.places.append((factor, slice(widths[factor], widths[factor] + columns.shape[1])))
            widths[factor] += columns.shape[1]
        self._triangles = [np.tril_indices(columns.shape[1]) for _, columns in terms]
        self.count = sum(len(rows) for rows, _ in self._triangles)
        """The number of variances and covariances. They come first among the parameters."""
        self.effects = Effects(codes, widths)
        self.columns = np.hstack([columns for _, columns in sorted(terms, key=lambda term: term[0])])
        self.of_rows = self.effects.of_rows(codes)
        ends = np.arange(0, self.columns.size + 1, sum(widths))
        self.z = csr_array((self.columns.ravel(), self.of_rows.ravel(), ends), (len(x), self.effects.size))

    @abstractmethod
    def __call__(self, at: Floats) -> tuple[float, Floats]:
        """The deviance and its gradient. It leaves what it found in ``solution``."""

    solution: MixedSolution

    @abstractmethod
    def parameters(self, roots: Sequence[Floats], coef: Floats) -> Floats: ...

    @abstractmethod
    def coef_covariance(self, at: Floats) -> Floats: ...

    def _flat(self, matrices: Sequence[Floats]) -> Floats:
        return np.concatenate([each[lower] for each, lower in zip(matrices, self._triangles, strict=True)])

    def _roots(self, at: Floats) -> list[Floats]:
        roots = []
        start = 0
        for rows, columns in self._triangles:
            entries = at[start : start + len(rows)]
            root = np.empty((rows[-1] + 1, rows[-1] + 1))
            root[rows, columns] = entries
            root[columns, rows] = entries
            roots.append(root)
            start += len(rows)
        return roots

    def _covariances(self, roots: Sequence[Floats]) -> list[Floats]:
        covariances = [np.zeros((width, width)) for width in self.effects.widths]
        for (factor, own), root in zip(self.places, roots, strict=True):
            covariances[factor][own, own] = root @ root
        return covariances

    def _gradient(self, roots: Sequence[Floats], *slopes: list[Floats]) -> Floats:
        """The gradient in the roots, from the parts of that in each factor's covariance."""
        totals = [np.sum(parts, axis=0) for parts in zip(*slopes, strict=True)]
        found = []
        for (factor, own), root in zip(self.places, roots, strict=True):
            half = (totals[factor][own, own] + totals[factor][own, own].T) @ root
            found.append((half + half.T) * (1 - np.eye(len(root)) / 2))
        return self._flat(found)

    def maximise(self, coef: Floats, roots: Sequence[Floats] | None) -> tuple[MixedSolution, bool, bool]:
        """The best solution, whether the search converged, and whether it is clear of the boundary.

        Near the boundary there may be several optima. The search then begins from several fixed places, and
        forgets any ``roots`` that it was given, so that the result cannot depend on them.
        """

        def start(size: float) -> Floats:
            return self.parameters([size * np.eye(own.stop - own.start) for _, own in self.places], coef)

        first = start(_FIRST_TRY) if roots is None else self.parameters(roots, coef)
        best = descent.minimise(self, first)
        is_clear = self._is_clear(best)
        if not is_clear:
            if roots is not None:
                best = descent.minimise(self, start(_FIRST_TRY))
            for size in _OTHER_TRIES:
                other = descent.minimise(self, start(size), rival=best.value)
                if other.value < best.value - 1e-7:
                    best = other
        rounded = [root_of(root, SINGULAR) for root in self._roots(best.at)]
        self(self.parameters(rounded, best.at[self.count :]))
        return self.solution, best.converged, is_clear

    def _is_clear(self, found: descent.Minimum) -> bool:
        for term, root in enumerate(self._roots(found.at)):
            values, vectors = np.linalg.eigh(root)
            weakest = vectors[:, np.abs(values).argmin()]
            along = [np.zeros((own.stop - own.start,) * 2) for _, own in self.places]
            along[term] = np.outer(weakest, weakest) * (2 - np.eye(len(root)))
            direction = self._flat(along)
            variance = direction @ found.covariance[: self.count, : self.count] @ direction
            if not np.abs(values).min() ** 2 > _CLEAR**2 * variance:
                return False
        return found.converged


def root_of(factor: Floats, least: float = 0.0) -> Floats:
    """The symmetric root of ``factor factor'``, without the directions that are smaller than ``least``."""
    vectors, values, _ = np.linalg.svd(factor, full_matrices=False)
    return (vectors * np.where(values < least, 0.0, values)) @ vectors.T


class Gaussian(MixedLikelihood):
    """The deviance with the fixed effects and the residual variance profiled out. No step reads the rows."""

    def __init__(
        self,
        codes: Sequence[Codes],
        terms: Sequence[tuple[int, Floats]],
        x: Floats,
        y: Floats,
        weights: Floats,
        reml: bool,
    ) -> None:
        super().__init__(codes, terms, x)
        self.reml = reml
        self.df = len(y) - x.shape[1] if reml else len(y)
        self.unit = weights.mean()
        weights = weights / self.unit
        self._least_squares = (weights * y) @ x / len(y)  # taking it out first keeps the digits of y
        both = np.column_stack([x, y - x @ self._least_squares])
        weighted = both * weights[:, None]
        self._by_effect = self.z.T @ weighted
        self._squares = both.T @ weighted
        self._products = self.effects.cross_product(self.of_rows, self.columns, weights)
        self._constant = self.df * (1 + math.log(2 * math.pi / self.df)) - np.log(weights).sum()
        self._rounding = max(1e-14 * self._squares[-1, -1], 1e-30 * (weights @ y**2), 1e-300)

    def parameters(self, roots: Sequence[Floats], coef: Floats) -> Floats:
        return self._flat(roots)

    def __call__(self, at: Floats) -> tuple[float, Floats]:
        roots = self._roots(at)
        system = System(self.effects, self._products, self._covariances(roots))
        solved = system.solve(self._by_effect)
        left = self._squares - self._by_effect.T @ system.scaled(solved)
        inverse = np.linalg.inv(left[:-1, :-1])
        coef = inverse @ left[:-1, -1]
        squares = max(left[-1, -1] - left[-1, :-1] @ coef, self._rounding)
        of_x = solved[:, :-1]
        residual = solved[:, -1] - solved[:, :-1] @ coef
        value = system.log_determinant + self.df * math.log(squares) + self._constant
        slopes = [system.slopes(), self.effects.outer(residual, -self.df / squares * residual)]
        if self.reml and len(coef):
            value += np.linalg.slogdet(left[:-1, :-1])[1]
            slopes.append(self.effects.outer(of_x, -of_x @ inverse))
        sigma = math.sqrt(squares / self.df)
        self.solution = MixedSolution(
            coef + self._least_squares, system.scaled(residual), roots, sigma, value, system
        )
        return value, self._gradient(roots, *slopes)

    def coef_covariance(self, at: Floats) -> Floats:
        self(at)
        of_x = self._by_effect[:, :-1]
        found = self.solution
        information = self._squares[:-1, :-1] - of_x.T @ found.system.scaled(found.system.solve(of_x))
        return found.sigma**2 * np.linalg.inv(information)


class HasCurvature(Protocol):
    """What Laplace's approximation needs of a row likelihood."""

    is_canonical: bool

    def curvature(self, eta: Floats) -> RowCurvature: ...


class Laplace(MixedLikelihood):
    """Laplace's approximation, as a function of the covariances and the fixed effects alike."""

    def __init__(
        self,
        codes: Sequence[Codes],
        terms: Sequence[tuple[int, Floats]],
        x: Floats,
        rows: HasCurvature,
        weights: Floats,
        offset: Floats | float,
    ) -> None:
        super().__init__(codes, terms, x)
        self.rows = rows
        self.weights = weights
        self.offset = offset
        self._transposed = self.z.T
        self._last = np.zeros(self.effects.size)
        self._last_value = np.inf
        self._ridge = VANISHING_RIDGE * len(x)  # it keeps the coefficients finite under separation

    def parameters(self, roots: Sequence[Floats], coef: Floats) -> Floats:
        return np.concatenate([self._flat(roots), coef])

    def _system(self, information: Floats, covariances: Sequence[Floats]) -> System:
        products = self.effects.cross_product(self.of_rows, self.columns, self.weights * information)
        return System(self.effects, products, covariances)

    def _modes(
        self, fixed: Floats, covariances: Sequence[Floats]
    ) -> tuple[float, Floats, RowCurvature, System]:
        """Newton's method on the v whose modes are ``S v``. It also gives the penalised deviance there."""

        def at(v: Floats) -> tuple[float, Floats, RowCurvature]:
            modes = self.effects.scaled(covariances, v)
            rows = self.rows.curvature(fixed + self.z @ modes)
            value = 2 * self.weights @ rows.loss + v @ modes
            if not np.isfinite(value):
                value = np.inf
            return value, v, rows

        value, v, rows = at(self._last)
        if not value < self._last_value + 1:  # the last modes may be a wild guess for these covariances
            value, v, rows = min((value, v, rows), at(0 * v), key=lambda each: each[0])
        for _ in range(100):
            system = self._system(rows.observed, covariances)
            step = system.solve(self._transposed @ (self.weights * rows.score) - v)
            if not np.abs(system.scaled(step)).max() > 1e-10:
                break
            for _ in range(50):
                trial = at(v + step)
                if trial[0] <= value + 1e-12 * (abs(value) + 1):
                    break
                step /= 3
            else:
                break
            value, v, rows = trial
        return value, v, rows, system

    def __call__(self, at: Floats) -> tuple[float, Floats]:
        roots = self._roots(at)
        coef = at[self.count :]
        covariances = self._covariances(roots)
        value, v, rows, curved = self._modes(self.x @ coef + self.offset, covariances)
        self._last = v
        self._last_value = value
        modes = curved.scaled(v)
        # As in lme4, the determinant takes the expected information, whatever the link.
        system = curved if self.rows.is_canonical else self._system(rows.expected, covariances)
        variances = self.effects.quadratic(system.conditional_covariance(), self.of_rows, self.columns)
        # The determinant moves with each row's eta, and the modes take back a part of any change in that.
        pull = self.weights * variances * rows.slope
        carried = curved.solve(self._transposed @ pull)
        self._variances = variances
        self._through_modes = self.z @ curved.scaled(carried)
        pull -= self.weights * rows.observed * self._through_modes
        of_roots = self._gradient(roots, system.slopes(), self.effects.outer(v, carried - v))
        of_coef = (pull - 2 * self.weights * rows.score) @ self.x + 2 * self._ridge * coef
        self.solution = MixedSolution(coef, modes, roots, 1.0, v @ modes + system.log_determinant, system)
        return value + system.log_determinant + self._ridge * (coef @ coef), np.append(of_roots, of_coef)

    def coef_covariance(self, at: Floats) -> Floats:
        """Return the covariance of the fixed effects.

        It allows for the estimation of the covariances, as lme4's does.
        """
        inverse = descent.positive_inverse(descent.hessian(self, at, self(at)[1]), at)
        return 2 * inverse[self.count :, self.count :]
