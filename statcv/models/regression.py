"""Least squares and generalised linear models, fitted by statsmodels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Positions
from statcv.base.notes import Diagnostic
from statcv.formula.design import Coding
from statcv.models import diagnostics, restated
from statcv.models.formula_model import MatrixFit, Sample, SampleLearner, at
from statcv.models.likelihood import Estimate, estimate
from statcv.models.means import OneClassFit, add_losses, checked_prediction, pearson_dispersion
from statcv.models.protocol import DISTRIBUTION, PROBABILITIES, Fit, FitControl
from statcv.numerics import newton
from statcv.numerics.basis import Basis, orthonormalise
from statcv.numerics.families import Family
from statcv.protocol.prediction import Prediction


@dataclass(frozen=True)
class Training:
    """One training set in orthonormal coordinates."""

    rows: Positions
    coding: Coding
    basis: Basis
    z: Floats

    @classmethod
    def of(cls, sample: Sample, train: Positions) -> Training:
        train = sample.training(train)
        coding = sample.design.learn(train)
        return cls(
            train,
            coding,
            *orthonormalise(coding.matrix(train), at(sample.weights, train), coding.has_intercept),
        )


class BasisFit(MatrixFit):
    """A fit with coefficients ``rotated_coef`` in the orthonormal coordinates of its training set."""

    def __init__(self, sample: Sample, training: Training, found: Estimate, more: list[Diagnostic]) -> None:
        super().__init__(sample, training.coding)
        self.train, self.basis, self.rotated_coef, self.is_direct = (
            training.rows,
            training.basis,
            found.rotated_coef,
            found.is_direct,
        )
        self.is_regular = set(found.diagnostics) <= {diagnostics.NOT_OVERDISPERSED}
        self.diagnostics = (*more, *diagnostics.aliasing(self.basis, self.coding.names), *found.diagnostics)

    def sizes(self) -> Floats:
        return np.array([self.rotated_coef.size])

    def designs(self) -> tuple[pd.DataFrame, Floats, Floats]:
        """The training design without its aliased columns, and in orthonormal ones.

        The third matrix turns coefficients of the second into those of the first.
        """
        kept, x = self.basis.kept, self.coding.matrix(self.train)
        named = pd.DataFrame(x[:, kept], self.sample.index[self.train], [self.coding.names[j] for j in kept])
        return named, self.basis.rotate(x), self.basis.coefficients(np.eye(len(kept)))[kept]


class Regression(SampleLearner):
    """``solver`` names the statsmodels class: ``"OLS"``, ``"GLM"``, ``"Logit"`` or ``"Probit"``."""

    family: Family
    has_likelihood = True

    def __init__(self, sample: Sample, family: Family, solver: str) -> None:
        if solver in ("Logit", "Probit") and sample.weights is not None:
            solver = "GLM"
        self.solver = "WLS" if solver == "OLS" and sample.weights is not None else solver
        title = f"GLM: {family}" if solver == "GLM" else self.solver if solver == "OLS" else solver.lower()
        super().__init__(sample, title, PROBABILITIES if sample.response.classes else DISTRIBUTION, family)

    def fit(self, train: Positions, control: FitControl) -> Fit:
        training = Training.of(self.sample, train)
        if self.response.classes:
            present, lacking = diagnostics.present_classes(self.response, training.rows)
            if lacking:
                return OneClassFit(self.sample, training.coding, present[0], lacking)
        return RegressionFit(self, training, self.estimate(training, control.direct), control)

    def likelihood(self, training: Training, family: Family | None = None) -> newton.GlmLikelihood:
        sample, rows = self.sample, training.rows
        y = sample.response.y[rows].astype(float)
        return newton.GlmLikelihood(
            family or self.family, training.z, y, at(sample.weights, rows), at(sample.offset, rows)
        )

    def estimate(self, training: Training, direct: bool) -> Estimate:
        z, rows, family = training.z, training.rows, self.family
        if not z.shape[1]:
            return Estimate(np.zeros(0))
        if family.is_linear:
            if not direct:
                return Estimate(np.asarray(self.statsmodels(z, rows).fit().params))
            weights = self.sample.weights_of(rows)
            return Estimate((weights * self.linear_target(rows)) @ z / weights.sum(), is_direct=True)
        likelihood = self.likelihood(training)

        def by_statsmodels() -> Floats | None:
            results = self._fit_tightly(self.statsmodels(z, rows), likelihood.unit)
            converged = results.converged if self.solver == "GLM" else results.mle_retvals["converged"]
            return np.asarray(results.params) if converged else None

        has_zeros = family.link == "log" and family.name != "gaussian" and not likelihood.y.all()
        can_separate = family.name == "binomial" or has_zeros
        return estimate(likelihood, by_statsmodels, direct and family.has_one_maximum, can_separate)

    def linear_target(self, rows: Positions) -> Floats:
        y = self.response.y[rows]
        return y if self.sample.offset is None else y - self.sample.offset[rows]

    def statsmodels(self, x: Any, rows: Positions) -> Any:
        """The unfitted statsmodels model of the design ``x``."""
        from statsmodels.discrete import discrete_model
        from statsmodels.genmod.generalized_linear_model import GLM
        from statsmodels.regression.linear_model import OLS, WLS

        sample = self.sample
        y: Any = (
            self.linear_target(rows) if self.solver in ("OLS", "WLS") else self.response.y[rows].astype(float)
        )
        if isinstance(x, pd.DataFrame):
            y = pd.Series(y, x.index, name=self.response.name)
        if self.solver in ("OLS", "WLS"):
            return OLS(y, x) if sample.weights is None else WLS(y, x, weights=sample.weights[rows])
        offset = at(sample.offset, rows)
        if self.solver != "GLM":
            return getattr(discrete_model, self.solver)(y, x, offset=offset, check_rank=False)
        prior = None if sample.weights is None else sample.precision(rows)
        return GLM(
            y, x, self.family.fresh(), offset, freq_weights=at(sample.frequencies, rows), var_weights=prior
        )

    def _fit_tightly(self, model: Any, unit: float) -> Any:
        """Far beyond statsmodels' default tolerance, so that every route reaches the same numbers."""
        if self.solver != "GLM":
            return model.fit(method="newton", maxiter=100, tol=newton.TOLERANCE, disp=False)
        return model.fit(tol_criterion="params", atol=newton.TOLERANCE * unit, rtol=newton.TOLERANCE)


class RegressionFit(BasisFit):
    def __init__(self, learner: Regression, training: Training, found: Estimate, control: FitControl) -> None:
        super().__init__(learner.sample, training, found, [])
        self.learner, self.family, self.wants = learner, learner.family, control.wants

    def from_matrix(self, x: Floats, offset: Floats | None, rows: Positions) -> Prediction:
        eta = self.basis.rotate(x) @ self.rotated_coef + (0.0 if offset is None else offset)
        prediction = checked_prediction(self.family, eta[None], rows)
        return replace(
            prediction, diagnostics=(*prediction.diagnostics, *diagnostics.unidentified(self.basis, x, rows))
        )

    def with_losses(self, prediction: Prediction, rows: Positions) -> Prediction:
        return add_losses(prediction, self.family, self.sample, rows, self.wants, self.dispersion)

    def training_mean(self) -> Floats:
        offset = 0.0 if self.sample.offset is None else self.sample.offset[self.train]
        return self.family.mean(
            self.basis.rotate(self.coding.matrix(self.train)) @ self.rotated_coef + offset
        )

    def dispersion(self) -> Floats:
        return pearson_dispersion(
            self.family, self.sample, self.train, self.training_mean(), self.rotated_coef.size
        )

    def row_log_likelihoods(self) -> Floats:
        """Of the training rows, with the dispersion at deviance over n, as in R's logLik."""
        sample, rows, family, mu = self.sample, self.train, self.family, self.training_mean()
        y, prior = sample.response.y[rows], sample.precision(rows)
        if family.name == "binomial":
            from scipy.special import gammaln, xlog1py, xlogy

            n = 1.0 if sample.response.trials is None else sample.response.trials[rows]
            ways = gammaln(n + 1) - gammaln(n * y + 1) - gammaln(n - n * y + 1)
            return prior * (xlogy(y, mu) + xlog1py(1 - y, -mu) + ways / n)
        if family.is_discrete:
            return prior * family.log_density(y, mu, 1.0)
        dispersion = np.average(prior * family.deviance(y, mu), weights=at(sample.frequencies, rows))
        return family.log_density(y, mu, dispersion / prior)

    def parameter_count(self) -> int:
        return self.rotated_coef.size + (not self.family.is_discrete)

    def coefficients(self) -> pd.Series:
        return pd.Series(self.basis.coefficients(self.rotated_coef), self.coding.names)

    def results(self) -> Any:
        x, z, change = self.designs()
        model, rotated = (self.learner.statsmodels(design, self.train) for design in (x, z))
        if self.learner.solver in ("OLS", "WLS"):
            return restated.least_squares(model, rotated, change)
        restate = restated.glm if self.learner.solver == "GLM" else restated.discrete
        return restate(model, rotated, change, self.rotated_coef, self.is_regular)
