"""Notes on when censoring or a lack of events puts a survival model's scores in doubt."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from statcv.analysis.follow_up.survival import observed_risk
from statcv.base.arrays import Positions
from statcv.base.errors import counted
from statcv.base.notes import Note, doubt
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec
from statcv.responses.prediction import Prediction

_FEW_EVENTS = 30
_FEW_SURVIVORS = 20


def little_evidence(scorer: Scorer, metric: MetricSpec, score: MetricEstimate) -> list[str]:
    """Give as reasons for a narrow interval that the events are few, or that the model may be guessing."""
    reasons = []
    response = scorer.observed.times.take(_held_out(scorer))
    events = int((response.event & (response.y <= (metric.horizon or np.inf))).sum())
    if events < _FEW_EVENTS:
        when = f"by {metric.horizon:g}" if metric.horizon else "in all"
        reasons.append(f"the held-out rows have only {counted(events, 'event')} {when}")
    if score.metric_id == "c_index" and score.ci[0] <= 0.5 and score.se > 0:
        reasons.append("the C index is not clearly above 0.5")
    if score.metric_id == "auc_at" and score.ci[0] <= 0.5 and score.se > 0:
        reasons.append("the AUC is not clearly above 0.5")
    if score.metric_id == "brier_at" and metric.horizon is not None:
        risk = observed_risk(metric.horizon, scorer.scored(Prediction()))
        if score.ci[1] >= risk * (1 - risk):
            reasons.append("the Brier score is not clearly better than guessing")
    return reasons


def on_horizons(scorer: Scorer, metrics: Sequence[MetricSpec]) -> list[Note]:
    """Warn of each score at a time that few rows are followed past."""
    notes = []
    held = _held_out(scorer)
    for metric in metrics:
        if metric.horizon is None:
            continue
        weights = scorer.observed.censoring.weights(metric.horizon, held)
        outlives = scorer.observed.response.y[held] > metric.horizon
        if outlives.sum() < _FEW_SURVIVORS and weights[outlives].max(initial=0.0) > 2:
            rows = counted(outlives.sum(), "held-out row")
            text = (
                f"Follow-up passes time {metric.horizon:g} in only {rows} in all, which must stand for the "
                "many that were censored, so the scores there are fragile. Use an earlier time."
            )
            notes.append(doubt(text, code="late_horizon", subjects=[metric.name]))
    return notes


def _held_out(scorer: Scorer) -> Positions:
    """Return the rows that some fold holds out."""
    return np.flatnonzero(np.bincount(scorer.splits.held))
