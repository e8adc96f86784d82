"""What a fit predicts for some rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from statcv.base.arrays import Floats
from statcv.base.notes import Diagnostic

FIELDS = ("mean", "median", "deviance", "log_score", "probability", "label", "decision_value")


@dataclass(frozen=True, eq=False)
class Prediction:
    """Arrays by row; those that a model does not give are None.

    As it leaves a fit, each array has a first axis for the candidates on the fit's path, usually
    one. `candidate` removes that axis. ``probability`` has a last axis for the classes.
    """

    mean: Floats | None = None
    median: Floats | None = None
    """For absolute losses, where a transformed response makes it differ from the mean."""
    deviance: Floats | None = None
    log_score: Floats | None = None
    probability: Floats | None = None
    label: Floats | None = None
    """Class numbers, from a classifier without probabilities."""
    decision_value: Floats | None = None
    """Such a classifier's evidence for the second of two classes."""
    diagnostics: tuple[Diagnostic, ...] = ()

    def arrays(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in FIELDS if getattr(self, name) is not None}

    def map(self, change: Callable[[Floats], Floats]) -> Prediction:
        changed: dict[str, Any] = {name: change(array) for name, array in self.arrays().items()}
        return Prediction(**changed)

    def candidate(self, position: int) -> Prediction:
        return self.map(lambda array: array[position])

    @staticmethod
    def joined(parts: Sequence[Prediction]) -> Prediction:
        """One forecast for the rows of all ``parts``, in order."""
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts], axis=1)
            for name in parts[0].arrays()
        }
        return Prediction(**arrays)
