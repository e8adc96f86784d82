"""From the outcomes of the fold loop to each candidate's estimate of a metric."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from statcv.base.errors import StatcvError
from statcv.base.quiet import quietly
from statcv.engine.bootstrap_method import scorer_in_place_of_optimism
from statcv.engine.bound import BoundModel
from statcv.engine.loop import Outcome
from statcv.engine.scoring import RunControl
from statcv.metrics.bootstrap import corrected
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.refitting import Refitting
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec
from statcv.metrics.swing import with_swing


def estimates_by_metric(
    scorer: Scorer,
    control: RunControl,
    metrics: Sequence[MetricSpec],
    outcomes: Sequence[Outcome],
    with_training: bool,
) -> tuple[Scorer, list[list[MetricEstimate]]]:
    """Each metric's estimates, beside the scorer that made them, whose bootstrap method may be another."""
    scores = [estimates(scorer, metric, outcomes, with_training) for metric in metrics]
    if other := scorer_in_place_of_optimism(scorer, control, metrics, outcomes, scores):
        return estimates_by_metric(other, control, metrics, outcomes, with_training)
    return scorer, scores


def estimates(
    scorer: Scorer, metric: MetricSpec, outcomes: Sequence[Outcome], with_training: bool
) -> list[MetricEstimate]:
    """One estimate for each candidate of each outcome, in order."""
    candidates = [(outcome, place) for outcome in outcomes for place in range(len(outcome.held_out))]
    with_training = with_training and not scorer.splits.has_no_training_rows
    found = scorer.score(
        metric, [o.held_out[j] for o, j in candidates], [float(o.df[j]) for o, j in candidates]
    )
    for position, (outcome, place) in enumerate(
        candidates if with_training or scorer.splits.bootstrap else ()
    ):
        training = outcome.training[place]
        found[position] = scorer.uncertainty.with_training(
            metric, found[position], scorer.overall(metric, training)
        )
        found[position] = with_swing(scorer, metric, found[position], outcome.held_out[place])
        if scorer.splits.bootstrap:
            optimism = outcome.optimism[place][metric.name] if scorer.splits.bootstrap == "optimism" else None
            found[position] = corrected(scorer, metric, found[position], training, optimism)
    return found


def on_all_rows(scorer: Scorer, metric: MetricSpec, model: BoundModel, control: RunControl) -> list[float]:
    """The metric of each fold's fit on all the rows, held out or not."""
    splits = scorer.splits
    score = partial(scorer.overall, metric)
    found = {}
    with quietly():
        if shortcut := model.shortcut(splits, control):
            with suppress(StatcvError, np.linalg.LinAlgError):  # refitting says what is wrong
                found = shortcut.on_all_rows(score, scorer.from_mse(metric), scorer.all_rows.weights)
        return [
            found[fold]
            if fold in found
            else score(*model.fit(splits.training(fold), control).predict(splits.rows, control.wanted))
            for fold in range(len(splits))
        ]


def refitting_of(scorer: Scorer, metric: MetricSpec, models: Mapping[str, BoundModel]) -> Refitting:
    """A model without a family, such as an estimator, may take longer to predict than to fit."""
    penalised = {name for name, model in models.items() if not model.has_likelihood}
    is_costly = {name: model.family is None for name, model in models.items()}
    return Refitting(scorer, metric, is_costly, penalised)
