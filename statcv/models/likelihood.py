"""Maximum likelihood on one training set: statsmodels first, and a rescue where it goes wrong."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from statcv.arrays import Floats
from statcv.errors import FitError
from statcv.models import findings
from statcv.notes import Finding
from statcv.solvers import newton
from statcv.solvers.newton import Likelihood

_VANISHING_RIDGE = 1e-10


@dataclass(frozen=True)
class Estimate:
    gamma: Floats
    findings: tuple[Finding, ...] = ()
    is_direct: bool = False


def estimate(
    likelihood: Likelihood,
    by_statsmodels: Callable[[], Floats | None],
    direct: bool,
    can_separate: bool,
    start: Floats | None = None,
) -> Estimate:
    """``by_statsmodels`` returns its coefficients, or None if it did not converge.

    ``start`` is where the direct search begins.
    """
    if direct:
        optimum = newton.maximise(likelihood, start)
        if optimum.converged and optimum.curvature > newton.CLEARLY_FINITE:
            return Estimate(optimum.gamma, is_direct=True)
    gamma = _attempt(by_statsmodels)
    # statsmodels can report convergence with NaN coefficients, or once it has clipped its probabilities.
    if gamma is not None and np.isfinite(likelihood.value(gamma)):
        flattest = newton.curvature(likelihood, likelihood.derivatives(gamma)[1])
        if not can_separate or flattest > newton.SEPARATED:
            return Estimate(gamma)
    return _rescue(likelihood, can_separate)


def _attempt(by_statsmodels: Callable[[], Floats | None]) -> Floats | None:
    from statsmodels.tools.sm_exceptions import PerfectSeparationError

    try:
        return by_statsmodels()
    except (np.linalg.LinAlgError, ValueError, PerfectSeparationError):
        return None


def _rescue(likelihood: Likelihood, can_separate: bool) -> Estimate:
    optimum = newton.maximise(likelihood, ridge=_VANISHING_RIDGE if can_separate else 0.0)
    if not np.isfinite(likelihood.value(optimum.gamma)):
        raise FitError("no coefficients were found that keep the mean within the family's range")
    if can_separate and optimum.curvature <= newton.SEPARATED:
        return Estimate(optimum.gamma, (findings.SEPARATION,))
    if can_separate:
        optimum = newton.maximise(likelihood, optimum.gamma)
    return Estimate(optimum.gamma, () if optimum.converged else (findings.NOT_CONVERGED,))
