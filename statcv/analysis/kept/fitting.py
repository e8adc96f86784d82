"""Fit the final model to every row that it can use, including those that a rival's gaps cost the run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from statcv.analysis.kept.details import LazyDetails
from statcv.analysis.kept.drift import histograms_of
from statcv.analysis.kept.history import History
from statcv.analysis.kept.model import KeptModel
from statcv.analysis.kept.new_rows import TrainingColumns
from statcv.analysis.run_info import RunInfo, follows_threshold
from statcv.base.notes import Note, condense, gather
from statcv.base.quiet import quietly
from statcv.engine.bound import BoundModel
from statcv.engine.run import Run
from statcv.formula.text import fitted_text
from statcv.procedures.labels import describe_choice
from statcv.procedures.selection import BestOf, complete
from statcv.protocol.method import Fitted
from statcv.protocol.model import Model
from statcv.responses.response import Decision


def fit_to_keep(info: RunInfo, model: BoundModel, notes: Sequence[Note] = ()) -> KeptModel:
    """Fit one of a run's models, or a candidate of its search. It keeps the ``notes`` beside its own."""
    run = info.refittable("the final model")
    recipe = next((run.models[name] for name, bound in run.bound.items() if bound is model), None)
    if recipe is None or not run.may_have_lost_rows:
        return fit_to_run_rows(info, model, notes)
    if len(run.bound) > 1:
        return _by_itself(run, recipe, model.rescaling is not None) or fit_to_run_rows(info, model, notes)
    kept = fit_to_run_rows(info, model, notes)
    if not isinstance(recipe, BestOf):
        return kept
    name = str(kept.model.fitted.choice["model"])
    chosen = model.submodels[list(recipe.models).index(name)]
    refitted = _by_itself(run, complete(recipe.models[name]), bool(model.rescaling or chosen.rescaling))
    if refitted is None:
        return kept
    of_the_search = {label: text for label, text in kept.facts if label in ("Model", "Chose")}
    of_the_rows = [fact for fact in refitted.facts if fact[0] not in of_the_search]
    # The refit has other rows, so the count of dropped rows and the first fit's troubles are not its own.
    on_the_search = [note for note in notes if note.code != "dropped"]
    on_the_search += [note for note in kept.notes if note.code == "passed_over"]
    return replace(
        refitted,
        facts=(*of_the_search.items(), *of_the_rows),
        notes=condense([*on_the_search, *refitted.notes]),
        has_standard_errors=False,
    )


def _by_itself(run: Run, recipe: Model, is_rescaled: bool) -> KeptModel | None:
    """Fit a model without its rivals, or return None if that gains it no rows."""
    alone = run.with_only(recipe, is_rescaled)
    if len(alone.kept) == len(run.kept):
        return None
    (bound,) = alone.bound.values()
    return fit_to_keep(RunInfo.of(alone), bound)


def fit_to_run_rows(info: RunInfo, model: BoundModel, notes: Sequence[Note] = ()) -> KeptModel:
    """Fit a model to the rows of a run, which are those that all the run's models can use."""
    run = info.refittable("the final model")
    observed = info.scorer.observed
    train = run.scorer.splits.whole
    control = replace(run.control, wanted=frozenset({"median"}))  # A later test may ask for absolute errors.
    with quietly():
        fit = model.fit(train, control)
        history = History.of(run, fit)
    choice = fit.fitted.choice
    is_independent = run.scorer.splits.unit == "row" or fit.fitted.allows_for_clusters
    columns = TrainingColumns.of(fit.encoded)
    return KeptModel(
        model=fit.model,
        columns=columns,
        response=observed.response.take(np.arange(0)),
        decision=Decision(observed.positive, observed.threshold),
        facts=facts_of(info, model, fit.fitted),
        notes=condense([*notes, *on_final_fit(run, fit.fitted)]),
        has_standard_errors=is_independent and not choice and not fit.frame.right_side.gaps,
        details=LazyDetails(model, fit, train, control, follows_threshold(model, run)),
        histograms=histograms_of(fit, columns),
        untransformed=untransformed(run, model),
        formula=fitted_text(fit.frame, fit.model.encoder.right_side),
        changing=tuple(sorted(run.changing.intersection(fit.frame.right_side.column_names.values()))) or None,
        history=history,
    )


def facts_of(info: RunInfo, model: BoundModel, fitted: Fitted) -> tuple[tuple[str, str], ...]:
    """Return the lines above the table of a final model's summary."""
    facts = [("Model", model.description)]
    if fitted.choice:
        facts.append(("Chose", describe_choice(fitted.choice)))
    facts += info.facts(with_folds=False)
    predicted = model.response.prediction_in_words(model.predicts)
    if predicted:
        facts.append(("Predicts", predicted))
    return tuple(facts)


def on_final_fit(run: Run, fitted: Fitted) -> list[Note]:
    """Return the notes on the troubles of the fit to all rows."""
    found = [(0, each) for each in fitted.diagnostics]
    return gather(found, lambda _: "the fit to all rows", id_columns=run.scoring.options.id_columns)


def untransformed(run: Run, model: BoundModel) -> str | None:
    """Name the column behind a response that is predicted as transformed, though no ``scale`` was chosen."""
    scored = model.response
    if model.origin is None or scored.classes or run.scoring.options.scale is not None:
        return None
    if np.array_equal(scored.y, model.origin.column.values):
        return None
    return model.origin.column.name
