"""How much worse a model predicts when it is refitted without each term."""

from __future__ import annotations

import math
from dataclasses import replace

import pandas as pd

from statcv.base.errors import StatcvError
from statcv.base.notes import doubt, warn
from statcv.engine.estimates import refitting_of
from statcv.metrics.refitting import Refitting
from statcv.protocol.capabilities import Probe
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
    refitting = refitting_of(validated.info.scorer, validated.metric, {"full": model, "reduced": model})
    probe = refitting.probes.get("full")
    if probe is not None:
        validated = replace(validated, probed=validated.rerun(model, probe=probe).probed)
    rows, doubts = {}, []
    for factors, name in terms_of(model).items():
        try:
            rows[name] = _worsening(refitting, validated, _reduced(validated, factors, probe))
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


def _reduced(validated: Validated, factors: frozenset[str], probe: Probe | None) -> Validated:
    """A model that needs the very columns, as a pipeline that names them does, gets them shuffled instead."""
    model, seed = validated.model("importance"), validated.info.seed
    try:
        return validated.rerun(without(model, factors, seed, shuffle=False), probe=probe)
    except StatcvError:
        return validated.rerun(without(model, factors, seed, shuffle=True), probe=probe)


def _worsening(
    refitting: Refitting, full: Validated, reduced: Validated
) -> tuple[float, float, float, float]:
    scores = {"full": full.estimate, "reduced": reduced.estimate}
    probed = {"full": full.probed, "reduced": reduced.probed}
    a, b = (full, reduced) if full.estimate.greater_is_better else (reduced, full)
    found = full.info.scorer.difference(
        a.estimate, b.estimate, refitting.errors(full.metric, scores, probed)[0, 1]
    )
    return found.diff, found.se, *found.ci
