"""A model fitted to one training set, beside the rows of its run."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import FitError
from statcv.engine.adjustments import SwapClasses
from statcv.engine.fitted_model import FittedModel
from statcv.engine.forecast import Forecast
from statcv.formula.design.encoder import EncodedRows, Encoder
from statcv.formula.model_frame import ModelFrame
from statcv.protocol.capabilities import HasPartialLikelihood
from statcv.protocol.method import Fitted
from statcv.protocol.training import Predictors, Training
from statcv.responses.prediction import Adjustment, Prediction

FROM_DISTRIBUTION = frozenset({"deviance", "log_score"})
"""The losses that need a predictive distribution."""


@dataclass(frozen=True, eq=False)
class FoldFit:
    """A fitted model beside the run's rows, so that it can be scored and inspected."""

    model: FittedModel
    frame: ModelFrame
    encoded: EncodedRows
    """The training rows."""
    log_jacobian: Floats | None = None
    """What each row's log density gains on the scale that is scored."""

    @property
    def fitted(self) -> Fitted:
        return self.model.fitted

    @property
    def train(self) -> Training:
        return self.frame.with_response(self.encoded)

    def results(self) -> object:
        return self.fitted.results(self.train)

    def adjusted(self, adjustment: Adjustment) -> FoldFit:
        return replace(self, model=self.model.adjusted(adjustment))

    def predict(self, rows: Positions, wanted: frozenset[str]) -> list[Prediction]:
        predictions = self.model.predict(self.encoded.design, rows)
        if "partial_likelihood" in wanted:
            predictions = self._with_likelihood_gains(predictions, rows)
        return with_losses(predictions, self.frame, self.encoded.at(rows), wanted, self.log_jacobian)

    def forecast(self, rows: Positions, origin: int, wanted: frozenset[str]) -> list[Prediction]:
        """Predict some rows without reading any response that follows the step ``origin``."""
        if self.frame.series is None:
            return self.predict(rows, wanted)
        series = self.frame.series.only(self.model.column_names)
        places = series.places[rows]
        ahead = int(series.steps[places].max()) - origin
        if ahead <= series.nearest:
            return self.predict(rows, wanted)
        series.check_feedback(ahead)
        unknown = series.unknown_after(origin, origin + ahead)
        predictions = Forecast(self.model, series, unknown, origin + ahead - series.nearest).predictions(
            places
        )
        return with_losses(predictions, self.frame, self.encoded.at(rows), wanted, self.log_jacobian)

    def _with_likelihood_gains(self, predictions: list[Prediction], rows: Positions) -> list[Prediction]:
        """Score some rows beside the other training rows of their table, with which they share risk sets."""
        assert isinstance(self.fitted, HasPartialLikelihood)
        others = self.encoded.rows[~np.isin(self.encoded.rows, rows)]
        if rows.min() >= self.frame.test_from > 0:
            others = others[:0]
        old, new = (self.frame.with_response(self.encoded.at(each)) for each in (others, rows))
        gains = self.fitted.likelihood_gains(old, new)
        return [replace(each, partial_likelihood=own) for each, own in zip(predictions, gains, strict=True)]


def with_losses(
    predictions: list[Prediction],
    frame: ModelFrame,
    encoded: EncodedRows,
    wanted: frozenset[str],
    log_jacobian: Floats | None = None,
) -> list[Prediction]:
    """Apply each predictive distribution to the observed response, where the metrics want that."""
    if wanted.isdisjoint(FROM_DISTRIBUTION):
        return predictions
    gain = 0.0 if log_jacobian is None else log_jacobian[encoded.rows]
    if "log_score" in wanted and np.isposinf(gain).any():
        raise FitError(
            "its density is infinite at the least value of the response, so it has no log score",
            "Use mse, or add a constant inside the transform.",
        )
    observed = frame.with_response(encoded)
    scored = []
    for each in predictions:
        if (distribution := each.distribution) and "deviance" in wanted:
            each = replace(each, deviance=distribution.deviance(observed.response))
        if distribution and "log_score" in wanted:
            density = distribution.log_density(observed.response, observed.prior_weights())
            each = replace(each, log_score=-density - gain)
        scored.append(each)
    return scored


def fitted_model(frame: ModelFrame, encoder: Encoder, fitted: Fitted) -> FittedModel:
    """A fit to some of a frame's rows, as a model that predicts the frame's response."""
    return FittedModel(encoder, fitted, (SwapClasses(),) if frame.models_first_class else ())


@dataclass(eq=False)
class OneClass(Fitted):
    """The fit to training rows that are all of one class. It predicts in the form that the method would."""

    code: int
    classes: int
    predicts: frozenset[str]
    candidates: int

    def predict(self, new: Predictors) -> Prediction:
        label = np.full(len(new), self.code)
        if "probability" in self.predicts:
            return Prediction(
                probability=np.eye(self.classes)[label], label=label if "label" in self.predicts else None
            )
        return Prediction(label=label, decision_value=label - 0.5 if "score" in self.predicts else None)

    def predict_path(self, new: Predictors) -> list[Prediction]:
        return [self.predict(new) for _ in range(self.candidates)]

    def path_df(self, train: Training) -> Floats:
        return np.zeros(self.candidates)

    def results(self, train: Training) -> object:
        raise FitError(
            "These training rows are all of one class, so no model was fitted", "Use stratified folds."
        )
