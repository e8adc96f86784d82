"""What the models of survival times share: their diagnostics, horizons and results."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from statcv.base.arrays import Floats
from statcv.base.notes import Diagnostic
from statcv.models.shared import diagnostics
from statcv.models.shared.likelihood import LikelihoodFit
from statcv.models.shared.results import LikelihoodResults
from statcv.numerics.times import SAME_TIME
from statcv.protocol.method import FitControl
from statcv.protocol.training import Training
from statcv.responses.survival import Survival

MONOTONE = Diagnostic(
    "The likelihood has no finite maximum in {folds} because of {items}, as where a level has no events or "
    "a predictor puts the events in perfect order. Predictions there come from just short of that limit and "
    "are overconfident. Merge rare levels, or drop terms.",
    code="separation",
)
NO_EVENTS = Diagnostic(
    "The training rows of {folds} have no events, so every row there is predicted to survive. Use folds "
    "that share out the events.",
    code="no_events",
)


def survival_of(train: Training) -> Survival:
    """Return the response of a training set that is known to have censored times."""
    assert isinstance(train.response, Survival)
    return train.response


@dataclass(eq=False, kw_only=True)
class AtHorizons:
    """The part of a fit that predicts the chance of surviving past each of its ``horizons``."""

    horizons: Floats
    is_checked: bool
    """Whether to doubt a horizon past follow-up, which is needless if it is only kept for calibration."""

    def at_times(self, times: Sequence[float]) -> Self:
        """Return the same fit, predicting survival at other times."""
        other = copy.copy(self)
        other.horizons = np.array(times, dtype=float)
        other.is_checked = True
        return other

    def for_run(self, control: FitControl) -> Self:
        """Return the same fit, predicting survival at the horizons of another run."""
        return replace(self, horizons=np.array(control.horizons), is_checked="survival" in control.wanted)

    def _past_follow_up(self, last: Floats, diagnostic: Diagnostic) -> list[Diagnostic]:
        """Return the diagnostic on the new rows whose ``last`` time in training comes before a horizon."""
        if not self.is_checked:
            return []
        return diagnostics.on_rows(diagnostic, last * (1 + SAME_TIME) < self.horizons.max(initial=0.0))


@dataclass(eq=False, kw_only=True)
class SurvivalFit(AtHorizons, LikelihoodFit):
    """A fit by maximum likelihood that predicts a risk score, and survival."""

    has_errors_at_infinity = True

    def own_results(self, train: Training) -> LikelihoodResults:
        return replace(super().own_results(train), are_log_ratios=True)
