"""The fit of competing risks: a Cox model of each cause, from which the chance of the first follows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats
from statcv.base.notes import Diagnostic
from statcv.models.shared.results import LikelihoodResults
from statcv.models.survival.common import survival_of
from statcv.models.survival.cox_fit import CoxFit, fit_cox
from statcv.models.survival.proportional import WithBaseline, without_intercept
from statcv.numerics.inference.incidence import cumulative_incidence
from statcv.numerics.likelihoods.expansion import Expansion
from statcv.numerics.times import SAME_TIME
from statcv.protocol.capabilities import Equation, Likelihood
from statcv.protocol.method import FitControl, Fitted
from statcv.protocol.training import Predictors, Training
from statcv.responses.competing import CompetingRisks
from statcv.responses.prediction import Prediction

_LARGEST_LOG = 300.0
_LACKING = "The training rows of {folds} have no event of {items}, which gets no hazard there."


def _by_cause(train: Training) -> Iterator[Training]:
    """Yield the training set of each cause's model."""
    response = train.response
    assert isinstance(response, CompetingRisks)
    for code in response.causes.codes:
        yield replace(train, response=response.of_cause(code))


def fit_competing(train: Training, control: FitControl) -> CompetingFit:
    """Fit a Cox model of each cause's hazard."""
    response = train.response
    assert isinstance(response, CompetingRisks)
    fits = []
    for place, own in enumerate(_by_cause(train)):
        start = control.start.fits[place] if isinstance(control.start, CompetingFit) else None
        fit = fit_cox(own, replace(control, start=start))
        if fit.event_count and not fit.linear.rotated_coef.size:
            fit = _as_aalen_johansen(fit, own)
        fits.append(fit)
    times = fits[0].baseline.event_times
    return CompetingFit(
        fits=tuple(fits),
        causes=response.causes.labels,
        ranked_at=float(np.median(times)) if len(times) else 0.0,
        baseline=fits[0].baseline,
        horizons=np.array(control.horizons),
        is_checked="survival" in control.wanted,
    )


def _as_aalen_johansen(fit: CoxFit, train: Training) -> CoxFit:
    """Give a model without coefficients the share of the rows at risk as each jump, whatever the ties."""
    hazards = fit.objective(train).at(np.zeros(0))
    whole = hazards.sets.over_whole_sets(hazards.risk)
    log_jumps = fit.baseline.log_jumps + np.log(hazards.at_risk / whole)
    baseline = fit.baseline.with_jumps(log_jumps, survival_of(train).y, train.weights_or_ones())
    return replace(fit, baseline=baseline)


@dataclass(eq=False, kw_only=True)
class CompetingFit(WithBaseline, Fitted):
    """The ``fits`` of the ``causes``. The risk score is the chance of the first by the time ``ranked_at``."""

    fits: tuple[CoxFit, ...]
    causes: tuple[str, ...]
    ranked_at: float

    legend = (
        "Each cause has its own. A positive one raises that cause's hazard among those still without an "
        "event. The chance of a cause depends on the hazards of all."
    )

    def __post_init__(self) -> None:
        found = []
        for cause, fit in zip(self.causes, self.fits, strict=True):
            if not fit.event_count:
                found.append(Diagnostic(_LACKING, items=(cause,), code="cause_lacking"))
                continue
            for each in fit.diagnostics:
                found.append(replace(each, items=tuple(f"{item} for {cause}" for item in each.items)))
        self.diagnostics = tuple(found)

    def predict(self, new: Predictors) -> Prediction:
        x = without_intercept(new)
        strata, doubts = self._strata_of(new)
        eta = np.array([fit.log_hazard(x, new.offset) for fit in self.fits])
        relative = np.exp(np.minimum(eta, _LARGEST_LOG))
        times = np.append(self.horizons, self.ranked_at)
        chances = np.empty((len(x), len(times)))
        for stratum in np.unique(strata):
            rows = np.flatnonzero(strata == stratum)
            event_times, jumps = self._jumps(stratum)
            reached = np.searchsorted(event_times, times * (1 + SAME_TIME), "right")
            chances[rows] = cumulative_incidence(relative[:, rows], jumps, reached)
        doubts += self.fits[0].unidentified(x, strata)
        return Prediction(risk=chances[:, -1], survival=1 - chances[:, :-1], diagnostics=tuple(doubts))

    def _jumps(self, stratum: int) -> tuple[Floats, Floats]:
        """Return the distinct times of a stratum's events, and the jump in each cause's baseline at each."""
        by_cause = [fit.baseline.jumps(stratum) for fit in self.fits]
        times = np.unique(np.concatenate([own for own, _ in by_cause]))
        jumps = [np.bincount(np.searchsorted(times, own), jumps, len(times)) for own, jumps in by_cause]
        return times, np.column_stack(jumps)

    def _named(self, by_cause: list[pd.Series]) -> pd.Series:
        return pd.concat(
            each.add_prefix(f"{cause}: ") for cause, each in zip(self.causes, by_cause, strict=True)
        )

    def coefficients(self) -> pd.Series:
        return self._named([fit.coefficients() for fit in self.fits])

    def equation(self, times: Floats) -> Equation:
        linear = {}
        hazards = {}
        for number, (cause, fit) in enumerate(zip(self.causes, self.fits, strict=True), start=1):
            linear[f"LP{number}"] = fit.equation(times).linear["LP"]
            hazards[f"H{number}, of {cause}"] = fit.baseline.cumulative_hazards(times)
        total = " + ".join(f"h{number}" for number in range(1, len(linear) + 1))
        chance = (
            "Start with free = 1 and chance = 0. For each step of the table:\n"
            "  h1 = (rise in H1) * exp(LP1), and so for each cause\n"
            f"  h = {total}\n"
            "  chance = chance + free * (1 - exp(-h)) * h1 / h\n"
            "  free = free * exp(-h)\n"
            f"That is nearly the chance of {self.causes[0]} by then. The model itself steps at every event."
        )
        return Equation(linear, chance, pd.concat(hazards, axis=1, join="inner").reset_index())

    def df(self, train: Training) -> float:
        return sum(fit.df(train) for fit in self.fits)

    def _with_rows(self, train: Training) -> list[tuple[CoxFit, Training]]:
        return list(zip(self.fits, _by_cause(train), strict=True))

    def span(self, train: Training) -> Floats:
        return max(self.fits, key=lambda fit: fit.df(train)).span(train)

    def likelihood(self, train: Training) -> Likelihood:
        """Return the product of the causes' partial likelihoods."""
        parts = [fit.likelihood(own) for fit, own in self._with_rows(train) if fit.event_count]
        return replace(
            self.fits[0].likelihood(next(_by_cause(train))),
            by_row=sum((part.by_row for part in parts), np.zeros(len(train.predictors))),
            parameters=int(self.df(train)),
            is_regular=all(part.is_regular for part in parts),
            events=max(sum(fit.event_count for fit in self.fits), 1),
        )

    def expansion(self, train: Training) -> Expansion:
        parts = [fit.expansion(own) for fit, own in self._with_rows(train) if fit.event_count]
        information = np.column_stack([part.weights for part in parts])
        return Expansion(
            np.hstack([part.linear for part in parts]),
            np.hstack([part.scores for part in parts]),
            information[:, :, None] * np.eye(len(parts)),
        )

    def results(self, train: Training) -> LikelihoodResults:
        from scipy.linalg import block_diag

        parts = [fit.own_results(own) for fit, own in self._with_rows(train)]
        params = self._named([part.params for part in parts])
        covariance = block_diag(*(part.covariance for part in parts if len(part.params)), np.zeros((0, 0)))
        baselines = pd.concat([part.baseline for part in parts], keys=self.causes, names=["cause"])
        return LikelihoodResults(
            params=params,
            covariance=pd.DataFrame(covariance, params.index, params.index),
            llf=sum(part.llf for part in parts),
            converged=all(part.converged for part in parts),
            are_log_ratios=True,
            baseline=baselines.reset_index("cause", allow_duplicates=True).reset_index(drop=True),
        )
