"""The predictive distribution of a row whose random effects are uncertain."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from statcv.base.arrays import Floats
from statcv.models.shared.means import FamilyDistribution
from statcv.numerics.likelihoods.averaged import log_mean_likelihood
from statcv.numerics.likelihoods.glm import row_likelihood
from statcv.responses.response import Response


@dataclass(frozen=True, eq=False)
class AveragedDistribution(FamilyDistribution):
    """The family's distribution, averaged over a Gaussian error of this ``variance`` in ``eta``.

    ``predicted_eta`` is the link of the predicted mean, which differs from ``eta`` in a new cluster.
    """

    eta: Floats
    variance: Floats
    predicted_eta: Floats

    def deviance(self, response: Response) -> Floats:
        if response.classes:  # per trial and with no saturated model, as for every model of classes
            return 2 * row_likelihood(self.family, response.y.astype(float)).loss(self.predicted_eta)
        return super().deviance(response)

    def log_density(self, response: Response, prior_weights: Floats | float) -> Floats:
        from scipy.special import gammaln

        y = response.y.astype(float)
        if self.family.is_linear:
            return self.family.log_density(y, self.mean, self.dispersion / prior_weights + self.variance)
        trials = np.ones(len(y)) if response.trials is None else np.where(response.trials, response.trials, 1)
        per_trial = (
            log_mean_likelihood(row_likelihood(self.family, y), trials, self.eta, self.variance) / trials
        )
        if response.classes:
            return per_trial
        if self.family.name == "negative_binomial":
            size = 1 / (self.family.parameter or 0.0)
            per_trial += gammaln(y + size) - gammaln(size)
        return per_trial - gammaln(y + 1)
