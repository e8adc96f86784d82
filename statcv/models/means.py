"""From a GLM's linear predictor to a forecast: shared by the fits and the engine's shortcuts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import FitError
from statcv.base.notes import Diagnostic
from statcv.formula.design import Coding
from statcv.models import diagnostics
from statcv.models.formula_model import MatrixFit, Sample
from statcv.numerics.families import Family
from statcv.protocol.prediction import Prediction


def as_prediction(family: Family, mu: Floats) -> Prediction:
    """``mu`` has a row for each candidate."""
    if family.name != "binomial":
        return Prediction(mean=mu)
    mu = np.clip(mu, 0.0, 1.0)
    return Prediction(probability=np.stack([1 - mu, mu], axis=-1))


def checked_prediction(family: Family, eta: Floats, rows: Positions) -> Prediction:
    mu = family.mean(eta)
    if not np.isfinite(mu).all():
        raise FitError(f"the {family.link.replace('_', ' ')} link gives no finite prediction for some rows")
    outside = diagnostics.out_of_range(rows[~family.in_range(mu).all(axis=0)])
    return replace(as_prediction(family, mu), diagnostics=outside)


def add_losses(
    prediction: Prediction,
    family: Family,
    sample: Sample,
    rows: Positions,
    wants: frozenset[str],
    dispersion: Callable[[], Any],
) -> Prediction:
    """Add what the metrics want. Losses of probabilities need no family, and are left to the metrics."""
    if prediction.mean is None:
        return prediction
    y = sample.response.y[rows]
    if "deviance" in wants:
        prediction = replace(prediction, deviance=family.deviance(y, prediction.mean))
    if "log_score" in wants:
        spread = 1.0 if family.is_discrete else dispersion() / sample.precision(rows)
        prediction = replace(
            prediction, log_score=-family.log_density(y, np.asarray(prediction.mean), spread)
        )
    return prediction


def pearson_dispersion(family: Family, sample: Sample, train: Positions, mu: Floats, size: Any) -> Floats:
    """statsmodels' estimate of the dispersion, for each row of ``mu``."""
    free = sample.count(train) - size
    if np.min(free) <= 0:
        raise FitError("no degrees of freedom are left to estimate the dispersion, which log_score needs")
    squares = (sample.response.y[train] - mu) ** 2 / family.variance(mu)
    return (squares.sum(axis=-1) if sample.weights is None else squares @ sample.weights[train]) / free


class OneClassFit(MatrixFit):
    """The fit to training rows that are all of one class."""

    def __init__(
        self, sample: Sample, coding: Coding, code: int, found: list[Diagnostic], candidates: int = 1
    ) -> None:
        super().__init__(sample, coding)
        self.code, self.diagnostics, self.candidates = code, tuple(found), candidates

    def from_matrix(self, x: Floats, offset: Floats | None, rows: Positions) -> Prediction:
        probability = np.zeros((self.candidates, len(x), len(self.sample.response.classes)))
        probability[..., self.code] = 1.0
        return Prediction(probability=probability)

    def sizes(self) -> Floats:
        return np.zeros(self.candidates)

    def results(self) -> Any:
        raise FitError(
            "These training rows are all of one class, so no model was fitted. Use stratified folds."
        )
