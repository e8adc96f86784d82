"""Score the candidates of a search on shared folds. `tune`, `tuned` and `best_of` all do this."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any

from statcv.base.errors import FitError, StatcvError
from statcv.base.notes import Note
from statcv.engine import loop
from statcv.engine.bound import BoundModel, SingleModel
from statcv.engine.estimates import estimates
from statcv.engine.fit import decided
from statcv.engine.loop import Outcome
from statcv.engine.scoring import RunControl
from statcv.folds.splits import Subset
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec
from statcv.protocol.capabilities import PathMethod
from statcv.protocol.prediction import Prediction
from statcv.selection.labels import describe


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
    settings: dict[str, Any]
    model: BoundModel | None
    error: StatcvError | None = None
    notes: tuple[Note, ...] = ()
    columns: dict[str, Any] = field(default_factory=dict)
    prediction: Prediction | None = None
    size: float = 0.0
    score: MetricEstimate | None = None

    @property
    def sort_key(self) -> float:
        return math.inf if self.score is None else self.score.sort_key

    @property
    def name(self) -> str:
        return describe(self.settings)


def evaluate(
    branches: list[Branch], scorer: Scorer, metric: MetricSpec, control: RunControl, spread: bool = False
) -> tuple[list[Candidate], str]:
    """Every candidate with its score or its error, and the engines that ran."""
    rows = scorer.splits.whole
    branches = [_along_path(branch, rows, control) for branch in branches]
    ready = [branch.model for branch in branches if isinstance(branch.model, BoundModel)]
    outcomes = dict(zip(ready, loop.run(ready, scorer.splits, control, spread=spread), strict=True))
    for branch in branches:
        if isinstance(branch.model, BoundModel) and isinstance(outcome := outcomes[branch.model], Outcome):
            outcomes[branch.model] = _at_thresholds(outcome, branch.thresholds, control.positive)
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
    for place, score in zip(fitted, estimates(scorer, metric, ran, with_training=False), strict=True):
        candidates[place] = replace(candidates[place], score=score)
    return candidates, ", ".join(dict.fromkeys(outcome.engine for outcome in ran))


def _at_thresholds(outcome: Outcome, thresholds: tuple[float, ...], positive: int) -> Outcome:
    """Repeat each candidate for each threshold, with the classes that it then predicts."""
    if not thresholds:
        return outcome
    held_out, training, probed = (
        [decided(positive, cut, [each])[0] for each in predictions for cut in thresholds]
        for predictions in (outcome.held_out, outcome.training, outcome.probed)
    )
    return replace(
        outcome, held_out=held_out, training=training, probed=probed, df=outcome.df.repeat(len(thresholds))
    )


def _along_path(branch: Branch, rows: Subset, control: RunControl) -> Branch:
    model = branch.model
    if branch.alphas is None or isinstance(model, StatcvError):
        return branch
    assert isinstance(model, SingleModel)
    assert isinstance(model.method, PathMethod)
    method = model.method.along(branch.alphas)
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
    model, columns = branch.model, {}
    assert isinstance(model, BoundModel)
    models = [model]
    if isinstance(model, SingleModel) and isinstance(model.method, PathMethod):
        columns = model.method.path_columns(model.frame.training(rows), outcome.df[::per_fit])
        models = [replace(model, method=model.method.along([alpha])) for alpha in model.method.alphas]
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
