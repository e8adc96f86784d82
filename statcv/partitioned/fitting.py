"""Every fold's fit from sums: least squares from one pass, and GLMs from one pass for each Newton step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, blocks
from statcv.base.errors import FitError
from statcv.base.notes import Diagnostic
from statcv.formula.design.encoder import Encoder
from statcv.models.glm.penalised import ElasticNet
from statcv.models.shared import diagnostics
from statcv.models.shared.likelihood import doubts_about
from statcv.models.shared.means import from_linear_predictor
from statcv.models.shared.rotated import RotatedDesign
from statcv.models.shared.standardised import PenalisedResults
from statcv.numerics import newton
from statcv.numerics.families import Family
from statcv.numerics.likelihoods.glm import GlmObjective, row_likelihood
from statcv.numerics.linear.basis import Basis, cross_product, orthonormalise
from statcv.partitioned.blocks import RowBlock
from statcv.partitioned.designs import BlockDesign
from statcv.partitioned.sums import Moments, Sums
from statcv.partitioned.unavailable import refusal
from statcv.protocol.capabilities import FittedPath
from statcv.protocol.method import Method
from statcv.protocol.training import Predictors, Training
from statcv.responses.numbers import Numeric
from statcv.responses.prediction import Prediction

_REFINEMENTS = 4


def cross_products(key: Any, reader: BlockDesign, encoders: Mapping[int, Encoder], block: RowBlock) -> Sums:
    """Return, for each encoder, the moments by fold of the design's columns, the response and the offset."""
    found = {}
    for owner, encoder in encoders.items():
        frame, rows = reader.on(block, encoder)
        offset = np.zeros(len(rows)) if rows.offset is None else rows.offset
        columns = np.column_stack([rows.matrix(), frame.modelled_response.y, offset])
        found[owner] = Moments.by_fold(columns, frame.weights, block.held)
    return {key: found}


def likelihood_sums(
    key: Any,
    reader: BlockDesign,
    family: Family,
    asked: Sequence[tuple[Encoder, Mapping[int, tuple[Basis, list[Floats]]]]],
    block: RowBlock,
) -> Sums:
    """At each of the coefficients asked for: half the deviance, its derivatives, and Pearson's statistic."""
    found: Sums = {}
    for encoder, by_fold in asked:
        frame, encoded = reader.on(block, encoder)
        weights = np.ones(len(encoded)) if frame.weights is None else frame.weights
        x = encoded.matrix()
        y = frame.modelled_response.y.astype(float)
        offset = encoded.offset
        for part, (fold, (basis, points)) in product(blocks(len(x), x.shape[1] + 2), by_fold.items()):
            rows = part.start + np.flatnonzero((block.fold[part] != fold) & (weights[part] > 0))
            if not len(rows):
                continue
            z = basis.rotate(x.take(rows, axis=0))
            w = weights[rows]
            for point in points:
                sums = _at_point(family, z, y[rows], w, z @ point + (0.0 if offset is None else offset[rows]))
                found[fold, point.tobytes()] = found.get((fold, point.tobytes()), 0.0) + sums
    return {key: found}


def _at_point(family: Family, z: Floats, y: Floats, weights: Floats, eta: Floats) -> Floats:
    rows = row_likelihood(family, y)
    score, information = rows.score_and_information(eta)
    pearson = 0.0 if family.is_discrete else family.dispersion(y, family.mean(eta), weights, 1)
    gradient = -(weights * score) @ z
    hessian = cross_product(z, weights * information)
    return np.concatenate([[weights @ rows.loss(eta), pearson], gradient, hessian.ravel()])


def score_products(reader: BlockDesign, encoder: Encoder, fit: LinearFit, block: RowBlock) -> Sums:
    """The cross products of the rows' weighted scores at a fit, which a sandwich covariance needs."""
    frame, rows = reader.on(block, encoder)
    z = fit.basis.rotate(rows.matrix())
    eta = z @ fit.rotated_coef[:, 0] + (0.0 if rows.offset is None else rows.offset)
    score = row_likelihood(fit.family, frame.modelled_response.y.astype(float)).score(eta)
    return {"scores": cross_product(z, (frame.weights * score) ** 2)}


class _Unknown(Exception):
    """The likelihood is wanted at coefficients, ``args[0]``, that no pass has visited yet."""


class _Remembered(GlmObjective):
    """A likelihood that answers from the passes so far, plus a ridge ``penalty`` on each coefficient.

    The usual search is run on it from the start after every pass, and gets one step further each time. So
    all the folds and models advance together, by the very steps that they would take in memory.
    """

    known: dict[bytes, Floats]
    penalty: Floats
    pearson: float
    hessian: Floats

    def _at(self, point: Floats) -> Floats:
        if point.tobytes() not in self.known:
            raise _Unknown(point)
        return self.known[point.tobytes()]

    def value(self, rotated_coef: Floats) -> float:
        return float(self._at(rotated_coef)[0] + self.penalty @ rotated_coef**2 / 2)

    def derivatives(self, rotated_coef: Floats) -> tuple[Floats, Floats]:
        means = self._at(rotated_coef)
        p = len(rotated_coef)
        self.pearson = means[1]
        self.hessian = means[2 + p :].reshape(p, p)
        return means[2 : 2 + p] + self.penalty * rotated_coef, self.hessian + np.diag(self.penalty)


@dataclass(frozen=True, eq=False)
class SummedSolution:
    """One fit from sums. ``information`` and ``pearson`` are totals.

    For least squares the information is only its diagonal.
    """

    rotated_coef: Floats
    df: float
    information: Floats
    pearson: float
    diagnostics: tuple[Diagnostic, ...] = ()


@dataclass(eq=False)
class LinearFit(FittedPath):
    """A fit from sums. Its coefficients have a column for each of a ridge's ``alphas``, or else just one."""

    family: Family
    names: tuple[str, ...]
    basis: Basis
    rotated_coef: Floats
    dispersions: Floats
    alphas: Floats | None
    diagnostics: tuple[Diagnostic, ...]

    results_hold_rows = True

    def predict_path(self, new: Predictors) -> list[Prediction]:
        x = new.matrix()
        etas = self.rotated_coef.T @ self.basis.rotate(x).T + (0.0 if new.offset is None else new.offset)
        first, *others = map(from_linear_predictor, [self.family] * len(etas), etas, self.dispersions)
        return [first.with_diagnostics(*diagnostics.unidentified(self.basis, x)), *others]

    def only(self, place: int) -> LinearFit:
        alphas = None if self.alphas is None else self.alphas[[place]]
        coefficients = self.rotated_coef[:, [place]]
        dispersions = self.dispersions[[place]]
        return replace(self, rotated_coef=coefficients, dispersions=dispersions, alphas=alphas)

    def coefficients(self) -> pd.Series:
        return pd.Series(self.basis.coefficients(self.rotated_coef[:, 0]) + 0.0, self.names)

    def results(self, train: Training | None = None) -> object:
        if self.alphas is None:
            raise refusal("a statsmodels fit, which holds its rows,", "Use .coefficients.")
        return PenalisedResults(float(self.alphas[0]), 0.0, self.coefficients())


@dataclass(frozen=True, eq=False)
class _FewRows:
    """The predictors of the few rows that stand for a training set."""

    columns: Encoder
    x: Floats
    offset: Floats

    def __len__(self) -> int:
        return len(self.x)

    def matrix(self) -> Floats:
        return self.x.copy()


class SummedProblem:
    """One model on one training set, which is known by its ``moments`` and by what passes tell of it."""

    def __init__(self, method: Method, encoder: Encoder, moments: Moments, can_separate: bool) -> None:
        assert method.family is not None
        self.family = method.family
        self.encoder = encoder
        self.moments = moments
        rows = moments.as_rows()
        x = rows[:, :-2]
        self.y = rows[:, -2]
        self.offset = rows[:, -1]
        if not np.isfinite(rows).all():
            raise FitError("a column's values are too large or small to be squared", "Rescale it.")
        if self.family.name == "binomial" and moments.mean[-2] in (0, 1):
            raise FitError("its training rows are all of one class", "Use other folds.")
        self.can_separate = can_separate
        self.alphas = None
        if isinstance(method, ElasticNet):
            few: Any = _FewRows(encoder, x, self.offset)
            standard, centre, spread = method.problem(Training(few, Numeric("", self.y), None, None, None))
            self.basis = _ridge_basis(standard.x, centre, spread, encoder.has_intercept)
            self.alphas = method.alphas
            self.scaling = (centre, spread)
        else:
            self.basis, _ = orthonormalise(x, None, encoder.has_intercept)
        centred = moments.as_rows(less=np.append(self.basis.centre, [0, 0]))[:, :-2]
        self.z = replace(self.basis, centre=np.zeros(x.shape[1])).rotate(centred)
        self.known: dict[bytes, Floats] = {}
        self.solutions: dict[int, SummedSolution] = {}

    def advance(self) -> list[Floats]:
        """Solve what can be solved, and return the coefficients at which the rest needs the likelihood."""
        wanted = {}
        for place, alpha in enumerate([0.0] if self.alphas is None else self.alphas):
            if place not in self.solutions:
                try:
                    self.solutions[place] = self._solve(alpha)
                except _Unknown as unknown:
                    wanted[unknown.args[0].tobytes()] = unknown.args[0]
        return list(wanted.values())

    def _solve(self, alpha: float) -> SummedSolution:
        penalty = alpha * (np.arange(self.z.shape[1]) >= self.encoder.has_intercept)
        if self.family.is_linear:
            return self._least_squares(penalty)
        return self._by_newton(penalty)

    def _least_squares(self, penalty: Floats) -> SummedSolution:
        """The columns are orthogonal but for rounding, which the steps after the first mend."""
        z = self.z
        target = self.y - self.offset
        weight = self.moments.weight
        squares = (z * z).mean(axis=0)
        found = np.zeros(len(penalty))
        for _ in range(_REFINEMENTS):
            found = found + ((target - z @ found) @ z / len(z) - penalty * found) / (squares + penalty)
        df = np.sum(squares / (squares + penalty))
        pearson = np.mean((target - z @ found) ** 2)
        return SummedSolution(found, float(df), weight * squares, weight * float(pearson))

    def _by_newton(self, penalty: Floats) -> SummedSolution:
        likelihood = _Remembered(self.family, self.z, self.y, None, self.offset)
        weight = self.moments.weight
        likelihood.known = self.known
        likelihood.penalty = penalty
        likelihood.has_boundary &= self.family.link != "log" or self.family.name == "binomial"
        if self.alphas is None:
            likelihood.can_separate = self.can_separate
            optimum = newton.find_maximum(likelihood)
        else:
            start = np.zeros(len(penalty))
            start[: self.encoder.has_intercept] = likelihood.null - self.offset.mean()
            optimum = newton.maximise(likelihood, start)
        doubts = doubts_about(optimum, likelihood, [RotatedDesign(self.encoder, self.basis, self.z)])
        hessian = likelihood.hessian
        df = float(len(penalty))
        if penalty.any():
            df = float(np.trace(np.linalg.solve(hessian + np.diag(penalty), hessian)))
        return SummedSolution(optimum.parameters, df, weight * hessian, weight * likelihood.pearson, doubts)

    def dispersion(self, solution: SummedSolution) -> float:
        free = self.moments.count - solution.df
        if self.family.is_discrete:
            return 1.0
        if free > 0:
            return solution.pearson / free
        return np.nan

    def solved(self) -> list[SummedSolution]:
        return [self.solutions[place] for place in sorted(self.solutions)]

    def fit(self, with_dispersion: bool) -> LinearFit:
        solutions = self.solved()
        names = self.encoder.names
        if with_dispersion and self.moments.count <= max(solution.df for solution in solutions):
            raise FitError("no degrees of freedom are left to estimate the dispersion, which log_score needs")
        said = [*diagnostics.aliasing(self.basis, names), *(d for s in solutions for d in s.diagnostics)]
        return LinearFit(
            self.family,
            names,
            self.basis,
            np.column_stack([solution.rotated_coef for solution in solutions]),
            np.array([self.dispersion(solution) for solution in solutions]),
            self.alphas,
            tuple(dict.fromkeys(said)),
        )

    def standard_errors(self, score_products: Floats | None) -> pd.Series:
        """An unpenalised fit's standard errors. With ``score_products`` they are a sandwich's."""
        solution = self.solutions[0]
        change = self.basis.coefficients(np.eye(len(self.basis.kept)))
        information = np.diag(solution.information) if self.family.is_linear else solution.information
        inverse = np.linalg.pinv(information, 0)
        if score_products is None:
            covariance = inverse * self.dispersion(solution)
        else:
            n = self.moments.count
            covariance = inverse @ score_products @ inverse * n / (n - 1)
        variances = (change @ covariance * change).sum(axis=1)
        return pd.Series(np.sqrt(variances), self.encoder.names).dropna()


def _ridge_basis(x: Floats, centre: Floats, spread: Floats, has_intercept: bool) -> Basis:
    """The principal axes of the standardised columns ``x``, along which the penalty is the same."""
    from scipy.linalg import block_diag

    _, sizes, axes = np.linalg.svd(x, full_matrices=False)
    step = axes[sizes > 1e-12 * sizes.max(initial=0.0)].T / spread[:, None]
    if has_intercept:
        step = block_diag(1.0, step)
        centre = np.append(0.0, centre)
    p = len(centre)
    return Basis(centre, np.arange(p), np.arange(0), (step,), np.empty((p, 0)), np.ones(p), np.nan)
