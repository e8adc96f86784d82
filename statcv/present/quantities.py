"""What a report draws of a prediction, for each kind of response."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from statcv.base.arrays import Floats
from statcv.responses.prediction import Prediction

_LEAST_CHANCE = 1e-12


@dataclass(frozen=True)
class Mean:
    """A predicted number. If it ``is_logged``, its band is found on that scale, and stays positive."""

    label: str
    is_logged: bool

    def of(self, prediction: Prediction) -> dict[str, Floats]:
        mean = np.asarray(prediction.mean if prediction.probability is None else prediction.probability[:, 1])
        return {"": np.log(mean) if self.is_logged else mean}

    def shown(self, values: Floats) -> Floats:
        return np.exp(values) if self.is_logged else values


@dataclass(frozen=True)
class Chances:
    """The chance of each of some ``classes`` in per cent, which are given by name with their numbers."""

    label: str
    classes: Mapping[str, int]

    def of(self, prediction: Prediction) -> dict[str, Floats]:
        if prediction.probability is None:
            return {}
        chances = prediction.probability.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
        log_odds = np.log(chances) - np.log1p(-chances)
        return {name: log_odds[:, code] for name, code in self.classes.items()}

    def shown(self, values: Floats) -> Floats:
        return 50 * (1 + np.tanh(values / 2))


@dataclass(frozen=True)
class Lifetime:
    """The median time until an event if the model ``has_median``, or the hazard over the typical row's."""

    label: str
    has_median: bool

    def of(self, prediction: Prediction) -> dict[str, Floats]:
        if self.has_median:
            return {"": np.log(np.asarray(prediction.median))}
        risk = np.asarray(prediction.risk)
        return {"": risk - risk[0]}

    def shown(self, values: Floats) -> Floats:
        return np.exp(values)


@dataclass(frozen=True)
class RiskByHorizon:
    """The chance in per cent of the event by the fit's first horizon."""

    label: str

    def of(self, prediction: Prediction) -> dict[str, Floats]:
        return {"": 1 - np.asarray(prediction.survival)[:, 0]}

    def shown(self, values: Floats) -> Floats:
        return 100 * values


Drawn = Mean | Chances | Lifetime | RiskByHorizon
