"""A comparison in words and tables."""

from __future__ import annotations

import math
from collections.abc import Sequence

from statcv.analysis.classical import ClassicalTests
from statcv.analysis.ranking import Standing
from statcv.analysis.run_info import RunInfo
from statcv.base.errors import counted, listing
from statcv.base.notes import Note
from statcv.metrics.estimate import MetricEstimate
from statcv.present.summary import wording
from statcv.render import numbers
from statcv.render.summary import Summary, Table


def advice(
    info: RunInfo,
    standings: Sequence[Standing],
    scores: dict[str, tuple[MetricEstimate, ...]],
    leaders: ClassicalTests | None,
) -> list[Note]:
    """Return the advice on reading a ranking."""
    notes = []
    rivals = [standing for standing in standings[1:] if standing.in_best_set]
    untested = listing((repr(standing.name) for standing in rivals if standing.se == 0), 3)
    sentences = []
    if untested:
        sentences.append(
            f"For {untested} the difference from the best never varies in these data, so there is no test."
        )
    if any(standing.se > 0 for standing in rivals):
        sentences.append(
            "Not shown worse does not mean equivalent: the interval says how large a difference may be."
        )
    elif untested:
        sentences.append("Not shown worse does not mean equivalent.")
    if sentences:
        notes.append(Note(" ".join(sentences), code="not_equivalent"))
    if leaders is not None and leaders.relation == "nested":
        text = "For nested models, cross-validation compares prediction. It is not a test of the added terms."
        notes.append(Note(text, code="nested"))
    if smaller_wins(info, standings, scores, leaders):
        text = (
            "Where added terms are weak, p-values that favour the smaller of two nested models are too "
            "small. Take it that the added terms did not help here, not that they do harm."
        )
        notes.append(Note(text, code="smaller_wins"))
    return notes


def smaller_wins(
    info: RunInfo,
    standings: Sequence[Standing],
    scores: dict[str, tuple[MetricEstimate, ...]],
    leaders: ClassicalTests | None,
) -> bool:
    """Whether the next model is shown worse and contains the best, by methods 1, which are liberal there."""
    if info.scorer.methods > 1 or leaders is None or not leaders.nested or standings[1].in_best_set:
        return False
    best, second = (scores[standing.name][0] for standing in standings[:2])
    return best.size < second.size and math.isfinite(second.estimate)


def build(
    info: RunInfo,
    standings: Sequence[Standing],
    scores: dict[str, tuple[MetricEstimate, ...]],
    titles: list[str],
    failed: list[str],
    criteria: dict[str, tuple[float, float]],
    leaders: ClassicalTests | None,
    notes: list[Note],
) -> Summary:
    level = numbers.percent(info.scorer.level)
    tables = [
        _ranking(info, standings, scores, failed, level),
        _other_measures(info, scores, titles, criteria),
    ]
    if leaders is not None and (leaders.tests or leaders.relation != "undecided"):
        tables.append(_classical(standings[0].name, standings[1].name, leaders, len(standings) > 2))
    facts = (("Response", info.scorer.observed.response.name), *info.facts())
    title = f"Comparison of {counted(len(standings) + len(failed), 'model')} by {info.noun}"
    confidence = (
        "in these data" if smaller_wins(info, standings, scores, leaders) else f"at {level} confidence"
    )
    verdict = _verdict(standings, scores, confidence)
    return Summary(title, facts, tuple(tables), notes, verdict)


def _ranking(
    info: RunInfo,
    standings: Sequence[Standing],
    scores: dict[str, tuple[MetricEstimate, ...]],
    failed: list[str],
    level: str,
) -> Table:
    first = [scores[standing.name][0] for standing in standings]
    show = numbers.formatter([score.se for score in first], [score.estimate for score in first])
    gap = numbers.formatter([s.se for s in standings[:2]] + [first[0].se], [s.diff for s in standings])
    blank = [""] * len(failed)
    rest = standings[1:]
    outside = "no" if rest else ""
    columns: dict[str, Sequence[str]] = {
        "model": [*scores, *failed],
        f"{info.heading} {first[0].label}": [show(score.estimate) or "undefined" for score in first]
        + ["failed"] * len(failed),
        "SE": [show(score.se) for score in first] + blank,
        "diff": ["", *(gap(standing.diff) for standing in rest), *blank],
        f"{level} interval": ["", *(wording.interval(gap, s.ci) if s.se else "" for s in rest), *blank],
        "p": [numbers.p_value(standing.p_value) for standing in standings] + blank,
        "best set": ["yes" if s.in_best_set else outside for s in standings] + blank,
    }
    footer = "diff is the paired difference from the best, with its unadjusted interval."
    if first[0].target is not None:
        footer += f" It is a difference of distances from {first[0].target:g}."
    if len(standings) > 2:
        is_holm = info.scorer.methods == 1
        footer += " p is Holm-adjusted over all pairs." if is_holm else " p allows for all pairs of models."
    return wording.table(columns, footer=f"{footer} The best set holds the models not shown to be worse.")


def _other_measures(
    info: RunInfo,
    scores: dict[str, tuple[MetricEstimate, ...]],
    titles: list[str],
    criteria: dict[str, tuple[float, float]],
) -> Table:
    columns: dict[str, Sequence[str]] = {"model": list(scores), "fit": titles}
    for place, metric in enumerate(zip(*scores.values(), strict=True)):
        values = [score.estimate if place else score.training for score in metric]
        show = numbers.formatter([score.se for score in metric], values)
        columns[f"{info.heading if place else 'training'} {metric[0].label}"] = [
            show(value) for value in values
        ]
        if not place:
            pooled = wording.pooled_column(info, [(show, score.estimate, score.pooled) for score in metric])
            columns |= {f"{name} {metric[0].label}": cells for name, cells in pooled.items()}
    for place, name in enumerate(("AIC", "BIC") if criteria else ()):
        columns[name] = [f"{criteria[model][place]:.1f}" for model in scores]
    return wording.table(columns, left=2)


def _classical(a: str, b: str, contrast: ClassicalTests, were_picked: bool) -> Table:
    pair = f"(a) {a} and (b) {b}" if contrast.tests else f"{a} and {b}"
    if contrast.nested:
        caption = f"{pair} are nested."
    elif contrast.relation == "non-nested":
        caption = f"{pair} are not nested, so ANOVA does not apply."
    else:
        caption = f"Neither of {pair} is known to contain the other."
    if not contrast.tests:
        return Table((), (), "", f"{caption} {contrast.reason}")
    columns: dict[str, Sequence[str]] = {
        "test": list(contrast.tests),
        "statistic": ["" if math.isnan(value) else f"{value:.2f}" for value, _ in contrast.tests.values()],
        "p": [numbers.p_value(p) for _, p in contrast.tests.values()],
    }
    picked = "These are the two leading models, and p does not allow for that choice." if were_picked else ""
    footer = " ".join(filter(None, (contrast.reason, _reading(contrast), picked)))
    return wording.table(columns, caption=caption, footer=footer)


def _reading(contrast: ClassicalTests) -> str:
    if contrast.nested:
        return (
            "This test asks whether the added terms are zero; cross-validation asks which model predicts "
            "better. They answer different questions, and can disagree."
        )
    vuong = "A positive Vuong statistic favours (a); it is unreliable where the models overlap and fit alike."
    others = " J and Cox test the lettered model against the other, and may reject both."
    return vuong + (others if len(contrast.tests) > 1 else "")


def _verdict(
    standings: Sequence[Standing], scores: dict[str, tuple[MetricEstimate, ...]], confidence: str
) -> str:
    score, *later = scores[standings[0].name]
    best = standings[0].name
    rivals = [standing.name for standing in standings[1:] if standing.in_best_set]
    if len(standings) == 1:
        return f"Only {best} could be cross-validated, so there is nothing to compare it with."
    if not math.isfinite(score.estimate):
        return f"No model has a finite {score.label}, so they cannot be ranked."
    if not rivals and math.isnan(standings[1].se):
        return f"Only {best} has a finite {score.label}."
    if not rivals:
        others = standings[1].name if len(standings) == 2 else "every other model ranked"
        return f"{best} predicts better than {others} by {score.label}, {confidence}."
    if len(rivals) == 1 and standings[1].diff == 0:
        tie = f"{best} and {rivals[0]} have the same {score.label}"
        for own, other in zip(later, scores[rivals[0]][1:], strict=True):
            if own.greater_is_better is not None and own.sort_key < other.sort_key - 1e-9 * abs(own.estimate):
                return f"{tie}; the first has the better {own.label}."
        return f"{tie}."
    others = f"{rivals[0]} is" if len(rivals) == 1 else f"{len(rivals)} other models are"
    end = f"{'highest' if score.greater_is_better else 'lowest'} {score.label}"
    end = end if score.target is None else f"{score.label} closest to {score.target:g}"
    return f"{best} has the {end}, but {others} not shown to be worse."
