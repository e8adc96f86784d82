"""From a GLM's linear predictor to a forecast: shared by the fits and the engine's shortcuts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from statcv.arrays import Floats, Positions
from statcv.errors import FitError
from statcv.forecast import Forecast
from statcv.formula.design import Coding
from statcv.models import findings
from statcv.models.formula_model import MatrixFit, Sample
from statcv.notes import Finding
from statcv.solvers.families import Family


def as_forecast(family: Family, mu: Floats) -> Forecast:
    """``mu`` has a row for each candidate."""
    if family.name != "binomial":
        return Forecast(mean=mu)
    mu = np.clip(mu, 0.0, 1.0)
    return Forecast(probability=np.stack([1 - mu, mu], axis=-1))


def checked_forecast(family: Family, eta: Floats, rows: Positions) -> Forecast:
    mu = family.mean(eta)
    if not np.isfinite(mu).all():
        raise FitError(f"the {family.link.replace('_', ' ')} link gives no finite prediction for some rows")
    outside = findings.out_of_range(rows[~family.in_range(mu).all(axis=0)])
    return replace(as_forecast(family, mu), findings=outside)


def add_losses(
    forecast: Forecast,
    family: Family,
    sample: Sample,
    rows: Positions,
    wants: frozenset[str],
    dispersion: Callable[[], Any],
) -> Forecast:
    """Add what the metrics want. Losses of probabilities need no family, and are left to the metrics."""
    if forecast.mean is None:
        return forecast
    y = sample.response.y[rows]
    if "deviance" in wants:
        forecast = replace(forecast, deviance=family.deviance(y, forecast.mean))
    if "log_score" in wants:
        spread = 1.0 if family.is_discrete else dispersion() / sample.precision(rows)
        forecast = replace(forecast, log_score=-family.log_density(y, np.asarray(forecast.mean), spread))
    return forecast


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
        self, sample: Sample, coding: Coding, code: int, found: list[Finding], candidates: int = 1
    ) -> None:
        super().__init__(sample, coding)
        self.code, self.findings, self.candidates = code, tuple(found), candidates

    def from_matrix(self, x: Floats, offset: Floats | None, rows: Positions) -> Forecast:
        probability = np.zeros((self.candidates, len(x), len(self.sample.response.classes)))
        probability[..., self.code] = 1.0
        return Forecast(probability=probability)

    def sizes(self) -> Floats:
        return np.zeros(self.candidates)

    def results(self) -> Any:
        raise FitError(
            "These training rows are all of one class, so no model was fitted. Use stratified folds."
        )
