"""The exact minimiser of the check loss, by a simplex method on orthonormal columns.

The minimum is at a vertex, where as many rows are fitted exactly as there are columns. Each step frees the
one whose edge is steepest, and follows that edge to its lowest point, however many rows it crosses.
"""

from __future__ import annotations

import numpy as np

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import FitError

_JITTER = 1e-9
"""Rows that tie would stall the search, so it moves each by this share of a residual. The answer does not."""
_LEAN = 1e-9
"""Lowering each row's q by about this share picks one minimiser where there are several."""
_STEPS_PER_ROUND = 50
_MOST_ROUNDS_PER_COLUMN = 50


def minimise_check_loss(
    z: Floats, y: Floats, weights: Floats, q: float, direction: Floats, start: Floats | None = None
) -> Floats:
    """Of several minimisers it gives the lowest, in a sense that ``direction`` settles whatever the start."""
    if not z.shape[1]:
        return np.zeros(0)
    if start is None:  # wild rows can pull least squares so far that its residuals lose the others' digits
        start = minimise_check_loss(z, y, weights, q, direction, (weights * y) @ z / weights.sum())
    residual = y - z @ start
    scale = np.median(np.abs(residual)) + 1e-6 * np.median(np.abs(y)) or np.abs(y).mean() or 1.0
    jittered = residual + _JITTER * scale * np.random.default_rng(0).uniform(-1, 1, len(y))
    lean = _LEAN * min(q, 1 - q)
    search = _Simplex(z, jittered, weights, q - lean * (1 + np.sin(z @ direction) / 2), lean / 10)
    for _ in range(_MOST_ROUNDS_PER_COLUMN * z.shape[1]):
        if search.run_round():
            return np.linalg.solve(z[search.exact], y[search.exact])
    raise FitError("the search for the least check loss did not end", "Drop nearly collinear terms.")


class _Simplex:
    """``exact`` has the rows that are fitted exactly, with -1 for each that is still to be found.

    ``side`` is 0 for them, and otherwise the sign of the residual. It is kept apart from the residual, so
    that rounding cannot move a row across the fit.
    """

    def __init__(self, z: Floats, residual: Floats, weights: Floats, q: Floats, tolerance: float) -> None:
        self.z, self.residual, self.weights, self.q = np.asfortranarray(z), residual, weights, q
        self.side, self.tolerance = np.where(residual < 0, -1.0, 1.0), tolerance
        self.exact, self.edges = np.full(z.shape[1], -1), np.eye(z.shape[1])

    def run_round(self) -> bool:
        """Take some steps, from sums that are free of earlier rounding. Say whether none was needed."""
        if self.exact.min() >= 0:
            self.edges = np.linalg.inv(self.z[self.exact])
        pull = self._forces(slice(None)) @ self.z
        for taken in range(max(_STEPS_PER_ROUND, len(self.exact))):
            along, weight, q = pull @ self.edges, self.weights[self.exact], self.q[self.exact]
            if self.exact.min() < 0:
                falls = np.abs(along)
                place = int(np.where(self.exact < 0, falls, -1.0).argmax())
            else:  # the freed row itself adds to the loss
                falls = np.maximum(along - weight * (1 - q), -along - weight * q)
                if (falls <= self.tolerance * weight).all():
                    return not taken
                place = int(((falls - self.tolerance * weight) / np.linalg.norm(self.edges, axis=0)).argmax())
            pull += self._step(place, 1.0 if along[place] > 0 else -1.0, falls[place])
        return False

    def _forces(self, rows: Positions | slice) -> Floats:
        """How fast the loss of each of these rows falls as its fitted value rises."""
        side = self.side[rows]
        return self.weights[rows] * np.abs(side) * (self.q[rows] - (side < 0))

    def _step(self, place: int, sign: float, fall: float) -> Floats:
        """Follow an edge, down which the loss at first has the slope ``fall``. Return the change in pull."""
        rise = self.z @ (sign * self.edges[:, place])
        crossed = self._crossed(rise, fall)
        last, freed = crossed[-1], self.exact[place]
        moved = crossed if freed < 0 else np.append(crossed, freed)
        before = self._forces(moved)
        self.residual -= rise * (self.residual[last] / rise[last])
        self.side[crossed] *= -1
        self.side[moved[len(crossed) :]], self.side[last], self.exact[place] = -sign, 0.0, last
        row = self.z[last] @ self.edges
        edge = self.edges[:, place] / row[place]
        self.edges -= np.outer(edge, row)
        self.edges[:, place] = edge
        return (self._forces(moved) - before) @ self.z[moved]

    def _crossed(self, rise: Floats, fall: float) -> Positions:
        """The rows that the fit meets, in order, up to the one where the loss stops falling."""
        approach = rise * self.side
        ahead = np.flatnonzero(approach > 1e-10 * np.abs(rise).max())
        if not len(ahead):
            raise FitError(
                "rounding error stopped the search for the least check loss", "Use a q nearer 0.5."
            )
        distance, count = self.residual[ahead] / rise[ahead], 256
        while True:  # few rows are crossed as a rule, so only the nearest are sorted
            near = np.argpartition(distance, count)[:count] if count < len(ahead) else np.arange(len(ahead))
            rows = ahead[near[np.argsort(distance[near])]]
            stop = np.searchsorted(np.cumsum(self.weights[rows] * approach[rows]), fall)
            if stop < len(rows) or count >= len(ahead):
                return rows[: stop + 1]
            count *= 8
