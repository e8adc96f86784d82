"""Notes on where the mean of the folds' scores and the score of all held-out rows together differ."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from statcv.base.errors import listing
from statcv.base.notes import Note, Severity
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec


def on_pooling(scorer: Scorer, metrics: Sequence[MetricSpec], scores: Sequence[MetricEstimate]) -> list[Note]:
    """Say which estimates are not the mean over all the folds, where that is not the metric's usual way."""
    splits = scorer.splits
    labels_by_cause = defaultdict(list)
    labels_by_folds_lacking = defaultdict(list)
    biased = []
    for metric, score in zip(metrics, scores, strict=True):
        if not score.is_pooled:
            labels_by_folds_lacking[int(np.isnan(score.by_fold).sum())].append(score.label)
            continue
        cause = _cause_of_pooling(scorer, metric)
        if cause:
            labels_by_cause[cause].append(score.label)
        if metric.ranks_within_folds and len(splits) > 1:
            biased.append(score.label)

    sentences = [
        f"{cause}, so the estimate of {listing(labels)} is pooled over all held-out rows."
        for cause, labels in labels_by_cause.items()
    ]
    if biased:
        sentences.append(f"Pooling biases {listing(biased)} downwards.")
    folds = "resamples" if splits.bootstrap else "folds"
    for lacking, labels in labels_by_folds_lacking.items():
        if 0 < lacking < len(splits):
            sentences.append(
                f"The estimate of {listing(labels)} is the mean over the {folds} that can give it, which "
                f"leaves out {lacking:,} of {len(splits):,}."
            )
    if not sentences:
        return []
    return [Note(" ".join(sentences), code="pooled")]


def _cause_of_pooling(scorer: Scorer, metric: MetricSpec) -> str:
    """Return why a metric was pooled, or nothing where that was asked for or is its usual way."""
    if scorer.aggregate == "pooled" or metric.pooled or len(scorer.splits) == 1:
        return ""
    if scorer.aggregate == "auto" and math.isinf(metric.fewest_in_fold):
        return ""
    if scorer.splits.one_row_each:
        return "Each fold has one row"
    if not scorer.always_pools(metric):
        return f"Some folds cannot give {metric.label}"
    return "A mean over these folds would be biased"


def on_gap(scorer: Scorer, metric: MetricSpec, score: MetricEstimate) -> list[Note]:
    """Say that the mean over folds lies more than half a standard error from the pooled value."""
    if scorer.splits.bootstrap or not abs(score.estimate - score.pooled) > score.se / 2 > 0:
        return []
    if metric.ranks_within_folds:  # it is the pooled value that is biased
        return []
    if metric.loss is not None and metric.form in ("mean", "complement"):
        cause = "differ in size"
    else:
        cause = f"are small or unlike, and {score.label} is not a mean over rows"
    text = (
        f"The mean of the folds' {score.label} is far from its pooled value, as the folds {cause}. "
        "aggregate='pooled' makes the pooled value the estimate."
    )
    return [Note(text, code="pooled_gap", subjects=(score.label,))]


def on_winners(scorer: Scorer, scores: Mapping[str, MetricEstimate]) -> list[Note]:
    """Say that the pooled values would choose another winner than the means over folds do."""
    pooled = {name: replace(score, estimate=score.pooled).sort_key for name, score in scores.items()}
    chosen = min(scores, key=lambda name: scores[name].sort_key)
    other = min(pooled, key=pooled.__getitem__)
    if scorer.splits.bootstrap or math.isclose(pooled[chosen], pooled[other], rel_tol=1e-7):
        return []
    if scores[chosen].metric_id in ("auc", "auc_at"):  # it is the pooled value that is biased
        return []
    text = (
        f"Pooled over all held-out rows, {other!r} has the best {scores[other].label}: averaging over "
        "folds weighs the rows differently. aggregate='pooled' ranks by the pooled value."
    )
    return [Note(text, Severity.CAUTION, code="pooled_winner")]
