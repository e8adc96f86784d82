"""The fit of a Cox model of one cause, with a baseline hazard for each stratum."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Floats
from statcv.base.notes import Diagnostic
from statcv.models.shared import diagnostics
from statcv.models.shared.estimates import Estimates
from statcv.models.shared.likelihood import maximum_likelihood
from statcv.models.shared.results import LikelihoodResults
from statcv.models.shared.rotated import RotatedDesign
from statcv.models.survival import proportional
from statcv.models.survival.baseline import BaselineHazard, cells_of, risk_sets
from statcv.models.survival.common import MONOTONE, NO_EVENTS, SurvivalFit, survival_of
from statcv.models.survival.proportional import OfOneCause, WithBaseline, without_intercept
from statcv.numerics.likelihoods.partial_likelihood import PartialLikelihood
from statcv.numerics.likelihoods.risk_sets import RiskSets
from statcv.numerics.linear.basis import Basis, orthonormalise
from statcv.protocol.capabilities import Equation, Likelihood
from statcv.protocol.method import FitControl
from statcv.protocol.training import Predictors, Training
from statcv.responses.prediction import Prediction


def fit_cox(train: Training, control: FitControl) -> CoxFit:
    """Maximise the partial likelihood of some rows."""
    response = survival_of(train)
    weights = train.weights_or_ones()
    columns = train.predictors.columns
    cells = cells_of(train.predictors)
    sets = risk_sets(response, cells)
    x = without_intercept(train.predictors)
    centre = weights @ x / weights.sum()
    x = x.take(sets.rows, axis=0)
    basis, means = _basis_within_strata(x, weights[sets.rows], sets)
    z = np.asfortranarray(basis.rotate(x - centre))
    del x  # The search needs its memory.
    design = RotatedDesign(columns, basis, z, skipped=int(columns.has_intercept), if_separated=MONOTONE)
    if len(sets.events):
        objective = _objective(z, train, sets)
        estimates = maximum_likelihood(objective, [design], control.start)
        log_jumps = objective.at(estimates.vector).log_jumps()
    else:
        estimates = Estimates((design.predictor(np.zeros(0)),), doubts=(NO_EVENTS,))
        log_jumps = np.zeros(0)
    baseline = BaselineHazard.of(cells, response, weights, sets, log_jumps)
    anchors = None
    if len(sets.events) and len(basis.aliased):
        anchors = np.tile(centre, (len(baseline.last), 1))
        anchors[sets.strata[sets.starts]] = means
    return CoxFit(
        estimates,
        centre=centre,
        mean_offset=proportional.mean_offset(train),
        anchors=anchors,
        baseline=baseline,
        horizons=np.array(control.horizons),
        is_checked="survival" in control.wanted,
    )


def _basis_within_strata(x: Floats, weights: Floats, sets: RiskSets) -> tuple[Basis, Floats]:
    """Return the basis of the rows at risk, ``x``, about the means of their strata, and those means.

    Only differences within a stratum count, so a column that is constant in each is aliased.
    """
    if not len(x):
        return orthonormalise(np.zeros((1, x.shape[1])), None, False)[0], x
    first = x[sets.starts]
    within = x - first[sets.block]  # This is exactly zero where a column is constant.
    totals = np.add.reduceat(weights, sets.starts)[:, None]
    means = np.add.reduceat(within * weights[:, None], sets.starts) / totals
    within -= means[sets.block]
    return orthonormalise(within, weights, False)[0], first + means


def _objective(z: Floats, train: Training, sets: RiskSets) -> PartialLikelihood:
    """Return the partial likelihood, given the orthonormal columns ``z`` of the rows at risk."""
    offset = proportional.offset_at_risk(train, sets)
    return PartialLikelihood(sets, z, train.weights_or_ones()[sets.rows], offset)


@dataclass(eq=False, kw_only=True)
class CoxFit(WithBaseline, OfOneCause, SurvivalFit):
    """A fitted Cox model. Its linear predictor is zero at the ``centre`` and the ``mean_offset``."""

    centre: Floats
    mean_offset: float
    anchors: Floats | None
    """If any column is aliased, the mean training row of each stratum, against which new rows are checked."""

    legend = proportional.LEGEND

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.event_count:  # Every column is then aliased, which is not worth saying.
            self.diagnostics = self.estimates.doubts

    @property
    def event_count(self) -> int:
        return len(self.baseline.event_times)

    def log_hazard(self, x: Floats, offset: Floats | None) -> Floats:
        """Return the linear predictor of the rows of a design without its intercept."""
        return self.linear.at(x - self.centre, offset) - self.mean_offset

    def log_hazards(self, rows: Predictors) -> Floats:
        return self.log_hazard(without_intercept(rows), rows.offset)[None]

    def unidentified(self, x: Floats, strata: Codes) -> list[Diagnostic]:
        """Return a diagnostic on the rows whose prediction depends on a column that is aliased."""
        if self.anchors is None:
            return []
        return diagnostics.unidentified(self.linear.basis, x - self.anchors[strata])

    def predict(self, new: Predictors) -> Prediction:
        x = without_intercept(new)
        strata, doubts = self._strata_of(new)
        eta = self.log_hazard(x, new.offset)
        return Prediction(
            risk=eta + self.baseline.levels[strata],
            survival=self.baseline.survival(eta, strata, self.horizons),
            diagnostics=(*doubts, *self.unidentified(x, strata)),
        )

    def equation(self, times: Floats) -> Equation:
        linear = proportional.with_constant(self.coefficients(), self.centre, self.mean_offset)
        return proportional.survival_equation(linear, self.baseline, times)

    def _rotated(self, train: Training) -> Floats:
        return self.linear.basis.rotate(without_intercept(train.predictors) - self.centre)

    def span(self, train: Training) -> Floats:
        z = self._rotated(train)
        return np.column_stack([np.ones(len(z)), z])

    def objective(self, train: Training) -> PartialLikelihood:
        sets = risk_sets(survival_of(train), cells_of(train.predictors))
        return _objective(self._rotated(train)[sets.rows], train, sets)

    def likelihood(self, train: Training) -> Likelihood:
        by_row = np.zeros(len(train.predictors))
        if self.event_count:
            rows, terms = self.objective(train).by_event(self.estimates.vector)
            by_row[rows] = terms
        return Likelihood(
            by_row=by_row,
            parameters=self.linear.rotated_coef.size,
            is_regular=self.estimates.is_regular,
            events=max(self.event_count, 1),
            strata=pd.factorize(cells_of(train.predictors))[0],
        )

    def own_results(self, train: Training) -> LikelihoodResults:
        return replace(super().own_results(train), baseline=self.baseline.table(train.predictors))
