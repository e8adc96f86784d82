"""Prediction intervals by CV+, of Barber, Candès, Ramdas and Tibshirani."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError
from statcv.base.quiet import quietly
from statcv.data.frame import Frame
from statcv.engine.fit import FittedModel
from statcv.results.follow_up.new_rows import predict_rows
from statcv.results.follow_up.validated import MOST_FOLDS, Validated

_HALVINGS = 56


@dataclass(frozen=True, eq=False)
class FoldErrors:
    """A fold's fit, its absolute held-out errors in increasing order, and how many are at most each."""

    model: FittedModel
    errors: Floats
    counts: Floats


def fold_errors(validated: Validated) -> list[FoldErrors]:
    """Those of the first repeat."""
    model, response = validated.model("a prediction interval"), validated.info.scorer.observed.response
    if response.kind == "survival":
        raise StatcvError(f"interval= is for numbers, but {response.name} is censored. Use times=.")
    if response.classes:
        raise StatcvError(
            f"interval= is for numbers, but {response.name} has classes. Use probabilities=True."
        )
    if validated.info.scorer.splits.repeats[0].stop > MOST_FOLDS:
        validated = validated.in_ten_folds()
    splits, scored, folds = validated.info.scorer.splits, validated.scored, []
    control = replace(validated.info.live("a prediction interval").control, wanted=frozenset())
    for fold in range(splits.repeats[0].stop):
        part = scored.take(splits.entries(slice(fold, fold + 1)))
        errors = np.abs(part.y - part.predicted)
        order = np.argsort(errors)
        counts = np.ones(len(order)) if part.counts is None else part.counts[order]
        with quietly():
            fit = model.fit(splits.training(fold), control)
        folds.append(FoldErrors(fit.model, errors[order], np.append(0, np.cumsum(counts))))
    return folds


def bounds(folds: list[FoldErrors], level: float, frame: Frame) -> dict[str, Floats]:
    """Each held-out error is laid on both sides of the prediction from the fit that made it."""
    centres = np.full((len(folds), frame.n), np.nan)
    for centre, fold in zip(centres, folds, strict=True):
        rows, prediction, _ = predict_rows(fold.model, frame, 0)
        centre[rows] = prediction.mean if prediction.probability is None else prediction.probability[:, 1]
    total = sum(fold.counts[-1] for fold in folds)
    rank = np.ceil(level * (total + 1) - 1e-9)
    if rank > total:
        raise StatcvError(
            f"{total:,.0f} held-out rows are too few for an interval at level {level:g}. Use a lower level."
        )
    return {
        "lower": -_order_statistic(folds, -centres, rank),
        "upper": _order_statistic(folds, centres, rank),
    }


def _order_statistic(folds: list[FoldErrors], centres: Floats, rank: float) -> Floats:
    """For each new row, the sum of centre and error with this rank. Bisection avoids forming them all."""
    low = centres.min(axis=0)
    high = centres.max(axis=0) + max(fold.errors[-1] for fold in folds)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        below = sum(
            f.counts[f.errors.searchsorted(middle - c, "right")] for f, c in zip(folds, centres, strict=True)
        )
        low, high = np.where(below < rank, middle, low), np.where(below < rank, high, middle)
    return high
