"""`compare`: rank models on the same rows and folds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from statcv.analysis.ranking import rank
from statcv.api.cv import outcomes_of, results_of
from statcv.api.results.comparison import Comparison
from statcv.api.results.validation import CVResult
from statcv.base import notes
from statcv.base.arrays import Floats
from statcv.base.errors import listing
from statcv.base.notes import Note, doubt
from statcv.base.progress import shown
from statcv.data.containers import is_dask
from statcv.engine.default_metrics import metrics_to_rank_classifiers
from statcv.engine.estimates import refitting_of
from statcv.engine.options import Keywords, showing_options
from statcv.engine.run import Run
from statcv.engine.suitability import check_comparable, check_rankable
from statcv.metrics.builtin import BUILTIN
from statcv.metrics.spec import MetricSpec
from statcv.present.advice.distributions import on_distributions
from statcv.present.advice.pooling import on_winners
from statcv.procedures.given import as_models, prepare_run
from statcv.procedures.selection import complete


@showing_options
@shown("Comparing")
def compare(models: Any, data: Any = None, **options: Unpack[Keywords]) -> Comparison:
    """Rank models, nested or not, by how well they predict, with calibrated paired tests.

    Every model gets the same rows and folds. Responses such as ``y`` and ``log(y)`` are scored on
    one scale. A model that fails is listed, and the rest are still ranked.

    Classifiers are ranked by their error rate, with log loss for ties. Where one class holds over 80% of
    the rows, log loss ranks.

    Parameters
    ----------
    models : list or dict
        Formulas, models or statsmodels fits; a dict gives them names.
    data : DataFrame
        It may be left out for statsmodels fits.
    **options
        As in `cv`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import statcv
    >>> auto = statcv.datasets.load("auto")
    >>> statcv.compare(["mpg ~ horsepower", "log(mpg) ~ weight + year"], auto).best
    'log(mpg) ~ weight + year'
    """
    named = {name: complete(model) for name, model in as_models(models).items()}
    study = None
    if is_dask(data):
        from statcv.api import on_partitions
        from statcv.partitioned.study import Study

        study = Study(named, data, options)
    run = study.run if study else prepare_run(named, data, options)
    metrics = _metrics(run)
    if run.scoring.is_default_error_rate:
        run = run.ranked_by(metrics)
    check_rankable(run.scoring.metrics[0], list(run.bound.values()))
    for metric in run.scoring.metrics[1:]:
        check_comparable(metric, list(run.bound.values()))
    if study:
        study.run = run
        results, errors = on_partitions.compared(study, metrics)
    else:
        results, errors = compared(run, metrics)
    info = next(iter(results.values()))._info
    first = {name: result._scores[0] for name, result in results.items()}
    standings = rank(info.scorer, {name: result._scores for name, result in results.items()}, errors)
    failures = {name: run.failures[name].shared_text for name in named if name in run.failures}
    best_first = {standing.name: results[standing.name]._notes for standing in standings}
    said = notes.condense(
        [
            *_on_failures(failures),
            *notes.merge(best_first, "model"),
            *on_distributions(run.bound, first),
            *on_winners(run.scorer, first),
        ]
    )
    notes.warn(said)
    return Comparison(info, results, standings, failures, said, errors)


def _on_failures(failures: Mapping[str, str]) -> list[Note]:
    """Return a note for each error that some models failed with. ``failures`` has each one's message."""
    names_by_error = defaultdict(list)
    for name, error in failures.items():
        names_by_error[error].append(repr(name))
    found = []
    for error, names in names_by_error.items():
        if len(names) == 1:
            text = f"The model {names[0]} failed and is not ranked."
        else:
            text = f"The models {listing(names, 3)} failed and are not ranked."
        found.append(doubt(f"{text} {error}"))
    return found


def compared(run: Run, metrics: Sequence[MetricSpec]) -> tuple[dict[str, CVResult], Floats]:
    """Return each model's result, and each pair's refitting error in the first metric, in that order."""
    refitting = refitting_of(run.scorer, metrics[0], run.bound)
    outcomes = outcomes_of(run, metrics, refitting.probes)
    results = results_of(run, outcomes, metrics)
    first = {name: result._scores[0] for name, result in results.items()}
    return results, refitting.errors(
        metrics[0], first, {name: each.probed for name, each in outcomes.items()}
    )


def _metrics(run: Run) -> list[MetricSpec]:
    """The run's metrics, with log loss beside an error rate, since it tells models apart better."""
    if run.scoring.is_default_error_rate:
        return list(metrics_to_rank_classifiers(run.scorer, run.bound.values()))
    metrics = list(run.scoring.metrics)
    has_probabilities = all("probability" in model.predicts for model in run.bound.values())
    if metrics[0].is_rate and has_probabilities and all(metric.name != "log_loss" for metric in metrics):
        metrics.append(BUILTIN["log_loss"])
    return metrics
