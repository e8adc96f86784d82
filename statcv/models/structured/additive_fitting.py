"""Fit an additive model, choosing its smoothness and the variances of any random intercepts by REML."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats
from statcv.base.notes import Diagnostic
from statcv.models.shared import diagnostics, separation
from statcv.models.shared.likelihood import glm_objective
from statcv.models.shared.means import needs_dispersion
from statcv.models.structured import intercepts, smooths
from statcv.models.structured.additive_fit import (
    AdditiveFit,
    Copy,
    columns_of,
    copies_of,
    with_expected_information,
)
from statcv.models.structured.intercepts import Intercepts
from statcv.models.structured.random_terms import groups_of
from statcv.models.structured.smooth_terms import SmoothTerm
from statcv.numerics.families import Family
from statcv.numerics.likelihoods.glm import row_likelihood
from statcv.numerics.linear.basis import Basis, orthonormalise
from statcv.numerics.solvers.ridged import RidgedFit, RidgedGlm, RidgedLeastSquares, RidgedProblem
from statcv.numerics.solvers.ridged_clusters import RidgedClusters
from statcv.numerics.solvers.smoothness import Criterion, Dispersion
from statcv.protocol.method import FitControl
from statcv.protocol.training import Predictors, Training

_NOT_CONVERGED = Diagnostic(
    "The fit or its choice of smoothness did not converge in {folds}, so its predictions there are doubtful. "
    "Try another link, fewer terms or a smaller k.",
    code="not_converged",
)


def fit(family: Family, train: Training, control: FitControl) -> AdditiveFit:
    """Fit an additive model to one training set."""
    rows = train.predictors
    names = rows.columns.names
    learned = [smooths.learn(SmoothTerm(part), train) for part in rows.columns.parts("smooth")]
    own = [smooth for smooth, _ in learned]
    copies = list(copies_of(own, len(names)))
    free, z = columns_of(own, rows)
    basis, rotated = orthonormalise(free, train.weights, rows.columns.has_intercept)
    rank = rotated.shape[1]
    z = z[:, len(basis.aliased) :]
    z[:, :rank] = rotated
    weights = train.weights_or_ones()
    sizes = np.sqrt(np.einsum("i,ij,ij->j", weights / weights.sum(), z[:, rank:], z[:, rank:]))
    sizes[sizes == 0] = 1.0
    z[:, rank:] /= sizes
    count = z.shape[1]

    ridged = _by_reml(family, z, _penalties(copies, sizes, rank, rows), rank, train)
    expected = ridged
    if not (family.is_linear or row_likelihood(family, train.response.y).is_canonical):
        expected = with_expected_information(family, z, train, ridged.coef, ridged.ridges)
    df_by_column = 1 - expected.inverse_diagonal * ridged.ridges
    edf = {}
    for copy in copies:
        of_curves = df_by_column[rank:][copy.curves].sum().clip(0)
        edf[copy.smooth.label(copy.level)] = np.isin(copy.lines, basis.kept).sum() + of_curves

    fitted = AdditiveFit(
        family=family,
        names=names,
        smooths=own,
        basis=basis,
        sizes=sizes,
        coef=ridged.coef[:count],
        ridges=ridged.ridges[:count],
        edf=pd.Series(edf, name="edf", dtype=float),
        total_df=float(df_by_column.sum()),
        random=_intercepts(expected, count, train, 1.0),
    )
    if needs_dispersion(family, control) or (fitted.random and not family.is_discrete):
        fitted.dispersion = fitted.pearson_dispersion(z, train)
        fitted.random = _intercepts(expected, count, train, fitted.dispersion)
    plain = replace(basis, aliased=basis.aliased[basis.aliased < len(names)])
    doubts = _doubts(ridged, basis, rows.columns.column_terms, copies)
    on_smooths = [each for _, found in learned for each in found]
    fitted.diagnostics = (*diagnostics.aliasing(plain, names), *on_smooths, *doubts)
    return fitted


def _penalties(copies: Sequence[Copy], sizes: Floats, rank: int, rows: Predictors) -> Floats:
    """Return a row for each coefficient, and a column for each smoothing parameter or variance."""
    from scipy.linalg import block_diag

    blocks = [np.zeros((rank, 0))]
    for copy in copies:
        penalties = copy.smooth.penalties
        blocks.append(penalties.reshape(len(penalties), -1) / sizes[copy.curves, None] ** 2)
    blocks += [np.ones((len(groups_of(rows, part).levels), 1)) for part in intercepts.by_size(rows)]
    return block_diag(*blocks)


def _by_reml(family: Family, z: Floats, penalties: Floats, rank: int, train: Training) -> RidgedFit:
    """Return the fit at the smoothness that REML chooses. The first ``rank`` columns have no penalty."""
    rows = train.predictors
    parts = intercepts.by_size(rows)
    objective = glm_objective(family, intercepts.with_indicators(z, rows, parts[:-1]), train)
    frequencies = np.ones(len(objective.y)) if train.frequencies is None else train.frequencies
    dispersion = Dispersion(family, objective.y, train.weights_or_ones() / frequencies, frequencies, rank)
    problem: RidgedProblem
    if parts:
        problem = RidgedClusters(objective, groups_of(rows, parts[-1]).codes, rank)
    elif family.is_linear:
        problem = RidgedLeastSquares(objective)
    else:
        problem = RidgedGlm(objective, rank)
    return Criterion(problem, penalties, dispersion).minimise()


def _intercepts(fit: RidgedFit, start: int, train: Training, dispersion: float) -> tuple[Intercepts, ...]:
    """Return the random intercepts, whose coefficients begin at ``start``."""
    scale = dispersion / train.weights_or_ones().sum()
    found = []
    for part in intercepts.by_size(train.predictors):
        own = slice(start, start + len(groups_of(train.predictors, part).levels))
        ridge = float(fit.ridges[start])
        uncertainties = fit.conditional_variances[own]
        found.append(Intercepts(part, fit.coef[own], ridge, scale / ridge, scale * uncertainties))
        start = own.stop
    return tuple(found)


def _doubts(
    ridged: RidgedFit, basis: Basis, terms: Sequence[str], copies: Sequence[Copy]
) -> list[Diagnostic]:
    """Return a diagnostic that names the causes of any separation, or says that the search did not end."""
    if ridged.flat_directions is None:
        return [] if ridged.converged else [_NOT_CONVERGED]
    rank = len(basis.kept)
    directions = separation.runaway(ridged.flat_directions, ridged.coef[: len(ridged.flat_directions)])
    of_lines = [copy.smooth.name for copy in copies for _ in copy.lines]
    moves = separation.term_moves(basis, [*terms, *of_lines], directions[:rank])
    for copy in copies:
        of_curves = np.linalg.norm(directions[rank:][copy.curves])
        moves[copy.smooth.name] = float(np.hypot(moves.get(copy.smooth.name, 0.0), of_curves))
    return [replace(separation.SEPARATION, items=separation.causes(moves))]
