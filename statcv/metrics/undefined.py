"""Say why a metric has no finite value on some rows."""

from __future__ import annotations

import numpy as np

from statcv.base.errors import listing
from statcv.metrics.scored import ScoredRows
from statcv.metrics.spec import MetricSpec

IMPOSSIBLE = "the model takes a held-out value to be impossible"


def reason(metric: MetricSpec, scored: ScoredRows, value: float) -> str:
    """The cause of an infinite or undefined ``value``, as a clause."""
    if value > 0 and metric.needs in ("deviance", "log_score"):
        return IMPOSSIBLE
    if not np.isnan(value):
        return "an error is too large to be represented"
    if not scored.weights.any():
        return "the rows have no weight"
    if metric.id == "c_index":
        return "no fold has an event before another row's time"
    if metric.horizon is not None and not scored.at(metric.horizon).class_shares().min() > 0:
        return f"it takes rows that have the event by {metric.horizon:g} and rows that are known not to"
    lacking = _lacking_class(metric, scored)
    if lacking:
        return lacking
    if metric.form == "explained":
        return "the response does not vary"
    if metric.target is not None:
        return "the predictions do not vary, or they separate the outcomes completely"
    if not metric.builtin:
        return "its function failed or returned NaN"
    return "the rows are too few"


def _lacking_class(metric: MetricSpec, scored: ScoredRows) -> str:
    classes = scored.observed.response.classes
    if metric.id == "precision":
        never = [repr(classes[code]) for code in scored.scored_classes if code not in scored.predicted_class]
        if never:
            return f"no row is predicted to be {listing(never)}"
        return ""
    absent = [repr(classes[code]) for code in np.flatnonzero(scored.class_shares() == 0)]
    if absent:
        return f"no row is of class {listing(absent)}"
    return ""
