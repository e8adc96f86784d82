"""Put models of ``y``, ``log(y)`` and the like on one scale."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import FitError, StatcvError
from statcv.base.notes import Note
from statcv.base.quiet import quietly
from statcv.data.frame import Frame
from statcv.formula.response import Response
from statcv.formula.scales import Transform, recognise
from statcv.models.formula_model import SampleLearner
from statcv.models.protocol import BoundModel, Fit, FitControl, OuterFit
from statcv.protocol.prediction import Prediction


class Rescaled(BoundModel):
    """A model of a transformed response, predicting on the original scale."""

    def __init__(self, inner: BoundModel, response: Response, transform: Transform) -> None:
        self.inner, self.response, self.transform = inner, response, transform
        self.description, self.origin, self.family = inner.description, inner.origin, inner.family
        self.provides = inner.provides - {"deviance"}
        self.sample = inner.sample if isinstance(inner, SampleLearner) else None
        smearing = "" if transform.is_linear else ", with smearing from each fold's training residuals"
        if smearing and self.sample is not None and self.sample.weights is not None:
            smearing += ", unweighted"
        self.notes = [
            *inner.notes,
            Note(f"{inner.response.name} is scored on the scale of {response.name}{smearing}."),
        ]

    def fit(self, train: Positions, control: FitControl) -> Fit:
        return RescaledFit(self, self.inner.fit(train, control), train, control)

    def log_jacobian(self, rows: Positions) -> Floats:
        """What a log density gains on the original scale. The probability of a count stays as it is."""
        if self.family is not None and self.family.is_discrete:
            return np.zeros(len(rows))
        return self.transform.log_jacobian(self.response.y[rows])


class RescaledFit(OuterFit):
    def __init__(self, learner: Rescaled, inner: Fit, train: Positions, control: FitControl) -> None:
        self.learner, self.inner, self.wants = learner, inner, control.wants
        self.diagnostics, self.choice, self.is_direct = inner.diagnostics, inner.choice, inner.is_direct
        fitted = train if learner.sample is None else learner.sample.training(train)
        self.residuals = learner.inner.response.y[fitted] - np.asarray(inner.predict(fitted).mean)

    def predict(self, rows: Positions) -> Prediction:
        prediction = self._restored(self.inner.predict(rows))
        if prediction.log_score is None:
            return prediction
        jacobian = self.learner.log_jacobian(rows)
        if np.isposinf(jacobian).any():
            raise FitError(
                f"its density is infinite at the least value of {self.learner.response.name}, so it has no "
                "log score. Use mse, or add a constant inside the transform"
            )
        return replace(prediction, log_score=prediction.log_score - jacobian)

    def predict_new(self, frame: Frame) -> tuple[Positions, Prediction]:
        rows, prediction = self.inner.predict_new(frame)
        return rows, self._restored(prediction)

    def _restored(self, prediction: Prediction) -> Prediction:
        transform, predicted = self.learner.transform, np.asarray(prediction.mean)
        if transform.is_linear:
            return replace(prediction, mean=transform.inverse(predicted), median=None)
        mean = np.array([transform.smeared(*pair) for pair in zip(predicted, self.residuals, strict=True)])
        if not np.isfinite(mean).all():
            raise FitError("its predictions overflow on the original scale")
        median = None
        if "median" in self.wants:
            median = transform.inverse(predicted + np.median(self.residuals, axis=1, keepdims=True))
        return replace(prediction, mean=mean, median=median)


def same_response(a: Response, b: Response) -> bool:
    """Whether the values are the same. One model may take 0 and 1 as numbers, and another as classes."""
    if len(a.classes) != len(b.classes) and {a.kind, b.kind} != {"numeric", "binary"}:
        return False
    trials = [np.ones(len(a.y)) if response.trials is None else response.trials for response in (a, b)]
    return all(x is y or np.allclose(x, y, rtol=1e-12, atol=0) for x, y in ((a.y, b.y), trials))


def on_one_scale(learners: Mapping[Any, BoundModel], scale: str | None) -> dict[Any, BoundModel]:
    """The learners, rescaled where needed so that all predict the same response."""
    first, *others = learners.values()
    odd = next((other for other in others if not same_response(first.response, other.response)), None)
    if odd is None and (scale != "original" or first.response.classes):
        return dict(learners)
    if odd is not None and scale == "model":
        raise StatcvError(
            f"The responses {first.response.name} and {odd.response.name} are on different scales, so their "
            "errors cannot be ranked. Use scale='original', or leave out scale=."
        )
    original = _original(first)
    rescaled = {}
    for name, learner in learners.items():
        restored = None if original is None else _rescaled(learner, original)
        if restored is None:
            raise _incomparable(first.response, odd if learner is first else learner)
        rescaled[name] = restored
    return rescaled


def _original(learner: BoundModel) -> Response | None:
    origin = learner.origin
    if origin is None or learner.response.classes or origin.column.values.dtype.kind not in "iuf":
        return None
    return Response(origin.column.name, origin.column.numbers("The response"))


def _rescaled(learner: BoundModel, original: Response) -> BoundModel | None:
    """None unless the learner's response is a known transform of ``original``."""
    if same_response(learner.response, original):
        return learner
    own = _original(learner)
    if learner.origin is None or own is None or not same_response(original, own):
        return None
    with quietly():
        transform = recognise(learner.response.y, original.y, learner.origin.constants)
    return None if transform is None else Rescaled(learner, original, transform)


def _incomparable(first: Response, other: BoundModel | None) -> StatcvError:
    kinds = "a log, root, power, reciprocal or linear transform of one column"
    if other is None or same_response(first, other.response):
        return StatcvError(
            f"The response {first.name} is not {kinds}, so it has no original scale. Use scale='model'."
        )
    if bool(first.classes) != bool(other.response.classes):
        return StatcvError(
            f"The responses {first.name} and {other.response.name} cannot be put on one scale: one model "
            "predicts classes and the other numbers. Compare models of one kind."
        )
    return StatcvError(
        f"The responses {first.name} and {other.response.name} cannot be put on one scale. Write each as "
        f"{kinds}, or compare models of the same response."
    )
