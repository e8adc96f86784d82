"""Multinomial logit, fitted by statsmodels to the classes that the training rows have."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statcv.arrays import Floats, Positions
from statcv.errors import StatcvError
from statcv.forecast import Forecast
from statcv.models import findings, restated
from statcv.models.formula_model import Sample, SampleLearner, refuse_extras
from statcv.models.likelihood import Estimate, estimate
from statcv.models.means import OneClassFit
from statcv.models.protocol import PROBABILITIES, Fit, Job
from statcv.models.regression import BasisFit, Training
from statcv.notes import Finding
from statcv.solvers import newton
from statcv.solvers.families import LOGIT, Family

MOST_COEFFICIENTS = 10_000


def _statsmodels(y: Any, x: Any) -> Any:
    from statsmodels.discrete.discrete_model import MNLogit

    return MNLogit(y, x, check_rank=False)


class Multinomial(SampleLearner):
    has_likelihood = True

    def __init__(self, sample: Sample) -> None:
        refuse_extras(sample, "mnlogit")
        if sample.weights is not None:
            raise StatcvError(
                f"{sample.response.name} has more than two classes, and mnlogit takes no weights. Leave them "
                "out, or model two classes."
            )
        family = LOGIT if sample.response.kind == "binary" else Family("multinomial", "logit")
        super().__init__(sample, "multinomial logit", PROBABILITIES, family)

    def fit(self, train: Positions, job: Job) -> Fit:
        training = Training.of(self.sample, train)
        present, lacking = findings.present_classes(self.response, train)
        if len(present) == 1:
            return OneClassFit(self.sample, training.coding, present[0], lacking)
        count = (len(present) - 1) * training.z.shape[1]
        if not 0 < count <= MOST_COEFFICIENTS:
            raise StatcvError(
                f"mnlogit would have {count:,} coefficients, and takes 1 to {MOST_COEFFICIENTS:,}. "
                "Change the terms, or merge classes."
            )
        y = np.searchsorted(present, self.response.y[train])

        def by_statsmodels() -> Floats | None:
            results = _statsmodels(y, training.z).fit(
                method="newton", maxiter=100, tol=newton.TOLERANCE, disp=False
            )
            return results.params.T.ravel() if results.mle_retvals["converged"] else None

        likelihood = newton.MultinomialLikelihood(training.z, y, len(present))
        found = estimate(likelihood, by_statsmodels, job.direct, can_separate=True)
        return MultinomialFit(self.sample, training, found, lacking, present)


class MultinomialFit(BasisFit):
    def __init__(
        self, sample: Sample, training: Training, found: Estimate, lacking: list[Finding], present: Positions
    ) -> None:
        super().__init__(
            sample, training, replace(found, gamma=found.gamma.reshape(len(present) - 1, -1).T), lacking
        )
        self.present = present

    def from_matrix(self, x: Floats, offset: Floats | None, rows: Positions) -> Forecast:
        probability = np.zeros((len(x), len(self.sample.response.classes)))
        probability[:, self.present] = np.exp(newton.log_softmax(self.basis.rotate(x) @ self.gamma))
        return Forecast(probability=probability[None], findings=findings.unidentified(self.basis, x, rows))

    def _codes(self) -> Positions:
        return np.searchsorted(self.present, self.sample.response.y[self.train])

    def row_log_likelihoods(self) -> Floats:
        eta = self.basis.rotate(self.coding.matrix(self.train)) @ self.gamma
        return newton.log_softmax(eta)[np.arange(len(self.train)), self._codes()]

    def parameter_count(self) -> int:
        return self.gamma.size

    def coefficients(self) -> pd.Series:
        classes = [self.sample.response.classes[code] for code in self.present[1:]]
        names = [f"{label}: {name}" for label in classes for name in self.coding.names]
        return pd.Series(self.basis.coefficients(self.gamma).T.ravel(), names)

    def results(self) -> Any:
        (x, z, change), response = self.designs(), self.sample.response
        labels = pd.Categorical.from_codes(self._codes(), [response.classes[code] for code in self.present])
        return restated.discrete(
            _statsmodels(pd.Series(labels, x.index, name=response.name), x),
            _statsmodels(self._codes(), z),
            np.kron(np.eye(len(self.present) - 1), change),
            self.gamma.T.ravel(),
            self.is_regular,
        )
