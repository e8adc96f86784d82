"""Multinomial logit, fitted by statsmodels to the classes that the training rows have."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import StatcvError
from statcv.base.notes import Diagnostic
from statcv.models import diagnostics, restated
from statcv.models.formula_model import Sample, SampleLearner, refuse_extras
from statcv.models.likelihood import Estimate, estimate
from statcv.models.means import OneClassFit
from statcv.models.protocol import PROBABILITIES, Fit, FitControl
from statcv.models.regression import BasisFit, Training
from statcv.numerics import newton
from statcv.numerics.families import LOGIT, Family
from statcv.protocol.prediction import Prediction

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

    def fit(self, train: Positions, control: FitControl) -> Fit:
        training = Training.of(self.sample, train)
        present, lacking = diagnostics.present_classes(self.response, train)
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
        found = estimate(likelihood, by_statsmodels, control.direct, can_separate=True)
        return MultinomialFit(self.sample, training, found, lacking, present)


class MultinomialFit(BasisFit):
    def __init__(
        self,
        sample: Sample,
        training: Training,
        found: Estimate,
        lacking: list[Diagnostic],
        present: Positions,
    ) -> None:
        super().__init__(
            sample,
            training,
            replace(found, rotated_coef=found.rotated_coef.reshape(len(present) - 1, -1).T),
            lacking,
        )
        self.present = present

    def from_matrix(self, x: Floats, offset: Floats | None, rows: Positions) -> Prediction:
        probability = np.zeros((len(x), len(self.sample.response.classes)))
        probability[:, self.present] = np.exp(newton.log_softmax(self.basis.rotate(x) @ self.rotated_coef))
        return Prediction(
            probability=probability[None], diagnostics=diagnostics.unidentified(self.basis, x, rows)
        )

    def _codes(self) -> Positions:
        return np.searchsorted(self.present, self.sample.response.y[self.train])

    def row_log_likelihoods(self) -> Floats:
        eta = self.basis.rotate(self.coding.matrix(self.train)) @ self.rotated_coef
        return newton.log_softmax(eta)[np.arange(len(self.train)), self._codes()]

    def parameter_count(self) -> int:
        return self.rotated_coef.size

    def coefficients(self) -> pd.Series:
        classes = [self.sample.response.classes[code] for code in self.present[1:]]
        names = [f"{label}: {name}" for label in classes for name in self.coding.names]
        return pd.Series(self.basis.coefficients(self.rotated_coef).T.ravel(), names)

    def results(self) -> Any:
        (x, z, change), response = self.designs(), self.sample.response
        labels = pd.Categorical.from_codes(self._codes(), [response.classes[code] for code in self.present])
        return restated.discrete(
            _statsmodels(pd.Series(labels, x.index, name=response.name), x),
            _statsmodels(self._codes(), z),
            np.kron(np.eye(len(self.present) - 1), change),
            self.rotated_coef.T.ravel(),
            self.is_regular,
        )
