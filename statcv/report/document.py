"""What a report says, in order: the answer, what was found, and the details for a statistician."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import cast

from statcv.analysis.accuracy import Judge
from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.api.results import drawing
from statcv.api.results.comparison import Comparison
from statcv.api.results.suggestion import Suggestion
from statcv.api.results.validation import CVResult
from statcv.base.errors import StatcvError, counted, listing
from statcv.present.views.kinds import view_of
from statcv.render.content import Table
from statcv.render.document import Block, Document, Figure, Heading, Paragraph
from statcv.report import answer, final_model, findings, forecasts, methods, notes, risk_model
from statcv.report.answer import AnyResult
from statcv.report.extras import Extras
from statcv.saved import fingerprint
from statcv.saved.call import call, without_rows

Steps = Sequence[tuple[str, str]]
"""How a result was made: sentences, each with the code that follows it."""


def document(result: AnyResult, extras: Extras, title: str | None = None, steps: Steps = ()) -> Document:
    """Return a result's report. Without ``steps``, it shows a Python call."""
    if not result._info.source.has_held_out_rows:
        winner = None
        first_screen = answer.first_screen_from_sums(result)
    else:
        winner = held_out(result)
        contenders = None if isinstance(result, CVResult) else result._contenders
        is_asked = "metric" in result._provenance()["recipe"]["options"]
        accuracy = (
            view_of(result._info.scorer).accuracy(Judge(winner, result.baseline, contenders, is_asked))
            if winner
            else None
        )
        first_screen = answer.first_screen(result, accuracy)
    blocks = [
        Paragraph(_subtitle(result), look="aside"),
        *first_screen,
        Heading("What was found", 2),
        *findings.scores(result),
        *(findings.columns_and_formula(result) if isinstance(result, Suggestion) else ()),
        *(() if extras.importance is None else findings.what_matters(result, extras.importance)),
        *final_model.section(result),
        *(forecasts.section(winner) if winner else ()),
        *(findings.predictions(result) if winner else ()),
        *(risk_model.section(result) if winner else ()),
        *(block for pair in extras.segments.items() for block in findings.segments(result, *pair)),
        *(block for pair in extras.sites.items() for block in findings.sites(result, *pair, extras.segments)),
        Heading("For the statistician", 2),
        *_details(result, winner),
        *_provenance(result, steps),
    ]
    return Document(title or f"Predicting {view_of(result._info.scorer).outcome}", tuple(blocks))


def held_out(result: AnyResult) -> HeldOutModel | None:
    """The chosen model's predictions, which a saved search may lack."""
    with suppress(StatcvError):
        return result._winner
    return None


def _subtitle(result: AnyResult) -> str:
    dropped = result._info.n_given - result.n
    left_out = f", leaving out {dropped:,} with missing values" if dropped else ""
    weighted = "" if result._info.scorer.observed.score_weights is None else " Each counts by its weight."
    return f"From {counted(result.n, 'row')}{left_out}.{weighted}"


def _details(result: AnyResult, winner: HeldOutModel | None) -> Iterator[Block]:
    # What a suggestion adds to a comparison's summary has been shown above.
    summary = Comparison.summary(result) if isinstance(result, Suggestion) else result.summary()
    scorer = result._info.scorer
    yield Heading(summary.title)
    yield Paragraph(summary.verdict)
    yield Table(("item", "value"), summary.facts, "ll")
    yield from summary.tables
    if isinstance(result, Comparison) and len(result.results) > 1:
        caption = "Each model's paired difference from the best, with its unadjusted interval."
        yield Figure(caption, partial(result.plot, kind="differences"))
    if isinstance(result, CVResult) and len(scorer.splits) > 1:
        unnamed = replace(result, _info=result._info.for_sharing())
        yield Figure("The score on each fold's held-out rows.", partial(unnamed.plot, kind="scores"))
    if winner and scorer.observed.response.has_labels and winner.prediction.probability is not None:
        first = ", in the first repeat" if len(scorer.splits.repeats) > 1 else ""
        yield Figure(
            f"The ROC curve of the model's held-out predictions{first}.", partial(drawing.roc, winner)
        )
    has_plan = (
        len(scorer.splits) > 1 and result._info.source.has_held_out_rows and not scorer.splits.bootstrap
    )
    if has_plan and answer.held_out_unit(scorer) != "row":
        plan = partial(result._info.for_sharing().plot_plan, None)
        yield Figure("The rows that each fold trains on and holds out.", plan)
    yield from notes.section(result)


def _provenance(result: AnyResult, steps: Steps) -> Iterator[Block]:
    origin = result._provenance()
    yield Heading("Methods")
    yield Paragraph(methods.paragraph(result, origin))
    yield Heading("How to reproduce this")
    if not steps and result._info.scorer.splits.has_no_training_rows:
        metrics = [score.name for score in cast(CVResult, result)._scores]
        prose = "In Python, with the kept model named final and the test rows in a frame named data:"
        steps = [(prose, f"final.validate(data, metric={metrics})")]
    elif not steps:
        recipe = without_rows(origin["recipe"], result._info.n_given)
        steps = [("In Python, with the data in a frame named data:", call(result._verb, recipe))]
    for prose, code in steps:
        yield from (Paragraph(prose), Paragraph(code, look="code"))
    used = "They were read a partition at a time, with Dask."
    if "data" in origin:
        columns = listing((column["name"] for column in origin["data"]["used"]), 30)
        used = (
            f"The columns used are {columns}, and their fingerprint is {fingerprint.overall(origin['data'])}."
        )
    yield Paragraph(
        f"The data have {counted(result._info.n_given, 'row')}. {used} The seed is {result.seed}."
    )
    software = listing((f"{name} {version}" for name, version in origin["versions"].items()), 20)
    yield Paragraph(f"The versions are {software}.")
