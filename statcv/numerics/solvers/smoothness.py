"""Choose smoothing parameters by REML, with Laplace's approximation for all but least squares (Wood 2011).

The criterion can have several minima. So the search always starts from the same place, where each smooth
has half its degrees of freedom, and its end depends on nothing but the training rows.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from statcv.base.arrays import Floats
from statcv.base.errors import FitError
from statcv.numerics.families import Family
from statcv.numerics.linear.splines import Curves
from statcv.numerics.solvers.ridged import RidgedFit, RidgedProblem

_MOST_STEPS = 200
_SHORTEST_STEP = 1e-6
_LONGEST_STEP = 5.0
_FLAT = 1e-6
"""The gradient at which the search ends, in units of log likelihood."""
_NEARLY_FLAT = 1e-3
_MOST_FAILURES = 3
_RANGE = 1e8
"""A penalty is at its limit when it is this many times above or below the information of all its curves."""


class Dispersion:
    """The part of the criterion that holds the deviance, with any unknown dispersion profiled out.

    ``count`` is the number of observations, and ``free`` that of the coefficients without a penalty.
    """

    def __init__(self, family: Family, y: Floats, prior: Floats, frequencies: Floats, free: int) -> None:
        self.total = float(prior @ frequencies)
        self.is_known = family.is_discrete
        self.residual_df = float(frequencies.sum()) - free
        self.free = free
        if not self.is_known and self.residual_df <= 0:
            raise FitError("no rows are left over to choose the smoothness", "Drop terms, or use more rows.")
        power = {"gamma": 2.0, "tweedie": family.parameter or 0.0}.get(family.name, 0.0)
        self.saturated = _saturated(power) if 1 < power <= 2 else None
        if self.saturated is not None:
            self.sizes, which = np.unique(np.log(prior * y ** (2 - power))[y > 0], return_inverse=True)
            self.counts = np.bincount(which, frequencies[y > 0], len(self.sizes))

    def __call__(self, deviance: float) -> tuple[float, float, float]:
        """Return its value and first two derivatives, at a deviance per unit of weight."""
        if self.is_known:
            return self.total * deviance / 2, self.total / 2, 0.0
        deviance = max(deviance, 1e-300)
        if self.saturated is None:
            slope = self.residual_df / (2 * deviance)
            return self.residual_df * math.log(deviance) / 2, slope, -slope / deviance
        log_scale = math.log(self.total * deviance / self.residual_df)
        for _ in range(_MOST_STEPS):
            misfit = self.total * deviance / 2 / math.exp(log_scale)
            fit, rise, bend = (
                float(self.counts @ self.saturated(self.sizes - log_scale, j)) for j in range(3)
            )
            value = misfit - fit - self.free * log_scale / 2
            bend = max(misfit - bend, misfit / 2)
            step = (misfit - rise + self.free / 2) / bend
            if abs(step) < 1e-11:
                break
            log_scale += min(max(step, -1.0), 1.0)
        return value, misfit / deviance, -((misfit / deviance) ** 2) / bend


@cache
def _saturated(power: float) -> Curves:
    """The log density of a gamma or Tweedie variable at its mean of 1, by the log of its precision.

    These families are closed under scaling, so this one curve gives every row's saturated likelihood.
    """
    family = Family("gamma", "log") if power == 2 else Family("tweedie", "log", power)
    logs = np.arange(-15, 8, 0.05)  # the curve is straight beyond these
    ones = np.ones(len(logs))
    density = family.log_density(ones, ones, np.exp(-logs))
    return Curves.through(logs[np.isfinite(density)], density[np.isfinite(density)])


@dataclass(frozen=True, eq=False)
class _Point:
    """The fit and the criterion at one choice of log smoothing parameters."""

    logs: Floats
    fit: RidgedFit
    value: float


class Criterion:
    """Minus the log restricted likelihood. ``penalties`` has a column for each smoothing parameter.

    A tensor product has several, which penalise the same coefficients.
    """

    def __init__(self, problem: RidgedProblem, penalties: Floats, dispersion: Dispersion) -> None:
        self.problem = problem
        self.penalties = penalties
        self.dispersion = dispersion
        self.is_penalised = penalties.any(axis=1)
        self.failures = 0
        """Fits that did not converge, as on the edge of a link's range. They are slow, and end the search."""

    def at(self, logs: Floats, near: Floats | None = None) -> _Point:
        ridges = self.penalties @ np.exp(logs)
        fit = self.problem.fit(ridges, near)
        self.failures += not fit.converged
        value = self.dispersion(fit.deviance)[0] + (fit.log_det - np.log(ridges[self.is_penalised]).sum()) / 2
        return _Point(logs, fit, value)

    def derivatives(self, point: _Point) -> tuple[Floats, Floats, Floats, Floats]:
        """The gradient, the Hessian, the coefficients' derivatives, and each smooth's degrees of freedom."""
        fit = point.fit
        each = self.penalties * np.exp(point.logs)
        pulls = each * fit.coef[:, None]
        moves = -fit.solved(pulls)
        costs = fit.coef @ pulls
        _, slope, bend = self.dispersion(fit.deviance)
        # Written with the hat matrix, these keep their digits as a penalty grows without limit.
        shares = each / np.where(self.is_penalised, each.sum(axis=1), 1.0)[:, None]
        diagonal, squares = fit.hat(each, shares)
        df = diagonal @ shares
        first, second = self.problem.through_weights(fit, each, moves)
        gradient = slope * costs + (first - df) / 2
        hessian = slope * (np.diag(costs) + 2 * pulls.T @ moves) + bend * np.outer(costs, costs)
        hessian += (2 * (shares.T * diagonal) @ shares - np.diag(df) - squares + second) / 2
        return gradient, hessian, moves, df

    def minimise(self) -> RidgedFit:
        """The fit at the minimum, found by Newton's method on the logs of the smoothing parameters."""
        information = np.maximum(
            self.problem.column_information, 1e-12 * self.problem.column_information.max()
        )
        ratios = [np.log(information[each > 0] / each[each > 0]) for each in self.penalties.T]
        low, start, high = np.array([(r.min(), np.median(r), r.max()) for r in ratios]).T
        low = low - math.log(_RANGE)
        high = high + math.log(_RANGE)
        point = self.at(start)
        if not math.isfinite(point.value):
            raise FitError("no coefficients were found that keep the mean within the family's range")
        for _ in range(_MOST_STEPS):
            gradient, hessian, moves, df = self.derivatives(point)
            gradient[np.where(gradient > 0, point.logs <= low, point.logs >= high)] = 0.0
            steepest = np.abs(gradient).max()
            if not steepest > _FLAT or not np.isfinite(hessian).all():
                break
            step = _step(gradient, hessian, df, np.count_nonzero(self.penalties, axis=0))
            step = np.clip(point.logs + step, low, high) - point.logs
            if (better := self._along(point, step, moves)) is None:
                break
            point = better
        return replace(point.fit, converged=point.fit.converged and bool(steepest < _NEARLY_FLAT))

    def _along(self, point: _Point, step: Floats, moves: Floats) -> _Point | None:
        """Halve the step until the criterion falls."""
        while np.abs(step).max() > _SHORTEST_STEP and self.failures < _MOST_FAILURES:
            try:
                # However far a penalty rises, the coefficients can only shrink to zero.
                near = point.fit.coef + moves @ np.minimum(step, -np.expm1(-np.abs(step)))
                trial = self.at(point.logs + step, near)
                if trial.value < point.value:
                    return trial
            except np.linalg.LinAlgError:
                pass
            step = step / 2
        return None


def _step(gradient: Floats, hessian: Floats, df: Floats, most_df: Floats) -> Floats:
    """Newton's step, with any negative curvature reversed so that it leads downhill."""
    moving = np.abs(gradient) > _FLAT / 10
    step = np.zeros(len(gradient))
    sizes = np.sqrt(np.maximum(np.abs(np.diag(hessian)), np.abs(gradient))[moving])
    values, vectors = np.linalg.eigh(hessian[np.ix_(moving, moving)] / np.outer(sizes, sizes))
    step[moving] = (
        -vectors @ ((gradient[moving] / sizes) @ vectors / np.maximum(np.abs(values), 1e-7)) / sizes
    )
    step *= min(1.0, _LONGEST_STEP / np.abs(step).max())
    # While a penalty is far too large, each step has length one. The gradient is half of a cost less
    # the degrees of freedom, and the cost falls no faster than the penalty, so this step passes no minimum.
    safe = np.log(np.maximum((2 * gradient + df) / most_df, 1.0))
    step = np.where(safe > 1, np.minimum(step, -safe), step)
    # Towards an infinite penalty each step has length one for ever. Once the others have settled, jump.
    vanishing = (df < 0.1) & (step > 0.6)
    if np.abs(step[~vanishing]).max(initial=0.0) < 0.3:
        step[vanishing] = 3 * _LONGEST_STEP
    return step
