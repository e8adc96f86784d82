"""The fold loop: take a shortcut where one is sure, and refit the other folds."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import FitError, StatcvError, counted
from statcv.base.notes import Diagnostic, Note, gather
from statcv.base.quiet import quietly
from statcv.engine import shortcuts, workers
from statcv.engine.shortcuts.batch import Batch
from statcv.folds.splits import Splits
from statcv.models.protocol import BoundModel, FitControl
from statcv.protocol.prediction import Prediction

ALL_ROWS = -1
"""In place of a fold: the fit to all rows, which gives the training error and the model's size."""
_TASKS_PER_WORKER = 8
_ARITHMETIC = (np.linalg.LinAlgError, ArithmeticError, MemoryError)


@dataclass(frozen=True)
class Fold:
    """What one refit gave."""

    fold: int
    prediction: Prediction
    diagnostics: tuple[Diagnostic, ...]
    times: tuple[float, float]
    is_direct: bool
    choice: dict[str, Any]
    coefficients: pd.Series | None
    sizes: Floats | None


@dataclass(frozen=True, eq=False)
class Outcome:
    """One learner on all folds. The forecasts keep their axis of candidates."""

    prediction: Prediction
    training: Prediction
    sizes: Floats
    times: Floats
    notes: list[Note]
    engine: str
    choices: list[dict[str, Any]]
    coefficients: pd.DataFrame | None


@dataclass(frozen=True)
class Work:
    learners: Sequence[BoundModel]
    splits: Splits
    control: FitControl
    keep_coefficients: bool = False


@dataclass
class _Progress:
    """One learner's folds so far."""

    batch: Batch | None
    remaining: list[int]
    done: list[Fold] = field(default_factory=list)
    error: StatcvError | None = None


def run(
    work: Work, n_jobs: int = 1, progress: bool | None = False, inner: bool = False
) -> list[Outcome | StatcvError]:
    """Each learner's outcome, or the error that stopped it. An ``inner`` run stays in its process."""
    splits = work.splits
    with workers.progress_bar(len(work.learners) * len(splits), progress) as tick:
        states = [_begin(learner, work, tick) for learner in work.learners]
        count = 1 if inner else workers.worker_count(n_jobs)
        tasks = _tasks(states, count)
        if count > 1 and len(tasks) > 1:
            results: Any = workers.spread(_refit_some, work, tasks, n_jobs)
        else:
            results = (
                [] if states[which].error else _refit_some(work, which, folds) for which, folds in tasks
            )
        with closing(results):
            for result, (which, folds) in zip(results, tasks, strict=True):
                if isinstance(result, StatcvError):
                    states[which].error = states[which].error or result
                else:
                    states[which].done += result
                tick(len(folds) - (ALL_ROWS in folds))
    return [state.error or _assemble(state, splits) for state in states]


def _begin(learner: BoundModel, work: Work, tick: Callable[[int], object]) -> _Progress:
    batch = None
    if work.control.direct:
        with quietly():
            batch = shortcuts.attempt(learner, work.splits, work.control, work.keep_coefficients, tick)
    if batch is None:
        return _Progress(None, [*range(len(work.splits)), ALL_ROWS])
    return _Progress(batch, np.flatnonzero(~batch.sure).tolist())


def _tasks(states: list[_Progress], count: int) -> list[tuple[int, list[int]]]:
    total = sum(len(state.remaining) for state in states)
    size = 1 if count == 1 else max(1, math.ceil(total / (count * _TASKS_PER_WORKER)))
    return [
        (which, state.remaining[start : start + size])
        for which, state in enumerate(states)
        for start in range(0, len(state.remaining), size)
    ]


def _refit_some(work: Work, which: int, folds: Iterable[int]) -> list[Fold] | StatcvError:
    done = []
    for fold in folds:
        try:
            with quietly():
                done.append(_refit(work.learners[which], work, fold))
        except (StatcvError, *_ARITHMETIC) as error:
            place = "the fit to all rows" if fold == ALL_ROWS else f"fold {work.splits.label(fold)}"
            cause = str(error).rstrip(".") or type(error).__name__
            remedy = "" if ". " in cause else ". Simplify the model, or train on more rows"
            failure = FitError(f"The model failed in {place}: {cause}{remedy}.")
            failure.__cause__ = error
            return failure
    return done


def _refit(learner: BoundModel, work: Work, fold: int) -> Fold:
    splits = work.splits
    train, test = (splits.rows, splits.rows) if fold == ALL_ROWS else (splits.train(fold), splits.test(fold))
    start = time.perf_counter()
    fit = learner.fit(train, work.control)
    fitted = time.perf_counter()
    prediction = fit.predict(test)
    return Fold(
        fold,
        prediction,
        (*fit.diagnostics, *prediction.diagnostics),
        (fitted - start, time.perf_counter() - fitted),
        fit.is_direct,
        dict(fit.choice),
        fit.coefficients() if work.keep_coefficients else None,
        fit.sizes() if fold == ALL_ROWS else None,
    )


def _assemble(state: _Progress, splits: Splits) -> Outcome:
    batch, folds = state.batch, [fold for fold in state.done if fold.fold != ALL_ROWS]
    found = [(fold.fold, diagnostic) for fold in folds for diagnostic in fold.diagnostics]
    times = np.zeros((len(splits), 2))
    if batch is None:
        whole = state.done[-1]
        prediction, training, sizes = (
            Prediction.joined([fold.prediction for fold in folds]),
            whole.prediction,
            whole.sizes,
        )
    else:
        prediction, training, sizes = batch.prediction, batch.training, batch.sizes
        found += [
            (fold, diagnostic)
            for diagnostic in batch.diagnostics
            for fold in np.flatnonzero(batch.sure).tolist()
        ]
        times[:, 0] = batch.seconds / len(splits)
        for fold in folds:
            for name, array in prediction.arrays().items():
                array[:, splits.entries(slice(fold.fold, fold.fold + 1))] = getattr(fold.prediction, name)
    for fold in folds:
        times[fold.fold] = fold.times
    assert sizes is not None
    choices = [fold.choice for fold in folds] if folds and folds[0].choice else []
    notes = gather(found, splits.name)
    return Outcome(
        prediction, training, sizes, times, notes, _engine(batch, folds), choices, _coefficients(batch, folds)
    )


def _engine(batch: Batch | None, folds: list[Fold]) -> str:
    direct = sum(fold.is_direct for fold in folds)
    counts = {"direct": direct, "refit": len(folds) - direct}
    if batch is not None:
        counts = {batch.name: int(batch.sure.sum()), **counts}
    used = {name: count for name, count in counts.items() if count}
    return " + ".join(
        name if len(used) == 1 else f"{name} ({counted(count, 'fold')})" for name, count in used.items()
    )


def _coefficients(batch: Batch | None, folds: list[Fold]) -> pd.DataFrame | None:
    parts = [] if batch is None or batch.coefficients is None else [batch.coefficients[batch.sure]]
    refits = {fold.fold: fold.coefficients for fold in folds if fold.coefficients is not None}
    if refits:
        parts.append(pd.DataFrame(list(refits.values()), index=list(refits)))
    return pd.concat(parts).sort_index() if parts else None


def refit(learner: BoundModel, train: Positions, control: FitControl) -> Any:
    """One fit outside the loop, for a user to inspect or predict from."""
    with quietly():
        return learner.fit(train, control)
