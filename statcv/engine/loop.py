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
from statcv.engine.bound import BoundModel
from statcv.engine.fit import FoldFit
from statcv.engine.scoring import RunControl
from statcv.folds.splits import Splits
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


@dataclass
class _Progress:
    """One model's folds so far."""

    remaining: list[int]
    control: RunControl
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
) -> list[Outcome | StatcvError]:
    """Each model's outcome, or the error that stopped it. ``spread`` applies ``n_jobs``.

    A model that cannot answer its one of the ``probes`` does not fail, but has nothing ``probed``.
    """
    if splits.bootstrap == "optimism":
        probes = [Probe(splits.rows, np.arange(len(splits)))] * len(models)
    asked = list(zip(models, probes or [None] * len(models), strict=True))
    options = control.scoring.options
    one_fold = partial(_refit, splits, keep_coefficients)
    with progress.counted(len(models) * len(splits), "folds") as tick:
        states = [_begin(model, splits, control, keep_coefficients, tick, probe) for model, probe in asked]
        fits = [(*pair, state.control) for pair, state in zip(asked, states, strict=True)]
        refit = partial(_refit_some, fits, splits, one_fold)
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
    return [
        state.error or _assemble(state, splits, probe)
        for state, (_, probe) in zip(states, asked, strict=True)
    ]


def _begin(
    model: BoundModel,
    splits: Splits,
    control: RunControl,
    keep_coefficients: bool,
    tick: Callable[[int], object],
    probe: Probe | None,
) -> _Progress:
    if splits.has_no_training_rows:
        return _Progress([0], control)
    start = time.perf_counter()
    if control.allow_shortcut:
        with (
            quietly(),
            suppress(StatcvError, *_ARITHMETIC),
        ):  # refitting says what is wrong, and where
            way = model.shortcut(splits, control)
            if way and (shortcut := way.all_folds(keep_coefficients, tick, probe)):
                left = np.flatnonzero(~shortcut.exact_folds).tolist()
                if not shortcut.training:
                    left.append(ALL_ROWS)
                return _Progress(left, control, shortcut, time.perf_counter() - start)
            full_fit = model.warm_start(splits, control)
            if full_fit is not None:
                control = replace(control, start=full_fit)
    return _Progress([*range(len(splits)), ALL_ROWS], control)


def _tasks(states: list[_Progress], count: int) -> list[tuple[int, list[int]]]:
    total = sum(len(state.remaining) for state in states)
    size = 1 if count == 1 else max(1, math.ceil(total / (count * _TASKS_PER_WORKER)))
    return [
        (which, state.remaining[start : start + size])
        for which, state in enumerate(states)
        for start in range(0, len(state.remaining), size)
    ]


def _refit_some(
    asked: Sequence[tuple[BoundModel, Probe | None, RunControl]],
    splits: Splits,
    one_fold: Callable[[BoundModel, Probe | None, RunControl, int], Refit],
    which: int,
    folds: Iterable[int],
) -> list[Refit] | StatcvError:
    done = []
    for fold in folds:
        try:
            with quietly():
                done.append(one_fold(*asked[which], fold))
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


def _refit(
    splits: Splits,
    keep_coefficients: bool,
    model: BoundModel,
    probe: Probe | None,
    control: RunControl,
    fold: int,
) -> Refit:
    train, test = (
        (splits.whole, splits.whole.rows) if fold == ALL_ROWS else (splits.training(fold), splits.test(fold))
    )
    start = time.perf_counter()
    fit = model.fit(train, control)
    fitted = time.perf_counter()
    if fold != ALL_ROWS and splits.origins is not None and splits.origins.are_fixed:
        predictions = fit.forecast(test, int(splits.origins.last[fold]), control.wanted)
    else:
        predictions = fit.predict(test, control.wanted)
    on_rows = [found.among(test) for prediction in predictions for found in prediction.diagnostics]
    return Refit(
        fold,
        predictions
        if fold == ALL_ROWS
        else [prediction.map(lambda _, array: array) for prediction in predictions],
        [*fit.fitted.diagnostics, *on_rows],
        (fitted - start, time.perf_counter() - fitted),
        fit.fitted.is_direct,
        dict(fit.fitted.choice),
        fit.fitted.coefficients() if keep_coefficients else None,
        np.asarray(fit.fitted.path_df(fit.train) if fold == ALL_ROWS else ()),
        _probe(fit, probe.rows, splits, control) if probe is not None and fold in probe.folds else [],
    )


def _probe(fit: FoldFit, rows: Positions, splits: Splits, control: RunControl) -> list[Prediction]:
    """Return a fit's predictions for the probed rows.

    Only the optimism bootstrap needs these predictions for its estimate, and fails without them.
    """
    try:
        return [each.map(lambda _, array: array) for each in fit.predict(rows, control.wanted)]
    except (StatcvError, *_ARITHMETIC):
        if splits.bootstrap == "optimism":
            raise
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


def _assemble(state: _Progress, splits: Splits, probe: Probe | None) -> Outcome:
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
    probed = _probed(shortcut, refits, probe)
    notes = gather(found, splits.name, id_columns=state.control.scoring.options.id_columns)
    engine = _engine(shortcut, refits)
    return Outcome(
        held_out, training, df, times, notes, engine, choices, _coefficients(shortcut, refits), probed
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
