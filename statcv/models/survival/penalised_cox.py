"""Ridge, lasso and elastic net for censored times, which penalise Cox's partial likelihood."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Mask
from statcv.base.errors import FitError
from statcv.models.shared.standardised import PenalisedResults, Standardised
from statcv.models.survival import proportional
from statcv.models.survival.baseline import BaselineHazard, cells_of, risk_sets
from statcv.models.survival.common import survival_of
from statcv.models.survival.proportional import OfOneCause, WithBaseline, without_intercept
from statcv.numerics.likelihoods.partial_likelihood import Hazards, PartialLoss
from statcv.numerics.linear.rotation import Searched
from statcv.numerics.solvers.active_set import SparseProblem
from statcv.protocol.capabilities import Equation, FittedPath
from statcv.protocol.method import FitControl
from statcv.protocol.training import Predictors, Training
from statcv.responses.prediction import Prediction

_CERTAIN = 20.0
"""Coefficients that are not penalised have run away if they part two rows' log hazards by more than this."""


class CoxProblem:
    """A penalised partial likelihood. Its columns are always centred, as the baseline is an intercept."""

    def __init__(self, train: Training, free: Mask, l1_ratio: float) -> None:
        self.train = train
        self.columns = Standardised.of(train, free, is_centred=True)
        self.cells = cells_of(train.predictors)
        self.sets = risk_sets(survival_of(train), self.cells)
        if not len(self.sets.events):
            raise FitError("the training rows have no events", "Use folds that share out the events.")
        self.loss = PartialLoss(self.sets, self.columns.share[self.sets.rows])
        self.searched = Searched.of(self.columns.x, self.columns.free, l1_ratio)
        offset = proportional.offset_at_risk(train, self.sets)
        x = self.searched.x[self.sets.rows]
        self.sparse = SparseProblem(self.loss, x, offset, l1_ratio, self.searched.free)

    def _hazards(self, coefficients: Floats) -> Hazards:
        return Hazards(self.loss, self.sparse.x @ coefficients + self.sparse.offset)

    def pull_and_information(self) -> tuple[float, float]:
        """Return the largest gradient and a row's mean information, under an infinite penalty."""
        return self.sparse.pull(self.sparse.at_infinity(1)), float(self.loss.own.sum())

    def solve(self, alphas: Floats, control: FitControl) -> tuple[PenalisedCoxFit, bool, bool]:
        """Return the fit, whether its search converged, and whether what is not penalised is finite."""
        train = self.train
        start = self.sparse.at_infinity(1)
        found, converged = self.sparse.path(alphas, start)
        is_finite = all(np.ptp(each @ self.sparse.x.T) < _CERTAIN for each in (start, *found[alphas == 0]))
        found = found[:, 0]
        jumps = [self._hazards(each).log_jumps() for each in found]
        response = survival_of(train)
        weights = train.weights_or_ones()
        first = BaselineHazard.of(self.cells, response, weights, self.sets, jumps[0])
        columns = train.predictors.columns
        fit = PenalisedCoxFit(
            names=columns.names[int(columns.has_intercept) :],
            centre=self.columns.centre,
            mean_offset=proportional.mean_offset(train),
            slopes=self.searched.restored(found) / self.columns.spread,
            baseline=first,
            later_baselines=tuple(first.with_jumps(each, response.y, weights) for each in jumps[1:]),
            alphas=alphas,
            l1_ratio=self.sparse.l1_ratio,
            free=self.columns.free,
            horizons=np.array(control.horizons),
            is_checked="survival" in control.wanted,
        )
        return fit, converged, is_finite

    def size(self, slopes: Floats, ridge: float) -> float:
        """Return the effective degrees of freedom of a fit, given its slopes on the formula's columns."""
        free = self.columns.free
        standardised = slopes * np.where(np.isfinite(self.columns.spread), self.columns.spread, 0.0)
        if not ridge:
            return float(((slopes != 0) | free).sum())
        x = self.columns.x[self.sets.rows]
        hazards = Hazards(self.loss, x @ standardised + self.sparse.offset)
        used = (
            self.sparse.x[:, ~self.sparse.free] if self.searched.is_rotated else x[:, (slopes != 0) & ~free]
        )
        values = np.linalg.eigvalsh(hazards.information(np.ascontiguousarray(used.T))).clip(0)
        return float(free.sum() + (values / (values + ridge)).sum())


@dataclass(eq=False, kw_only=True)
class PenalisedCoxFit(WithBaseline, OfOneCause, FittedPath):
    """A fitted path, with a row of ``slopes`` and a baseline for each penalty."""

    names: tuple[str, ...]
    centre: Floats
    mean_offset: float
    slopes: Floats
    later_baselines: tuple[BaselineHazard, ...] = ()
    alphas: Floats
    l1_ratio: float
    free: Mask | None = None
    """The columns that are not penalised. Only what needs the training rows needs this."""

    legend = proportional.LEGEND

    def log_hazards(self, rows: Predictors) -> Floats:
        eta = self.slopes @ (without_intercept(rows) - self.centre).T - self.mean_offset
        if rows.offset is None:
            return eta
        return eta + rows.offset

    def predict_path(self, new: Predictors) -> list[Prediction]:
        strata, doubts = self._strata_of(new)
        predictions = []
        for eta, baseline in zip(self.log_hazards(new), (self.baseline, *self.later_baselines), strict=True):
            survival = baseline.survival(eta, strata, self.horizons)
            predictions.append(Prediction(risk=eta + baseline.levels[strata], survival=survival))
        return [predictions[0].with_diagnostics(*doubts), *predictions[1:]]

    def path_df(self, train: Training) -> Floats:
        assert self.free is not None
        problem = CoxProblem(train, self.free, self.l1_ratio)
        ridges = self.alphas * (1 - self.l1_ratio)
        return np.array([problem.size(*pair) for pair in zip(self.slopes, ridges, strict=True)])

    def coefficients(self) -> pd.Series:
        return pd.Series(self.slopes[0] + 0.0, self.names)  # Adding zero turns -0.0 into 0.0.

    def equation(self, times: Floats) -> Equation:
        linear = proportional.with_constant(self.coefficients(), self.centre, self.mean_offset)
        return proportional.survival_equation(linear, self.baseline, times)

    def results(self, train: Training) -> PenalisedResults:
        baseline = self.baseline.table(train.predictors)
        return PenalisedResults(float(self.alphas[0]), self.l1_ratio, self.coefficients(), baseline)
