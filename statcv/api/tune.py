"""`tune`: choose parameters by cross-validation."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Unpack

from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.analysis.run_info import RunInfo
from statcv.analysis.sources import IN_MEMORY, PARTITIONS
from statcv.api.results.tuning import Entry, TuneResult
from statcv.base import notes
from statcv.base.errors import StatcvError
from statcv.base.notes import Note
from statcv.base.progress import shown
from statcv.base.quiet import quietly
from statcv.data.containers import is_dask
from statcv.engine.bound import BoundModel
from statcv.engine.one_scale import rescaled
from statcv.engine.options import Keywords, showing_options
from statcv.engine.run import Run
from statcv.engine.suitability import check_comparable, check_rankable
from statcv.present.advice.plan import on_plan
from statcv.present.advice.pooling import on_winners
from statcv.present.score_notes import on_estimate, on_scores
from statcv.procedures.candidates import Branch, Candidate, evaluate
from statcv.procedures.edges import on_edge
from statcv.procedures.given import prepare_run
from statcv.procedures.grid import Grid
from statcv.procedures.search import Search, failure_note
from statcv.procedures.selection import Tuned, tuned
from statcv.protocol.model import Model


@showing_options
@shown("Tuning")
def tune(
    model: Any,
    data: Any = None,
    grid: Any = None,
    rule: str = "min",
    *,
    simplest: Any = None,
    **options: Unpack[Keywords],
) -> TuneResult:
    """Cross-validate every candidate of a grid on the same folds, and choose one.

    Parameters
    ----------
    model : str or Model
        A formula with a variable, a penalised model, a tree or an estimator.
    data : DataFrame
    grid : dict, optional
        The values of each parameter: ``alpha``, a variable in the formula, an estimator's
        parameter, or the ``threshold`` for two classes. Without one, ridge, lasso, elastic net and trees
        search an automatic grid for ``alpha``, whatever ``alpha`` the model was made with.
    rule : {"min", "1se"}
        Choose the best estimate, or the simplest candidate within one standard error of it.
    simplest : dict, optional
        Which end of each parameter is simpler, in order of priority: ``"low"``, ``"high"``, or the
        ``"first"`` or ``"last"`` in the grid. Not needed for ``alpha``, nor for one variable that
        changes the number of coefficients.
    **options
        As in `cv`. The first metric ranks, and the others break ties. With no ``metric``, a classifier's
        penalty is chosen by log loss, and other parameters as `compare` would choose them.

    Returns
    -------
    TuneResult

    Examples
    --------
    >>> import statcv
    >>> auto = statcv.datasets.load("auto")
    >>> statcv.tune("mpg ~ poly(horsepower, d)", auto, {"d": range(1, 6)}, rule="1se").best
    {'d': 2}
    """
    if options.get("test") is not None:
        raise StatcvError(
            "Tuning on the test rows would spoil them as a test. Use "
            "statcv.cv(statcv.tuned(model, grid), data, test=...), which tunes on data alone."
        )
    procedure = tuned(model, grid, rule, simplest=simplest)
    assert isinstance(procedure, Tuned)
    named = {procedure.grid.model.name(): procedure}
    study = None
    if is_dask(data):
        from statcv.api import on_partitions
        from statcv.partitioned.study import Study

        study = Study(named, data, options, procedure)
    run = study.run if study else prepare_run(named, data, options)
    search, branches = _search(run)
    if metrics := search.default_metrics(run.scoring, run.scorer):
        run = run.ranked_by(metrics)
    with quietly():
        if study:
            study.run = run
            evaluation, makers = on_partitions.evaluate(study, branches)
        else:
            evaluation = evaluate(branches, run.scorer, run.scoring.metrics, run.control, spread=True)
    run = replace(run, scorer=evaluation.scorer)
    candidates = evaluation.candidates
    chooser = procedure.grid.chooser
    place = chooser.choose(candidates)
    chosen = candidates[place]
    best, within_one_se = chooser.choices(candidates)
    said = _notes(run, candidates, chosen, on_edge(procedure.grid, candidates, best))
    notes.warn(said)
    assert chosen.prediction is not None and chosen.score is not None  # noqa: PT018
    info = RunInfo.of(run, PARTITIONS if study else IN_MEMORY)
    validated = makers[place] if study else HeldOutModel
    return TuneResult(
        info,
        "{} ({})".format(*procedure.outline(search.branches)),
        run.scoring.metrics[0].label,
        run.scoring.metrics[0].id,
        tuple(_entry(candidate) for candidate in candidates),
        chooser.rule,
        best,
        within_one_se,
        said,
        evaluation.engine,
        _chosen_model(procedure.grid, chosen.settings),
        validated(info, chosen.name, chosen.prediction, chosen.score, _described(chosen)),
        chooser.contenders(candidates),
    )


def _chosen_model(grid: Grid, settings: dict[str, Any]) -> Model:
    """Return the model with the chosen settings.

    A model has no threshold of its own, so one that was chosen stays as a grid of one value.
    """
    own = {name: value for name, value in settings.items() if name != "threshold" or not grid.thresholds}
    model = grid.model.with_parameters(own)
    if grid.thresholds:
        return tuned(model, {"threshold": [settings["threshold"]]}, k=2)
    return model


def _described(chosen: Candidate) -> BoundModel | None:
    return chosen.model and replace(chosen.model, description=f"{chosen.model.description}, at {chosen.name}")


def _search(run: Run) -> tuple[Search, list[Branch]]:
    (search,) = run.bound.values()
    assert isinstance(search, Search)
    metric = run.scoring.metrics[0]
    rescaling = search.rescaling
    check_rankable(metric, search.submodels)
    for other in run.scoring.metrics[1:]:
        check_comparable(other, search.submodels)
    search.check_thresholds(metric, run.scoring.options.threshold)
    if run.scoring.options.scale == "model" and any(model.rescaling for model in search.submodels):
        raise StatcvError(
            "The grid changes the response, so the candidates' own scales cannot be ranked. Leave out scale=."
        )
    if rescaling is None:
        return search, search.branches
    on_one_scale = search.with_submodels(lambda model: rescaled(model, search.response, rescaling.transform))
    return search, on_one_scale.branches


def _entry(candidate: Candidate) -> Entry:
    score = candidate.score
    columns = {
        name: value.item() for name, value in candidate.columns.items() if name not in candidate.settings
    }
    numbers = (score.estimate, score.se, score.pooled) if score else (math.nan,) * 3
    others = {each.name: each.estimate for each in candidate.scores[1:]}
    return Entry(candidate.settings, columns, *numbers, other_metrics=others)


def _notes(run: Run, candidates: list[Candidate], chosen: Candidate, edge: list[Note]) -> tuple[Note, ...]:
    """Return the notes of a search: those of every candidate's fits, and of the chosen one's score."""
    assert chosen.model is not None
    assert chosen.score is not None
    assert chosen.prediction is not None
    metric = run.scoring.metrics[0]
    by_candidate: dict[str, list[Note]] = {chosen.name: []}
    for candidate in candidates:
        own = by_candidate.setdefault(candidate.name, [])  # two candidates may share a name, as lambdas do
        if candidate.error:
            own.append(failure_note(candidate.error))
            continue
        own += candidate.notes
        if candidate.score and candidate.prediction:
            own += on_estimate(run.scorer, metric, candidate.score, candidate.prediction)
    merged = notes.merge(by_candidate, "candidate")
    on_chosen = on_scores(run, chosen.model, [metric], [chosen.score], chosen.prediction)
    return notes.condense(
        [
            *merged,
            *on_plan(run),
            *(note for note in on_chosen if not note.repeats(by_candidate[chosen.name])),
            *on_winners(run.scorer, {each.name: each.score for each in candidates if each.score}),
            *edge,
        ]
    )
