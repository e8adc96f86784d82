"""What turns a mean loss into a metric. Rows in memory and sums over partitions both give this record."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from statcv.base.arrays import Codes, Floats, Positions
from statcv.metrics.spec import MetricSpec
from statcv.responses.measured import Measured
from statcv.responses.response import Response


@dataclass(frozen=True, eq=False)
class Totals:
    """The weight of each of some sets of rows, such as the folds, and the response's variance in each."""

    weights: Floats
    variances: Callable[[], Floats]
    """Only R2 needs them, so they are worked out when they are asked for."""

    @classmethod
    def of(cls, response: Response, rows: Positions, weights: Floats, starts: Codes) -> Totals:
        """Sum the runs of rows that begin at each of ``starts``."""
        variances = partial(_variances, response, rows, weights, starts)
        return cls(np.add.reduceat(weights, starts), variances)

    def metric(self, metric: MetricSpec, losses: Floats) -> Floats:
        """Return the metric of each set, given the weighted sum of its ``losses``."""
        mean = losses / self.weights
        if metric.form == "explained":
            spread = self.variances()
            return 1 - mean / np.where(spread > 0, spread, np.nan)
        if metric.form == "sum":
            return losses
        return of_mean_loss(metric, mean)


def of_mean_loss(metric: MetricSpec, mean: Floats) -> Floats:
    """Return a metric that depends on nothing but the mean loss."""
    if metric.form == "root":
        return np.sqrt(mean)
    if metric.form == "complement":
        return 1 - mean
    return mean


def _variances(response: Response, rows: Positions, weights: Floats, starts: Codes) -> Floats:
    return cast(Measured, response).variances(response.y[rows], weights, starts)
