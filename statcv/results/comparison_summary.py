"""A comparison in words and tables."""

from __future__ import annotations

import math
from collections.abc import Sequence

from statcv.engine.in_sample import Contrast
from statcv.errors import counted
from statcv.metrics.scoring import Score
from statcv.report import numbers
from statcv.report.summary import Summary, Table
from statcv.results import wording
from statcv.results.base import Setting
from statcv.results.ranking import Standing


def advice(standings: Sequence[Standing], leaders: Contrast | None) -> list[str]:
    notes = []
    if sum(standing.in_best_set for standing in standings) > 1:
        notes.append(
            "Not shown worse does not mean equivalent: the interval says how large a difference may be."
        )
    if leaders is not None and leaders.nested:
        notes.append(
            "For nested models, cross-validation compares prediction. It is not a test of the added terms."
        )
    return notes


def build(
    setting: Setting,
    standings: Sequence[Standing],
    scores: dict[str, tuple[Score, ...]],
    failed: list[str],
    criteria: dict[str, tuple[float, float]],
    leaders: Contrast | None,
    notes: list[str],
) -> Summary:
    level = numbers.percent(setting.scorer.level)
    tables = [_ranking(standings, scores, failed, level), _other_measures(scores, criteria)]
    if leaders is not None:
        tables.append(_classical(standings[0].name, standings[1].name, leaders))
    facts = (("Response", setting.scorer.truth.response.name), *setting.facts())
    title = f"Comparison of {counted(len(standings) + len(failed), 'model')} by cross-validation"
    return Summary(
        title, facts, tuple(tables), tuple(notes), _verdict(standings, scores[standings[0].name][0], level)
    )


def _ranking(
    standings: Sequence[Standing], scores: dict[str, tuple[Score, ...]], failed: list[str], level: str
) -> Table:
    first = [scores[standing.name][0] for standing in standings]
    show = numbers.formatter([score.se for score in first], [score.estimate for score in first])
    gap = numbers.formatter([s.se for s in standings[:2]] + [first[0].se], [s.diff for s in standings])
    blank, rest = [""] * len(failed), standings[1:]
    columns = {
        "model": [*scores, *failed],
        f"CV {first[0].label}": [show(score.estimate) for score in first] + ["failed"] * len(failed),
        "SE": [show(score.se) for score in first] + blank,
        "diff": ["", *(gap(standing.diff) for standing in rest), *blank],
        f"{level} interval": ["", *(wording.interval(gap, standing.ci) for standing in rest), *blank],
        "p": [numbers.p_value(standing.p_value) for standing in standings] + blank,
        "best set": ["yes" if standing.in_best_set else "no" for standing in standings] + blank,
    }
    footer = "diff is the paired difference from the best, with its unadjusted interval."
    if len(standings) > 2:
        footer += " p is Holm-adjusted over all pairs."
    return wording.table(columns, footer=f"{footer} The best set holds the models not shown to be worse.")


def _other_measures(scores: dict[str, tuple[Score, ...]], criteria: dict[str, tuple[float, float]]) -> Table:
    columns = {"model": list(scores)}
    for place, metric in enumerate(zip(*scores.values(), strict=True)):
        values = [score.estimate if place else score.training for score in metric]
        show = numbers.formatter([score.se for score in metric], values)
        columns[f"{'CV' if place else 'training'} {metric[0].label}"] = [show(value) for value in values]
    for place, name in enumerate(("AIC", "BIC") if criteria else ()):
        columns[name] = [f"{criteria[model][place]:.1f}" for model in scores]
    return wording.table(columns)


def _classical(a: str, b: str, contrast: Contrast) -> Table:
    pair = f"(a) {a} and (b) {b}"
    caption = f"{pair} are nested." if contrast.nested else f"{pair} are not nested, so ANOVA does not apply."
    if not contrast.tests:
        return Table((), (), "", f"{caption} No other test is shown: {contrast.reason}.")
    if contrast.nested:
        footer = (
            "This test asks whether the added terms are zero; cross-validation asks which model predicts better. "
            "They answer different questions, and can disagree."
        )
    else:
        footer = (
            "A positive Vuong statistic favours (a); it is unreliable where the models overlap and fit alike."
        )
        if len(contrast.tests) > 1:
            footer += " J and Cox test the lettered model against the other, and may reject both."
    columns = {
        "test": list(contrast.tests),
        "statistic": ["" if math.isnan(value) else f"{value:.2f}" for value, _ in contrast.tests.values()],
        "p": [numbers.p_value(p) for _, p in contrast.tests.values()],
    }
    return wording.table(columns, caption=caption, footer=footer)


def _verdict(standings: Sequence[Standing], score: Score, level: str) -> str:
    best, rivals = standings[0].name, [standing.name for standing in standings[1:] if standing.in_best_set]
    if len(standings) == 1:
        return f"Only {best} could be cross-validated, so there is nothing to compare it with."
    if not math.isfinite(score.estimate):
        return f"No model has a finite {score.label}, so they cannot be ranked."
    if not rivals:
        others = standings[1].name if len(standings) == 2 else "every other model"
        return f"{best} predicts better than {others} by {score.label}, at {level} confidence."
    if len(standings) == 2 and standings[1].diff == 0:
        return f"{best} and {rivals[0]} have the same {score.label}."
    others = f"{rivals[0]} is" if len(rivals) == 1 else f"{len(rivals)} other models are"
    end = "highest" if score.greater_is_better else "lowest"
    return f"{best} has the {end} {score.label}, but {others} not shown to be worse."
