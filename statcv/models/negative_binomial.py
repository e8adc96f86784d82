"""Negative binomial regression, with its dispersion estimated from each training set."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError
from statcv.formula.model import formula_model
from statcv.models import diagnostics, restated
from statcv.models.glm_fit import GlmFit
from statcv.models.likelihood import Estimate, estimate, glm_likelihood
from statcv.models.rotated import named_like, rotate
from statcv.numerics import newton
from statcv.numerics.families import POISSON, Family
from statcv.protocol.capabilities import Likelihood
from statcv.protocol.method import DISTRIBUTION, FitControl, Method
from statcv.protocol.model import Model
from statcv.protocol.response import Response
from statcv.protocol.training import Training

_ALPHA_RANGE = (1e-6, 1e4)


def _family(alpha: float) -> Family:
    return Family("negative_binomial", "log", alpha) if alpha else POISSON


@dataclass(frozen=True, eq=False)
class NegativeBinomial(Method):
    """statsmodels' own search often stops early or fails, so it starts where R's ``glm.nb`` would end."""

    accepts, has_likelihood = frozenset({"offset", "exposure"}), True

    def title(self, response: Response) -> str:
        return "negative binomial"

    def predicts(self, response: Response) -> frozenset[str]:
        return DISTRIBUTION

    def fit(self, train: Training, control: FitControl) -> NegativeBinomialFit:
        basis, z = rotate(train)
        found, alpha = _alternate(z, train)
        if not alpha:
            found = replace(found, diagnostics=(*found.diagnostics, diagnostics.NOT_OVERDISPERSED))
        elif not found.diagnostics and not control.allow_shortcut:
            start = np.append(found.rotated_coef, alpha)
            results = _statsmodels(z, train, alpha).fit(start, method="newton", maxiter=100, disp=False)
            if results.mle_retvals["converged"] and results.params[-1] > 0:
                found, alpha = Estimate(results.params[:-1]), float(results.params[-1])
        found = replace(found, is_direct=control.allow_shortcut)
        return NegativeBinomialFit(_family(alpha), train, basis, found, control)


def _alternate(z: Floats, train: Training) -> tuple[Estimate, float]:
    alpha, start = 0.0, None
    for _ in range(newton.MOST_STEPS):
        likelihood = glm_likelihood(_family(alpha), z, train)
        found = estimate(likelihood, lambda: None, direct=True, can_separate=True, start=start)
        start = found.rotated_coef
        before, alpha = alpha, _best_alpha(likelihood.y, np.exp(likelihood.eta(start)))
        if abs(alpha - before) <= 1e-9 * (1 + alpha):
            return found, alpha
    return replace(found, diagnostics=(diagnostics.NOT_CONVERGED,)), alpha


def _statsmodels(x: Any, train: Training, alpha: float) -> Any:
    """The unfitted statsmodels model of the design ``x``. It is a Poisson model where ``alpha`` is zero."""
    from statsmodels.discrete import discrete_model

    kind = discrete_model.NegativeBinomial if alpha else discrete_model.Poisson
    return kind(named_like(x, train.response.y, train), x, offset=train.predictors.offset, check_rank=False)


def _best_alpha(y: Floats, mu: Floats) -> float:
    """The maximum-likelihood dispersion given the means; 0 where the counts are not overdispersed."""
    from scipy.optimize import brentq
    from scipy.special import digamma

    def score(log_alpha: float) -> float:
        size = math.exp(-log_alpha)
        return -np.sum(digamma(y + size) - digamma(size) - np.log1p(mu / size) + (mu - y) / (mu + size))

    low, high = np.log(_ALPHA_RANGE)
    if np.sum((y - mu) ** 2 - y) <= 0 or not y.any() or score(low) <= 0:
        return 0.0
    return math.exp(high if score(high) >= 0 else brentq(score, low, high, xtol=1e-12))


class NegativeBinomialFit(GlmFit):
    def likelihood(self, train: Training) -> Likelihood:
        return replace(super().likelihood(train), parameters=self.rotated_coef.size + 1)

    def coefficients(self) -> pd.Series:
        name = "alpha" if "alpha" not in self.names else "alpha (dispersion)"
        return pd.concat([super().coefficients(), pd.Series({name: self.family.parameter or 0.0})])

    def results(self, train: Training) -> object:
        from scipy.linalg import block_diag

        (x, z, change), alpha, coef = self.designs(train), self.family.parameter or 0.0, self.rotated_coef
        model, rotated = (_statsmodels(design, train, alpha) for design in (x, z))
        if alpha:
            change, coef = block_diag(change, 1.0), np.append(coef, alpha)
            model._transparams = rotated._transparams = False  # alpha itself, not its log
        return restated.discrete(model, rotated, change, coef, self.is_regular)


def imported_arguments(model: Any, fit: Any) -> dict[str, object]:
    if model.loglike_method != "nb2":
        raise StatcvError(
            "statcv refits NegativeBinomial only with loglike_method='nb2'. Use that, or a GLM."
        )
    return {}


def negbin(formula: str, *, offset: Any = None, exposure: Any = None) -> Model:
    """Negative binomial regression: statsmodels' NegativeBinomial, its dispersion estimated in each fold.

    Parameters
    ----------
    formula : str
        An R-style formula whose response is a count.
    offset, exposure : str or array, optional
        As in `glm`.

    Examples
    --------
    >>> import statcv
    >>> result = statcv.cv(statcv.negbin("visits ~ diseases"), statcv.datasets.load("visits"), k=3)
    >>> result.coefficients.columns.tolist()
    ['Intercept', 'diseases', 'alpha']
    """
    method = NegativeBinomial(family=Family("negative_binomial", "log"))
    return formula_model("negbin", formula, method, offset=offset, exposure=exposure)
