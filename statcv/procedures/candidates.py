"""Score the candidates of a search on shared folds. `tune`, `tuned` and `best_of` all do this."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from statcv.base.errors import FitError, StatcvError
from statcv.base.notes import Note
from statcv.engine import loop
from statcv.engine.bound import BoundModel
from statcv.engine.default_metrics import has_dominant_class
from statcv.engine.estimates import estimates_by_metric
from statcv.engine.loop import Outcome
from statcv.engine.scoring import RunControl
from statcv.folds.splits import Subset
from statcv.metrics.bootstrap import Optimism
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec
from statcv.procedures.labels import describe
from statcv.protocol.capabilities import PathMethod
from statcv.responses.prediction import Prediction


@dataclass(frozen=True)
class Branch:
    """One model of a search, or its refusal. Along a path it stands for a candidate at each alpha.

    ``alphas`` is None if there is no path, and empty if they are to come from the training rows.
    """

    settings: dict[str, Any]
    model: BoundModel | StatcvError
    alphas: tuple[float, ...] | None = None
    thresholds: tuple[float, ...] = ()
    """Each is a candidate too, and they all share one fit."""


@dataclass(frozen=True)
class Candidate:
    """One setting of a search, with its score in each metric, or else its error."""

    settings: dict[str, Any]
    model: BoundModel | None
    error: StatcvError | None = None
    notes: tuple[Note, ...] = ()
    columns: dict[str, Any] = field(default_factory=dict)
    prediction: Prediction | None = None
    size: float = 0.0
    scores: tuple[MetricEstimate, ...] = ()

    @property
    def score(self) -> MetricEstimate | None:
        """The candidate's score in the metric that ranks."""
        if self.scores:
            return self.scores[0]
        return None

    @property
    def sort_key(self) -> float:
        if self.score is None:
            return math.inf
        return self.score.sort_key

    @property
    def name(self) -> str:
        return describe(self.settings)


@dataclass(frozen=True)
class Evaluation:
    """Every candidate of a search, the engines that ran, and the scorer that gave the scores."""

    candidates: list[Candidate]
    engine: str
    scorer: Scorer


def evaluate(
    branches: list[Branch],
    scorer: Scorer,
    metrics: Sequence[MetricSpec],
    control: RunControl,
    spread: bool = False,
) -> Evaluation:
    """Cross-validate every candidate of the branches on the scorer's folds."""
    rows = scorer.splits.whole
    must_see_rare_class = not metrics[0].is_rate and has_dominant_class(scorer)
    branches = [_along_path(branch, rows, control, must_see_rare_class) for branch in branches]
    ready = {branch.model: branch.thresholds for branch in branches if isinstance(branch.model, BoundModel)}
    found = loop.run(
        list(ready),
        scorer.splits,
        control,
        spread=spread,
        thresholds=list(ready.values()),
        optimism=Optimism(scorer, metrics),
    )
    outcomes = dict(zip(ready, found, strict=True))
    candidates = [
        candidate
        for branch in branches
        for candidate in candidates_of(
            branch, outcomes[branch.model] if isinstance(branch.model, BoundModel) else branch.model, rows
        )
    ]
    fitted = [place for place, candidate in enumerate(candidates) if candidate.prediction is not None]
    if not fitted:
        raise candidates[0].error or FitError("no candidate could be fitted")
    ran = [outcome for outcome in outcomes.values() if isinstance(outcome, Outcome)]
    scorer, by_metric = estimates_by_metric(scorer, control, metrics, ran, with_training=False)
    for place, *scores in zip(fitted, *by_metric, strict=True):
        candidates[place] = replace(candidates[place], scores=tuple(scores))
    return Evaluation(candidates, ", ".join(dict.fromkeys(outcome.engine for outcome in ran)), scorer)


def _along_path(branch: Branch, rows: Subset, control: RunControl, must_see_rare_class: bool) -> Branch:
    model = branch.model
    if branch.alphas is None or isinstance(model, StatcvError):
        return branch
    (model,) = model.members
    assert isinstance(model.method, PathMethod)
    method = model.method.along(branch.alphas)
    if must_see_rare_class and not branch.alphas:
        needed = method.settings_for_rare_class()
        method = method.with_parameters(needed)
        branch = replace(branch, settings={**branch.settings, **needed})
    try:
        method = method if branch.alphas else method.along_default_path(model.frame.training(rows), control)
    except StatcvError as error:
        return replace(branch, model=error)
    return replace(branch, model=replace(model, method=method), alphas=method.path)


def candidates_of(branch: Branch, outcome: Outcome | StatcvError, rows: Subset) -> list[Candidate]:
    settings = [{**branch.settings, "alpha": alpha} for alpha in branch.alphas or ()] or [branch.settings]
    settings = [{**each, "threshold": cut} for each in settings for cut in branch.thresholds] or settings
    if isinstance(outcome, StatcvError):
        return [Candidate(each, None, outcome) for each in settings]
    per_fit = len(branch.thresholds) or 1
    model = branch.model
    assert isinstance(model, BoundModel)
    models, columns = model.split_path(rows, outcome.df[::per_fit])
    return [
        Candidate(
            each,
            replace(models[place // per_fit], threshold=each["threshold"])
            if branch.thresholds
            else models[place],
            notes=(*model.notes, *outcome.notes),
            columns={name: values[place // per_fit] for name, values in columns.items()},
            prediction=outcome.held_out[place],
            size=float(outcome.df[place]),
        )
        for place, each in enumerate(settings)
    ]
