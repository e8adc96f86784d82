"""The one maximum-likelihood fit of a training set.

A kind of model rotates its design, poses an objective on it, and calls `maximum_likelihood`. That starts
from the fit to all rows, maximises, names the cause of any separation, and returns the `Estimates`.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats
from statcv.base.notes import Diagnostic
from statcv.models.shared import diagnostics, separation
from statcv.models.shared.estimates import Estimates
from statcv.models.shared.results import LikelihoodResults
from statcv.models.shared.rotated import RotatedDesign, RotatedFit
from statcv.numerics import newton
from statcv.numerics.families import Family
from statcv.numerics.likelihoods.chain import ChainedObjective, Linear
from statcv.numerics.likelihoods.expansion import Expansion
from statcv.numerics.likelihoods.glm import GlmObjective
from statcv.numerics.likelihoods.partial_likelihood import PartialLikelihood
from statcv.protocol.capabilities import Likelihood
from statcv.protocol.method import Fitted
from statcv.protocol.training import Training

_SHARP = 25.0
"""With this much information in every direction, no standard error is above 0.2 on the link's scale."""
_SHARE_OF_FLAT = 0.1
"""Of several designs, one is separated if its coefficients make up this much of a flat direction."""


def glm_objective(family: Family, z: Floats, train: Training) -> GlmObjective:
    """Return the likelihood of a GLM of the training rows on the orthonormal columns ``z``."""
    return GlmObjective(family, z, train.response.y.astype(float), train.weights, train.predictors.offset)


def maximum_likelihood(
    objective: newton.Objective,
    designs: Sequence[RotatedDesign],
    full: Fitted | None = None,
    *,
    copies: int | None = None,
    by_statsmodels: Callable[[], Floats | None] | None = None,
    try_direct: bool = True,
) -> Estimates:
    """Maximise a likelihood whose parameters are the coefficients of each design, and then any extras.

    Parameters
    ----------
    full
        The fit to all rows. It may speed the search, but never changes its end.
    copies
        The number of sets of coefficients for each design, if they are to be the columns of a matrix.
    by_statsmodels
        A function that returns statsmodels' estimates, or None if they did not converge. It is called
        unless ``try_direct`` is set and Newton's method reaches a clear verdict.
    """
    by_library = None if by_statsmodels is None else _guarded(by_statsmodels)
    start = _carried(objective, designs, full)
    optimum = newton.find_maximum(objective, start, by_library=by_library, try_direct=try_direct)
    vector = objective.to_estimates(optimum.parameters)
    places = _places(designs, copies or 1)
    linear = []
    for design, place in zip(designs, places, strict=True):
        rotated_coef = vector[place]
        if copies is not None:
            rotated_coef = rotated_coef.reshape(copies, -1).T
        linear.append(design.predictor(rotated_coef))
    return Estimates(
        tuple(linear),
        extras=vector[places[-1].stop :],
        doubts=doubts_about(optimum, objective, designs, copies or 1),
        is_unrivalled=objective.is_concave or _is_sharp(optimum, len(designs[0].z)),
        is_direct=optimum.is_direct and by_statsmodels is not None,
    )


def _guarded(by_statsmodels: Callable[[], Floats | None]) -> Callable[[], Floats | None]:
    """Return the same function, but with None in place of the errors that a hard fit raises."""

    def attempt() -> Floats | None:
        from statsmodels.tools.sm_exceptions import PerfectSeparationError

        try:
            return by_statsmodels()
        except (np.linalg.LinAlgError, ValueError, PerfectSeparationError):
            return None

    return attempt


def _places(designs: Sequence[RotatedDesign], copies: int) -> list[slice]:
    """Return the positions of each design's coefficients among the parameters."""
    places = []
    first = 0
    for design in designs:
        places.append(slice(first, first + copies * len(design.basis.kept)))
        first = places[-1].stop
    return places


def _carried(
    objective: newton.Objective, designs: Sequence[RotatedDesign], full: Fitted | None
) -> Floats | None:
    """Return the fit to all rows as a start for this training set, or None if it will not do as one."""
    if not isinstance(full, RotatedFit) or not full.estimates.is_unrivalled:
        return None
    pairs = zip(full.estimates.linear, designs, strict=True)
    coefs = [linear.carried_to(design.basis, design.names).ravel("F") for linear, design in pairs]
    estimates = np.concatenate([*coefs, full.estimates.extras])
    if len(estimates) != objective.size:  # This training set lacks a class, or has no events.
        return None
    return objective.from_estimates(estimates)


def _is_sharp(optimum: newton.Optimum, rows: int) -> bool:
    """Say whether the rows pin down every parameter, so that no rival maximum is near."""
    if not optimum.is_regular or not np.isfinite(optimum.hessian).all():
        return False
    return bool(rows * np.linalg.eigvalsh(optimum.hessian).min(initial=np.inf) > _SHARP)


def doubts_about(
    optimum: newton.Optimum, objective: newton.Objective, designs: Sequence[RotatedDesign], copies: int = 1
) -> tuple[Diagnostic, ...]:
    """Return a diagnostic if a search did not converge, or one for each design that is separated."""
    if optimum.is_regular:
        return ()
    if not optimum.is_separated:
        return (diagnostics.NOT_CONVERGED,)
    flat = newton.flat_directions(optimum.hessian, objective.information)
    places = _places(designs, copies)
    shares = [np.sum(flat[place] ** 2) for place in places]
    shares[0] += np.sum(flat[places[-1].stop :] ** 2)  # The extras belong to the first design's model.
    doubts = []
    for design, place, share in zip(designs, places, shares, strict=True):
        if share > _SHARE_OF_FLAT:
            directions = np.hstack(np.split(separation.runaway(flat, optimum.parameters, place), copies))
            moves = separation.term_moves(design.basis, design.terms, directions)
            doubts.append(replace(design.if_separated, items=separation.causes(moves)))
    return tuple(doubts) or (diagnostics.NOT_CONVERGED,)


@dataclass(eq=False)
class LikelihoodFit(RotatedFit):
    """A fit by `maximum_likelihood` whose results are statcv's own."""

    results_hold_rows = False
    has_errors_at_infinity: ClassVar[bool] = False
    """Whether its results give the huge standard errors of a separated fit, as R does, and not NaN."""

    @abstractmethod
    def objective(self, train: Training) -> ChainedObjective | PartialLikelihood:
        """Return the likelihood that was maximised, on the training rows again."""

    @abstractmethod
    def likelihood(self, train: Training) -> Likelihood:
        """Return the maximised likelihood, for classical tests and AIC."""

    def expansion(self, train: Training) -> Expansion:
        """Expand the likelihood in the linear predictors that have the formula's own terms."""
        objective = self.objective(train)
        parameters = objective.from_estimates(self.estimates.vector)
        if isinstance(objective, PartialLikelihood):
            return objective.expansion(parameters, len(train.predictors))
        designs = sum(isinstance(predictor, Linear) for predictor in objective.predictors)
        if train.predictors.columns.parts("zero"):
            designs = 1
        return objective.expansion(parameters, designs)

    def coefficient_slopes(self) -> Floats:
        """Return the derivatives of the `coefficients` in the estimates, for the delta method."""
        from scipy.linalg import block_diag

        unrotations = [linear.unrotation() for linear in self.estimates.linear]
        return block_diag(*unrotations, np.eye(len(self.estimates.extras)))

    def rotated_covariance(self, train: Training) -> Floats:
        """Return the covariance of the estimates, which under sampling weights is a sandwich's."""
        vector = self.estimates.vector
        if not len(vector) or not (self.estimates.is_regular or self.has_errors_at_infinity):
            return np.full((len(vector), len(vector)), np.nan)
        objective = self.objective(train)
        parameters = objective.from_estimates(vector)
        return objective.covariance(parameters, robust=train.is_sample, frequencies=train.frequencies)

    def own_results(self, train: Training) -> LikelihoodResults:
        """Return the coefficients that are not aliased, with their covariance and the log likelihood."""
        coefficients = self.coefficients()
        is_known = coefficients.notna().to_numpy()
        params = coefficients[is_known]
        slopes = self.coefficient_slopes()[is_known]
        covariance = slopes @ self.rotated_covariance(train) @ slopes.T
        by_row = self.likelihood(train).by_row
        if train.frequencies is not None:
            by_row = by_row * train.frequencies
        return LikelihoodResults(
            params=params,
            covariance=pd.DataFrame(covariance, params.index, params.index),
            llf=float(by_row.sum()),
            converged=self.estimates.is_regular,
        )

    def results(self, train: Training) -> object:
        return self.own_results(train)
