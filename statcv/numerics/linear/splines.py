"""Penalised cubic splines of one variable: thin plate, cubic regression and cyclic (Wood 2003, 2017).

Each is a set of curves that the penalty, the integral of the squared second derivative, keeps apart: the
penalty of a combination is a weighted sum of its squared coefficients. The straight lines, which have no
penalty, are left to the caller.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from statcv.base.arrays import Floats

LEAST_SIZE = {"tp": 3, "cr": 3, "cc": 4}
"""The kinds of basis, and the smallest ``k`` of each."""
MOST_POINTS = 2_000
_KNOTS_PER_CURVE = 10
_LEAST_KNOTS = 100
_CLOSEST_KNOTS = 1e-7


@dataclass(frozen=True, eq=False)
class Curves:
    """Cubic splines with the same knots. Beyond the ends they go on straight, or repeat if ``is_cyclic``."""

    knots: Floats
    pieces: Floats
    is_cyclic: bool

    @classmethod
    def through(cls, knots: Floats, values: Floats, is_cyclic: bool = False) -> Curves:
        from scipy.interpolate import CubicSpline

        spline = CubicSpline(knots, values, bc_type="periodic" if is_cyclic else "natural")
        if is_cyclic:
            return cls(knots, spline.c, True)
        first, last = spline(knots[[0, -1]], 1)
        pieces = np.zeros((4, len(knots) + 1, *values.shape[1:]))
        pieces[:, 1:-1] = spline.c
        pieces[2:, 0] = (first, values[0] - first)
        pieces[2:, -1] = (last, values[-1])
        return cls(np.concatenate([[knots[0] - 1], knots, [knots[-1] + 1]]), pieces, False)

    def __call__(self, x: Floats, derivative: int = 0) -> Floats:
        from scipy.interpolate import PPoly

        return PPoly(self.pieces, self.knots, "periodic" if self.is_cyclic else True)(x, derivative)

    def total(self, x: Floats, weights: Floats) -> Floats:
        """Return each curve's weighted sum over points ``x`` that lie within the knots."""
        count = len(self.knots) - 1
        piece = np.clip(np.searchsorted(self.knots, x, side="right") - 1, 0, count - 1)
        offsets = x - self.knots[piece]
        moments = [np.bincount(piece, weights * offsets**power, count) for power in (3, 2, 1, 0)]
        return np.einsum("ij,ijk->k", moments, self.pieces)


def penalised_curves(points: Floats, kind: str, k: int) -> tuple[Curves, Floats]:
    """The curves of a basis of dimension ``k``, and their penalties.

    ``points`` are the distinct values, at least ``k`` of them, in order and scaled to run from -1 to 1.
    """
    is_cyclic = kind == "cc"
    if kind == "tp":
        knots, values = _thin_plate(points, k)
        values = np.linalg.qr(np.column_stack([np.ones(len(knots)), knots, values]))[0][:, 2:]
    else:
        knots = np.interp(np.linspace(0, len(points) - 1, k), np.arange(len(points)), points)
        free = np.ones((k - 1, 1)) if is_cyclic else np.column_stack([np.ones(k), knots])
        values = np.linalg.qr(free, mode="complete")[0][:, free.shape[1] :]
        values = np.vstack([values, values[:1]]) if is_cyclic else values
    curves = Curves.through(knots, values, is_cyclic)
    # A second derivative is straight between knots, so two of Gauss's points integrate its square exactly.
    half = np.diff(knots) / 2
    nodes = knots[:-1] + half + np.outer([-1, 1], half / np.sqrt(3))
    root = curves(nodes.ravel(), 2) * np.sqrt(np.tile(half, 2))[:, None]
    _, sizes, turn = np.linalg.svd(root, full_matrices=False)
    return Curves(curves.knots, curves.pieces @ turn.T, is_cyclic), np.maximum(sizes, 1e-15 * sizes[0]) ** 2


def _thin_plate(points: Floats, k: int) -> tuple[Floats, Floats]:
    """Knots, and the values there of the curves that the ``k`` leading eigenvectors of the kernel give.

    The curves have a knot at every point. Ten knots for each curve reproduce them to about five digits,
    and spare the fit from holding the training values.
    """
    if len(points) > MOST_POINTS:
        points = points[np.linspace(0, len(points) - 1, MOST_POINTS).round().astype(int)]
    vectors = _leading_vectors(points, k)
    lines = np.column_stack([np.ones(len(points)), points])
    weights = vectors @ np.linalg.qr(vectors.T @ lines, mode="complete")[0][:, 2:]
    knots = points
    count = max(_LEAST_KNOTS, _KNOTS_PER_CURVE * k)
    if len(points) > count or np.diff(points).min() < _CLOSEST_KNOTS:
        # The error between two knots grows with the cube of their distance and the number of points there.
        reach = np.concatenate([[0], np.cumsum(np.diff(points) ** 0.75)])
        knots = np.interp(np.linspace(0, reach[-1], min(count, MOST_POINTS)), reach, points)
    return knots, _kernel(knots, points) @ weights


def _kernel(x: Floats, points: Floats) -> Floats:
    distance = np.abs(x[:, None] - points)
    return distance * distance * distance


def _leading_vectors(points: Floats, k: int) -> Floats:
    """The eigenvectors of the matrix of cubed distances whose eigenvalues are largest in size."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    n = len(points)
    if n > max(100, 4 * k):
        powers = points ** np.arange(4)[:, None]
        binomial = powers[::-1] * np.array([[1], [-3], [3], [-1]])

        def times(vector: Floats) -> Floats:
            """Expanding the cube turns the product into running sums, which take linear time."""
            below = np.cumsum(powers * vector.ravel(), axis=1)
            return (binomial * (2 * below - below[:, -1:])).sum(axis=0)

        start = np.random.default_rng(0).normal(size=n)
        try:
            return eigsh(LinearOperator((n, n), times, dtype=float), k, v0=start, tol=1e-10, maxiter=30)[1]
        except ArpackError:
            pass
    values, vectors = np.linalg.eigh(_kernel(points, points))
    return vectors[:, np.argsort(-np.abs(values))[:k]]
