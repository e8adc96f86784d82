"""`compare`: rank models on the same rows and folds."""

from __future__ import annotations

from typing import Any, Unpack

from statcv.base import notes
from statcv.base.notes import Note, doubt
from statcv.engine.options import Keywords
from statcv.engine.run import Run
from statcv.engine.scoring import check_comparable, check_rankable
from statcv.metrics.builtin import BUILTIN
from statcv.metrics.spec import MetricSpec
from statcv.results import advice
from statcv.results.classical import likelihood_kind
from statcv.results.comparison import Comparison
from statcv.results.ranking import rank
from statcv.selection.given import Intake
from statcv.selection.procedures import complete
from statcv.verbs.validation import outcomes_of, results_of


def compare(models: Any, data: Any = None, **options: Unpack[Keywords]) -> Comparison:
    """Rank models, nested or not, by how well they predict, with calibrated paired tests.

    Every model gets the same rows and folds. Responses such as ``y`` and ``log(y)`` are scored on
    one scale. A model that fails is listed, and the rest are still ranked.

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
    intake = Intake()
    named = {name: complete(model) for name, model in intake.models(models).items()}
    run = intake.run(named, data, options)
    check_rankable(run.judge.metrics[0], list(run.learners.values()))
    for metric in run.judge.metrics[1:]:
        check_comparable(metric, list(run.learners.values()))
    results = results_of(run, outcomes_of(run), _metrics(run))
    standings = rank(run.scorer, {name: result._scores[0] for name, result in results.items()})
    failures = {name: str(run.failures[name]) for name in named if name in run.failures}
    said = (
        *(doubt(f"The model {name!r} failed and is not ranked. {error}") for name, error in failures.items()),
        *notes.merge({name: result._notes for name, result in results.items()}, "model"),
        *_mixed_likelihoods(run),
        *advice.on_paired_tests(run.scorer.splits),
    )
    notes.warn(said)
    return Comparison(next(iter(results.values()))._info, results, standings, failures, said)


def _metrics(run: Run) -> list[MetricSpec]:
    """Tests of a 0/1 loss have little power, so log loss is shown beside the default MER."""
    metrics = list(run.judge.metrics)
    has_probabilities = all("probability" in learner.provides for learner in run.learners.values())
    if metrics[0].is_rate and has_probabilities and all(metric.name != "log_loss" for metric in metrics):
        metrics.append(BUILTIN["log_loss"])
    return metrics


def _mixed_likelihoods(run: Run) -> list[Note]:
    if "log_score" not in run.control.wants:
        return []
    if len({likelihood_kind(learner) for learner in run.learners.values() if learner.family}) < 2:
        return []
    return [
        doubt(
            "The log score sets a density against the probabilities of counts or zeros. That is a fair "
            "contest only where the counts are large. Rank by mse to be safe."
        )
    ]
