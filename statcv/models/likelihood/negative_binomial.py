"""Negative binomial regression, with its dispersion estimated from each training set."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statcv.models.glm.absorbed import AbsorbedFit, Within, as_fit
from statcv.models.shared import diagnostics, restated
from statcv.models.shared.estimates import Estimates
from statcv.models.shared.glm_fit import GlmFit
from statcv.models.shared.likelihood import doubts_about
from statcv.models.shared.rotated import named_like, rotate
from statcv.numerics.likelihoods.negative_binomial import NegativeBinomialObjective, family_with
from statcv.numerics.solvers.absorbed import maximise_with_alpha
from statcv.protocol.capabilities import Likelihood
from statcv.protocol.method import FitControl, Method
from statcv.protocol.training import Training
from statcv.responses.prediction import DISTRIBUTION
from statcv.responses.response import Response


@dataclass(frozen=True, eq=False)
class NegativeBinomial(Method):
    """Negative binomial regression with a log link, whose variance is quadratic in the mean."""

    accepts = frozenset({"offset", "exposure"})
    has_likelihood = True
    absorbs = True

    def title(self, response: Response) -> str:
        return "negative binomial"

    def predicts(self, response: Response) -> frozenset[str]:
        return DISTRIBUTION

    def fit(self, train: Training, control: FitControl) -> NegativeBinomialFit:
        if train.predictors.columns.absorbed_count:
            codes = train.predictors.absorbed_levels().codes
            within = Within.of(train, codes)
            found, alpha = maximise_with_alpha(within.z, train.response.y, train.predictors.offset, codes)
            return as_fit(AbsorbedCountsFit, self, family_with(alpha), train, within, found)
        design = rotate(train)
        objective = NegativeBinomialObjective(design.z, train.response.y, train.predictors.offset)
        optimum, alpha = objective.maximum(jointly=control.allow_shortcut)
        rotated_coef = optimum.parameters
        if alpha and optimum.is_regular and not control.allow_shortcut:
            # statsmodels' own search often stops early or fails, so it starts from this maximum.
            model = _statsmodels(design.z, train, alpha)
            results = model.fit(np.append(rotated_coef, alpha), method="newton", maxiter=100, disp=False)
            if results.mle_retvals["converged"] and results.params[-1] > 0:
                rotated_coef = results.params[:-1]
                alpha = float(results.params[-1])
        estimates = Estimates(
            (design.predictor(rotated_coef),),
            doubts=doubts_about(optimum, objective, [design]),
            is_direct=control.allow_shortcut,
        )
        return NegativeBinomialFit(estimates, family_with(alpha))


def _statsmodels(x: Any, train: Training, alpha: float) -> Any:
    """Return the unfitted statsmodels model of the design ``x``. It is Poisson where ``alpha`` is zero."""
    from statsmodels.discrete import discrete_model

    kind = discrete_model.NegativeBinomial if alpha else discrete_model.Poisson
    return kind(named_like(x, train.response.y, train), x, offset=train.predictors.offset, check_rank=False)


class NegativeBinomialFit(GlmFit):
    """A fitted negative binomial regression. It predicts as the GLM whose family has the estimated alpha."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.alpha:
            self.diagnostics = (*self.diagnostics, diagnostics.NOT_OVERDISPERSED)

    @property
    def alpha(self) -> float:
        return self.family.parameter or 0.0

    def likelihood(self, train: Training) -> Likelihood:
        return replace(super().likelihood(train), parameters=int(self.df(train)) + 1)

    def coefficients(self) -> pd.Series:
        return pd.concat([super().coefficients(), self._named_parameter("alpha", "dispersion", self.alpha)])

    def results(self, train: Training) -> object:
        from scipy.linalg import block_diag

        x, z, unrotation = self.designs(train)
        parameters = self.linear.rotated_coef
        model = _statsmodels(x, train, self.alpha)
        rotated = _statsmodels(z, train, self.alpha)
        if self.alpha:
            unrotation = block_diag(unrotation, 1.0)
            parameters = np.append(parameters, self.alpha)
            # The last parameter is then alpha itself, and not its log.
            model._transparams = False
            rotated._transparams = False
        return restated.discrete(model, rotated, unrotation, parameters, self.estimates.is_regular)


class AbsorbedCountsFit(NegativeBinomialFit, AbsorbedFit):
    """A fitted negative binomial regression with an effect for each level of one factor."""

    def listed_coefficients(self) -> pd.Series:
        alpha = self._named_parameter("alpha", "dispersion", self.alpha)
        return pd.concat([super().listed_coefficients(), alpha])

    def results(self, train: Training) -> object:
        return AbsorbedFit.results(self, train)
