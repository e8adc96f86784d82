"""Cox's proportional hazards model, with Efron's treatment of ties and a baseline hazard for each stratum."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Floats
from statcv.base.errors import FitError, StatcvError
from statcv.base.notes import Diagnostic, Note
from statcv.formula.model import formula_model
from statcv.models.shared import diagnostics
from statcv.models.shared.estimates import Estimates
from statcv.models.shared.likelihood import maximum_likelihood
from statcv.models.shared.results import LikelihoodResults
from statcv.models.shared.rotated import RotatedDesign
from statcv.models.survival.baseline import BaselineHazard, cells_of, strata_among
from statcv.models.survival.common import MONOTONE, NO_EVENTS, SurvivalFit, survival_of
from statcv.numerics.families import Family
from statcv.numerics.likelihoods.partial_likelihood import PartialLikelihood, RiskSets
from statcv.numerics.linear.basis import Basis, orthonormalise
from statcv.numerics.times import SAME_TIME
from statcv.protocol.capabilities import Likelihood
from statcv.protocol.method import FitControl, Method
from statcv.protocol.model import Model
from statcv.protocol.training import Predictors, Training
from statcv.responses.prediction import SURVIVAL, Prediction
from statcv.responses.response import Response

COX = Family("cox", "log")
_STRATIFIED = Note(
    "The risk score includes the level of its stratum's baseline hazard, so that the C index ranks the same "
    "pairs for every model. R's concordance counts only pairs within a stratum, as .by() of the strata does.",
    code="stratified_risk",
)
_NEW_COMBINATION = Diagnostic(
    "{rows} in {folds} had a combination of strata that the training rows lack. Such a row gets the average "
    "of their baseline hazards.",
    code="new_stratum",
)
_PAST_FOLLOW_UP = Diagnostic(
    "For {rows} in {folds}, the horizon is past the follow-up of the training rows in the same stratum. "
    "As in R, survival is held at its last value there, and is scored as such.",
    code="past_follow_up",
)


@dataclass(frozen=True, eq=False)
class Cox(Method):
    """Cox's proportional hazards model, fitted by its partial likelihood."""

    responses = frozenset({"survival"})
    accepts = frozenset({"weights", "offset", "strata"})
    has_likelihood = True
    starts_from_full_fit = True

    ratio = "hazard ratio"

    def title(self, response: Response) -> str:
        return "Cox"

    def predicts(self, response: Response) -> frozenset[str]:
        return SURVIVAL

    def check(self, rows: Training) -> list[Note]:
        parts = rows.predictors.columns.parts("strata")
        if any(part.options for part in parts):
            raise StatcvError("strata() takes no options. Give it only columns, as in strata(a, b).")
        if parts:
            return [_STRATIFIED]
        return []

    def fit(self, train: Training, control: FitControl) -> CoxFit:
        response = survival_of(train)
        weights = train.weights_or_ones()
        columns = train.predictors.columns
        cells = cells_of(train.predictors)
        known_cells = np.sort(pd.unique(cells))
        sets = RiskSets(response.y, response.event, strata_among(known_cells, cells))
        x = _matrix(train.predictors)
        centre = weights @ x / weights.sum()
        x = x.take(sets.rows, axis=0)
        basis, means = _basis_within_strata(x, weights[sets.rows], sets)
        z = np.asfortranarray(basis.rotate(x - centre))
        del x  # The search needs its memory.
        design = RotatedDesign(columns, basis, z, skipped=int(columns.has_intercept), if_separated=MONOTONE)
        anchors = None
        if len(sets.events):
            objective = _objective(z, train, sets)
            estimates = maximum_likelihood(objective, [design], control.start)
            log_jumps = objective.log_jumps(estimates.vector)
            if len(basis.aliased):
                anchors = np.tile(centre, (len(known_cells) + 1, 1))
                anchors[sets.strata[sets.starts]] = means
        else:
            estimates = Estimates((design.predictor(np.zeros(0)),), doubts=(NO_EVENTS,))
            log_jumps = np.zeros(0)
        return CoxFit(
            estimates,
            centre=centre,
            mean_offset=_mean_offset(train),
            anchors=anchors,
            baseline=BaselineHazard.of(cells, response, weights, sets, log_jumps),
            horizons=np.array(control.horizons),
            is_checked="survival" in control.wanted,
        )


def _matrix(rows: Predictors) -> Floats:
    """Return the design without its intercept, for which the baseline hazard stands."""
    return rows.matrix()[:, int(rows.columns.has_intercept) :]


def _mean_offset(train: Training) -> float:
    offset = train.predictors.offset
    if offset is None:
        return 0.0
    return float(np.average(offset, weights=train.weights))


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
    offset: Floats | float = 0.0
    if train.predictors.offset is not None:
        offset = train.predictors.offset[sets.rows] - _mean_offset(train)
    return PartialLikelihood(sets, z, train.weights_or_ones()[sets.rows], offset)


@dataclass(eq=False, kw_only=True)
class CoxFit(SurvivalFit):
    """A fitted Cox model. Its linear predictor is zero at the ``centre`` and the ``mean_offset``."""

    centre: Floats
    mean_offset: float
    anchors: Floats | None
    """If any column is aliased, the mean training row of each stratum, against which new rows are checked."""
    baseline: BaselineHazard
    refuses_unknown: bool = False
    """Whether to refuse a time past a stratum's follow-up, as where the user has asked for that time."""

    legend = "A positive one raises the hazard, so that the event comes sooner."

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self._event_count:  # Every column is then aliased, which is not worth saying.
            self.diagnostics = self.estimates.doubts

    @property
    def _event_count(self) -> int:
        return len(self.baseline.event_times)

    def at_times(self, times: Sequence[float]) -> Self:
        end = self.baseline.last[-1]
        if max(times) > end * (1 + SAME_TIME):
            raise StatcvError(
                f"The time {max(times):g} is past the end of follow-up, which is {end:g}, and a "
                "Cox model knows nothing of later times. Use an earlier one, or extrapolate with statcv.aft."
            )
        other = super().at_times(times)
        other.refuses_unknown = True
        return other

    def _refuse_unknown(self, strata: Codes) -> None:
        """Refuse the rows whose stratum was not followed up to the last horizon."""
        horizon = self.horizons.max()
        unknown = np.flatnonzero(self.baseline.known_until[strata] * (1 + SAME_TIME) < horizon)
        if len(unknown):
            cause = f"the time {horizon:g} is past the follow-up of the row's stratum"
            raise FitError(cause, "Use an earlier one.").in_rows(unknown, cause)

    def predict(self, new: Predictors) -> Prediction:
        baseline = self.baseline
        x = _matrix(new)
        cells = cells_of(new)
        strata = strata_among(baseline.cells, cells)
        if self.refuses_unknown:
            self._refuse_unknown(strata)
        eta = self.linear.at(x - self.centre, new.offset) - self.mean_offset
        doubts = self._past_follow_up(baseline.last[strata], _PAST_FOLLOW_UP)
        doubts += diagnostics.on_rows(_NEW_COMBINATION, (strata < 0) & (cells >= 0))
        if self.anchors is not None:
            doubts += diagnostics.unidentified(self.linear.basis, x - self.anchors[strata])
        return Prediction(
            risk=eta + baseline.levels[strata],
            survival=baseline.survival(eta, strata, self.horizons),
            diagnostics=tuple(doubts),
        )

    def _rotated(self, train: Training) -> Floats:
        return self.linear.basis.rotate(_matrix(train.predictors) - self.centre)

    def span(self, train: Training) -> Floats:
        z = self._rotated(train)
        return np.column_stack([np.ones(len(z)), z])

    def objective(self, train: Training) -> PartialLikelihood:
        response = survival_of(train)
        sets = RiskSets(response.y, response.event, self.baseline.strata(train.predictors))
        return _objective(self._rotated(train)[sets.rows], train, sets)

    def likelihood(self, train: Training) -> Likelihood:
        by_row = np.zeros(len(train.predictors))
        if self._event_count:
            rows, terms = self.objective(train).by_event(self.estimates.vector)
            by_row[rows] = terms
        return Likelihood(
            by_row=by_row,
            parameters=self.linear.rotated_coef.size,
            is_regular=self.estimates.is_regular,
            events=max(self._event_count, 1),
            strata=pd.factorize(cells_of(train.predictors))[0],
        )

    def own_results(self, train: Training) -> LikelihoodResults:
        return replace(super().own_results(train), baseline=self.baseline.table(train.predictors))


def cox(formula: str, weights: Any = None, *, offset: Any = None) -> Model:
    """Cox's proportional hazards model, as R's ``coxph`` fits it, with Efron's treatment of ties.

    A bare formula whose response is ``Surv(time, event)`` is this model. It predicts a risk score: the log
    of a row's hazard over that of the mean training row. ``.predict(new, times=...)`` gives survival.

    Parameters
    ----------
    formula : str
        ``Surv(time, event) ~ terms``. The event is 1 against 0, 2 against 1, or a condition.
        A term ``strata(g)`` gives each level of ``g`` a baseline hazard of its own.
    weights : str or array, optional
        Case weights. They affect only the fit.
    offset : str or array, optional
        Added to the log hazard.

    Examples
    --------
    >>> import statcv
    >>> model = statcv.cox("Surv(months, died) ~ age + sex + cigarettes")
    >>> round(statcv.cv(model, statcv.datasets.load("smokers")).estimate, 2)
    0.8
    """
    return formula_model("cox", formula, Cox(family=COX), weights=weights, offset=offset)
