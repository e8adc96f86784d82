"""`cv`: cross-validate one model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from statcv.analysis.run_info import RunInfo
from statcv.analysis.sources import IN_MEMORY, Source
from statcv.api.results.validation import CVResult
from statcv.base import notes
from statcv.base.errors import StatcvError
from statcv.base.progress import shown
from statcv.data.containers import is_dask
from statcv.engine import loop
from statcv.engine.estimates import estimates_by_metric
from statcv.engine.loop import Outcome
from statcv.engine.options import Keywords, showing_options
from statcv.engine.run import Run
from statcv.metrics.bootstrap import Optimism
from statcv.metrics.spec import MetricSpec
from statcv.present.advice.plan import on_plan
from statcv.present.score_notes import on_scores
from statcv.procedures.given import as_model, prepare_run
from statcv.procedures.selection import complete
from statcv.protocol.capabilities import Probe


@showing_options
@shown("Validating")
def cv(model: Any, data: Any = None, **options: Unpack[Keywords]) -> CVResult:
    """Estimate how well a model predicts rows that it has not seen.

    In each fold the design is learned from the training rows, the model is fitted to them, and the
    held-out rows are scored.

    Parameters
    ----------
    model : str, Model, or statsmodels model or results
        A bare formula is logit for two classes, mnlogit for more, Cox for ``Surv``, and otherwise OLS.
    data : DataFrame
        pandas or polars; or Dask, for OLS, GLMs and ridge on more rows than fit in memory. It may be left
        out for a statsmodels model.
    k : int or "loo", default 10
        The number of folds. With ``groups``, ``"loo"`` leaves one group out.
    repeats : int, default 1
        How many times to reshuffle the folds.
    seed : int or None, default 0
        None draws a seed and records it. Global random state is never touched.
    stratify : bool, str or array, optional
        By default classes and events are stratified. Numbers are stratified by their quantiles.
    groups : str or array, optional
        Rows of a group stay together, and standard errors count groups, not rows.
    cluster : str or array, optional
        The independent units for standard errors. Unlike ``groups``, folds may split them.
    folds : str, array, plan or scikit-learn splitter, optional
        In place of ``k``, ``repeats`` and ``stratify``: fold labels, or a plan from `statcv.folds`.
    test : DataFrame, optional
        In place of folds: fit to ``data``, and score these other rows as an external test.
    metric : str, callable, Metric, list or dict, optional
        By default ``"mse"`` for numbers, ``"mer"`` for classes and ``"c_index"`` for censored times,
        unless the model has its own. The first one ranks.
    aggregate : {"folds", "pooled"}, optional
        Average the metric over the folds, or compute it over all held-out rows at once. By default it
        is averaged, unless these folds would bias it, as they always do ``r2`` and ``sse``.
    scale : {"model", "original"}, optional
        Score ``log(y) ~ x`` on the log scale, or on that of ``y``. By default the first, unless
        the models' left sides differ.
    score_weights : str or array, optional
        Weights for the loss. A model's own ``weights`` affect only its fit.
    threshold : float, optional
        The positive class is predicted where its probability is above this. By default it follows from
        the costs of a ``cost`` metric. Otherwise it is 0.5, or a scikit-learn classifier's own decision.
    positive : label, optional
        The positive class; by default the second, as in R. It is the class that coefficients describe.
    level : float, default 0.95
        The confidence level.
    missing : {"drop", "median", "iterative", "keep"} or scikit-learn imputer, optional
        What to do about missing predictors. Imputation is learned in each training set, before the
        formula's terms and without the response. ``"keep"`` hands NaN to an estimator or a custom model.
        By default gaps are kept if every model takes them. Otherwise their rows are dropped, but to lose
        over half of the rows you must ask for ``"drop"``.
    censoring : {"auto", "km", "cox"}, default "auto"
        What weighs censored times at a horizon: one Kaplan-Meier curve, or a Cox model of censoring on all
        the run's predictors. ``"auto"`` takes the second where censoring clearly depends on them.
    unseen : {"average", "error"}, default "average"
        What a held-out row gets if the training rows lack its level.
    engine : {"auto", "refit"}, default "auto"
        ``"auto"`` takes an exact shortcut where one applies. The numbers are the same.
    n_jobs : int, default 1
        Processes for the folds that are refitted, as in joblib.
    progress : bool, optional
        By default a bar appears after two seconds, in a terminal or notebook.

    Returns
    -------
    CVResult

    Examples
    --------
    >>> import statcv
    >>> auto = statcv.datasets.load("auto")
    >>> result = statcv.cv("mpg ~ poly(horsepower, 2)", auto, k="loo")
    >>> round(result.estimate, 4)
    19.2482
    """
    model = complete(as_model(model))
    if is_dask(data):
        from statcv.api import on_partitions
        from statcv.partitioned.study import Study

        study = Study({model.name(): model}, data, options)
        (result,) = on_partitions.results_of(study, study.run.scoring.metrics).values()
    else:
        run = prepare_run({model.name(): model}, data, options)
        result = result_of(run)
    notes.warn(result._notes)
    return result


def result_of(run: Run, source: Source = IN_MEMORY) -> CVResult:
    """Validate the only model of a run, by the run's own metrics."""
    metrics = run.scoring.metrics
    (result,) = results_of(run, outcomes_of(run, metrics), metrics, source).values()
    return result


def outcomes_of(
    run: Run, metrics: Sequence[MetricSpec], probes: Mapping[str, Probe] | None = None
) -> dict[str, Outcome]:
    """Run the models that ``metrics`` are to score. Those that fail join the ``failures``, unless all do."""
    asked = [probes[name] for name in run.bound] if probes else None
    optimism = Optimism(run.scorer, metrics)
    ran = loop.run(
        list(run.bound.values()),
        run.scorer.splits,
        run.control,
        spread=True,
        probes=asked,
        optimism=optimism,
    )
    found = dict(zip(run.bound, ran, strict=True))
    run.failures.update({name: error for name, error in found.items() if isinstance(error, StatcvError)})
    outcomes = {name: outcome for name, outcome in found.items() if isinstance(outcome, Outcome)}
    if not outcomes:
        raise run.failures[next(iter(found))]
    return outcomes


def results_of(
    run: Run, outcomes: dict[str, Outcome], metrics: Sequence[MetricSpec], source: Source = IN_MEMORY
) -> dict[str, CVResult]:
    """Score each model's held-out predictions."""
    scorer, by_metric = estimates_by_metric(
        run.scorer, run.control, metrics, list(outcomes.values()), with_training=True
    )
    run = replace(run, scorer=scorer)
    info = RunInfo.of(run, source)
    shared = on_plan(run)
    by_model = zip(*by_metric, strict=True)
    results = {}
    for (name, outcome), scores in zip(outcomes.items(), by_model, strict=True):
        model = run.bound[name]
        prediction = outcome.held_out[0]
        said = (
            *model.notes,
            *outcome.notes,
            *shared,
            *on_scores(run, model, metrics, scores, prediction),
        )
        results[name] = CVResult(
            info,
            name,
            model.description,
            model.title,
            prediction,
            scores,
            outcome.times,
            tuple(outcome.choices),
            notes.condense(said),
            outcome.engine,
        )
    return results
