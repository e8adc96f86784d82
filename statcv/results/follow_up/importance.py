"""How much worse a model predicts when it is refitted without each term."""

from __future__ import annotations

import math

import pandas as pd

from statcv.base.errors import StatcvError
from statcv.base.notes import doubt, warn
from statcv.metrics.estimate import MetricEstimate
from statcv.results.follow_up.validated import Validated
from statcv.selection.reduced import terms_of, without

_READING = (
    "diff is how much worse the metric is without the term and every term that contains it. Correlated terms "
    "hide each other: either can go at little cost while the other stays."
)


def importance(validated: Validated) -> pd.DataFrame:
    model, full = validated.model("importance"), validated.estimate
    if full.greater_is_better is None:
        raise StatcvError(
            f"The metric {full.name} has no known direction, so nothing can be called worse. Wrap it: "
            "statcv.Metric(fn, greater_is_better=False)."
        )
    rows, doubts = {}, []
    for factors, name in terms_of(model).items():
        try:
            rows[name] = _worsening(validated, _reduced(validated, factors))
        except StatcvError as error:
            rows[name] = (math.nan,) * 4
            doubts.append(doubt(f"The model could not be refitted without {name}. {error}"))
    warn(doubts)
    table = pd.DataFrame(
        list(rows.values()), pd.Index(list(rows), name="term"), ["diff", "se", "lower", "upper"], float
    )
    table = table.sort_values("diff", ascending=False, kind="stable")
    table.attrs["note"] = _READING
    return table


def _reduced(validated: Validated, factors: frozenset[str]) -> MetricEstimate:
    """A model that needs the very columns, as a pipeline that names them does, gets them shuffled instead."""
    model, seed = validated.model("importance"), validated.info.seed
    try:
        return validated.rerun(without(model, factors, seed, shuffle=False)).estimate
    except StatcvError:
        return validated.rerun(without(model, factors, seed, shuffle=True)).estimate


def _worsening(validated: Validated, reduced: MetricEstimate) -> tuple[float, float, float, float]:
    pair = (validated.estimate, reduced) if reduced.greater_is_better else (reduced, validated.estimate)
    found = validated.info.scorer.difference(*pair)
    return found.diff, found.se, *found.ci
