"""Forecasts as a user sees them: in the data's labels, as tables and as curves."""

from __future__ import annotations

from typing import Any

import numpy as np

from statcv.arrays import Floats
from statcv.errors import StatcvError
from statcv.forecast import Forecast
from statcv.metrics.cases import Cases, Truth


def predicted_columns(truth: Truth, forecast: Forecast) -> dict[str, Any]:
    """``predicted`` holds numbers, class labels, or for counts the probability of success."""
    response, probability = truth.response, forecast.probability
    if response.has_labels:
        columns = {"predicted": truth.class_labels[truth.classify(forecast)]}
    else:
        columns = {"predicted": forecast.mean if probability is None else probability[:, 1]}
    if probability is not None:
        columns |= {f"p_{label}": probability[:, code] for code, label in enumerate(response.classes)}
    return columns


def curves(cases: Cases, kind: str) -> dict[str, tuple[Floats, Floats, Floats]]:
    """For each scored class: which cases are in it, their evidence, and their weights."""
    forecast = cases.forecast
    if not cases.class_count or (forecast.probability is None and (kind != "roc" or forecast.score is None)):
        raise StatcvError(f"The {kind} plot needs predicted probabilities of classes. Use kind='scores'.")
    found = {}
    for code in cases.scored_classes:
        share = cases.share(code)
        weights = np.concatenate([cases.weights * share, cases.weights * (1 - share)])
        is_case, evidence = np.repeat([True, False], len(share)), np.tile(cases.evidence(code), 2)
        found[str(cases.truth.response.classes[code])] = (
            is_case[weights > 0],
            evidence[weights > 0],
            weights[weights > 0],
        )
    return found
