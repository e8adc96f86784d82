"""A fitted generalised linear model: its predictions, dispersion and likelihood."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from statcv.base.arrays import Floats
from statcv.models.shared.means import from_linear_predictor
from statcv.models.shared.rotated import RotatedFit
from statcv.numerics.families import Family
from statcv.numerics.likelihoods.expansion import Expansion
from statcv.numerics.likelihoods.glm import row_likelihood
from statcv.numerics.linear.basis import cross_product
from statcv.numerics.linear.sandwich import sandwich
from statcv.protocol.capabilities import Likelihood
from statcv.protocol.training import Predictors, Training
from statcv.responses.prediction import Prediction

_EXACT = 1e-12
"""Residuals below this share of the response's range are rounding error."""


@dataclass(eq=False)
class GlmFit(RotatedFit):
    """A fitted GLM. Its ``dispersion`` is estimated only if a metric needs it."""

    family: Family
    dispersion: float = 1.0

    def prepare_log_score(self, train: Training) -> bool:
        if not self.family.is_discrete:
            self.dispersion = self.pearson_dispersion(train)
        return True

    def pearson_dispersion(self, train: Training) -> float:
        residual_df = train.count - self.df(train)
        return self.family.dispersion(train.response.y, self._mean(train), train.weights, residual_df)

    def _mean(self, train: Training) -> Floats:
        return self.family.mean(self.linear_predictor(train.predictors)[0])

    def score_and_information(self, train: Training) -> tuple[Floats, Floats]:
        """Return each training row's score and information at the fit."""
        eta = self.linear_predictor(train.predictors)[0]
        return row_likelihood(self.family, train.response.y).score_and_information(eta)

    def expansion(self, train: Training) -> Expansion:
        score, information = self.score_and_information(train)
        weights = train.weights_or_ones()
        linear = self.linear.at(train.predictors.matrix())
        is_one_trial = self.family.name == "binomial" and train.response.trials is None
        dispersion = 1.0
        if not is_one_trial:
            pearson = weights @ (score**2 / np.maximum(information, np.finfo(float).tiny))
            dispersion = pearson / max(train.count - self.df(train), 1)
        if self.family.is_discrete:
            return Expansion.of_one(
                linear, weights * score, weights * information, overdispersion=max(dispersion, 1.0)
            )
        weights = weights / max(dispersion, (_EXACT * (np.ptp(train.response.y) or 1.0)) ** 2)
        return Expansion.of_one(linear, weights * score, weights * information)

    def predict(self, new: Predictors) -> Prediction:
        eta, unidentified = self.linear_predictor(new)
        return from_linear_predictor(self.family, eta, self.dispersion).with_diagnostics(*unidentified)

    def sandwich(self, z: Floats, train: Training) -> Floats:
        """Return the covariance, under sampling weights, of the coefficients of the columns ``z``."""
        weights = train.weights_or_ones()
        score, information = self.score_and_information(train)
        inverse = np.linalg.inv(cross_product(z, weights * information))
        return sandwich(inverse, z * score[:, None], weights, train.frequencies)

    def rotated_covariance(self, train: Training) -> Floats | None:
        z = self.span(train)
        if train.is_sample:
            return self.sandwich(z, train)
        information = train.weights_or_ones() * self.score_and_information(train)[1]
        dispersion = 1.0 if self.family.is_discrete else self.pearson_dispersion(train)
        return dispersion * np.linalg.pinv(cross_product(z, information), hermitian=True)

    def likelihood(self, train: Training) -> Likelihood:
        """Return the maximised likelihood. As in R's ``logLik``, the dispersion is the deviance over n."""
        family = self.family
        y = train.response.y
        mu = self._mean(train)
        parameters = int(self.df(train))
        if family.is_discrete:
            return Likelihood(log_masses(family, train, mu), parameters, self.estimates.is_regular, mu)
        prior = train.prior_weights()
        dispersion = np.average(prior * family.deviance(y, mu), weights=train.frequencies)
        rounding = _EXACT * (np.ptp(y) or abs(y[0]) or 1.0)
        if family.name == "gaussian" and np.abs(y - mu).max() <= rounding:  # Exact fits must tie.
            mu = y
            dispersion = rounding**2
        by_row = family.log_density(y, mu, dispersion / prior)
        return Likelihood(by_row, parameters + 1, self.estimates.is_regular, mu)


def log_masses(family: Family, train: Training, mu: Floats) -> Floats:
    """Return each row's log probability under a family of counts, times its weight."""
    from scipy.special import gammaln, xlog1py, xlogy

    y = train.response.y
    prior = train.prior_weights()
    if family.name != "binomial":
        return prior * family.log_density(y, mu, 1.0)
    n = 1.0 if train.response.trials is None else train.response.trials
    ways = gammaln(n + 1) - gammaln(n * y + 1) - gammaln(n - n * y + 1)
    return prior * (xlogy(y, mu) + xlog1py(1 - y, -mu) + ways / n)
