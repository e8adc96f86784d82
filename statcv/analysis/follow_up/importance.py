"""How much worse a model predicts when it is refitted without each term."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.base import progress
from statcv.base.errors import StatcvError
from statcv.base.notes import doubt, warn
from statcv.base.quiet import quietly
from statcv.engine.estimates import refitting_of
from statcv.metrics.refitting import Refitting
from statcv.procedures.reduced import lost_columns, terms_of, without
from statcv.protocol.capabilities import Probe

_MOST_PREDICTIONS = 20_000_000
_READING = (
    "diff is how much worse the metric is without the term and every term that contains it. Correlated terms "
    "hide each other: either can go at little cost while the other stays."
)


def importance(validated: HeldOutModel) -> pd.DataFrame:
    model = validated.model("importance")
    full = validated.estimate
    if full.greater_is_better is None:
        raise StatcvError(
            f"The metric {full.name} has no known direction, so nothing can be called worse. Wrap it: "
            "statcv.Metric(fn, greater_is_better=False)."
        )
    refitting = refitting_of(validated.info.scorer, validated.metric, {"full": model, "reduced": model})
    probe = refitting.probes.get("full")
    quick = {factors: _worsening(refitting, *pair) for factors, pair in _from_one_fit(validated, probe)}
    names = terms_of(model)
    rows = {}
    doubts = []
    if probe is not None and len(quick) < len(names):
        validated = replace(validated, probed=validated.rerun(model, probe=probe).probed)
    for factors, name in progress.each(names.items(), "terms"):
        try:
            rows[name] = quick.get(factors) or _worsening(
                refitting, validated, _reduced(validated, factors, probe)
            )
        except StatcvError as error:
            rows[name] = (math.nan,) * 4
            doubts.append(doubt(f"The model could not be refitted without {name}. {error.shared_text}"))
    warn(doubts)
    table = pd.DataFrame(
        list(rows.values()), pd.Index(list(rows), name="term"), ["diff", "se", "lower", "upper"], float
    )
    table = table.sort_values("diff", ascending=False, kind="stable")
    table.attrs["note"] = _READING
    return table


def _from_one_fit(
    validated: HeldOutModel, probe: Probe | None
) -> Iterator[tuple[frozenset[str], tuple[HeldOutModel, HeldOutModel]]]:
    """The full and the reduced model for each term that least squares can remove without refitting."""
    model = validated.model("importance")
    scorer = validated.info.scorer
    metric = validated.metric
    control = replace(validated.info.refittable("importance").control, wanted=frozenset({metric.needs}))
    is_linear = model.family is not None and model.family.is_linear
    if not (is_linear and control.allow_shortcut):
        return
    shortcut = model.shortcut(scorer.splits, control)
    if not (shortcut and model.has_likelihood and model.may_take_shortcut(scorer.splits)):
        return
    lost = lost_columns(model.members[0], scorer.splits.whole)
    step = max(1, _MOST_PREDICTIONS // len(scorer.splits.held))
    for terms in (list(lost)[start : start + step] for start in range(0, len(lost), step)):
        with quietly():
            found = shortcut.all_folds(False, lambda _: None, probe, [lost[t] for t in terms])
        if found is None or len(found.held_out) == 1 or not found.exact_folds.all():
            return
        full = replace(validated, probed=found.probed[:1])
        for place, factors in enumerate(terms, start=1):
            (estimate,) = scorer.score(metric, [found.held_out[place]], [float(found.df[place])])
            yield factors, (full, replace(full, estimate=estimate, probed=found.probed[place : place + 1]))


def _reduced(validated: HeldOutModel, factors: frozenset[str], probe: Probe | None) -> HeldOutModel:
    """A model that needs the very columns, as a pipeline that names them does, gets them shuffled instead."""
    model = validated.model("importance")
    seed = validated.info.seed
    try:
        return validated.rerun(without(model, factors, seed, shuffle=False), probe=probe)
    except StatcvError:
        return validated.rerun(without(model, factors, seed, shuffle=True), probe=probe)


def _worsening(
    refitting: Refitting, full: HeldOutModel, reduced: HeldOutModel
) -> tuple[float, float, float, float]:
    scores = {"full": full.estimate, "reduced": reduced.estimate}
    probed = {"full": full.probed, "reduced": reduced.probed}
    a, b = (full, reduced) if full.estimate.greater_is_better else (reduced, full)
    found = full.info.scorer.difference(
        a.estimate, b.estimate, refitting.errors(full.metric, scores, probed)[0, 1]
    )
    return found.diff, found.se, *found.ci
