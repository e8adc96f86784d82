"""The middle of a report: what was found, each with a picture."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pandas as pd

from statcv.analysis.follow_up.segments import by
from statcv.analysis.follow_up.thresholds import class_table
from statcv.api.results import drawing
from statcv.api.results.comparison import Comparison
from statcv.api.results.suggestion import Suggestion
from statcv.api.results.tuning import TuneResult
from statcv.base.errors import StatcvError, counted, listing
from statcv.engine.adjustments import ByThreshold
from statcv.metrics.builtin import BUILTIN
from statcv.present import words
from statcv.present.summary import suggestion, wording
from statcv.present.views.kinds import view_of
from statcv.render import numbers, plots
from statcv.render.document import Block, Figure, Heading, Paragraph
from statcv.report.answer import AnyResult
from statcv.report.extras import formatted, spread_between_sites

MOST_DRAWN = 15
MOST_LISTED = 40
_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9)
_BAR = "Each bar is the range in which the true value lies, with {} confidence."


def _bars(result: AnyResult) -> str:
    return _BAR.format(numbers.percent(result._info.scorer.level))


def first_of(count: int, most: int, noun: str) -> str:
    if count > most:
        return f" The first {most} of {counted(count, noun)} are shown."
    return ""


def scores(result: AnyResult) -> Iterator[Block]:
    """The models or settings by the run's own metric, which is explained here."""
    if isinstance(result, TuneResult):
        yield Heading("How the settings compare")
        yield Paragraph(f"Each setting is scored by its {words.metric(result._metric_id, result._metric)}")
        caption = (
            "The score of each setting. A bar reaches one standard error (SE) each way, which is about how "
            "far chance moves a score. The circle marks the best."
        )
        if result._best_1se is not None:
            caption += " The square marks the simplest setting whose score is within the best one's bar."
        yield Figure(caption, partial(result.plot, kind="curve"))
        yield from _winner(result)
        return
    first = result._winner.estimate
    level = result._info.scorer.level
    is_several = isinstance(result, Comparison)
    ranked = result._ranked_scores if isinstance(result, Comparison) else {"this model": (first,)}
    table = pd.DataFrame(
        [(each.estimate, each.se, *each.ci) for each, *_ in ranked.values()],
        pd.Index(list(ranked), name="model"),
        ["estimate", "se", "lower", "upper"],
    )
    yield Heading("How the models compare" if is_several else "How the model scores")
    yield Paragraph(f"{'Each' if is_several else 'The'} model is scored by its {words.scored_by(first)}")
    paired = ""
    if len(table) > 1:
        paired = (
            " Bars can overlap though one model is clearly better, since all were tested on the same rows."
        )
    yield Figure(
        f"Each dot is a score. {_bars(result)}{paired}{first_of(len(table), MOST_DRAWN, 'model')}",
        partial(
            plots.intervals,
            table.head(MOST_DRAWN),
            "estimate",
            xlabel=first.label,
            guide=(result.baseline, "naive forecast" if result._baseline_is_naive else "guessing"),
        ),
    )
    shown = formatted(table.head(MOST_LISTED), "estimate", first.label, level)
    if isinstance(result, Comparison) and len(table) > 1:
        standings = ["scored best"] + [
            "could be as good" if each.in_best_set else "worse" for each in result._standings[1:]
        ]
        if result.best != result._leader:
            standings[list(table.index).index(result.best)] += "; chosen"
        rows = tuple((*row, standing) for row, standing in zip(shown.rows, standings, strict=False))
        shown = replace(shown, columns=(*shown.columns, "verdict"), rows=rows, align=shown.align + "l")
    yield replace(shown, footer=first_of(len(table), MOST_LISTED, "model").strip())
    yield from _winner(result)


def columns_and_formula(result: Suggestion) -> Iterator[Block]:
    """Yield what only a suggestion has: what its models are, and the columns that it left out."""
    kinds = "; ".join(f"{words.quoted(name)} is {text}" for name, text in suggestion.MODELS.items())
    yield Paragraph(f"Of these, {kinds}.")
    if result.best != "search" and "search" in result.results:
        yield Paragraph("The search found this formula:")
        yield Paragraph(result.formula, look="code")
    if result.excluded:
        yield Heading("Columns that were left out")
        table = suggestion.left_out(result.excluded)
        footer = first_of(len(table.rows), MOST_LISTED, "column").strip()
        yield replace(table, rows=table.rows[:MOST_LISTED], footer=footer)


def _winner(result: AnyResult) -> Iterator[Block]:
    if fact := dict(result.summary().facts).get("Winner"):
        yield Paragraph(f"The best of several scores flatters. Expect the winner to have {words.name(fact)}.")


def what_matters(result: AnyResult, table: pd.DataFrame | str) -> Iterator[Block]:
    yield Heading("What matters")
    if isinstance(table, str) or table.empty:
        yield Paragraph(table if isinstance(table, str) else "The model has no predictors.", look="aside")
        return
    clear = [words.name(term) for term in table.index[table["lower"] > 0]]
    metric = words.name(result._winner.estimate.label)
    if clear:
        found = f"The model clearly needs {listing(clear, 5)}."
    else:
        found = "No single predictor is shown to be needed."
    yield Paragraph(
        f"Each predictor was left out in turn, and the model fitted and tested again. {found} Predictors "
        "that carry the same information can stand in for each other, so each may look unimportant. None of "
        "this shows what causes what."
    )
    caption = f"How much worse the {metric} gets without each predictor. {_bars(result)}"
    yield Figure(
        caption + first_of(len(table), MOST_DRAWN, "predictor"),
        partial(drawing.importance, table.head(MOST_DRAWN), result._winner),
    )


def predictions(result: AnyResult) -> Iterator[Block]:
    """Yield the plots of the held-out predictions and, for probabilities, of how far they can be trusted."""
    winner = result._winner
    view = view_of(result._info.scorer)
    if not view.has_plot_of_predictions:
        return
    yield Heading("Predictions against what happened")
    yield Figure(view.predictions_caption(winner), partial(view.plot_predictions, winner))
    if view.response.has_labels:
        yield _by_class(class_table(winner), f"{view.case}s")
    caption = view.calibration_caption(winner)
    if not caption:
        return
    yield Heading("Can its probabilities be taken at face value?")
    yield Figure(f"{caption} {_bars(result)}", partial(drawing.calibration, [winner], None))
    if view.response.has_positive_class:
        yield from _acting(result, f"{view.case}s")


def _by_class(table: pd.DataFrame, cases: str) -> Block:
    return wording.table(
        {
            "class": [words.name(label) for label in table.index],
            cases: [f"{count:,.0f}" for count in table["n"]],
            "found (recall)": [numbers.share(value) for value in table["recall"]],
            "answers that are right (precision)": [numbers.share(value) for value in table["precision"]],
        },
        footer="A class that the model never answers has no precision." if table["precision"].hasnans else "",
    )


def _acting(result: AnyResult, cases: str) -> Iterator[Block]:
    positive = words.positive(result._info.scorer)
    chosen = _threshold_in_use(result)
    others = [cut for cut in _THRESHOLDS if chosen is None or not math.isclose(cut, chosen)]
    table = result.thresholds(others if chosen is None else [chosen, *others])
    table = table[(table["flagged"] > 0) | (table["threshold"] == chosen)]
    table = table.drop_duplicates("flagged").sort_values("threshold")
    if table["lift"].isna().all():
        return
    yield Heading(f"Finding the {cases} that are {positive}")
    yield Paragraph(
        f"Suppose that you flag the {cases} whose chance of {positive} is above some threshold. A lower "
        "threshold finds more of them, with more false alarms. Lift is how many times commoner they are "
        f"among the flagged {cases} than among all."
    )
    yield Figure(f"The lift as more {cases} are flagged.", partial(result.plot, kind="lift"))
    columns = {
        "threshold": [
            numbers.percent(cut) + (" (chosen)" if cut == chosen else "") for cut in table["threshold"]
        ]
    }
    headings = {
        "flagged": f"{cases} flagged",
        "recall": "cases found",
        "specificity": "others spared",
        "precision": "flags that are right",
    }
    for name, heading in headings.items():
        columns[heading] = [numbers.share(value) for value in table[name]]
    if "cost" in table:
        columns["cost for each"] = list(map(words.formatter(result._winner.estimate), table["cost"]))
    else:
        columns["lift"] = ["" if math.isnan(value) else f"{value:.1f}" for value in table["lift"]]
    footer = "A threshold that is picked from this table will tend to do a little worse on new rows."
    yield wording.table(columns, left=0, footer=footer)


def _threshold_in_use(result: AnyResult) -> float | None:
    """Return the threshold above which the final model answers the positive class, if that is known."""
    if result._info.source.has_final_model:
        with suppress(StatcvError):
            for adjustment in result.final._kept.model.adjustments:
                if isinstance(adjustment, ByThreshold):
                    return adjustment.threshold
    if result._info.uses_threshold and result._winner.prediction.label is None:
        return result._info.scorer.observed.cut
    return None


def segments(result: AnyResult, column: str, table: pd.DataFrame | str) -> Iterator[Block]:
    yield Heading(f"How it does by {words.name(column)}")
    if isinstance(table, str):
        yield Paragraph(table, look="aside")
        return
    first = result._winner.estimate
    caption = f"The {words.name(first.label)} in each part of the data. {_bars(result)}"
    yield Figure(
        caption + first_of(len(table), MOST_LISTED, "part"),
        partial(drawing.by, table.head(MOST_LISTED), result._winner),
    )
    if reason := table.attrs.get("reason"):
        yield Paragraph(reason.replace("`", ""), look="aside")
    if view_of(result._info.scorer).has_units and first.metric_id != "mae":
        table = table.assign(miss=by(result._winner, column, BUILTIN["mae"])["estimate"].to_numpy())
    yield formatted(table.head(MOST_LISTED), "estimate", first.label, result._info.scorer.level)


def sites(result: AnyResult, column: str, table: pd.DataFrame, named: Collection[str]) -> Iterator[Block]:
    """Yield the spread between the run's groups. Only those of a column that the user ``named`` are drawn."""
    yield Heading(f"How much it differs from one {words.name(column)} to another")
    yield Paragraph(
        "Each one's score is known only roughly, so they would differ even if the model did equally well in "
        "all. Allowing for that, this is the score in the average one, and the range to expect in a new one."
    )
    if column in named and result._winner.estimate.name in table.dropna().index:
        caption = f"The score in each, the average as a diamond, and the range for a new one. {_bars(result)}"
        if len(result.by(column)) <= MOST_LISTED:
            yield Figure(caption, partial(result.plot, kind="forest", column=column))
    yield spread_between_sites(table, result._info.scorer.level)
