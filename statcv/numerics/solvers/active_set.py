"""Elastic-net paths of a likelihood with one linear predictor or several, by Newton's method on few columns.

Only the columns that may have a coefficient are in play, and the optimality conditions are then checked on
all. The curvature is kept from step to step and from penalty to penalty for as long as the steps shrink
quickly, so that most steps cost only a gradient.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from statcv.base.arrays import Floats, Mask
from statcv.base.errors import StatcvError
from statcv.numerics.likelihoods.rows import RowLikelihood
from statcv.numerics.linear.basis import cross_product
from statcv.numerics.solvers.quadratic import Quadratic, strongest

MOST_IN_PLAY = 10_000
_FEW_COLUMNS = 100
"""With no more columns than this, and more rows, it is quickest to have them all in play from the start."""
_MOST_STEPS = 200
_MOST_HALVINGS = 60
_SETTLED = 1e-15
"""A step is negligible if it promises less than this share of the largest curvature."""
_SAFE = 1e-9
"""One that promises less than this share cannot overshoot, unless it is long where the loss is flat."""
_SLOW = 0.02
"""The curvature is computed again once a step promises this share of what the one before did."""
_ONWARD = np.array([1.0, -5.0, 10.0, -10.0, 5.0])
"""The weights of five evenly spaced values that give the next value of the polynomial through them."""
_NEAR = 0.95
_FAR = 0.7
"""A column comes into play when its gradient is near to the penalty, and goes out when it is far again."""


class Loss(Protocol):
    """A smooth loss of the linear predictors ``eta``, which has a row for each of them."""

    def value(self, eta: Floats) -> float: ...
    def gradient(self, x: Floats, eta: Floats) -> Floats:
        """Return its gradient in the coefficients of some columns, with a row for each predictor."""

    def hessian(self, x: Floats, eta: Floats) -> Floats:
        """Return its Hessian, with the coefficients of one predictor after another."""


@dataclass(frozen=True)
class MeanLoss:
    """The mean loss of independent rows, whose weights, ``share``, sum to 1."""

    rows: RowLikelihood
    share: Floats

    def value(self, eta: Floats) -> float:
        return float(self.share @ self.rows.loss(*eta))

    def gradient(self, x: Floats, eta: Floats) -> Floats:
        return -(np.array(self.rows.derivatives(*eta).scores) * self.share) @ x

    def hessian(self, x: Floats, eta: Floats) -> Floats:
        width = x.shape[1]
        hessian = np.zeros((len(eta), width, len(eta), width))
        for a, b, values in self.rows.derivatives(*eta).information:
            sign = 1.0 if a == b else -1.0  # The classes of a multinomial compete.
            block = sign * cross_product(x, sign * self.share * values)
            hessian[a, :, b] = hessian[b, :, a] = block
        return hessian.reshape(len(eta) * width, -1)


@dataclass(frozen=True)
class SquaredLoss:
    """Half the sum of the squared differences from a ``target``."""

    target: Floats

    def value(self, eta: Floats) -> float:
        residuals = self.target - eta[0]
        return float(residuals @ residuals) / 2

    def gradient(self, x: Floats, eta: Floats) -> Floats:
        return (eta - self.target) @ x

    def hessian(self, x: Floats, eta: Floats) -> Floats:
        return x.T @ x


@dataclass(frozen=True)
class SparseProblem:
    """A loss plus a penalty. Coefficients have a row for each linear predictor.

    ``x`` has the standardised columns, with any constant among the ``free`` ones, which are not penalised.
    """

    loss: Loss
    x: Floats
    offset: Floats | float
    l1_ratio: float
    free: Mask

    def at_infinity(self, predictors: int) -> Floats:
        """Return the coefficients of so many linear predictors under an infinite penalty."""
        start = np.zeros((predictors, len(self.free)))
        null = replace(self, x=self.x[:, self.free], free=self.free[self.free])
        start[:, self.free] = null.path(np.zeros(1), start[:, self.free])[0][0]
        return start

    def pull(self, coefficients: Floats) -> float:
        """Return the largest gradient in a penalised coefficient."""
        gradient = self.loss.gradient(self.x, coefficients @ self.x.T + self.offset)
        return float(np.abs(gradient[:, ~self.free]).max(initial=0.0))

    def path(self, alphas: Floats, start: Floats) -> tuple[Floats, bool]:
        """Return the coefficients at each alpha, given those at infinity, and whether all converged."""
        walker = _Walker(self, start)
        found = np.empty((len(alphas), *start.shape))
        converged = True
        order = np.argsort(-alphas, kind="stable")
        for count, position in enumerate(order):
            recent = order[max(count - len(_ONWARD), 0) : count + 1]
            if count >= len(_ONWARD) and not self.l1_ratio and _are_even(alphas[recent]):
                walker.follow_curve(found[recent[:-1]], alphas[position])
            elif count >= 2:
                walker.look_ahead(found[order[count - 2]], *alphas[order[count - 2 : count + 1]])
            converged = walker.move_to(float(alphas[position])) and converged
            found[position] = walker.coefficients
        return found, converged


def _are_even(alphas: Floats) -> bool:
    """Say whether some falling penalties are close, and evenly spaced in their logarithms."""
    ratios = alphas[1:] / alphas[:-1]
    return bool(ratios.min() > 0.5 and np.ptp(ratios) < 1e-6)


def _is_last_step(promised: float, before: float, negligible: float) -> bool:
    """Say whether a step promises a negligible gain, or the next clearly would if they shrink as they did."""
    if promised <= negligible:
        return True
    is_first = before == np.inf
    return not is_first and promised**2 <= negligible * before / 10


class _Walker:
    """The solution at one penalty after another. ``gradient`` is that of the ``loss``, in all the columns."""

    def __init__(self, problem: SparseProblem, start: Floats) -> None:
        self.problem = problem
        self.coefficients = start.copy()
        self.eta = start @ problem.x.T + problem.offset
        self.loss = problem.loss.value(self.eta)
        self.gradient = self._earlier_gradient = problem.loss.gradient(problem.x, self.eta)
        self.pull = np.abs(self.gradient).max(axis=0)
        self.quadratic: Quadratic | None = None
        rows, columns = problem.x.shape
        self._always_in_play = problem.free
        if columns <= min(_FEW_COLUMNS, rows) or not problem.l1_ratio:
            self._always_in_play = np.ones(columns, dtype=bool)
        self._put_in_play(self._always_in_play)

    def _put_in_play(self, columns: Mask) -> None:
        """Search among these columns from now on, and no others."""
        self.in_play = columns
        self.places = np.flatnonzero(columns)
        if len(self.places) * len(self.eta) > MOST_IN_PLAY:
            raise StatcvError(
                f"This penalty leaves over {MOST_IN_PLAY:,} coefficients in play, which is the limit. Use a "
                "larger alpha or l1_ratio, or fewer columns."
            )
        self.x = self.problem.x.T[self.places].T
        self._is_penalised = np.tile(1.0 - self.problem.free[self.places], len(self.eta))
        self.quadratic = None

    def _penalty(self, in_play: Floats, alpha: float) -> float:
        """Return the penalty of the coefficients of the columns in play."""
        sizes = np.abs(in_play.ravel())
        l1_ratio = self.problem.l1_ratio
        penalty = l1_ratio * (sizes @ self._is_penalised)
        if l1_ratio < 1:
            penalty += (1 - l1_ratio) * (sizes**2 @ self._is_penalised) / 2
        return alpha * float(penalty)

    def _start_from(self, guess: Floats, alpha: float) -> None:
        """Begin the next search at a guess, unless it is worse than the last solution.

        It can be far worse where one collinear column has just taken another's place.
        """
        eta = guess @ self.x.T + self.problem.offset
        loss = self.problem.loss.value(eta)
        last = self.coefficients[:, self.places]
        if loss + self._penalty(guess, alpha) <= self.loss + self._penalty(last, alpha):
            self.coefficients[:, self.places] = guess
            self.eta = eta
            self.loss = loss

    def follow_curve(self, recent: Floats, alpha: float) -> None:
        """Carry a ridge's coefficients, which change smoothly, along the polynomial through the last few."""
        self._start_from(np.tensordot(_ONWARD, recent, 1), alpha)

    def look_ahead(self, earlier: Floats, earlier_alpha: float, last_alpha: float, alpha: float) -> None:
        """Carry the coefficients on along the line through the last two solutions, short of zero."""
        if not 0 < last_alpha - alpha <= earlier_alpha - last_alpha:
            return
        length = (last_alpha - alpha) / (earlier_alpha - last_alpha)
        last = self.coefficients[:, self.places]
        ahead = last + (last - earlier[:, self.places]) * length
        if self.problem.l1_ratio:
            ahead[ahead * last <= 0] = 0.0
        self._start_from(ahead, alpha)
        self.pull = np.abs(self.gradient + (self.gradient - self._earlier_gradient) * length).max(axis=0)

    def move_to(self, alpha: float) -> bool:
        """Solve the problem at ``alpha``, and say whether the search converged."""
        problem = self.problem
        bound = alpha * problem.l1_ratio
        self._earlier_gradient = self.gradient
        if (self.pull[~self.in_play] > bound).any():
            is_needed = self._always_in_play | self.coefficients.any(axis=0) | (self.pull > _FAR * bound)
            staying = self.in_play & is_needed
            self._put_in_play(staying | self._strongest(self.pull > _NEAR * bound))
        while True:
            converged = self._newton(alpha)
            if self.in_play.all():
                return converged
            self.gradient = problem.loss.gradient(problem.x, self.eta)
            self.pull = np.abs(self.gradient).max(axis=0)
            if not (self.pull[~self.in_play] > bound * (1 + 1e-9)).any():
                return converged
            self._put_in_play(self.in_play | self._strongest(self.pull > _NEAR * bound))

    def _strongest(self, columns: Mask) -> Mask:
        """Keep the columns that pull hardest, so that the number in play at most doubles."""
        new = np.flatnonzero(columns & ~self.in_play)
        most = max(_FEW_COLUMNS // 2, len(self.places))
        is_kept = np.zeros(len(columns), dtype=bool)
        is_kept[strongest(new, self.pull, most)] = True
        return is_kept

    def _newton(self, alpha: float) -> bool:
        problem = self.problem
        shape = (len(self.eta), self.x.shape[1])
        if not shape[1]:
            return True
        bounds = alpha * problem.l1_ratio * self._is_penalised
        ridges = alpha * self._is_penalised - bounds
        beta = self.coefficients[:, self.places].ravel()
        promised = np.inf
        converged = False
        for _ in range(_MOST_STEPS):
            self.quadratic = self.quadratic or Quadratic(problem.loss.hessian(self.x, self.eta))
            gradient = problem.loss.gradient(self.x, self.eta).ravel() + ridges * beta
            step = self.quadratic.minimum(beta, gradient, bounds, ridges) - beta
            before = promised
            promised = step @ self.quadratic.times(step) + ridges @ step**2
            scale = self.quadratic.scale
            converged = _is_last_step(promised, before, _SETTLED * scale)
            if isinstance(problem.loss, SquaredLoss):
                held_back = self.quadratic.damping * (step @ step)  # The step is otherwise exact.
                converged = converged or held_back <= _SETTLED * scale
            if converged and not np.abs(step).max() > 1e-12:  # Rounding must not bring a column in.
                break
            beta = self._advance(beta, step, alpha, is_small=promised < _SAFE * scale)
            if converged:
                break
            if promised > _SLOW * before:
                self.quadratic = None
        self.coefficients[:, self.places] = beta.reshape(shape)
        return bool(converged)

    def _advance(self, beta: Floats, step: Floats, alpha: float, is_small: bool) -> Floats:
        """Take a step from the coefficients ``beta``, halved until it does no harm, and return its end."""
        change = step.reshape(len(self.eta), -1) @ self.x.T
        is_safe = is_small and np.abs(change).max() < 1
        value = np.inf if is_safe else self.loss + self._penalty(beta, alpha)
        for _ in range(_MOST_HALVINGS):
            eta = self.eta + change
            loss = self.problem.loss.value(eta)
            if is_safe or loss + self._penalty(beta + step, alpha) <= value + 1e-13 * abs(value):
                break
            step = step / 2
            change = change / 2
            self.quadratic = None
        self.eta = eta
        self.loss = loss
        return beta + step
