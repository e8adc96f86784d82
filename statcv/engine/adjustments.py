"""The steps that may follow a fit's own predictions.

Each is a small record that is called on one prediction per candidate, so that a final model can save it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from statcv.responses.prediction import Prediction


@dataclass(frozen=True)
class ByThreshold:
    """A step that gives the predictions the classes that a model's own threshold decides."""

    positive: int
    threshold: float

    def __call__(self, predictions: list[Prediction]) -> list[Prediction]:
        unsettled = [replace(each, is_settled=None) for each in predictions]
        return [each.with_settled_labels(each.classify(self.positive, self.threshold)) for each in unsettled]


def at_thresholds(
    positive: int, thresholds: Sequence[float], predictions: list[Prediction]
) -> list[Prediction]:
    """Repeat each prediction for each of any ``thresholds``, with the classes that it then predicts."""
    if not thresholds:
        return predictions
    return [ByThreshold(positive, cut)([each])[0] for each in predictions for cut in thresholds]


@dataclass(frozen=True)
class KeepLabels:
    """A step that marks the classes of a classifier with its own threshold, so that no other replaces it."""

    def __call__(self, predictions: list[Prediction]) -> list[Prediction]:
        return [each if each.label is None else each.with_settled_labels(each.label) for each in predictions]


@dataclass(frozen=True)
class SwapClasses:
    """A step that restores the run's order of two classes, after a fit that was given them reversed."""

    def __call__(self, predictions: list[Prediction]) -> list[Prediction]:
        return [each.with_classes_swapped() for each in predictions]
