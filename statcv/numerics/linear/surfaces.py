"""Penalised functions of several variables: thin plate splines and tensor products (Wood 2003, 2006).

As for one variable, each basis has some free functions, of which the first is the constant, and then curves
that the penalties keep apart. ``penalties`` has a row for each curve, and a column for each direction.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from statcv.base.arrays import Floats, Positions, blocks
from statcv.numerics.linear.splines import MOST_POINTS, Curves, penalised_curves

_KNOTS_PER_CURVE = 10
_LEAST_KNOTS = 500
_QUARTERS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
_REACH = 1.5
"""The knots cover a square this many times as wide as the points."""


@dataclass(frozen=True, eq=False)
class ThinPlate:
    """Thin plate splines of two variables. ``weights`` has a row for each knot, and then for 1, x and y."""

    knots: Floats
    weights: Floats

    @classmethod
    def learn(cls, points: Floats, k: int, unit: float) -> tuple[ThinPlate, Floats]:
        """Return the basis of the ``k`` leading eigenvectors of the kernel, and its penalties.

        The distinct ``points`` lie within -1 to 1. The eigenvectors depend a little on the ``unit`` that they
        were divided by, and are those of the user's own units, as in mgcv. The curves are then restated on
        other knots, which reproduce them to about three digits, so that the fit holds no training point.
        """
        if len(points) > MOST_POINTS:
            points = points[np.sort(np.random.default_rng(0).choice(len(points), MOST_POINTS, replace=False))]
        values, vectors = _leading(_kernel(points, points, unit), k)
        allowed = np.linalg.qr(vectors.T @ _planes(points), mode="complete")[0][:, 3:]
        penalties, turn = np.linalg.eigh((allowed.T * values) @ allowed)
        knots = _knots_among(points, max(_LEAST_KNOTS, _KNOTS_PER_CURVE * k))
        curves = _kernel(knots, points) @ (vectors @ allowed @ turn)
        planes = _planes(knots)
        system = np.block([[_kernel(knots, knots), planes], [planes.T, np.zeros((3, 3))]])
        weights = np.linalg.solve(system, np.vstack([curves, np.zeros((3, k - 3))]))
        # Without their best planes, the curves are about orthogonal to the free functions.
        weights[-3:] -= np.linalg.lstsq(_planes(points), cls(knots, weights)(points)[:, 3:], rcond=None)[0]
        return cls(knots, weights), np.maximum(penalties, 1e-15 * penalties.max())[:, None]

    def __call__(self, x: Floats) -> Floats:
        planes = _planes(x)
        curves = planes @ self.weights[-3:]
        for rows in blocks(len(x), len(self.knots)):
            curves[rows] += _kernel(x[rows], self.knots) @ self.weights[:-3]
        return np.hstack([planes, curves])


def _planes(x: Floats) -> Floats:
    return np.column_stack([np.ones(len(x)), x])


def _kernel(x: Floats, points: Floats, unit: float = 1.0) -> Floats:
    """Return r² log r for each two points, up to a constant factor."""
    from scipy.spatial.distance import cdist

    squares = cdist(x, points, "sqeuclidean")
    logs = np.log(np.maximum(squares, 1e-300))
    if unit != 1:
        logs += 2 * np.log(unit)
    return np.multiply(squares, logs, out=logs)


def _leading(kernel: Floats, k: int) -> tuple[Floats, Floats]:
    """Return the ``k`` eigenvalues that are largest in size, and their vectors."""
    from scipy.sparse.linalg import eigsh

    if len(kernel) > max(300, 6 * k):
        return eigsh(kernel, k, v0=np.random.default_rng(0).normal(size=len(kernel)), tol=1e-9)
    values, vectors = np.linalg.eigh(kernel)
    largest = np.argsort(-np.abs(values))[:k]
    return values[largest], vectors[:, largest]


def _knots_among(points: Floats, count: int) -> Floats:
    """Return the centres of about so many squares, which are smaller where the points are dense."""
    from scipy.spatial import KDTree

    tree = KDTree(points)
    centres = np.zeros((1, 2))
    halves = np.array([_REACH])
    while len(centres) < count:
        near = tree.query_ball_point(centres, 2 * halves, p=np.inf, return_length=True)
        need = (near + len(points) / count / 10) * halves
        chosen = np.argsort(-need, kind="stable")[
            : max(min(len(centres) // 8, (count - len(centres)) // 3), 1)
        ]
        parts = centres[chosen, None] + _QUARTERS * halves[chosen, None, None] / 2
        centres = np.vstack([np.delete(centres, chosen, axis=0), parts.reshape(-1, 2)])
        halves = np.append(np.delete(halves, chosen), np.repeat(halves[chosen] / 2, 4))
    return centres


@dataclass(frozen=True, eq=False)
class Tensor:
    """The products of one function of each variable. ``order`` puts those that have no penalty first."""

    margins: tuple[Curves, ...]
    order: Positions

    @classmethod
    def learn(cls, margins: Sequence[tuple[Floats, str, int]]) -> tuple[Tensor, Floats]:
        """Return the basis and its penalties, given the arguments of `penalised_curves` for each variable."""
        curves, sizes = zip(*(_margin(*each) for each in margins), strict=True)
        penalties = np.column_stack([grid.ravel() for grid in np.meshgrid(*sizes, indexing="ij")])
        is_penalised = penalties.any(axis=1)
        return cls(curves, np.argsort(is_penalised, kind="stable")), penalties[is_penalised]

    def __call__(self, x: Floats) -> Floats:
        def products(left: Floats, right: Floats) -> Floats:
            return (left[:, :, None] * right[:, None, :]).reshape(len(x), -1)

        by_variable = [margin(column) for margin, column in zip(self.margins, x.T, strict=True)]
        return reduce(products, by_variable)[:, self.order]


def _margin(points: Floats, kind: str, k: int) -> tuple[Curves, Floats]:
    """Return all the functions of one variable, and the penalty of each.

    As in mgcv, their values are orthonormal at the knots, or for a thin plate at evenly spaced points.
    """
    curves, penalties = penalised_curves(points, kind, k)
    free = 1 if curves.is_cyclic else 2

    def functions(x: Floats) -> Floats:
        return np.column_stack([np.vander(x, free, increasing=True), curves(x)])

    knots = curves.knots if curves.is_cyclic else curves.knots[1:-1]
    marks = np.linspace(-1, 1, k) if kind == "tp" else knots[: len(penalties) + free]
    at_marks = functions(marks)
    from_values = np.linalg.inv(at_marks)
    _, sizes, turn = np.linalg.svd(np.sqrt(penalties)[:, None] * from_values[free:], full_matrices=False)
    values = np.hstack([np.linalg.qr(at_marks[:, :free])[0], turn.T])
    at_knots = functions(knots) @ from_values @ values
    if curves.is_cyclic:
        at_knots[-1] = at_knots[0]
    return Curves.through(knots, at_knots, curves.is_cyclic), np.append(np.zeros(free), sizes**2)
