"""How a run scores its models, and cross-validation inside a training set for models that select."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import pandas as pd

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import StatcvError, listing
from statcv.engine.options import DEFAULT_FOLDS, Options
from statcv.folds.k_fold import KFold
from statcv.folds.plan import Plan, Structure
from statcv.folds.splits import Splits
from statcv.formula.response import Response
from statcv.metrics.builtin import BUILTIN
from statcv.metrics.scored import Observed
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec
from statcv.models.protocol import BoundModel

_LACKS = {
    "deviance": "a likelihood on the scale being scored",
    "log_score": "a likelihood",
    "score": "probabilities or scores",
}


@dataclass(frozen=True, eq=False)
class Judge:
    options: Options
    plan: Plan
    structure: Structure
    index: pd.Index
    score_weights: Floats | None
    metrics: tuple[MetricSpec, ...]

    def observed(self, response: Response) -> Observed:
        options = self.options
        if response.kind != "binary" and (options.positive is not None or options.threshold != 0.5):
            has = (
                "is numeric"
                if response.kind == "numeric"
                else "has more, and the likeliest class is predicted"
            )
            raise StatcvError(
                f"threshold= and positive= need two classes, but {response.name} {has}. Leave them out."
            )
        return Observed(
            response, self.index, self.score_weights, _positive(response, options.positive), options.threshold
        )

    def scorer(self, response: Response, splits: Splits) -> Scorer:
        return Scorer(self.observed(response), splits, self.options.level)

    def inner_splits(self, train: Positions, k: int | None) -> Splits:
        """Folds within ``train``, with the run's groups, strata and time order."""
        structure = self.structure.take(train)
        plan = self.plan.inner(k) or KFold(k or max(2, min(DEFAULT_FOLDS, structure.unit_count)))
        return plan.split(structure).renumbered(train)


def _positive(response: Response, label: object) -> int:
    if label is None:
        return 1
    for code, known in enumerate(response.classes):
        if str(known) == str(label) or (isinstance(label, Hashable) and known == label):
            return code
    classes = listing(map(repr, response.classes))
    raise StatcvError(f"positive={label!r} is not a class of {response.name}. Its classes are {classes}.")


def default_metric(response: Response) -> MetricSpec:
    return BUILTIN["mer" if response.classes else "mse"]


def check_suited(metrics: Sequence[MetricSpec], response: Response, splits: Splits) -> None:
    for metric in metrics:
        if response.kind not in metric.responses:
            if response.kind == "numeric":
                raise StatcvError(
                    f"The metric {metric.name} scores classes, but {response.name} is modelled as a number. "
                    "Use a metric such as mse, or a model of classes such as statcv.logit."
                )
            raise StatcvError(
                f"The metric {metric.name} scores numbers, but {response.name} has classes. "
                "Use mer, log_loss or brier."
            )
        if metric.needs == "score" and splits.one_row_each:
            raise StatcvError(
                "AUC needs several rows in a fold, and pooling one-row folds biases it downwards. Use k=10, "
                "or log_loss or brier."
            )


def check_provided(metrics: Sequence[MetricSpec], learner: BoundModel) -> None:
    for metric in metrics:
        if metric.needs not in learner.provides:
            is_class = bool(learner.response.classes)
            lack = "probabilities" if is_class and metric.needs != "score" else _LACKS[metric.needs]
            remedy = "Use mer, or an estimator with predict_proba" if is_class else "Use mse or mae"
            raise StatcvError(
                f"The metric {metric.name} needs {lack}, which {learner.description} lacks. {remedy}."
            )


def check_rankable(metric: MetricSpec, learners: Sequence[BoundModel]) -> None:
    if metric.greater_is_better is None:
        raise StatcvError(
            f"The metric {metric.name} has no known direction, so it cannot rank models. Wrap it: "
            "statcv.Metric(fn, greater_is_better=False)."
        )
    check_comparable(metric, learners)


def check_comparable(metric: MetricSpec, learners: Sequence[BoundModel]) -> None:
    if metric.needs == "deviance" and not learners[0].response.classes and len(learners) > 1:
        families = {
            (learner.family.name, learner.family.parameter) if learner.family else None
            for learner in learners
        }
        if len(families) > 1 or ("negative_binomial", None) in families:
            raise StatcvError(
                "Deviances of different families, or different dispersions, are not on one scale. Rank by "
                "log_score, which is."
            )
