"""The fold loop: take a shortcut where one is exact, and refit the other folds."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from statcv.base import progress
from statcv.base.arrays import Floats, Positions
from statcv.base.errors import FitError, StatcvError, counted
from statcv.base.notes import Diagnostic, Note, gather
from statcv.base.quiet import quietly
from statcv.engine import workers
from statcv.engine.adjustments import ByThreshold
from statcv.engine.bound import BoundModel
from statcv.engine.fit import FoldFit
from statcv.engine.scoring import RunControl
from statcv.folds.splits import Splits
from statcv.metrics.bootstrap import Optimism
from statcv.protocol.capabilities import Probe, ShortcutResult
from statcv.responses.prediction import Prediction

ALL_ROWS = -1
"""In place of a fold: the fit to all rows, which gives the training error and the model's size."""
_TASKS_PER_WORKER = 8
_ARITHMETIC = (np.linalg.LinAlgError, ArithmeticError, MemoryError)


@dataclass(frozen=True)
class Refit:
    """What refitting one fold gave."""

    fold: int
    predictions: list[Prediction]
    diagnostics: list[Diagnostic]
    times: tuple[float, float]
    is_direct: bool
    choice: Mapping[str, object]
    coefficients: pd.Series | None
    df: Floats
    probed: list[Prediction]
    optimism: Floats | StatcvError | None


@dataclass(frozen=True, eq=False)
class Outcome:
    """One model on all folds. ``held_out``, ``training`` and ``df`` have one entry per candidate."""

    held_out: list[Prediction]
    training: list[Prediction]
    df: Floats
    times: Floats
    notes: list[Note]
    engine: str
    choices: list[Mapping[str, object]]
    coefficients: pd.DataFrame | None
    probed: list[Prediction]
    """For each candidate, its predictions for a probe's rows, one fold after another."""
    optimism: Sequence[Mapping[str, float]] = ()
    """For each candidate of an optimism bootstrap, its mean optimism by metric."""


@dataclass(frozen=True, eq=False)
class _Job:
    """One model, with how to fit it and what to ask of each fold's fit besides its held-out rows."""

    model: BoundModel
    control: RunControl
    keep_coefficients: bool
    probe: Probe | None
    optimism: Optimism | None
    thresholds: Sequence[float]

    def at_thresholds(self, predictions: list[Prediction]) -> list[Prediction]:
        """Repeat each prediction for each of any thresholds, with the classes that it then predicts."""
        if not self.thresholds:
            return predictions
        steps = [ByThreshold(self.control.positive, cut) for cut in self.thresholds]
        return [step([each])[0] for each in predictions for step in steps]


@dataclass
class _Progress:
    """One model's folds so far."""

    job: _Job
    remaining: list[int]
    shortcut: ShortcutResult | None = None
    seconds: float = 0.0
    done: list[Refit] = field(default_factory=list)
    error: StatcvError | None = None


def run(
    models: Sequence[BoundModel],
    splits: Splits,
    control: RunControl,
    *,
    keep_coefficients: bool = False,
    spread: bool = False,
    probes: Sequence[Probe | None] | None = None,
    thresholds: Sequence[Sequence[float]] | None = None,
    optimism: Optimism | None = None,
) -> list[Outcome | StatcvError]:
    """Each model's outcome, or the error that stopped it. ``spread`` applies ``n_jobs``.

    A model that cannot answer its one of the ``probes`` does not fail, but has nothing ``probed``.
    Where a model has ``thresholds``, each of its candidates is repeated for each of them. The optimism
    bootstrap cannot be scored without an ``optimism``, and other folds ignore it.
    """
    jobs = [
        _Job(
            model,
            control,
            keep_coefficients,
            probes[place] if probes else None,
            optimism if splits.bootstrap == "optimism" else None,
            thresholds[place] if thresholds else (),
        )
        for place, model in enumerate(models)
    ]
    options = control.scoring.options
    with progress.counted(len(models) * len(splits), "folds") as tick:
        states = [_begin(job, splits, tick) for job in jobs]
        refit = partial(_refit_some, [state.job for state in states], splits)
        count = workers.worker_count(options.n_jobs) if spread else 1
        tasks = _tasks(states, count)
        if count > 1 and len(tasks) > 1:
            results = workers.spread(refit, tasks, options.n_jobs)
        else:
            results = ([] if states[which].error else refit(which, folds) for which, folds in tasks)
        with closing(results):
            for result, (which, folds) in zip(results, tasks, strict=True):
                if isinstance(result, StatcvError):
                    states[which].error = states[which].error or result
                else:
                    states[which].done += result
                tick(len(folds) - (ALL_ROWS in folds))
    return [state.error or _assemble(state, splits) for state in states]


def _begin(job: _Job, splits: Splits, tick: Callable[[int], object]) -> _Progress:
    if splits.has_no_training_rows:
        return _Progress(job, [0])
    start = time.perf_counter()
    if job.control.allow_shortcut:
        with quietly(), suppress(StatcvError, *_ARITHMETIC):  # refitting says what is wrong, and where
            way = job.model.shortcut(splits, job.control)
            if way and (shortcut := way.all_folds(job.keep_coefficients, tick, job.probe)):
                left = np.flatnonzero(~shortcut.exact_folds).tolist()
                if not shortcut.training:
                    left.append(ALL_ROWS)
                return _Progress(job, left, shortcut, time.perf_counter() - start)
            full_fit = job.model.warm_start(splits, job.control)
            if full_fit is not None:
                job = replace(job, control=replace(job.control, start=full_fit))
    return _Progress(job, [*range(len(splits)), ALL_ROWS])


def _tasks(states: list[_Progress], count: int) -> list[tuple[int, list[int]]]:
    total = sum(len(state.remaining) for state in states)
    size = 1 if count == 1 else max(1, math.ceil(total / (count * _TASKS_PER_WORKER)))
    return [
        (which, state.remaining[start : start + size])
        for which, state in enumerate(states)
        for start in range(0, len(state.remaining), size)
    ]


def _refit_some(
    jobs: Sequence[_Job], splits: Splits, which: int, folds: Iterable[int]
) -> list[Refit] | StatcvError:
    done = []
    for fold in folds:
        try:
            with quietly():
                done.append(_refit(jobs[which], splits, fold))
        except (StatcvError, *_ARITHMETIC) as error:
            return failure_in(
                error, "the fit to all rows" if fold == ALL_ROWS else f"fold {splits.label(fold)}"
            )
    return done


def failure_in(error: Exception, place: str) -> FitError:
    """A refusal already names its remedy. Other errors get a general one, unless they have their own."""
    cause = str(error).rstrip(".") or type(error).__name__
    remedy = None
    if isinstance(error, FitError):
        cause = str(error.cause)
        remedy = error.remedy
    elif isinstance(error, StatcvError):
        cause = str(error)
        remedy = ""
    general = "Simplify the model, or train on more rows."
    failure = FitError(f"The model failed in {place}: {cause}", general if remedy is None else remedy)
    failure.__cause__ = error
    if isinstance(error, StatcvError):
        failure.naming(error.named_rows)
    return failure


def _refit(job: _Job, splits: Splits, fold: int) -> Refit:
    control = job.control
    train, test = (
        (splits.whole, splits.whole.rows) if fold == ALL_ROWS else (splits.training(fold), splits.test(fold))
    )
    start = time.perf_counter()
    fit = job.model.fit(train, control)
    fitted = time.perf_counter()
    if fold != ALL_ROWS and splits.origins is not None and splits.origins.are_fixed:
        predictions = fit.forecast(test, int(splits.origins.last[fold]), control.wanted)
    else:
        predictions = fit.predict(test, control.wanted)
    on_rows = [found.among(test) for prediction in predictions for found in prediction.diagnostics]
    times = (fitted - start, time.perf_counter() - fitted)
    optimism = None
    if job.optimism is not None and fold != ALL_ROWS:
        on_all_rows = job.at_thresholds(fit.predict(splits.rows, control.wanted))
        optimism = job.optimism.of_resample(fold, on_all_rows)
    return Refit(
        fold,
        predictions
        if fold == ALL_ROWS
        else [prediction.map(lambda _, array: array) for prediction in predictions],
        [*fit.fitted.diagnostics, *on_rows],
        times,
        fit.fitted.is_direct,
        dict(fit.fitted.choice),
        fit.fitted.coefficients() if job.keep_coefficients else None,
        np.asarray(fit.fitted.path_df(fit.train) if fold == ALL_ROWS else ()),
        _probe(fit, job.probe.rows, control) if job.probe is not None and fold in job.probe.folds else [],
        optimism,
    )


def _probe(fit: FoldFit, rows: Positions, control: RunControl) -> list[Prediction]:
    """Return a fit's predictions for the probed rows, or none if it cannot make them."""
    try:
        return [each.map(lambda _, array: array) for each in fit.predict(rows, control.wanted)]
    except (StatcvError, *_ARITHMETIC):
        return []


def _probed(shortcut: ShortcutResult | None, refits: list[Refit], probe: Probe | None) -> list[Prediction]:
    if probe is None:
        return []
    asked = [refit for refit in refits if refit.fold in probe.folds]
    if not all(refit.probed for refit in asked):
        return []
    if shortcut is None:
        return [Prediction.joined(parts) for parts in zip(*(r.probed for r in asked), strict=True)]
    for refit in asked if shortcut.probed else ():
        start = int(np.searchsorted(probe.folds, refit.fold)) * len(probe.rows)
        _overwrite(shortcut.probed, refit.probed, slice(start, start + len(probe.rows)))
    return [prediction.map(lambda _, array: array) for prediction in shortcut.probed]


def _overwrite(wholes: Sequence[Prediction], parts: Sequence[Prediction], entries: slice) -> None:
    for whole, part in zip(wholes, parts, strict=True):
        for name, array in whole.arrays().items():
            array[entries] = getattr(part, name)


def _assemble(state: _Progress, splits: Splits) -> Outcome:
    job = state.job
    shortcut = state.shortcut
    refits = [refit for refit in state.done if refit.fold != ALL_ROWS]
    found = [(refit.fold, diagnostic) for refit in refits for diagnostic in refit.diagnostics]
    times = np.zeros((len(splits), 2))
    if shortcut is not None and shortcut.training:
        training = shortcut.training
        df = shortcut.df
    elif splits.has_no_training_rows:
        training = []
        df = np.zeros(1)
    else:
        training = state.done[-1].predictions
        df = state.done[-1].df
    if shortcut is None:
        held_out = [Prediction.joined(parts) for parts in zip(*(r.predictions for r in refits), strict=True)]
    else:
        held_out = [prediction.map(lambda _, array: array) for prediction in shortcut.held_out]
        found += shortcut.by_fold
        times[:, 0] = state.seconds / len(splits)
        for refit in refits:
            _overwrite(held_out, refit.predictions, splits.entries(slice(refit.fold, refit.fold + 1)))
    for refit in refits:
        times[refit.fold] = refit.times
    choices = [refit.choice for refit in refits] if any(refit.choice for refit in refits) else []
    by_resample = [refit.optimism for refit in refits if refit.optimism is not None]
    return Outcome(
        held_out=job.at_thresholds(held_out),
        training=job.at_thresholds(training),
        df=np.repeat(df, len(job.thresholds) or 1),
        times=times,
        notes=gather(found, splits.name, id_columns=job.control.scoring.options.id_columns),
        engine=_engine(shortcut, refits),
        choices=choices,
        coefficients=_coefficients(shortcut, refits),
        probed=job.at_thresholds(_probed(shortcut, refits, job.probe)),
        optimism=job.optimism.averaged(by_resample) if job.optimism else (),
    )


def _engine(shortcut: ShortcutResult | None, refits: list[Refit]) -> str:
    direct = sum(refit.is_direct for refit in refits)
    counts = {"direct": direct, "refit": len(refits) - direct}
    if shortcut is not None:
        counts = {shortcut.name: int(shortcut.exact_folds.sum()), **counts}
    used = {name: count for name, count in counts.items() if count}
    return " + ".join(
        name if len(used) == 1 else f"{name} ({counted(count, 'fold')})" for name, count in used.items()
    )


def _coefficients(shortcut: ShortcutResult | None, refits: list[Refit]) -> pd.DataFrame | None:
    parts = []
    if shortcut is not None and shortcut.coefficients is not None:
        parts.append(shortcut.coefficients)
    if by_fold := {refit.fold: refit.coefficients for refit in refits if refit.coefficients is not None}:
        parts.append(pd.DataFrame(list(by_fold.values()), index=list(by_fold)))
    if parts:
        return pd.concat(parts).sort_index()
    return None
