"""Prediction intervals for new rows, whose widths follow the held-out errors of rows like them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from statcv.analysis.kept.new_levels import new_level_margins
from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError
from statcv.base.quiet import quietly
from statcv.data.frame import Frame
from statcv.engine.fitted_model import FittedModel
from statcv.numerics.inference.conformal import OFFSET, Margins
from statcv.numerics.inference.error_model import PREDICTION, WEIGHT, ErrorPredictors
from statcv.responses.prediction import Prediction
from statcv.responses.scales import ResponseScale

_RAREST_LEVEL = 0.03
"""A level with a smaller share of the rows gets no spread of its own."""
_WIDE = 0.8
"""From this level on, an interval reaches at least as far as the predicted mean."""


@dataclass(frozen=True)
class PredictionIntervals:
    """The prediction intervals of one final model, as a few numbers and no rows."""

    transform: ResponseScale
    """From the scale that is predicted to the model's own, on which the errors are measured."""
    limits: tuple[float, float]
    """The least and the greatest value that the response can take."""
    tested_as_new: tuple[str, ...]
    """The factors whose new levels the folds tested. A new level of any other widens its interval."""
    tested_as_known: tuple[str, ...]
    """The grouping factors whose known clusters the folds tested. A new cluster of these gets no interval."""
    margins: Margins
    weight_column: str | None = None
    weighted_margins: Margins | None = None
    """These serve the new rows that have a weight."""
    spreads: Floats | None = None
    """For forecasts from an origin, the relative size of the errors at each number of steps ahead."""
    furthest: int | None = None
    """For a model that reads earlier responses, the most steps ahead that the folds tested."""

    def check_level(self, level: float) -> None:
        highest = self.margins.reaches[-1].level
        if level > highest + 1e-9:
            raise StatcvError(
                f"The held-out rows are too few for an interval at level {level:g}. Use a level of at most "
                f"{math.floor(1e4 * highest) / 1e4:g}."
            )

    def ends(
        self, level: float, model: FittedModel, frame: Frame, prediction: Prediction, ahead: Floats
    ) -> dict[str, Floats]:
        """Return the ends for the rows of ``frame``, all of which have the model's ``prediction``.

        ``ahead`` is the number of steps by which each follows the last known response, or NaN.
        """
        with quietly():
            centre = self._centre(prediction)
            lower, upper = self._margins(level, {PREDICTION: centre, **error_predictors(model, frame)}, frame)
            if self.spreads is not None:
                steps = np.clip(np.nan_to_num(ahead, nan=len(self.spreads)), 1, len(self.spreads))
                lower, upper = self.spreads[steps.astype(int) - 1] * np.array([lower, upper])
            unknown = new_level_margins(model, frame, level, self.tested_as_new, self._centre)
            must_reach = (unknown > 0) | (level >= _WIDE and prediction.q is None)
            lower = np.where(must_reach, -np.hypot(np.minimum(lower, 0), unknown), lower)
            upper = np.where(must_reach, np.hypot(np.maximum(upper, 0), unknown), upper)
            own_limits = np.sort(self.transform.forward(np.array(self.limits)))
            ends = self.transform.inverse(np.clip([centre + lower, centre + upper], *own_limits))
        lower, upper = np.sort(np.clip(ends, *self.limits), axis=0)
        return {"lower": lower, "upper": upper}

    def _centre(self, prediction: Prediction) -> Floats:
        """Return the predicted numbers on the model's own scale, within the range of the response."""
        mean = prediction.mean if prediction.probability is None else prediction.probability[:, 1]
        return self.transform.forward(np.clip(np.asarray(mean), *self.limits))

    def _margins(self, level: float, columns: ErrorPredictors, frame: Frame) -> tuple[Floats, Floats]:
        margins = self.margins.at(level, columns)
        if self.weighted_margins is None or self.weight_column not in frame.positions:
            return margins
        weights = frame.column(self.weight_column).numbers("weights")
        weighted = self.weighted_margins.at(level, {**columns, WEIGHT: weights})
        lower, upper = np.where(weights > 0, weighted, margins)
        return lower, upper


def error_predictors(model: FittedModel, frame: Frame) -> ErrorPredictors:
    """Return what the spread may depend on: the model's numbers, offset and common levels."""
    columns, offset = model.predictor_values(frame, _RAREST_LEVEL)
    if offset is not None:
        columns[OFFSET] = offset
    return columns
