"""A report's first screen: which model, how far off, how that compares with guessing, and how sure."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from statcv.analysis.accuracy import Accuracy, Contest, contest_of
from statcv.api.results.comparison import Comparison
from statcv.api.results.suggestion import Suggestion
from statcv.api.results.tuning import TuneResult
from statcv.api.results.validation import CVResult
from statcv.base.errors import counted, listing
from statcv.metrics.builtin import builtin_of
from statcv.metrics.scoring import Scorer
from statcv.present import words
from statcv.present.summary import comparison as comparison_summary
from statcv.present.summary import suggestion
from statcv.present.views.kinds import view_of
from statcv.present.views.view import View, beside_guessing
from statcv.procedures.labels import describe
from statcv.render import numbers
from statcv.render.document import Block, Paragraph
from statcv.report import notes

AnyResult = CVResult | Comparison | TuneResult

_AGAINST_GUESSING = {
    "better": "{} predicts better than guessing.",
    "mixed": "{} beats guessing by some measures, but not by all.",
    "unclear": "{} is not shown to be better than guessing.",
    "worse": "{} does worse than guessing.",
    "untested": "",
}
_GAPS = {
    "better": "The model's lead is more than chance would explain.",
    "unclear": "The gap is small enough to be chance.",
    "worse": "The model does worse, by more than chance would explain.",
    "no better": "The model is no better.",
    "untested": "",
}


def first_screen(result: AnyResult, accuracy: Accuracy | None) -> Iterator[Block]:
    """Yield the blocks of the first screen.

    ``accuracy`` is None where a saved run does not hold the chosen model's predictions.
    """
    yield _headline(result, _saved_standing(result) if accuracy is None else accuracy.standing)
    yield from notes.on_first_screen(result)
    if accuracy is None:
        text = "This saved run does not hold the predictions that would tell. Run the analysis again."
        yield Paragraph(text, "How far off is it?")
        yield Paragraph(_optimism(result), "How sure is that?")
        return
    view = view_of(result._info.scorer)
    yield from view.performance(accuracy)
    yield Paragraph(_joined(_guessing(view, accuracy)), "Is that better than guessing?")
    yield Paragraph(_joined(_certainty(result, view, accuracy)), "How sure is that?")


def first_screen_from_sums(result: AnyResult) -> Iterator[Block]:
    """Yield the first screen of a run whose rows are not at hand, in its own metric alone."""
    scorer = result._info.scorer
    winner = result._winner
    corrected = None if isinstance(result, CVResult) else result.corrected
    found = contest_of(scorer, winner.estimate, winner.baseline, corrected)
    score = found.score
    show = words.formatter(score)
    label = words.name(score.label)
    yield _headline(result, "unclear" if found.standing == "no better" else found.standing)
    yield from notes.on_first_screen(result)
    yield beside_guessing(found, label, show)
    text = f"This analysis scores by {words.scored_by(score)} The model scores {show(score.estimate)}."
    yield Paragraph(text, "How far off is it?")
    if not math.isnan(found.guess):
        text = f"A guess that uses no predictors scores {show(found.guess)}. {_GAPS[found.standing]}"
        yield Paragraph(text.strip(), "Is that better than guessing?")
    said = [
        f"The model was tested on {counted(result.n, 'row')}, each predicted by a fit that had not seen it."
    ]
    if math.isfinite(sum(score.ci)):
        said.append(
            f"On more data like these, expect a score between {show(score.ci[0])} and {show(score.ci[1])}, "
            f"with {numbers.percent(scorer.level)} confidence."
        )
    yield Paragraph(_joined(iter([*said, _optimism(result)])), "How sure is that?")


def _saved_standing(result: AnyResult) -> str:
    """A saved search has only its choice's score, which may still be no better than the baseline."""
    assert isinstance(result, TuneResult)
    chosen = result._best_1se if result._rule == "1se" else None
    score = result._corrected or result._entries[result._best_min if chosen is None else chosen]
    lead = score.estimate - result.baseline
    metric = builtin_of(result._metric_id)
    if metric is None or metric.target is not None:
        return "untested"
    if lead <= 0 if metric.greater_is_better else lead >= 0:
        return "unclear"
    return "untested"


def _joined(sentences: Iterator[str]) -> str:
    return " ".join(filter(None, sentences))


def _headline(result: AnyResult, standing: str) -> Paragraph:
    """Return the answer in a sentence or two.

    Nothing is recommended unless it beats guessing, or there is no telling.
    """
    if isinstance(result, CVResult):
        lead = _AGAINST_GUESSING[standing].format("The model")
        return Paragraph(
            f"It is {words.name(result._description)}."
            if lead
            else f"The model is {words.name(result._description)}.",
            lead,
            "answer",
        )
    is_useful = standing in ("better", "untested")
    if isinstance(result, Suggestion):
        lead, text = _suggested(result, is_useful)
    elif isinstance(result, Comparison):
        lead, text = _choice(result, is_useful)
    else:
        lead, text = _setting(result, is_useful)
    if is_useful:
        return Paragraph(text, lead, "answer")
    name = result.best if isinstance(result, Comparison) else describe(result.best)
    subject = words.quoted(name) if isinstance(result, Comparison) else f"With {words.name(name)}, the model"
    return Paragraph(f"{lead} {text}".strip(), _AGAINST_GUESSING[standing].format(subject), "answer")


def _suggested(result: Suggestion, is_useful: bool) -> tuple[str, str]:
    if not is_useful:
        return "", "It is the simplest of the models that are not shown to be worse than another."
    scores = {name: each[0] for name, each in result._ranked_scores.items()}
    return f"Use {suggestion.MODELS[result.best]}.", suggestion.reason(result.best, scores)


def _choice(result: Comparison, is_useful: bool) -> tuple[str, str]:
    best = words.quoted(result.best)
    rest = result._standings[1:]
    rivals = [words.quoted(each.name) for each in rest if each.in_best_set]
    if not rest:
        return "There is no comparison.", f"Only {best} could be fitted, so it has beaten no other model."
    if not math.isfinite(result.results[result.best].estimate):
        return "There is no winner.", "No model has a finite score, so they cannot be ranked."
    if rivals:
        others = listing(rivals) if len("".join(rivals)) < 120 else counted(len(rivals), "other model")
        level = "ties for the best score" if rest[0].diff == 0 else "scored best"
        advice = " Choose among them on other grounds, such as simplicity." if is_useful else ""
        return "There is no clear winner.", (
            f"{best} {level}, but {others} could be as good.{advice} The figures below are for the first."
        )
    lead = f"Use {best}." if is_useful else ""
    if math.isnan(rest[0].se):
        return lead, "It is the only model with a finite score."
    others = words.quoted(rest[0].name) if len(rest) == 1 else f"the {len(rest)} other models ranked"
    scores = result._ranked_scores
    is_liberal = comparison_summary.smaller_wins(result._info, result._standings, scores, result._leaders)
    margin = " in these data" if is_liberal else ", by more than chance would explain"
    return lead, f"It predicts better than {others}{margin}."


def _setting(result: TuneResult, is_useful: bool) -> tuple[str, str]:
    setting = words.name(describe(result.best))
    model = words.name(result._description)
    scored = [entry for entry in result._entries if not math.isnan(entry.estimate)]
    if len(scored) == 1:
        return "There was no choice.", f"{setting} is the only setting of {model} that could be scored."
    best = result._entries[result._best_min]
    close = sum(abs(entry.estimate - best.estimate) <= best.se for entry in scored) - 1
    tried = f"Of {len(result._entries):,} settings tried for {model}, this"
    if result._rule == "1se":
        text = f"{tried} is the simplest that scored about as well as the best."
    else:
        text = f"{tried} scored best."
        if close > 0:
            text += f" {counted(close, 'other')} scored about as well."
    if "alpha" in result.best and best.columns:
        text += " A larger alpha makes the model simpler."
    return f"Use {setting}." if is_useful else "", text


def _guessing(view: View, accuracy: Accuracy) -> Iterator[str]:
    plain = accuracy.plain
    first = accuracy.first
    if first and not math.isnan(first.guess):
        if accuracy.first_leads:
            yield from _guessing_by_own_metric(view.scorer, first, accuracy.is_naive)
            return
        if not plain.standing == accuracy.standing == "better":
            yield f"This analysis scores by {words.scored_by(first.score)}"
            yield from _guessing_by_own_metric(view.scorer, first, accuracy.is_naive)
    if not math.isnan(plain.guess):
        yield view.guess(accuracy)
    if plain.standing == "better" and not plain.score.greater_is_better:
        saved = numbers.rounded(100 * (1 - plain.score.estimate / plain.guess), 2).replace("100", "over 99")
        yield f"The model cuts that error by {saved}%, which is more than chance would explain."
    else:
        yield _GAPS[plain.standing]
    if plain.standing != "better" and accuracy.probabilities and accuracy.probabilities.standing == "better":
        yield "Its probabilities do beat guessing, so it can still tell the likelier cases from the rest."
    if accuracy.is_loaded:
        yield "A saved run does not hold the data that a full comparison with guessing needs."
    elif accuracy.standing == "untested":
        yield "There is no telling whether the model beats guessing by more than chance."


def _guessing_by_own_metric(scorer: Scorer, first: Contest, is_naive: bool) -> Iterator[str]:
    show = words.formatter(first.score)
    guessing = "the naive forecast, which copies the last value seen," if is_naive else "guessing"
    if first.score.metric_id == "cost":
        guessing = f"the cheaper of always and never answering {words.positive(scorer)}"
    yield f"The model scores {show(first.score.estimate)}, and {guessing} scores {show(first.guess)}."
    yield _GAPS[first.standing]
    if first.score.metric_id == "cost" and first.standing == "better":
        saved = numbers.rounded(1000 * (first.guess - first.score.estimate))
        yield f"It saves about {saved} for every thousand."


def _certainty(result: AnyResult, view: View, accuracy: Accuracy) -> Iterator[str]:
    scorer = result._info.scorer
    splits = scorer.splits
    tested = counted(len(np.unique(splits.held)), "row")
    if splits.external:
        yield f"The model was tested on {tested} of separate data that it had not seen."
    elif splits.bootstrap:
        yield (
            f"The model was refitted to random resamples of the {result.n:,} rows, and tested on the rows "
            "that each left out. That errs on the cautious side, as a resample lacks a third of the rows."
        )
    else:
        unseen = {"row": "it", "group": "its group", "time": "its period of time", "block": "its place"}[
            held_out_unit(scorer)
        ]
        yield f"The model was tested on {tested}, each predicted by a fit that had not seen {unseen}."
    score = accuracy.lead.score
    if math.isfinite(sum(score.ci)):
        low, high = map(
            view.show_plain if accuracy.lead is accuracy.plain else words.formatter(score), score.ci
        )
        yield (
            f"On more data like these, expect the {view.lead_name(accuracy)} to lie between {low} and "
            f"{high}, with {numbers.percent(scorer.level)} confidence."
        )
    else:
        yield "No range can be given for these figures."
    yield _optimism(result)


def _optimism(result: AnyResult) -> str:
    """What the reader should know of a model's having been chosen on the rows that test it."""
    if isinstance(result, CVResult):
        return ""
    noun = "setting" if isinstance(result, TuneResult) else "model"
    if result._contenders is None:
        return f"The {noun} was picked on these same rows, so its plain score is optimistic."
    if len(result._contenders.scores) == 1:
        return ""
    return (
        f"The {noun} was picked on these same rows, which flatters it. Its average and its range above are "
        "corrected for that."
    )


def held_out_unit(scorer: Scorer) -> str:
    """What the folds keep apart: one of the kinds of unit. Mere clusters are not kept apart."""
    splits = scorer.splits
    if splits.unit != "group" or splits.units is None:
        return splits.unit
    first = splits.units[splits.entries(slice(0, 1))]
    trained = splits.units[np.isin(splits.held, splits.train(0))]
    if np.isin(first, trained).any():
        return "row"
    return "group"
