"""A search as a model: it chooses a candidate by cross-validation inside each training set, and fits it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from statcv.base.errors import StatcvError
from statcv.base.notes import Diagnostic, Note, doubt, merge
from statcv.engine.adjustments import KeepLabels
from statcv.engine.bound import BoundModel, SingleModel
from statcv.engine.default_metrics import default_metric, metrics_to_rank_classifiers
from statcv.engine.fit import FoldFit
from statcv.engine.frequencies import shared_frequencies
from statcv.engine.options import DEFAULT_FOLDS
from statcv.engine.run import shared_response
from statcv.engine.scoring import RunControl, Scoring
from statcv.engine.suitability import (
    check_classes_in_folds,
    check_provided,
    check_rankable,
    check_suited,
    mixes_likelihoods,
)
from statcv.folds.splits import Subset
from statcv.metrics.builtin import BUILTIN
from statcv.metrics.names import named
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec
from statcv.procedures.candidates import Branch, Evaluation, evaluate
from statcv.procedures.choosing import Chooser
from statcv.procedures.labels import describe
from statcv.responses.response import Decision, Response

_FAILED = (
    "In choosing within {folds}, these candidates failed and were passed over: {items}. "
    "statcv.tune or statcv.compare shows why."
)


def failure_note(error: StatcvError) -> Note:
    return doubt(f"Failed, and not ranked. {error.shared_text}", code="failed")


def in_shared_form(
    fit: FoldFit, response: Response, predicts: frozenset[str], control: RunControl
) -> FoldFit:
    """Give a fit's predictions the form that they have in every fold, whichever candidate it chose."""
    decision = Decision(control.positive, control.scoring.threshold())
    for adjustment in response.shared_form(predicts, control.wanted, decision):
        fit = fit.adjusted(adjustment)
    return fit


@dataclass(frozen=True, eq=False)
class Search(BoundModel):
    """A bound model that chooses among candidates by an inner cross-validation.

    ``k`` and ``metric`` are those of the inner cross-validation, if they were given.
    """

    branches: list[Branch]
    chooser: Chooser
    k: int | None
    metric: MetricSpec | None

    @classmethod
    def of(
        cls,
        branches: list[Branch],
        chooser: Chooser,
        k: int | None,
        metric: MetricSpec | None,
        words: tuple[str, str],
    ) -> Search:
        """Make the search. ``words`` are its description and its title."""
        models = [branch.model for branch in branches if isinstance(branch.model, BoundModel)]
        response = shared_response(models)
        family = (
            models[0].family if len({model.family and model.family.key for model in models}) == 1 else None
        )
        predicts = response.shared_outputs([model.predicts for model in models], family is not None)
        if branches[0].thresholds:
            if not response.has_positive_class or "probability" not in predicts:
                raise StatcvError(
                    "A grid of thresholds needs the probabilities of two classes. Leave it out."
                )
            predicts |= {"label"}
        if mixes_likelihoods(models):  # one fold might choose a density, and the next a probability
            predicts -= {"log_score"}
        notes: dict[str, Sequence[Note]] = {
            describe(b.settings): b.model.notes
            if isinstance(b.model, BoundModel)
            else [failure_note(b.model)]
            for b in branches
        }
        names = [describe(branch.settings) for branch in branches if isinstance(branch.model, BoundModel)]
        return cls(
            *(branches, chooser, k, metric),
            response=response,
            description=words[0],
            title=words[1],
            predicts=predicts,
            notes=[*merge(notes, "candidate"), *shared_frequencies(dict(zip(names, models, strict=True)))[1]],
            origin=models[0].origin,
            family=family,
            frequencies=next((model.frequencies for model in models if model.frequencies is not None), None),
            is_weighted=any(model.is_weighted for model in models),
            default_metric=default_metric(models, response)[0].name,
        )

    @property
    def submodels(self) -> list[BoundModel]:
        return [branch.model for branch in self.branches if isinstance(branch.model, BoundModel)]

    @property
    def members(self) -> list[SingleModel]:
        return [member for model in self.submodels for member in model.members]

    @property
    def has_own_threshold(self) -> bool:
        return bool(self.branches[0].thresholds) or any(model.has_own_threshold for model in self.submodels)

    @property
    def fit_count(self) -> int:
        return (self.k or DEFAULT_FOLDS) * len(self.branches) * self.submodels[0].fit_count

    def with_submodels(self, change: Callable[[BoundModel], BoundModel]) -> Search:
        branches = []
        for branch in self.branches:
            if isinstance(branch.model, BoundModel):
                branch = replace(branch, model=change(branch.model))
            branches.append(branch)
        return replace(self, branches=branches)

    def lend_threshold(self, other: BoundModel) -> BoundModel:
        other = super().lend_threshold(other)
        thresholds = self.branches[0].thresholds
        if not thresholds:
            return other
        return replace(self, branches=[Branch({}, other, thresholds=thresholds)], chooser=Chooser())

    def default_metrics(self, scoring: Scoring, scorer: Scorer) -> tuple[MetricSpec, ...] | None:
        """Return the metrics that choose a candidate, if none was named and the usual one will not do."""
        method = self.members[0].method
        is_penalty = any(method.is_penalty(name) for name in self.chooser.grid)
        if scoring.is_default_error_rate:
            if self.branches[0].thresholds:  # only predicted classes can choose a threshold
                return BUILTIN["mer"], BUILTIN["log_loss"]
            return metrics_to_rank_classifiers(scorer, self.submodels, is_penalty)
        # The C index cannot see how far a penalty shrinks the risks.
        can_choose = "partial_likelihood" in self.predicts and scorer.splits.bootstrap != "632+"
        if scoring.options.metric is None and is_penalty and can_choose:
            return BUILTIN["partial_likelihood"], *scoring.metrics
        return None

    def in_order(self, response: Response) -> BoundModel:
        reordered = self.with_submodels(lambda model: model.in_order(response))
        return replace(reordered, response=response)

    def check_thresholds(self, metric: MetricSpec, given: float | None) -> None:
        if self.branches[0].thresholds and given is not None:
            raise StatcvError(
                "The grid chooses the threshold, so threshold= cannot apply. Give one or the other."
            )
        if self.branches[0].thresholds and metric.needs != "prediction":
            raise StatcvError(
                f"The metric {metric.name} does not depend on the threshold, so it cannot choose one. Use a "
                "metric of classes, such as 'cost(1, 5)', f1 or balanced_accuracy."
            )

    def evaluated(self, train: Subset, control: RunControl) -> Evaluation:
        """Score every candidate by cross-validation within some training rows."""
        response = shared_response(self.submodels)
        first = control.scoring.metrics[0]
        metric = self.metric or (named(self.default_metric) if first.greater_is_better is None else first)
        scoring = replace(control.scoring, metrics=(metric,)).suited_to(response)
        scorer = scoring.scorer(response, control.inner_folds.split(train, self.k))
        metrics = scoring.metrics
        if self.metric is None:
            metrics = self.default_metrics(scoring, scorer) or metrics
        metric = metrics[0]
        if not metric.is_rate:  # only an error rate is likely to tie
            metrics = metrics[:1]
        check_suited([metric], response, scorer.splits)
        check_classes_in_folds([metric], scorer)
        for model in self.submodels:
            check_provided([metric], model)
        check_rankable(metric, self.submodels)
        self.check_thresholds(metric, control.scoring.options.threshold)
        branches = [branch for branch in self.branches if isinstance(branch.model, BoundModel)]
        asked = replace(control, wanted=frozenset({metric.needs}), horizons=scorer.observed.predicted_times)
        return evaluate(branches, scorer, metrics, asked)

    def fit_own_scale(self, train: Subset, control: RunControl) -> FoldFit:
        candidates = self.evaluated(train, control).candidates
        chosen = candidates[self.chooser.choose(candidates)]
        assert chosen.model is not None
        fit = chosen.model.fit(train, control)
        if failed := tuple(candidate.name for candidate in candidates if candidate.error):
            fit.fitted.diagnostics = (
                *fit.fitted.diagnostics,
                Diagnostic(_FAILED, items=failed, code="passed_over"),
            )
        inner = {f"inner {n}" if n in chosen.settings else n: value for n, value in fit.fitted.choice.items()}
        fit.fitted.choice = {**chosen.settings, **inner}
        fit = in_shared_form(fit, shared_response(self.submodels), self.predicts, control)
        if "label" in self.predicts and self.has_own_threshold:
            return fit.adjusted(KeepLabels())
        return fit
