"""An additive model fitted to one training set: its predictions and results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Mask
from statcv.base.notes import Diagnostic
from statcv.models.shared import diagnostics
from statcv.models.shared.likelihood import glm_objective
from statcv.models.shared.means import from_linear_predictor
from statcv.models.structured import intercepts
from statcv.models.structured.averaged import AveragedDistribution
from statcv.models.structured.intercepts import Intercepts
from statcv.models.structured.random_terms import groups_of
from statcv.models.structured.smooths import Smooth
from statcv.numerics.families import Family
from statcv.numerics.likelihoods.averaged import averaged_linear_predictor
from statcv.numerics.likelihoods.glm import row_likelihood
from statcv.numerics.linear.basis import Basis, cross_product
from statcv.numerics.linear.sandwich import sandwich
from statcv.numerics.solvers.ridged import RidgedFit, inverted
from statcv.numerics.solvers.ridged_clusters import RidgedClusters
from statcv.protocol.method import Fitted
from statcv.protocol.training import Predictors, Training
from statcv.render.content import Table
from statcv.render.smooths import AdditiveResults, Axis, SmoothCurve, SmoothSurface, edf_table, variance_table
from statcv.responses.prediction import Prediction

_POINTS_DRAWN = 200
_POINTS_ACROSS = 40
_TOO_FAR = 0.1
"""A surface is not shown further than this share of its width from the training rows."""


class Copy(NamedTuple):
    """A smooth at one level of its ``by``, with its places among the free columns and among the curves."""

    smooth: Smooth
    level: object
    lines: range
    curves: slice


def copies_of(smooths: Sequence[Smooth], plain_count: int) -> Iterator[Copy]:
    line = plain_count
    curve = 0
    for smooth in smooths:
        for level in smooth.levels:
            lines = range(line, line + smooth.free)
            curves = slice(curve, curve + len(smooth.penalties))
            yield Copy(smooth, level, lines, curves)
            line = lines.stop
            curve = curves.stop


def columns_of(smooths: Sequence[Smooth], rows: Predictors) -> tuple[Floats, Floats]:
    """Return the free columns, and a matrix that has room for them and then holds the curves."""
    plain_count = len(rows.columns.names)
    copies = list(copies_of(smooths, plain_count))
    free_count = plain_count + sum(len(copy.lines) for copy in copies)
    curve_count = sum(len(copy.smooth.penalties) for copy in copies)
    free = np.empty((len(rows), free_count))
    z = np.empty((len(rows), free_count + curve_count))
    free[:, :plain_count] = rows.matrix()
    matrices = (matrix for smooth in smooths for matrix in smooth.columns(rows))
    for matrix, copy in zip(matrices, copies, strict=True):
        free[:, copy.lines] = matrix[:, : copy.smooth.free]
        z[:, free_count:][:, copy.curves] = matrix[:, copy.smooth.free :]
    return free, z


def with_expected_information(
    family: Family, z: Floats, train: Training, coef: Floats, ridges: Floats
) -> RidgedFit:
    """Return a fit with the inverse of the expected information, per unit of weight and dispersion.

    ``coef`` and ``ridges`` end with those of any random intercepts, in the order of `intercepts.by_size`.
    """
    rows = train.predictors
    parts = intercepts.by_size(rows)
    objective = glm_objective(family, intercepts.with_indicators(z, rows, parts[:-1]), train)
    if parts:
        problem = RidgedClusters(objective, groups_of(rows, parts[-1]).codes, 0)
        return problem.expanded(coef, ridges, objective.rows.information(problem.eta(coef)))
    hessian = cross_product(z, objective.share * objective.rows.information(objective.eta(coef)))
    return RidgedFit(coef, ridges, np.nan, hessian, *inverted(hessian, ridges))


@dataclass(eq=False, kw_only=True)
class AdditiveFit(Fitted):
    """A fitted additive model.

    Its columns are of two sorts. The free ones are the plain terms' and then the smooths' straight lines,
    and are fitted in an orthonormal ``basis``. The rest are the smooths' curves, divided by their ``sizes``.
    """

    family: Family
    names: tuple[str, ...]
    """The names of the plain terms' columns."""
    smooths: Sequence[Smooth]
    basis: Basis
    sizes: Floats
    coef: Floats
    ridges: Floats
    """The penalty on each coefficient."""
    edf: pd.Series
    """The effective degrees of freedom of each smooth."""
    total_df: float
    dispersion: float = 1.0
    random: tuple[Intercepts, ...] = ()

    def __post_init__(self) -> None:
        self.allows_for_clusters = bool(self.random)

    def _design(self, rows: Predictors) -> tuple[Floats, list[Diagnostic]]:
        """Return the columns that ``coef`` belongs to, and a diagnostic on the rows they do not identify."""
        free, z = columns_of(self.smooths, rows)
        z = z[:, len(self.basis.aliased) :]
        rank = len(self.basis.kept)
        z[:, :rank] = self.basis.rotate(free)
        z[:, rank:] /= self.sizes
        return z, diagnostics.unidentified(self.basis, free)

    def _eta(self, z: Floats, rows: Predictors) -> Floats:
        eta = z @ self.coef + intercepts.effects(self.random, rows)[0]
        if rows.offset is None:
            return eta
        return eta + rows.offset

    def pearson_dispersion(self, z: Floats, train: Training) -> float:
        """Return Pearson's estimate of the dispersion, given the training rows' columns ``z``."""
        mean = self.family.mean(self._eta(z, train.predictors))
        return self.family.dispersion(train.response.y, mean, train.weights, train.count - self.total_df)

    def prepare_log_score(self, train: Training) -> bool:
        if not self.family.is_discrete:
            self.dispersion = self.pearson_dispersion(self._design(train.predictors)[0], train)
        return True

    def predict(self, new: Predictors) -> Prediction:
        z, unidentified = self._design(new)
        eta = self._eta(z, new)
        _, of_known, of_new = intercepts.effects(self.random, new)
        averaged = averaged_linear_predictor(self.family, eta, of_new)
        prediction = from_linear_predictor(self.family, averaged, self.dispersion).with_diagnostics(
            *unidentified
        )
        if self.random and self.family.is_linear:
            prediction = replace(prediction, effect_variance=of_new)
        if self.random and (self.family.is_linear or self.family.is_discrete):
            mean = self.family.mean(averaged)
            spread = AveragedDistribution(
                self.family, mean, self.dispersion, eta, of_known + of_new, averaged
            )
            prediction = replace(prediction, distribution=spread)
        return prediction

    def df(self, train: Training) -> float:
        """As for a mixed model, a random term counts as its one variance."""
        if not self.random:
            return self.total_df
        plain = np.count_nonzero(self.basis.kept < len(self.names))
        return float(plain + self.edf.sum() + len(self.random))

    def coefficients(self) -> pd.Series:
        """Return the coefficients of the plain terms."""
        of_free = self.basis.coefficients(self.coef[: len(self.basis.kept)])
        return pd.Series(of_free[: len(self.names)], self.names)

    def summary_tables(self, results: object) -> tuple[Table, ...]:
        assert isinstance(results, AdditiveResults)
        tables = [edf_table(self.edf)] if len(self.edf) else []
        return (*tables, *([] if results.variances is None else [variance_table(results.variances)]))

    def _covariance(self, z: Floats, train: Training, dispersion: float) -> Floats:
        """Return the Bayesian covariance of ``coef``, which under sampling weights is partly a sandwich's."""
        objective = glm_objective(self.family, z, train)
        coef = np.concatenate([self.coef, *(term.modes for term in self.random)])
        ridges = np.concatenate(
            [self.ridges, *(np.full(len(term.modes), term.ridge) for term in self.random)]
        )
        count = len(self.coef)
        inverse = with_expected_information(self.family, z, train, coef, ridges).inverse[:count, :count]
        covariance = inverse * dispersion / objective.total_weight
        if not train.is_sample:
            return covariance
        if self.random:  # A sandwich would need the chances of sampling at each level of the clusters.
            return np.full_like(covariance, np.nan)
        # As in mgcv, the penalty's part of the covariance stays, to allow for the bias of smoothing.
        score = row_likelihood(self.family, objective.y).score(self._eta(z, train.predictors))
        of_scores = sandwich(inverse, z * score[:, None], objective.share, train.frequencies)
        return covariance * self.ridges @ inverse + of_scores

    def _drawn(
        self, copy: Copy, rows: Predictors, unrotation: Floats, covariance: Floats
    ) -> SmoothCurve | SmoothSurface:
        """Return one copy of a smooth over the range of the training ``rows``, with its standard error."""
        smooth = copy.smooth
        axes = smooth.term.axes(rows)
        points, is_near = _grid(axes, smooth.term.x(rows))
        rank = len(self.basis.kept)
        basis = smooth.basis(points)
        lines = basis[:, : smooth.free] @ unrotation[copy.lines]
        at = np.hstack([lines, basis[:, smooth.free :] / self.sizes[copy.curves]])
        used = np.r_[:rank, rank + copy.curves.start : rank + copy.curves.stop]
        se = np.sqrt(np.einsum("ij,ij->i", at @ covariance[np.ix_(used, used)], at).clip(0))
        groups = rows.groups(smooth.term.part)
        names = (
            smooth.name,
            smooth.label(copy.level),
            "" if groups is None else f"{groups.name} = {copy.level}",
        )
        effect = at @ self.coef[used]
        if len(axes) == 1:
            return SmoothCurve(*names, axes[0], effect, se)
        effect, se = np.where(is_near, [effect, se], np.nan).reshape(2, _POINTS_ACROSS, _POINTS_ACROSS)
        return SmoothSurface(*names, tuple(axes), effect, se)

    def results(self, train: Training) -> AdditiveResults:
        rows = train.predictors
        z = self._design(rows)[0]
        rank = len(self.basis.kept)
        dispersion = 1.0 if self.family.is_discrete else self.pearson_dispersion(z, train)
        covariance = self._covariance(z, train, dispersion)
        unrotation = np.nan_to_num(
            self.basis.coefficients(np.eye(rank))
        )  # An aliased line is in another term.
        curves = [
            self._drawn(copy, rows, unrotation, covariance)
            for copy in copies_of(self.smooths, len(self.names))
        ]
        plain = unrotation[: len(self.names)]
        params = self.coefficients().dropna()
        errors = pd.Series(np.sqrt(np.diag(plain @ covariance[:rank, :rank] @ plain.T)), self.names)
        variances = modes = None
        if self.random:
            variances = pd.Series({term.part.name: term.variance for term in self.random}, name="variance")
            modes = {}
            for term in self.random:
                groups = groups_of(rows, term.part)
                index = pd.Index(groups.levels, name=groups.name)
                modes[groups.name] = pd.DataFrame({"Intercept": term.modes}, index)
        return AdditiveResults(
            params,
            errors[params.index],
            self.edf,
            dispersion,
            self.family.link,
            tuple(curves),
            variances,
            modes,
        )


def _grid(axes: Sequence[Axis], x: Floats) -> tuple[Floats, Mask]:
    """Return the points at which a smooth is drawn, and which are near some training values ``x``.

    They cover its first two columns. Any others are at their medians.
    """
    from scipy.spatial import KDTree

    if len(axes) == 1:
        return np.linspace(axes[0].low, axes[0].high, _POINTS_DRAWN)[:, None], np.ones(
            _POINTS_DRAWN, dtype=bool
        )
    low, high = np.array([(axis.low, axis.high) for axis in axes[:2]]).T
    shares = np.indices((_POINTS_ACROSS, _POINTS_ACROSS)).reshape(2, -1).T / (_POINTS_ACROSS - 1)
    points = np.tile(np.median(x, axis=0), (len(shares), 1))
    points[:, :2] = low + shares * (high - low)
    seen = (x[:, :2] - low) / (high - low)
    distances, _ = KDTree(np.where((seen < 0) | (seen > 1), seen % 1, seen)).query(shares)
    return points, distances <= _TOO_FAR
