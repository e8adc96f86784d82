"""What a fitted model predicts for some rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from statcv.base.arrays import Codes, Floats, Mask, Positions
from statcv.base.notes import Diagnostic

TIE = 1e-7
"""Probabilities whose log odds differ by less than this are equal: exact methods differ by up to 1e-8."""
NUMBERS = frozenset({"prediction", "mean", "median"})
DISTRIBUTION = NUMBERS | {"deviance", "log_score"}
PROBABILITIES = DISTRIBUTION | {"probability", "score"}
SURVIVAL = frozenset({"risk", "survival"})
"""These sets name the outputs of a model. A metric ``needs`` one, and a method ``predicts`` several."""
_ARRAYS = (
    "mean",
    "median",
    "deviance",
    "log_score",
    "probability",
    "label",
    "is_settled",
    "decision_value",
    "q",
    "risk",
    "survival",
    "partial_likelihood",
)


def above(threshold: Floats | float) -> Floats | float:
    """The value that a probability must exceed to be above a threshold by more than rounding error."""
    return threshold + TIE * threshold * (1 - threshold)


class Distribution(Protocol):
    """Each row's predictive distribution. The engine, not the model, applies it to the held-out response.

    That response is of the kind that the model was fitted to, so each distribution names its own type.
    """

    def deviance(self, response: Any) -> Floats: ...
    def log_density(self, response: Any, prior_weights: Floats | float) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Prediction:
    """A model's predictions, as arrays with one entry per row. Those that it does not give are None."""

    mean: Floats | None = None
    median: Floats | None = None
    """The prediction for absolute losses, where it differs from the mean."""
    probability: Floats | None = None
    """One column per class."""
    label: Codes | None = None
    """The class numbers from a classifier that makes its own decision."""
    is_settled: Mask | None = None
    """It is present where the labels come from a threshold that was chosen, which no other may replace."""
    decision_value: Floats | None = None
    """The evidence for the second of two classes, from a classifier that gives no probabilities."""
    distribution: Distribution | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    deviance: Floats | None = None
    log_score: Floats | None = None
    """The engine fills in these two from the ``distribution``."""
    q: Floats | None = None
    """Where the predicted number is a quantile and not a mean, the probability that it aims to have below."""
    risk: Floats | None = None
    """A score that is higher where the event is expected sooner. Only those of one fit can be compared."""
    survival: Floats | None = None
    """The chance of not having had the event by each of the fit's horizons, one column for each."""
    partial_likelihood: Floats | None = None
    """Each row's part in the gain in the log partial likelihood, which the engine fills in."""
    effect_variance: Floats | None = None
    """The variance of each row's random effects in clusters that are new, which no residual shows."""

    def arrays(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in _ARRAYS if getattr(self, name) is not None}

    def map(self, change: Callable[[str, Floats], Floats]) -> Prediction:
        """A prediction in which each array has been changed by ``change(name, array)``."""
        return Prediction(**{name: change(name, array) for name, array in self.arrays().items()})  # type: ignore[arg-type]

    def take(self, entries: slice | Positions) -> Prediction:
        """The prediction for some of its entries."""
        return self.map(lambda _, array: array[entries])

    @staticmethod
    def joined(parts: Sequence[Prediction]) -> Prediction:
        """One prediction for the rows of all ``parts``, in order. It has the arrays that all of them have."""
        found = {name: [getattr(part, name) for part in parts] for name in parts[0].arrays()}
        whole = {name: each for name, each in found.items() if all(array is not None for array in each)}
        return Prediction(**{name: np.concatenate(each) for name, each in whole.items()})  # type: ignore[arg-type]

    def with_diagnostics(self, *more: Diagnostic) -> Prediction:
        if more:
            return replace(self, diagnostics=(*self.diagnostics, *more))
        return self

    def with_settled_labels(self, label: Codes) -> Prediction:
        return replace(self, label=label, is_settled=np.ones(len(label), dtype=bool))

    def with_classes_swapped(self) -> Prediction:
        """The same prediction, with its two classes numbered the other way round."""
        return replace(
            self,
            probability=None if self.probability is None else self.probability[:, ::-1],
            label=None if self.label is None else 1 - self.label,
            decision_value=None if self.decision_value is None else -self.decision_value,
        )

    def classify(self, positive: int, threshold: float | None) -> Codes:
        """Each row's class: the model's own choice, unless it has none or the run has a threshold.

        Rounding must not settle a tie, so a probability within `TIE` of the threshold is not above it, and
        the first of several classes within `TIE` of the likeliest is predicted.
        """
        keeps_label = self.label is not None and (threshold is None or self.is_settled is not None)
        if self.probability is None or keeps_label:
            return np.asarray(self.label)
        if self.probability.shape[1] > 2:
            return (self.probability >= self.probability.max(axis=1, keepdims=True) * (1 - TIE)).argmax(
                axis=1
            )
        cut = 0.5 if threshold is None else threshold
        return np.where(self.probability[:, positive] > above(cut), positive, 1 - positive)


Adjustment = Callable[[list[Prediction]], list[Prediction]]
"""A step that follows a fit's own predictions. It is given one prediction for each candidate."""
