"""Notes on when to doubt an estimate or its interval."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from statcv.engine.study import Study
from statcv.errors import counted, listing
from statcv.forecast import Forecast
from statcv.metrics.builtin import SMALLEST_PROBABILITY, log_loss
from statcv.metrics.rule import Rule
from statcv.metrics.scoring import Score, Scorer
from statcv.notes import Note, doubt

_FEW_ROWS = 100
_FEW_GROUPS = 30
_DOMINANT_SHARE = 0.5


def on_plan(study: Study) -> list[Note]:
    splits, notes = study.scorer.splits, list(study.notes)
    units = study.scorer.units(evenly=True)[0].count
    if not study.judge.plan.declares_independence and splits.unit == "row":
        notes.append(
            Note(
                "Given folds do not declare groups, so the standard errors take the rows as independent. "
                "If rows share a subject or cluster, name it with groups=."
            )
        )
    if units < 2:
        notes.append(Note(f"Only one {splits.unit} is held out, which gives no standard error."))
    elif units < (_FEW_GROUPS if splits.unit == "group" else _FEW_ROWS):
        notes.append(
            Note(f"With only {counted(units, 'held-out ' + splits.unit)}, intervals may be too narrow.")
        )
    if splits.unit == "time":
        notes.append(
            Note("Standard errors allow for serial dependence, but not for trends or breaks in the errors.")
        )
    response = study.scorer.truth.response
    written = next(iter(study.learners.values()))
    if written.origin and not response.classes and response.name.strip("`") != written.origin.column.name:
        notes.append(
            Note(
                f"Errors are on the scale of {response.name}. For the scale of {written.origin.column.name}, "
                "use scale='original'."
            )
        )
    return notes


def on_scores(
    scorer: Scorer, rules: Sequence[Rule], scores: Sequence[Score], forecast: Forecast
) -> list[Note]:
    notes = _on_pooling(scorer, scores)
    for method, source in (
        ("folds", "Nadeau and Bengio's corrected t over folds"),
        ("jackknife", "a jackknife over blocks of the held-out rows"),
    ):
        labels = listing(score.label for score in scores if score.method == method)
        if labels:
            notes.append(Note(f"With no loss a row, the standard error of {labels} is from {source}."))
    for score in scores:
        if not math.isfinite(score.estimate):
            cause = (
                "infinite: a held-out value is impossible under the model"
                if score.estimate > 0
                else "undefined"
            )
            notes.append(
                doubt(f"The {score.label} is {cause} on these held-out rows. Use another metric or model.")
            )
    if forecast.probability is not None and any((r.builtin and r.needs in ("deviance", "log_score")) or r.loss is log_loss for r in rules):  # fmt: skip
        notes += _on_zero_probabilities(scorer, forecast)
    return [*notes, *_on_first(scorer, rules[0], scores[0])]


def _on_pooling(scorer: Scorer, scores: Sequence[Score]) -> list[Note]:
    pooled = listing(score.label for score in scores if score.is_pooled)
    if not pooled:
        return []
    cause = "Each fold has one row" if scorer.splits.one_row_each else f"Some folds cannot give {pooled}"
    bias = " Pooling biases AUC downwards." if any(s.is_pooled and s.label == "AUC" for s in scores) else ""
    return [Note(f"{cause}, so the estimate of {pooled} is pooled over all held-out rows.{bias}")]


def _on_zero_probabilities(scorer: Scorer, forecast: Forecast) -> list[Note]:
    floor = -math.log(SMALLEST_PROBABILITY)
    rows = np.unique(scorer.splits.held[log_loss(scorer.cases(forecast)) >= floor * (1 - 1e-9)])
    if not len(rows):
        return []
    return [
        doubt(
            f"The observed class had probability 0 in {counted(len(rows), 'held-out row')}. The log loss of each "
            f"is capped at {floor:.0f}, so the estimate is too low. The Brier score has no such trouble."
        )
    ]


def _on_first(scorer: Scorer, rule: Rule, score: Score) -> list[Note]:
    notes = []
    if score.method == "rate" and scorer.splits.one_row_each:
        notes.append(Note("Under leave-one-out a 0/1 loss is unstable, and its interval may be too narrow."))
    if rule.is_rate and scorer.truth.response.classes and not _beats_guessing(scorer, score):
        notes.append(
            Note(
                "The model is not clearly better than guessing the commonest class, so its interval may be too narrow."
            )
        )
    if score.method == "loss" and math.isfinite(score.estimate) and len(scorer.splits.rows) >= _FEW_ROWS:
        entries = scorer.splits.entries(scorer.splits.repeats[0])
        weights, loss = scorer.weights[entries], score.parts[entries]
        excess = weights * (loss - loss.min())
        if len(loss) >= _FEW_ROWS and excess.max() > _DOMINANT_SHARE * excess.sum() > 0:
            label = scorer.truth.index[scorer.splits.held[[excess.argmax()]]].tolist()[0]
            notes.append(
                Note(
                    f"Row {label!r} alone makes over half of the loss, so the estimate and its interval are fragile."
                )
            )
    return notes


def _beats_guessing(scorer: Scorer, score: Score) -> bool:
    cases = scorer.cases(Forecast())
    commonest = (
        max(cases.weights @ cases.share(code) for code in range(cases.class_count)) / cases.weights.sum()
    )
    return bool(score.ci[0] > commonest if score.greater_is_better else score.ci[1] < 1 - commonest)
