"""Elastic-net paths: a linear ridge in closed form, and the rest by the method that suits their shape."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from statcv.base.arrays import Floats, Mask
from statcv.numerics.likelihoods.rows import SinglePredictorLikelihood
from statcv.numerics.linear.basis import cross_product, triangle
from statcv.numerics.linear.rotation import Searched, principal_axes
from statcv.numerics.solvers import residuals
from statcv.numerics.solvers.active_set import MeanLoss, SparseProblem, SquaredLoss
from statcv.numerics.solvers.quadratic import quadratic_path

_MOST_SWEEPS = 100_000
_FEW_COLUMNS = 100
_SLOW_DESCENT = 1e3
"""Descent crawls where the cross products have a larger condition number than this."""
_SPARSE = 0.1
"""With a smaller share of the lasso, a wide path may keep far more columns than there are rows.

In least squares the share is that for a response of unit size, since the ridge part grows with its square.
"""
_ALL_IN_PLAY = 1_000
"""So many columns are still quick to solve for, even if a path keeps them all."""
_LEAST_RIDGE = 1e-15
"""A search on the residuals divides by the ridge, which must exceed this share of the sum of squares."""
_WORST_CONDITION = 1e6
_MOST_REWEIGHTINGS = 100
_ALIASED = 1e-10
_NEGLIGIBLE = 1e-7


@dataclass(frozen=True)
class PenaltyPath:
    """The coefficients along a penalty path, with one row of ``slopes`` per alpha in the order given."""

    intercepts: Floats
    slopes: Floats
    converged: bool


def least_squares_path(
    a: Floats, b: Floats, alphas: Floats, l1_ratio: float, free: Mask, start: Floats | None = None
) -> tuple[Floats, bool]:
    """Minimise ``|b - a beta|^2 / 2`` plus the penalty on all but the ``free`` columns, for each alpha."""
    if len(a) > a.shape[1] + 1:  # the triangle of a QR decomposition poses the same problem in p rows
        both = triangle(np.column_stack([a, b]))
        a = both[:, :-1]
        b = both[:, -1]
    slopes = np.zeros((len(alphas), a.shape[1]))
    converged = True
    if free.any():  # given the other slopes these are least squares, so they can be projected out
        rest, fitted, _ = _partialled(a[:, free], np.column_stack([a[:, ~free], b]))
        start = None if start is None else start[~free]
        found, converged = least_squares_path(rest[:, :-1], rest[:, -1], alphas, l1_ratio, free[~free], start)
        slopes[:, ~free] = found
        slopes[:, free] = fitted[:, -1] - found @ fitted[:, :-1].T
        return slopes, converged
    smooth = alphas * l1_ratio == 0
    if not a.any() or not b.any():
        return slopes, converged
    if smooth.any():
        left, sizes, right = principal_axes(a)
        real = sizes > 1e-12 * sizes[0]
        shrunk = sizes[real] * (b @ left[:, real]) / (sizes[real] ** 2 + alphas[smooth, None])
        slopes[smooth] = shrunk @ right[real]
    if not smooth.all():
        order = np.flatnonzero(~smooth)[np.argsort(-alphas[~smooth], kind="stable")]
        slopes[order], converged = _with_lasso_part(a, b, alphas[order], l1_ratio, start)
    return slopes, converged


def _partialled(free: Floats, others: Floats) -> tuple[Floats, Floats, int]:
    """Regress ``others`` on the ``free`` columns. Return the residuals, the coefficients and the rank."""
    fitted, _, rank, _ = np.linalg.lstsq(free, others, rcond=_ALIASED)
    rest = others - free @ fitted
    rest[:, np.linalg.norm(rest, axis=0) <= _ALIASED * np.linalg.norm(others, axis=0)] = 0.0
    return rest, fitted, int(rank)


def _with_lasso_part(
    a: Floats, b: Floats, alphas: Floats, l1_ratio: float, start: Floats | None
) -> tuple[Floats, bool]:
    """Solve a path by the method that is quickest for its columns. ``alphas`` must be in decreasing order."""
    rows, columns = a.shape
    if columns <= rows:
        gram = a.T @ a
        if (l1_ratio == 1 and columns > _FEW_COLUMNS) or np.linalg.cond(gram) > _SLOW_DESCENT:
            return quadratic_path(gram, b @ a, alphas, l1_ratio, start)
        return _by_descent(a, b, alphas, l1_ratio, start, gram)
    is_sparse = l1_ratio >= _SPARSE * (l1_ratio + (1 - l1_ratio) * np.linalg.norm(b))
    if is_sparse or alphas[-1] * (1 - l1_ratio) < _LEAST_RIDGE * np.vdot(a, a):
        return _by_active_sets(a, b, alphas, l1_ratio)
    return residuals.path(a, b, alphas, l1_ratio, start)


def _by_descent(
    a: Floats, b: Floats, alphas: Floats, l1_ratio: float, start: Floats | None, gram: Floats
) -> tuple[Floats, bool]:
    """Solve a path by coordinate descent on the cross products, ``gram``."""
    from sklearn.linear_model import enet_path

    a = np.asfortranarray(a)
    b = np.ascontiguousarray(b)
    _, slopes, gaps = enet_path(
        a,
        b,
        l1_ratio=l1_ratio,
        alphas=alphas / len(a),  # scikit-learn divides the squared error by the number of rows
        precompute=gram,
        Xy=b @ a,
        coef_init=None if start is None else start.copy(),
        check_input=False,
        tol=1e-12,
        max_iter=_MOST_SWEEPS,
        random_state=0,  # unused in cyclic descent, but drawn from the global generator if left out
    )
    return slopes.T, bool(gaps.max() * len(a) <= 1e-6 * (b @ b))


def _by_active_sets(a: Floats, b: Floats, alphas: Floats, l1_ratio: float) -> tuple[Floats, bool]:
    """Solve a wide path, on which descent would crawl once it has nearly a column for each row.

    The search's tolerances are absolute, so it is given a target of length 1.
    """
    size = np.linalg.norm(b)
    scale = l1_ratio / size + (1 - l1_ratio)
    none = np.zeros(a.shape[1], dtype=bool)
    problem = SparseProblem(SquaredLoss(b / size), a, 0.0, l1_ratio / size / scale, none)
    found, converged = problem.path(alphas * scale, np.zeros((1, a.shape[1])))
    return size * found[:, 0], converged


def as_square(gram: Floats, pull: Floats) -> tuple[Floats, Floats] | None:
    """Return a square least-squares problem ``a``, ``b`` that has the given cross products.

    Cross products square the condition number, so a nearly singular ``gram`` gives None.
    """
    values, vectors = np.linalg.eigh(gram)
    if not values[0] * _WORST_CONDITION > values[-1]:
        return None
    return (vectors * np.sqrt(values)).T, pull @ vectors / np.sqrt(values)


@dataclass(frozen=True)
class PenalisedProblem:
    """A penalised regression problem. ``x`` is standardised, and ``share`` holds weights that sum to 1."""

    rows: SinglePredictorLikelihood
    x: Floats
    share: Floats
    offset: Floats
    has_intercept: bool
    l1_ratio: float
    free: Mask
    """The columns that are not penalised."""

    def solve(self, alphas: Floats) -> PenaltyPath:
        if self.rows.is_linear:
            return self._weighted(self.rows.y - self.offset, self.share, alphas, None)
        # From any other start a slope may enter on the way, and be left just short of zero.
        intercept, slopes, is_finite = self.at_infinity()
        if not is_finite:
            intercept = self.null_intercept()
            slopes = np.zeros_like(slopes)
        elif alphas.min() > 0 and self._keeps_few_columns:
            return self._by_active_sets(alphas, intercept, slopes)
        path = np.empty((len(alphas), 1 + len(slopes)))
        converged = True
        for position in np.argsort(-alphas):
            intercept, slopes, done = self._reweight(alphas[position], intercept, slopes)
            path[position] = np.append(intercept, slopes)
            converged = converged and done
        return PenaltyPath(path[:, 0], path[:, 1:], converged)

    @property
    def _keeps_few_columns(self) -> bool:
        """Whether the columns in play stay few. A ridge's do, since it is rotated into one for each row."""
        rows, columns = self.x.shape
        return columns <= max(rows, _ALL_IN_PLAY) or self.l1_ratio == 0 or self.l1_ratio >= _SPARSE

    def _by_active_sets(self, alphas: Floats, intercept: float, slopes: Floats) -> PenaltyPath:
        searched = Searched.of(self.x, self.free, self.l1_ratio)
        x = np.column_stack([np.full(len(self.x), float(self.has_intercept)), searched.x])
        free = np.append(self.has_intercept, searched.free)
        start = np.zeros((1, len(free)))
        start[0, 0] = intercept
        start[0, 1:][searched.free] = slopes[self.free]
        problem = SparseProblem(MeanLoss(self.rows, self.share), x, self.offset, self.l1_ratio, free)
        found, converged = problem.path(alphas, start)
        return PenaltyPath(found[:, 0, 0], searched.restored(found[:, 0, 1:]), converged)

    def null_intercept(self) -> float:
        if not self.has_intercept:
            return 0.0
        start = self.rows.null_predictor(self.share) - self.share @ self.offset
        return replace(self, x=self.x[:, :0], free=self.free[:0])._reweight(0.0, start, np.zeros(0))[0]

    def at_infinity(self) -> tuple[float, Floats, bool]:
        """Return the intercept and slopes under an infinite penalty, and whether they were found."""
        intercept = self.null_intercept()
        slopes = np.zeros(len(self.free))
        found = True
        if self.free.any():
            null = replace(self, x=self.x[:, self.free], free=self.free[self.free])
            intercept, slopes[self.free], found = null._reweight(0.0, intercept, slopes[self.free])
        return intercept, slopes, found

    def _weighted(self, target: Floats, weights: Floats, alphas: Floats, start: Floats | None) -> PenaltyPath:
        """Solve the penalised least-squares problem that has this ``target`` and these ``weights``."""
        centre = np.zeros(self.x.shape[1])
        level = 0.0
        if self.has_intercept:
            centre = weights @ self.x / weights.sum()
            level = weights @ target / weights.sum()
        square = None
        if not self.rows.is_linear and 0 < 2 * self.x.shape[1] < len(self.x):  # quicker, and often repeated
            gram = cross_product(self.x, weights) - weights.sum() * np.outer(centre, centre)
            square = as_square(gram, (weights * (target - level)) @ self.x)
        root = np.sqrt(weights)
        a, b = square or (_centred_and_weighted(self.x, centre, root), (target - level) * root)
        slopes, converged = least_squares_path(a, b, alphas, self.l1_ratio, self.free, start)
        return PenaltyPath(level - slopes @ centre, slopes, converged)

    def _objective(self, alpha: float, intercept: float, slopes: Floats) -> float:
        shrunk = slopes[~self.free]
        penalty = self.l1_ratio * np.abs(shrunk).sum() + (1 - self.l1_ratio) * (shrunk @ shrunk) / 2
        return self.share @ self.rows.loss(self.x @ slopes + intercept + self.offset) + alpha * penalty

    def _reweight(self, alpha: float, intercept: float, slopes: Floats) -> tuple[float, Floats, bool]:
        """Fit a penalised GLM by proximal Newton steps, each of which is penalised least squares."""
        value = self._objective(alpha, intercept, slopes)
        for _ in range(_MOST_REWEIGHTINGS):
            eta = self.x @ slopes + intercept
            score, information = self.rows.score_and_information(eta + self.offset)
            information = np.maximum(information, 1e-10 * information.max())
            proposal = self._weighted(
                eta + score / information, self.share * information, np.array([alpha]), slopes
            )
            shift = proposal.intercepts[0] - intercept
            step = proposal.slopes[0] - slopes
            if max(abs(shift), np.abs(step).max(initial=0.0)) < 1e-6:  # the next step would be its square
                return proposal.intercepts[0], proposal.slopes[0], proposal.converged
            for _ in range(30):
                reached = self._objective(alpha, intercept + shift, slopes + step)
                if reached <= value + 1e-12 * abs(value):
                    break
                shift = shift / 2
                step = step / 2
            intercept = intercept + shift
            slopes = slopes + step
            value = reached
        return intercept, slopes, False


def _centred_and_weighted(x: Floats, centre: Floats | float, root_weights: Floats) -> Floats:
    a = x - centre
    a *= root_weights[:, None]
    return a


def degrees_of_freedom(problem: PenalisedProblem, weights: Floats, slopes: Floats, ridges: Floats) -> Floats:
    """Return the trace of the hat matrix on the columns in use, for each row of ``slopes``."""
    centre = weights @ problem.x / weights.sum() if problem.has_intercept else 0.0
    a = _centred_and_weighted(problem.x, centre, np.sqrt(weights))
    if len(a) > a.shape[1] > 0:
        a = triangle(a)
    return hat_trace(a, slopes, ridges, problem.free) + problem.has_intercept


def hat_trace(a: Floats, slopes: Floats, ridges: Floats, free: Mask) -> Floats:
    """Return the effective degrees of freedom of each fit to the weighted, centred columns ``a``."""
    if free.any():
        rest, _, rank = _partialled(a[:, free], a[:, ~free])
        return rank + hat_trace(rest, slopes[:, ~free], ridges, free[~free])
    fits_by_columns: dict[bytes, list[int]] = {}
    for position, is_active in enumerate(slopes != 0):
        fits_by_columns.setdefault(is_active.tobytes(), []).append(position)
    traces = np.empty(len(slopes))
    for fits in fits_by_columns.values():
        is_active = slopes[fits[0]] != 0
        traces[fits] = _traces(a if is_active.all() else a[:, is_active], ridges[fits])
    return traces


def _traces(a: Floats, ridges: Floats) -> Floats:
    """Return the trace of the hat matrix of these columns under each ridge, by the quickest exact way."""
    if not a.size:
        return np.zeros(len(ridges))
    gram = a.T @ a if a.shape[1] <= len(a) else a @ a.T
    is_clear = ridges.min() > _NEGLIGIBLE * np.trace(gram)
    if is_clear and len(ridges) == 1:
        factor = dpotrf(gram + ridges[0] * np.eye(len(gram)))[0]
        return len(gram) - ridges * np.square(dtrtri(factor)[0]).sum()
    if not ridges.any():  # The trace is then the rank.
        factor, failure = dpotrf(gram)
        if not failure and factor.diagonal().min() ** 2 > _NEGLIGIBLE * gram.diagonal().max():
            return np.full(len(ridges), len(gram))
    if is_clear:
        values = np.linalg.eigvalsh(gram).clip(0)
    else:
        values = np.linalg.svd(a, compute_uv=False) ** 2
        values = values[values > 1e-20 * values.max()]
    return (values / (values + ridges[:, None])).sum(axis=1)
