"""Negative binomial regression, with its dispersion estimated from each training set."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Positions
from statcv.models import diagnostics, restated
from statcv.models.formula_model import Sample, at
from statcv.models.likelihood import Estimate, estimate
from statcv.models.protocol import Fit, FitControl
from statcv.models.regression import Regression, RegressionFit, Training
from statcv.numerics import newton
from statcv.numerics.families import POISSON, Family

_ALPHA_RANGE = (1e-6, 1e4)


def _family(alpha: float) -> Family:
    return Family("negative_binomial", "log", alpha) if alpha else POISSON


class NegativeBinomial(Regression):
    """statsmodels' own search often stops early or fails, so it starts where R's ``glm.nb`` would end."""

    def __init__(self, sample: Sample) -> None:
        super().__init__(sample, Family("negative_binomial", "log"), "GLM")
        self.description = f"{sample.text} (negative binomial)"

    def fit(self, train: Positions, control: FitControl) -> Fit:
        training = Training.of(self.sample, train)
        found, alpha = self._alternate(training)
        if not alpha:
            found = replace(found, diagnostics=(*found.diagnostics, diagnostics.NOT_OVERDISPERSED))
        elif not found.diagnostics and not control.direct:
            model = self.count_model(training.z, training.rows, alpha)
            results = model.fit(
                np.append(found.rotated_coef, alpha), method="newton", maxiter=100, disp=False
            )
            if results.mle_retvals["converged"] and results.params[-1] > 0:
                found, alpha = Estimate(results.params[:-1]), float(results.params[-1])
        return NegativeBinomialFit(self, training, replace(found, is_direct=control.direct), control, alpha)

    def _alternate(self, training: Training) -> tuple[Estimate, float]:
        alpha, start = 0.0, None
        for _ in range(newton.MOST_STEPS):
            likelihood = self.likelihood(training, _family(alpha))
            found = estimate(likelihood, lambda: None, direct=True, can_separate=True, start=start)
            start = found.rotated_coef
            before, alpha = alpha, _best_alpha(likelihood.y, np.exp(likelihood.eta(found.rotated_coef)))
            if abs(alpha - before) <= 1e-9 * (1 + alpha):
                return found, alpha
        return replace(found, diagnostics=(diagnostics.NOT_CONVERGED,)), alpha

    def count_model(self, x: Any, rows: Positions, alpha: float) -> Any:
        """The unfitted statsmodels model of the design ``x``: Poisson, where ``alpha`` is zero."""
        from statsmodels.discrete import discrete_model

        kind = discrete_model.NegativeBinomial if alpha else discrete_model.Poisson
        y: Any = self.response.y[rows]
        y = pd.Series(y, x.index, name=self.response.name) if isinstance(x, pd.DataFrame) else y
        return kind(y, x, offset=at(self.sample.offset, rows), check_rank=False)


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


class NegativeBinomialFit(RegressionFit):
    learner: NegativeBinomial

    def __init__(
        self,
        learner: NegativeBinomial,
        training: Training,
        found: Estimate,
        control: FitControl,
        alpha: float,
    ) -> None:
        super().__init__(learner, training, found, control)
        self.alpha, self.family = alpha, _family(alpha)

    def parameter_count(self) -> int:
        return self.rotated_coef.size + 1

    def coefficients(self) -> pd.Series:
        name = "alpha" if "alpha" not in self.coding.names else "alpha (dispersion)"
        return pd.concat([super().coefficients(), pd.Series({name: self.alpha})])

    def results(self) -> Any:
        from scipy.linalg import block_diag

        x, z, change = self.designs()
        model, rotated = (self.learner.count_model(design, self.train, self.alpha) for design in (x, z))
        rotated_coef = self.rotated_coef
        if self.alpha:
            change, rotated_coef = block_diag(change, 1.0), np.append(rotated_coef, self.alpha)
            model._transparams = rotated._transparams = False  # alpha itself, not its log
        return restated.discrete(model, rotated, change, rotated_coef, self.is_regular)
