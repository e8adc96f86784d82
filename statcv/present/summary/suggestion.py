"""What a suggestion's summary adds to that of a comparison."""

from __future__ import annotations

from collections.abc import Mapping

from statcv.metrics.estimate import MetricEstimate
from statcv.present import words
from statcv.present.summary import wording
from statcv.render.summary import Summary, Table

MODELS = {
    "plain": "the plain model, with every column as it is",
    "search": "the searched formula",
    "lasso": "the lasso, which shrinks the plain model's coefficients",
    "boosting": "boosted trees",
}


def build(
    ranking: Summary,
    best: str,
    scores: Mapping[str, MetricEstimate],
    formula: str | None,
    excluded: Mapping[str, str],
) -> Summary:
    """Add to the summary of the ``ranking``. The ``scores`` are in its order."""
    facts = (*ranking.facts, ("Search", formula)) if formula else ranking.facts
    tables = (*ranking.tables, left_out(excluded)) if excluded else ranking.tables
    verdict = f"Use {best}: {MODELS[best]}. {reason(best, scores)}"
    return Summary(ranking.title, facts, tables, ranking._notes, verdict.strip())


def left_out(excluded: Mapping[str, str]) -> Table:
    return wording.table({"left out": list(excluded), "why": list(excluded.values())}, left=2)


def reason(best: str, scores: Mapping[str, MetricEstimate]) -> str:
    """Say why a model is the one to use, and what it or the searched formula loses beside boosting."""
    said = []
    if len(scores) > 1 and best == next(iter(MODELS)):
        said.append("No other model is shown to predict better.")
    elif len(scores) > 1 and best == "boosting":
        said.append("Every model with a formula predicts worse.")
    elif len(scores) > 1:
        said.append("It is the simplest that is not shown to be worse than another.")
    readable = "search" if best == "boosting" else best
    if {readable, "boosting"} <= scores.keys():
        own = scores[readable]
        show = words.formatter(own, scores["boosting"])
        whose = "The searched formula's" if best == "boosting" else "Its"
        said.append(
            f"{whose} {words.name(own.label)} is {show(own.estimate)}, against "
            f"{show(scores['boosting'].estimate)} for boosting."
        )
    return " ".join(said)
