"""The steps that may follow a fit's own predictions.

Each is a small record that is called on one prediction per candidate, so that a final model can save it.
"""

from __future__ import annotations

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
