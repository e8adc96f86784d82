"""A regression whose largest factor is absorbed: the same fit, in memory proportional to the rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Floats
from statcv.base.notes import Diagnostic
from statcv.models.shared import diagnostics, separation
from statcv.models.shared.estimates import Estimates, LinearPredictor
from statcv.models.shared.glm_fit import GlmFit
from statcv.models.shared.likelihood import glm_objective
from statcv.models.shared.means import from_mean, needs_dispersion
from statcv.numerics.families import Family
from statcv.numerics.linear.basis import Basis, cross_product, orthonormalise
from statcv.numerics.solvers import absorbed
from statcv.protocol.capabilities import AllFolds, Likelihood, ShortcutResult
from statcv.protocol.method import FitControl, Method
from statcv.protocol.training import Columns, Predictors, Training

Fit = TypeVar("Fit", bound="AbsorbedFit")
_CONSTANT = 1e-10
"""A column is constant within the levels if less than this share of it varies there."""
_SURE = 1e-6
"""The least share of a row's weight that its leverage must leave for leave-one-out to be exact."""


def _other_columns(rows: Predictors) -> Columns:
    """Describe the intercept and the columns of the terms that are not absorbed."""
    return rows.with_terms(rows.columns.unabsorbed).columns


def _others(rows: Predictors) -> Floats:
    """Return the columns of the other terms, without the intercept, which the levels' effects span."""
    return rows.with_terms(rows.columns.unabsorbed).matrix()[:, 1:]


@dataclass(frozen=True)
class Within:
    """A training set's columns less their ``means`` in each level, as the orthonormal ``z``."""

    levels: absorbed.LevelMeans
    centre: Floats
    means: Floats
    basis: Basis
    z: Floats

    @classmethod
    def of(cls, train: Training, codes: Codes) -> Within:
        levels = absorbed.LevelMeans(codes, train.weights_or_ones())
        x = _others(train.predictors)
        centre = x.mean(axis=0)
        x = x - centre
        sizes = np.sqrt(np.einsum("ij,ij->j", x, x) / len(x))
        means = levels.remove(x)
        left = np.sqrt(np.einsum("ij,ij->j", x, x) / len(x))
        x[:, left <= np.maximum(_CONSTANT * sizes, 1e-13 * np.abs(centre))] = 0.0
        basis, z = orthonormalise(x, train.weights, False)
        return cls(levels, centre, means, replace(basis, sizes=np.maximum(sizes, 1e-7 * np.abs(centre))), z)

    def least_squares(self, train: Training) -> absorbed.LevelEffects:
        y = train.less_offset()
        weights = train.weights_or_ones()
        effects = self.levels.of(y)
        coef = (weights * (y - effects[self.levels.codes])) @ self.z / weights.sum()
        return absorbed.LevelEffects(coef, effects)


def fit(method: Method, train: Training) -> AbsorbedFit:
    """Fit a regression to a training set whose largest factor has no columns."""
    family = method.family
    assert family is not None
    codes = train.predictors.absorbed_levels().codes
    within = Within.of(train, codes)
    if family.is_linear:
        found = within.least_squares(train)
    else:
        found = absorbed.maximise(glm_objective(family, within.z, train), codes)
    return as_fit(AbsorbedFit, method, family, train, within, found)


def as_fit(
    kind: type[Fit],
    method: Method,
    family: Family,
    train: Training,
    within: Within,
    found: absorbed.LevelEffects,
) -> Fit:
    """Make a fit of some ``kind`` from the effects that were ``found`` on the columns ``within`` levels."""
    rows = train.predictors
    groups = rows.absorbed_levels()
    basis = within.basis
    shares = np.bincount(groups.codes, train.frequencies) / train.count
    effects = found.effects - basis.rotate(within.means) @ found.rotated_coef
    gaps = within.means[:, basis.aliased] - within.means[:, basis.kept] @ basis.relation
    linear = LinearPredictor(_other_columns(rows).names[1:], basis, found.rotated_coef)
    return kind(
        Estimates((linear,), doubts=_doubts(found, basis, rows), is_direct=True),
        family,
        factor=groups.name,
        levels=groups.levels,
        centre=within.centre,
        effects=np.concatenate([effects, [shares @ effects]]),
        gaps=np.concatenate([gaps, [shares @ gaps]]),
        place=rows.columns.absorbed_place,
        has_intercept=rows.columns.has_intercept,
        method=method,
    )


def _doubts(found: absorbed.LevelEffects, basis: Basis, rows: Predictors) -> tuple[Diagnostic, ...]:
    """Return a diagnostic that names the causes of any separation, or says that the search did not end."""
    causes: tuple[str, ...] = ()
    if found.flat_directions is not None:
        directions = separation.runaway(found.flat_directions, found.rotated_coef)
        terms = _other_columns(rows).column_terms[1:]
        causes += separation.causes(separation.term_moves(basis, terms, directions))
    if found.has_separated_level:
        causes += (rows.absorbed_levels().name,)
    if causes:
        return (replace(separation.SEPARATION, items=causes),)
    if found.converged:
        return ()
    return (diagnostics.NOT_CONVERGED,)


@dataclass(eq=False, kw_only=True)
class AbsorbedFit(GlmFit):
    """A fitted regression with an effect for each of the ``levels`` of one ``factor``.

    ``effects`` and ``gaps`` have a row for each level, and a last for a new one, which is their average.
    """

    factor: str
    levels: tuple[object, ...]
    centre: Floats
    """The means of the other columns."""
    effects: Floats
    gaps: Floats
    """What each level adds to each aliased column, beyond the combination of the kept ones."""
    place: int
    """The number of other columns, besides the intercept, that would come before the factor's."""
    has_intercept: bool
    method: Method | None = None
    """What fitted it, and would fit it again with all its columns. A loaded model has no rows to refit."""

    def linear_predictor(self, new: Predictors) -> tuple[Floats, list[Diagnostic]]:
        basis = self.linear.basis
        x = _others(new) - self.centre
        codes = new.absorbed_levels().codes
        eta = self.linear.at(x, new.offset) + self.effects[codes]
        x[:, basis.aliased] -= self.gaps[codes]
        return eta, diagnostics.unidentified(basis, x)

    def df(self, train: Training) -> float:
        return self.linear.rotated_coef.size + len(self.levels)

    def listed_coefficients(self) -> pd.Series:
        return self.linear.coefficients()

    def coefficients(self) -> pd.Series:
        """Return them with the names and in the order that patsy would give the factor's own columns."""
        slopes = self.linear.coefficients()
        prefix = "T." if self.has_intercept else ""
        labels = [level if isinstance(level, str) else repr(level) for level in self.levels]
        names = [f"{self.factor}[{prefix}{label}]" for label in labels]
        own = pd.Series(self.effects[:-1] - self.centre @ slopes.fillna(0), names)
        if not self.has_intercept:
            return pd.concat([own, slopes])
        first = pd.Series({"Intercept": own.iloc[0]})
        return pd.concat([first, slopes[: self.place], own[1:] - own.iloc[0], slopes[self.place :]])

    def rotated_covariance(self, train: Training) -> None:
        """A prediction also has the error of a level's effect, which is not worked out."""
        return

    def standard_errors(self, train: Training) -> Floats:
        z = self.span(train)
        weights = train.weights_or_ones() * self.score_and_information(train)[1]
        absorbed.LevelMeans(train.predictors.absorbed_levels().codes, weights).remove(z)
        unrotation = self.linear.unrotation()[self.linear.basis.kept]
        if train.is_sample:
            return np.sqrt(np.diag(unrotation @ self.sandwich(z, train) @ unrotation.T))
        variances = np.diag(unrotation @ np.linalg.solve(cross_product(z, weights), unrotation.T))
        if self.family.is_discrete:
            return np.sqrt(variances)
        return np.sqrt(variances * self.pearson_dispersion(train))

    def span(self, train: Training) -> Floats:
        return Within.of(train, train.predictors.absorbed_levels().codes).z

    def likelihood(self, train: Training) -> Likelihood:
        return replace(super().likelihood(train), absorbed=train.predictors.absorbed_levels().codes)

    def results(self, train: Training) -> object:
        """Return statsmodels' results, for which the model is fitted again with a column for every level."""
        assert self.method is not None
        whole = replace(train, predictors=train.predictors.with_all_columns())
        return self.method.fit(whole, FitControl(frozenset(), 0, True, 1)).results(whole)


def leave_one_out(family: Family, request: AllFolds) -> ShortcutResult | None:
    """Predict each row by least squares on the others, from hat values, with no columns for the factor."""
    rows = request.rows
    splits = request.splits
    probe = request.probe
    is_one_out = splits.one_row_each and splits.trains is None and rows.frequencies is None
    if not (family.is_linear and is_one_out) or request.keep_coefficients or request.keep_fits:
        return None
    codes = rows.predictors.absorbed_levels().codes
    weights = rows.weights_or_ones()
    within = Within.of(rows, codes)
    found = within.least_squares(rows)
    z = within.z
    totals = within.levels.totals[codes]
    if len(within.basis.aliased) and not weights.all():  # a row of weight zero may break the aliasing
        return None
    residual = rows.less_offset() - z @ found.rotated_coef - found.effects[codes]
    left = 1 - weights * (np.einsum("ij,ij->i", z, z) / weights.sum() + 1 / totals)
    errors = residual / np.maximum(left, _SURE)
    size = z.shape[1] + len(found.effects)
    squares = weights @ residual**2
    free = np.count_nonzero(weights) - size
    kept = (squares - weights * residual * errors)[splits.held]
    exact = request.eligible & (left > _SURE)[splits.held]
    if needs_dispersion(family, request.control):
        exact &= kept > _SURE * squares
    request.tick(int(exact.sum()))
    fitted = rows.response.y - residual
    dispersions = kept / (free - (weights > 0)[splits.held])
    probed = []
    if probe is not None:
        out = splits.held[probe.folds, None]
        asked = probe.rows
        hat = z[out[:, 0]] @ z[asked].T / weights.sum() + (codes[out] == codes[asked]) / totals[out]
        moved = fitted[asked] - hat * weights[out] * errors[out]
        probed = [from_mean(family, moved.ravel(), dispersions[probe.folds].repeat(len(asked)))]
    held_out = from_mean(family, (rows.response.y - errors)[splits.held], dispersions)
    training = from_mean(family, fitted, squares / max(free, 1))
    names = _other_columns(rows.predictors).names[1:]
    aliased = tuple(diagnostics.aliasing(within.basis, names))
    return ShortcutResult(
        "hat values", [held_out], exact, [training], np.array([size]), aliased, probed=probed
    )
