"""`compare`: rank models on the same rows and folds."""

from __future__ import annotations

from typing import Any, Unpack

from statcv import notes
from statcv.engine.in_sample import likelihood_kind
from statcv.engine.judge import check_comparable, check_rankable
from statcv.engine.options import Keywords
from statcv.engine.study import Study
from statcv.metrics.builtin import BUILTIN
from statcv.metrics.rule import Rule
from statcv.notes import Note, doubt
from statcv.results import advice
from statcv.results.comparison import Comparison
from statcv.results.ranking import rank
from statcv.selection.given import Intake
from statcv.selection.procedures import complete
from statcv.validation import outcomes_of, results_of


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
    study = intake.study(named, data, options)
    check_rankable(study.judge.rules[0], list(study.learners.values()))
    for rule in study.judge.rules[1:]:
        check_comparable(rule, list(study.learners.values()))
    results = results_of(study, outcomes_of(study), _rules(study))
    standings = rank(study.scorer, {name: result._scores[0] for name, result in results.items()})
    failures = {name: str(study.failures[name]) for name in named if name in study.failures}
    said = (
        *(doubt(f"The model {name!r} failed and is not ranked. {error}") for name, error in failures.items()),
        *notes.merge({name: result._notes for name, result in results.items()}, "model"),
        *_mixed_likelihoods(study),
        *advice.on_paired_tests(study.scorer.splits),
    )
    notes.warn(said)
    return Comparison(next(iter(results.values()))._setting, results, standings, failures, said)


def _rules(study: Study) -> list[Rule]:
    """Tests of a 0/1 loss have little power, so log loss is shown beside the default MER."""
    rules = list(study.judge.rules)
    has_probabilities = all("probability" in learner.provides for learner in study.learners.values())
    if rules[0].is_rate and has_probabilities and all(rule.name != "log_loss" for rule in rules):
        rules.append(BUILTIN["log_loss"])
    return rules


def _mixed_likelihoods(study: Study) -> list[Note]:
    if "log_score" not in study.job.wants:
        return []
    if len({likelihood_kind(learner) for learner in study.learners.values() if learner.family}) < 2:
        return []
    return [
        doubt(
            "The log score sets a density against the probabilities of counts or zeros. That is a fair "
            "contest only where the counts are large. Rank by mse to be safe."
        )
    ]
