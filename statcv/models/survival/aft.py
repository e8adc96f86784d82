"""Accelerated failure time models: regressions of the log of a censored time."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statcv.base import checks
from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError
from statcv.base.notes import Diagnostic, Note
from statcv.formula.model import formula_model
from statcv.models.shared import diagnostics
from statcv.models.shared.likelihood import maximum_likelihood
from statcv.models.shared.rotated import rotate
from statcv.models.survival.common import MONOTONE, NO_EVENTS, SurvivalFit, survival_of
from statcv.numerics.families import Family
from statcv.numerics.likelihoods import lifetimes
from statcv.numerics.likelihoods.expansion import Expansion
from statcv.numerics.likelihoods.lifetimes import LifetimeObjective
from statcv.protocol.capabilities import Equation, Likelihood
from statcv.protocol.method import FitControl, Method
from statcv.protocol.model import Model
from statcv.protocol.training import Predictors, Training
from statcv.responses.prediction import SURVIVAL, Prediction
from statcv.responses.response import Response
from statcv.responses.survival import Survival


class _Distribution(NamedTuple):
    """A distribution of times, by the error of their logs."""

    title: str
    error: lifetimes.Error
    median_error: float
    chance: str
    """The chance of the event by a time, as a formula in the error z that the time stands for."""
    has_scale: bool = True


DISTRIBUTIONS = {
    "weibull": _Distribution("Weibull", lifetimes.extreme_value, math.log(math.log(2)), "1 - exp(-exp(z))"),
    "lognormal": _Distribution("log-normal", lifetimes.normal, 0.0, "pnorm(z)"),
    "loglogistic": _Distribution("log-logistic", lifetimes.logistic, 0.0, "1 / (1 + exp(-z))"),
    "exponential": _Distribution(
        "exponential", lifetimes.extreme_value, math.log(math.log(2)), "1 - exp(-exp(z))", has_scale=False
    ),
}
_LARGEST_LOG = 700.0
_PAST_FOLLOW_UP = Diagnostic(
    "For {rows} in {folds}, the horizon is past the follow-up of the training rows, so survival there rests "
    "on the shape of the distribution alone.",
    code="past_follow_up",
)


@dataclass(frozen=True, eq=False)
class Aft(Method):
    """An accelerated failure time model, whose times have the ``distribution`` of this name."""

    distribution: str

    responses = frozenset({"survival"})
    accepts = frozenset({"weights", "offset"})
    has_likelihood = True
    starts_from_full_fit = True

    ratio = "time ratio"

    def title(self, response: Response) -> str:
        return f"{DISTRIBUTIONS[self.distribution].title} AFT"

    def predicts(self, response: Response) -> frozenset[str]:
        return SURVIVAL | {"log_score", "median"}

    def check(self, rows: Training) -> list[Note]:
        if (rows.response.y == 0).any():
            place = diagnostics.name_rows(rows, rows.response.y == 0)
            raise StatcvError(
                f"aft takes the log of each time, but {rows.response.name} has a time of 0 in {place}. Give "
                "those a small positive time, such as half a unit, or use statcv.cox."
            ).naming(place)
        return []

    def fit(self, train: Training, control: FitControl) -> AftFit:
        response = survival_of(train)
        design = rotate(train, MONOTONE)
        estimates = maximum_likelihood(
            _objective(self.distribution, design.z, train), [design], control.start
        )
        if not response.event.any():
            estimates = replace(estimates, doubts=(NO_EVENTS,))
        return AftFit(
            estimates,
            distribution=self.distribution,
            last=float(response.y.max()),
            horizons=np.array(control.horizons),
            is_checked="survival" in control.wanted,
        )


def _objective(distribution: str, z: Floats, train: Training) -> LifetimeObjective:
    """Return the likelihood of the training rows. Without events there is no scale to estimate."""
    response = survival_of(train)
    known = DISTRIBUTIONS[distribution]
    log_times = np.log(response.y)
    if train.predictors.offset is not None:
        log_times = log_times - train.predictors.offset
    has_scale = known.has_scale and bool(response.event.any())
    return LifetimeObjective(known.error, z, log_times, response.event, train.weights, has_scale)


@dataclass(frozen=True, eq=False)
class Lifetimes:
    """Each row's distribution of times, whose log is its ``location`` plus ``scale`` times an error."""

    error: lifetimes.Error
    location: Floats
    scale: float

    def survival(self, times: Floats) -> Floats:
        """Return each row's chance of surviving past each of the ``times``."""
        u = (np.log(times) - self.location[:, None]) / self.scale
        log_survival = self.error(u, np.zeros(u.shape, dtype=bool)).log_likelihood
        return np.where(times > 0, np.exp(log_survival), 1.0)

    def log_density(self, response: Response, prior_weights: Floats | float) -> Floats:
        """Return the log density of an event's time, or a censored row's log survival, unweighted."""
        assert isinstance(response, Survival)
        logs = np.log(response.y)
        of_error = self.error((logs - self.location) / self.scale, response.event).log_likelihood
        return of_error - response.event * (logs + math.log(self.scale))

    def deviance(self, response: Response) -> Floats:
        raise StatcvError("A survival model has no deviance. Use log_score.")


@dataclass(eq=False, kw_only=True)
class AftFit(SurvivalFit):
    """A fitted accelerated failure time model.

    Its extra parameter, if it has one, is the log of the scale.
    """

    distribution: str
    last: float
    """The latest time in the training rows."""

    legend = "A positive one lengthens the time to the event. Log(scale) says how widely the times vary."

    @property
    def _known(self) -> _Distribution:
        return DISTRIBUTIONS[self.distribution]

    @property
    def log_scale(self) -> float:
        if len(self.estimates.extras):
            return float(self.estimates.extras[0])
        return 0.0

    def predict(self, new: Predictors) -> Prediction:
        location, unidentified = self.linear_predictor(new)
        times = Lifetimes(self._known.error, location, math.exp(self.log_scale))
        log_median = location + times.scale * self._known.median_error
        extrapolated = self._past_follow_up(np.full(len(new), self.last), _PAST_FOLLOW_UP)
        return Prediction(
            median=np.exp(np.minimum(log_median, _LARGEST_LOG)),
            risk=-location,
            survival=times.survival(self.horizons),
            distribution=times,
            diagnostics=(*unidentified, *extrapolated),
        )

    def coefficients(self) -> pd.Series:
        own = super().coefficients()
        if self._known.has_scale:
            return pd.concat([own, pd.Series({"Log(scale)": self.log_scale})])
        return own

    def equation(self, times: Floats) -> Equation:
        error = f"z = (log(time) - LP) / {math.exp(self.log_scale):.7g}"
        chance = f"{error}\nchance of the event by that time = {self._known.chance}"
        return Equation({"LP": self.linear.coefficients()}, chance)

    def coefficient_slopes(self) -> Floats:
        slopes = super().coefficient_slopes()
        if self._known.has_scale and not len(self.estimates.extras):  # No event says what the scale is.
            return np.pad(slopes, [(0, 1), (0, 0)], constant_values=np.nan)
        return slopes

    def objective(self, train: Training) -> LifetimeObjective:
        return _objective(self.distribution, self.span(train), train)

    def expansion(self, train: Training) -> Expansion:
        """Expand the likelihood in the location, though its search is in the scaled error."""
        in_error = super().expansion(train)
        scale = math.exp(self.log_scale)
        location = self.linear.at(train.predictors.matrix())
        return Expansion(location[:, None], -in_error.scores / scale, in_error.information / scale**2)

    def likelihood(self, train: Training) -> Likelihood:
        location = self.linear_predictor(train.predictors)[0]
        times = Lifetimes(self._known.error, location, math.exp(self.log_scale))
        by_row = train.weights_or_ones() * times.log_density(train.response, 1.0)
        parameters = self.linear.rotated_coef.size + self._known.has_scale
        return Likelihood(by_row, parameters, self.estimates.is_regular)


def aft(formula: str, distribution: str = "weibull", *, weights: Any = None, offset: Any = None) -> Model:
    """An accelerated failure time model, as R's ``survreg`` fits it: a regression of the log time.

    It predicts the median time. ``.predict(new, times=...)`` gives survival.

    Parameters
    ----------
    formula : str
        ``Surv(time, event) ~ terms``, as in `cox`. Every time must be above zero.
    distribution : {"weibull", "lognormal", "loglogistic", "exponential"}
    weights : str or array, optional
        Case weights. They affect only the fit.
    offset : str or array, optional
        Added to the log time.

    Examples
    --------
    >>> import statcv
    >>> model = statcv.aft("Surv(months, died) ~ age", "lognormal")
    >>> statcv.fit(model, statcv.datasets.load("smokers")).coefficients.index.tolist()
    ['Intercept', 'age', 'Log(scale)']
    """
    distribution = checks.one_of(distribution, "distribution", DISTRIBUTIONS)
    method = Aft(distribution, family=Family(distribution, "log"))
    return formula_model("aft", formula, method, weights=weights, offset=offset)
