"""Refuse metrics that do not suit the response, the folds or the models."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from statcv.base.errors import StatcvError, listing
from statcv.base.notes import Note
from statcv.engine.bound import BoundModel
from statcv.folds.splits import Splits
from statcv.metrics.names import named
from statcv.metrics.spec import MetricSpec
from statcv.protocol.response import Response

_LACKS = {
    "deviance": "a likelihood on the scale being scored",
    "log_score": "a likelihood",
    "score": "probabilities or scores",
}


def default_metric(models: Collection[BoundModel], response: Response) -> tuple[MetricSpec, list[Note]]:
    """The first of the models' own defaults that all of them can give."""
    usual = "c_index" if response.kind == "survival" else "mer" if response.classes else "mse"
    own = [named(name) for name in dict.fromkeys(model.default_metric or usual for model in models)]
    shared = (
        m for m in own if response.kind in m.responses and all(m.needs in each.predicts for each in models)
    )
    metric = next(shared, named(usual))
    note = Note(
        f"The models have different default metrics ({listing(each.name for each in own)}). The first that "
        f"all can give is {metric.name}. For another, use metric=."
    )
    return metric, [note] if len(own) > 1 else []


def check_suited(metrics: Sequence[MetricSpec], response: Response, splits: Splits) -> None:
    for metric in metrics:
        if response.kind == "survival" or metric.responses == ("survival",):
            _check_survival(metric, response, splits)
        if response.kind not in metric.responses:
            if response.kind == "numeric":
                raise StatcvError(
                    f"The metric {metric.name} scores classes, but {response.name} is modelled as a number. "
                    "Use a metric such as mse, or a model of classes such as statcv.logit."
                )
            if "numeric" not in metric.responses:
                raise StatcvError(
                    f"The metric {metric.name} scores two classes, but {response.name} has more. "
                    "Use mer or log_loss."
                )
            raise StatcvError(
                f"The metric {metric.name} scores numbers, but {response.name} has classes. "
                "Use mer, log_loss or brier."
            )
        if metric.needs == "score" and splits.one_row_each:
            raise StatcvError(
                f"{metric.label} needs several rows in a fold, and pooling one-row folds biases it "
                "downwards. Use k=10, or log_loss or brier."
            )
        is_density = metric.needs == "log_score" and not response.classes
        if splits.bootstrap == "632+" and (metric.form == "sum" or is_density):
            raise StatcvError(
                f"The .632+ method has no no-information value for {metric.name}. Use mse or deviance, or "
                "method='optimism'."
            )


def _check_survival(metric: MetricSpec, response: Response, splits: Splits) -> None:
    if response.kind != "survival":
        raise StatcvError(
            f"The metric {metric.name} scores censored times, but {response.name} is not Surv(time, event). "
            f"Use {'auc, or brier without a time' if response.classes else 'a metric such as mse'}."
        )
    if response.kind not in metric.responses:
        raise StatcvError(
            f"The metric {metric.name} cannot score the censored times {response.name}. Use c_index, the "
            "Brier score at a time, as in 'brier(365)', or log_score for statcv.aft."
        )
    if metric.needs == "risk" and splits.one_row_each:
        raise StatcvError(
            "The C index ranks pairs of rows within a fold, and these folds have one row each. Use k=10, or "
            "the Brier score at a time, as in metric='brier(365)'."
        )


def check_provided(metrics: Sequence[MetricSpec], model: BoundModel) -> None:
    for metric in metrics:
        if metric.needs not in model.predicts and model.response.kind == "survival":
            lack = "survival probabilities" if metric.needs == "survival" else "a density of the times"
            others = ", the Brier score at a time, as in 'brier(365)'," * ("survival" in model.predicts)
            raise StatcvError(
                f"The metric {metric.name} needs {lack}, which {model.description} lacks. "
                f"Use c_index{others} or statcv.aft."
            )
        if metric.needs not in model.predicts:
            is_class = bool(model.response.classes)
            lack = "probabilities" if is_class and metric.needs != "score" else _LACKS[metric.needs]
            remedy = "Use mer, or an estimator with predict_proba" if is_class else "Use mse or mae"
            if metric.needs == "deviance" and "log_score" in model.predicts and not model.rescaling:
                lack, remedy = "a GLM's likelihood", "Use log_score"
            raise StatcvError(
                f"The metric {metric.name} needs {lack}, which {model.description} lacks. {remedy}."
            )


def check_rankable(metric: MetricSpec, models: Sequence[BoundModel]) -> None:
    if metric.greater_is_better is None:
        raise StatcvError(
            f"The metric {metric.name} has no known direction, so it cannot rank models. Wrap it: "
            "statcv.Metric(fn, greater_is_better=False)."
        )
    check_comparable(metric, models)


def check_comparable(metric: MetricSpec, models: Sequence[BoundModel]) -> None:
    if metric.needs == "deviance" and not models[0].response.classes and len(models) > 1:
        families = {(model.family.name, model.family.parameter) if model.family else None for model in models}
        if len(families) > 1 or ("negative_binomial", None) in families:
            raise StatcvError(
                "Deviances of different families, or different dispersions, are not on one scale. Rank by "
                "log_score, which is."
            )
