"""Predictions as a user sees them: in the data's labels, as tables and as curves."""

from __future__ import annotations

import numpy as np

from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError
from statcv.metrics.scored import ScoredRows


def curves(scored: ScoredRows) -> dict[str, tuple[Floats, Floats, Floats]]:
    """Return, for each scored class, which cases are in it, their evidence, and their weights."""
    prediction = scored.prediction
    if not scored.class_count or (prediction.probability is None and prediction.decision_value is None):
        raise StatcvError("The roc plot needs predicted probabilities of classes. Use kind='scores'.")
    found = {}
    for code in scored.scored_classes:
        share = scored.share(code)
        weights = np.concatenate([scored.weights * share, scored.weights * (1 - share)])
        is_case = np.repeat([True, False], len(share))
        evidence = np.tile(scored.evidence(code), 2)
        found[str(scored.observed.response.classes[code])] = (
            is_case[weights > 0],
            evidence[weights > 0],
            weights[weights > 0],
        )
    return found
