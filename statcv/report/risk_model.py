"""What the report of a risk model adds, as the TRIPOD statement asks: enough to judge it, and to use it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.analysis.follow_up.thresholds import decision_curve
from statcv.api.results import drawing
from statcv.api.results.comparison import Comparison
from statcv.api.results.validation import CVResult
from statcv.base.errors import StatcvError
from statcv.engine import loop
from statcv.engine.estimates import estimates
from statcv.metrics.bootstrap import Optimism
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.spec import MetricSpec
from statcv.present import words
from statcv.present.equation import with_strata, written_out
from statcv.present.summary import wording
from statcv.present.views.kinds import view_of
from statcv.render import numbers
from statcv.render.document import Block, Figure, Heading, Paragraph
from statcv.report.answer import AnyResult
from statcv.report.coefficients import declared_clusters
from statcv.report.findings import MOST_LISTED, first_of

_MOST_BASELINE_ROWS = 60
_NO_EQUATION = "To use the model, save it with result.final.save(), or --save-model."


def section(result: AnyResult) -> Iterator[Block]:
    """Yield the section, if the chosen model gives the risk of one outcome."""
    winner = result._winner
    view = view_of(result._info.scorer)
    metrics = view.risk_metrics(winner)
    if not metrics:
        return
    yield Heading("As a risk model")
    yield Paragraph(view.events_in_words(), "Who is in the data?")
    yield from _missing_values(result)
    yield _performance(result, metrics)
    with suppress(StatcvError):  # which says that it gives no chances
        yield from _decisions(result)
    if result._info.source.has_final_model:
        yield from _equation(result)


def _missing_values(result: AnyResult) -> Iterator[Block]:
    run = result._info.run
    if run is None:
        return
    lacking = {column.name: int(column.missing.sum()) for column in run.columns if column.missing.any()}
    if not lacking:
        yield Paragraph("No value is missing in the columns that were used.")
        return
    dropped = {column.name for column in run.columns if not column.missing[run.kept].any()}
    filled = _filled_values(result)
    names = sorted(lacking, key=lambda name: -lacking[name])[:MOST_LISTED]
    yield wording.table(
        {
            "column": [words.name(name) for name in names],
            "what was done": [
                "rows dropped" if name in dropped else filled.get(name, "rows kept") for name in names
            ],
            "missing": [
                f"{lacking[name]:,} ({numbers.share(lacking[name] / run.n_given)})" for name in names
            ],
        },
        left=2,
        footer=first_of(len(lacking), MOST_LISTED, "column").strip(),
    )


def _filled_values(result: AnyResult) -> dict[str, str]:
    """Say for each column how the final model fills it. Each fold learned values of its own."""
    try:
        encoder = result.final._kept.model.encoder
    except StatcvError:
        return {}
    if encoder.imputation is None:
        return {}
    filled = {}
    for key, typical in encoder.imputation.typical.items():
        value = np.ravel(typical.column.values)[0]
        shown = f"{value:.6g}" if isinstance(value, float) else words.name(value)
        is_simple = encoder.imputation.imputer is None
        filled[encoder.right_side.column_names[key]] = f"filled with {shown}" if is_simple else "imputed"
    return filled


def _scores(result: AnyResult, metrics: Sequence[MetricSpec]) -> tuple[list[MetricEstimate], bool]:
    """Return the chosen model's scores, and whether any lacks the correction of the run's bootstrap."""
    winner = result._winner
    scorer = result._info.scorer
    own: Sequence[MetricEstimate] = (winner.estimate,)
    if isinstance(result, CVResult | Comparison):
        own = (result if isinstance(result, CVResult) else result.results[result.best])._scores
    found = {score.label: score for score in own}
    lacking = [metric for metric in metrics if metric.label not in found]
    needs_correction = bool(lacking) and scorer.splits.bootstrap in ("optimism", "632+")
    outcome = _resampled_again(winner, lacking) if needs_correction else None
    for metric in lacking:
        if outcome is None:
            (found[metric.label],) = scorer.score(metric, [winner.prediction], [winner.estimate.size])
        else:
            (found[metric.label],) = estimates(scorer, metric, [outcome], with_training=True)
    return [found[metric.label] for metric in metrics], needs_correction and outcome is None


def _resampled_again(winner: HeldOutModel, metrics: Sequence[MetricSpec]) -> loop.Outcome | None:
    """Repeat the bootstrap of a model that is quick to fit, since a result keeps only what it held out."""
    if winner.bound is None or winner.bound.fit_count > 1:
        return None
    run = winner.info.live("another fit")
    scorer = winner.info.scorer
    (outcome,) = loop.run([winner.bound], scorer.splits, run.control, optimism=Optimism(scorer, metrics))
    return None if isinstance(outcome, StatcvError) else outcome


def _performance(result: AnyResult, metrics: Sequence[MetricSpec]) -> Block:
    scores, is_uncorrected = _scores(result, metrics)
    shown = [(score, words.formatter(score)) for score in scores]
    footer = "An AUC or a C index says how well it tells rows apart, where 0.5 is a coin toss."
    if any(metric.target is not None for metric in metrics):
        footer += (
            " A calibration slope below 1 means that its chances are too extreme, and an intercept above 0 "
            "that they are too low."
        )
    if result._info.scorer.splits.bootstrap:
        footer += f" These are {result._info.adjective} estimates."
    if is_uncorrected:
        footer += " But those that the run did not ask for are out of bag, which is pessimistic."
    if not isinstance(result, CVResult):
        footer += " These are not corrected for the model's having been chosen."
    return wording.table(
        {
            "discrimination and calibration": [score.label for score in scores],
            "estimate": [show(score.estimate) for score, show in shown],
            f"{numbers.percent(result._info.scorer.level)} interval": [
                wording.interval(show, score.ci) for score, show in shown
            ],
        },
        footer=footer,
    )


def _decisions(result: AnyResult) -> Iterator[Block]:
    winner = result._winner
    view = view_of(result._info.scorer)
    table = decision_curve({"model": view.risks(winner, None)}, None)
    table.attrs["time"] = next(iter(result._info.scorer.observed.horizons), None)
    gains = table.index[table["model"] > table[["all", "none"]].max(axis=1) + 0.01 * table["all"].max()]
    verdict = "At no threshold did the model do noticeably better than both."
    if len(gains):
        ends = " to ".join(dict.fromkeys(numbers.percent(end) for end in (gains.min(), gains.max())))
        is_unbroken = len(gains) == round(100 * (gains.max() - gains.min())) + 1
        verdict = (
            f"The model did better than both at {'the' if is_unbroken else 'some'} thresholds of {ends}."
        )
    text = (
        f"Suppose that you act where the chance of {view.risk_in_words(table.attrs['time'])} is above a "
        "threshold. The net benefit is the share of rows rightly acted on, less the needless actions at the "
        f"price that the threshold implies. The alternatives are to act on all, or on none. {verdict}"
    )
    yield Paragraph(text, "Would acting on it help?")
    yield Figure("The decision curve. Higher is better.", partial(drawing.decision_curve, table, winner))


def _equation(result: AnyResult) -> Iterator[Block]:
    lead = "How is a risk worked out?"
    try:
        kept = result.final._kept
        encoder = kept.model.encoder
        equation = view_of(result._info.scorer).equation(kept, result._winner.model("the final model"))
        if equation is None:
            raise StatcvError("It is not a plain sum of terms.")
        if kept.model.factors_from(declared_clusters(result)):
            raise StatcvError("It would name the groups.")
        lines = [written_out(name, linear, encoder) for name, linear in equation.linear.items()]
    except StatcvError as error:
        yield Paragraph(f"The equation is not written out. {error.shared_text} {_NO_EQUATION}", lead)
        return
    text = (
        "This is the final model in full. A condition in brackets counts as 1 where it holds, and else as 0."
    )
    yield Paragraph(text, lead)
    yield Paragraph("\n\n".join([*lines, equation.chance]), look="code")
    if equation.baseline is not None:
        yield _baseline(with_strata(equation.baseline, encoder))


def _baseline(table: pd.DataFrame) -> Block:
    strata = list(table).index("time")
    shown = table.head(_MOST_BASELINE_ROWS)
    columns = {}
    for place, name in enumerate(shown):
        columns[words.name(name)] = [
            words.name(cell) if place < strata else f"{cell:.6g}" for cell in shown[name]
        ]
    footer = first_of(len(table), _MOST_BASELINE_ROWS, "line").strip()
    return wording.table(columns, left=strata, footer=footer)
