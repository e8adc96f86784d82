"""Refuse metrics that do not suit the response, the folds or the models."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from statcv.base.errors import StatcvError
from statcv.engine.bound import BoundModel, SingleModel
from statcv.folds.splits import Splits
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec
from statcv.responses.response import LikelihoodKind, Response

_UNLIKE_CENSORING = 0.1


def check_suited(metrics: Sequence[MetricSpec], response: Response, splits: Splits) -> None:
    """Refuse a metric of another kind of response, or one that these folds cannot give."""
    for metric in metrics:
        if response.kind not in metric.responses:
            raise response.wrong_metric(metric.name, metric.responses)
        if metric.needs == "risk" and splits.one_row_each and not metric.loss:
            raise StatcvError(
                f"The {metric.label} ranks rows within a fold, and these folds have one row each. Use k=10, "
                "or the Brier score at a time, as in metric='brier(365)'."
            )
        if (metric.needs == "score" or metric.id == "auc_at") and splits.one_row_each:
            raise StatcvError(
                f"{metric.label} needs several rows in a fold, and pooling one-row folds biases it "
                "downwards. Use k=10, or log_loss or brier."
            )
        if splits.bootstrap == "632+" and not has_no_information_value(metric, response):
            raise StatcvError(
                f"The .632+ method has no no-information value for {metric.name}. Use another metric, or "
                "method='out_of_bag'."
            )


def has_no_information_value(metric: MetricSpec, response: Response) -> bool:
    """Whether the metric can score a prediction against another row's response, as .632+ needs."""
    return response.output_for(metric.needs) not in ("log_score", "partial_likelihood")


def check_censoring(metrics: Sequence[MetricSpec], scorer: Scorer) -> None:
    """Refuse a score at a time whose censoring weights do not suit the held-out rows.

    The weights average 1 over the rows that they come from, and about 1 over a fair sample of them.
    """
    for metric in metrics:
        if metric.horizon is None:
            continue
        held = np.unique(scorer.splits.held)
        scorer.observed.censoring.check_known(metric.horizon, held)
        weights = scorer.observed.censoring.weights(metric.horizon, held)
        gap = abs(np.average(weights, weights=scorer.observed.weights[held]) - 1)
        if gap <= max(_UNLIKE_CENSORING, 3 * weights.std() / np.sqrt(len(held))):
            continue
        if scorer.observed.censoring.follows_predictors:
            raise StatcvError(
                f"Censoring depends on the predictors, and some kinds of row are hardly ever followed to "
                f"{metric.horizon:g}, so the {metric.label} would be biased. Use an earlier time, or c_index."
            )
        raise StatcvError(
            f"The held-out rows are censored differently from the rest, so the {metric.label} would be "
            "biased. Use an earlier time or c_index, or give those rows as test=."
        )


def check_classes_in_folds(metrics: Sequence[MetricSpec], scorer: Scorer) -> None:
    """Refuse an AUC where no fold has a pair of rows to rank."""
    for metric in metrics:
        is_by_fold = metric.ranks_within_folds and len(scorer.splits) > 1 and not scorer.always_pools(metric)
        if metric.horizon is not None:
            if metric.ranks_within_folds and not scorer.at(metric.horizon).can_rank_within_folds():
                raise StatcvError(
                    f"The {metric.label} ranks the rows that have the event by then against others within a "
                    "fold, and no fold holds both. Use another time, or fewer folds."
                )
        elif is_by_fold and not scorer.can_rank_within_folds():
            raise StatcvError(
                f"{metric.label} ranks the rows of one class against others within a fold, and no fold holds "
                "both. Use fewer, larger folds, or log_loss or brier."
            )


def check_provided(metrics: Sequence[MetricSpec], model: BoundModel) -> None:
    """Refuse a metric that needs an output which the model does not give."""
    for metric in metrics:
        if metric.needs not in model.predicts:
            lack = model.response.lack(metric.needs, model.predicts, model.rescaling is not None)
            raise StatcvError(
                f"The metric {metric.name} needs {lack.what}, which {model.description} lacks. {lack.remedy}."
            )


def check_rankable(metric: MetricSpec, models: Sequence[BoundModel]) -> None:
    if metric.greater_is_better is None:
        raise StatcvError(
            f"The metric {metric.name} has no known direction, so it cannot rank models. Wrap it: "
            "statcv.Metric(fn, greater_is_better=False)."
        )
    check_comparable(metric, models)


def check_comparable(metric: MetricSpec, models: Sequence[BoundModel]) -> None:
    """Refuse a likelihood's score where the models do not give it on one scale."""
    if metric.needs == "log_score" and mixes_likelihoods(models):
        raise StatcvError(
            "The log score would set one model's density against another's probabilities of counts or zeros, "
            "and those are not on one scale. Use mse or mae, or compare only models of one kind."
        )
    if (
        metric.needs == "partial_likelihood"
        and len({_strata_of(each) for model in models for each in model.members}) > 1
    ):
        raise StatcvError(
            "The partial likelihoods of models with different strata are not on one scale. Use c_index, or "
            "the Brier score at a time, as in 'brier(365)'."
        )
    if models[0].response.output_for(metric.needs) == "deviance" and len(models) > 1:
        families = {(model.family.name, model.family.parameter) if model.family else None for model in models}
        if len(families) > 1 or ("negative_binomial", None) in families:
            raise StatcvError(
                "Deviances of different families, or different dispersions, are not on one scale. Rank by "
                f"{'mse' if mixes_likelihoods(models) else 'log_score'}, which is."
            )


def _strata_of(model: SingleModel) -> frozenset[str]:
    return frozenset(part.name for part in model.frame.right_side.parts if part.role == "strata")


def mixes_likelihoods(models: Sequence[BoundModel]) -> bool:
    """Whether some of the models give densities and others probabilities."""
    members = [member for model in models for member in model.members]
    return len({likelihood_kind(member) for member in members if "log_score" in member.predicts}) > 1


def likelihood_kind(model: BoundModel) -> LikelihoodKind:
    """Say what the model's likelihood is made of, on the scale that it is fitted on."""
    first = model.members[0]
    return first.frame.response.likelihood_kind(first.family)
