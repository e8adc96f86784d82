"""The plots that every result has, each of one model's held-out predictions or of a table made from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from statcv.analysis.follow_up import forecasts, sites
from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.analysis.follow_up.segments import metric_named
from statcv.analysis.follow_up.smooth_calibration import smooth_curve
from statcv.api.results.follow_up import FollowUp
from statcv.base import checks
from statcv.base.errors import StatcvError
from statcv.metrics.predictions import curves
from statcv.metrics.spec import MetricSpec
from statcv.present.views.kinds import view_of
from statcv.render import plots
from statcv.render.numbers import percent

_SHARED = (
    "importance",
    "by",
    "forest",
    "calibration",
    "decision_curve",
    "thresholds",
    "lift",
    "learning_curve",
    "smooths",
    "folds",
    "forecast",
)
_TAKEN_BY = {
    "column": ("by", "forest"),
    "metric": ("by", "forest"),
    "time": ("calibration", "decision_curve"),
}
"""The arguments of ``plot``, each with the kinds that take it."""


@dataclass(frozen=True)
class Asked:
    """The kind of plot that a user asked for, with its arguments."""

    kind: str
    column: Any = None
    time: float | None = None
    metric: Any = None


def checked(kind: str, own: tuple[str, ...], **given: Any) -> Asked:
    """Refuse a kind that is neither a result's ``own`` nor shared, and arguments that do not suit it."""
    kind = checks.one_of(kind, "kind of plot", (*own, *_SHARED))
    if kind in _TAKEN_BY["column"] and given["column"] is None:
        raise StatcvError(f"kind={kind!r} needs a column, as in plot(kind={kind!r}, column='region').")
    for name, (first, second) in _TAKEN_BY.items():
        if given[name] is not None and kind not in (first, second):
            raise StatcvError(f"{name}= is only for kind={first!r} or {second!r}. Leave it out.")
    return Asked(kind, **given)


def draw(result: FollowUp, asked: Asked, ax: Any) -> Any:
    """Draw the plan, or a plot of the result's models, or of its best or chosen one."""
    kind = asked.kind
    if kind == "folds":
        return result._info.plot_plan(ax)
    model = result._winner
    if kind == "predictions":
        return view_of(model.info.scorer).plot_predictions(model, ax)
    if kind == "forecast":
        return forecast(model, ax)
    if kind == "confusion":
        return plots.confusion(model.confusion_matrix(), ax=ax)
    if kind == "roc":
        return roc(model, ax)
    if kind == "importance":
        return importance(result.importance(), model, ax)
    if kind == "smooths":
        return result.final.plot(ax)
    if kind == "by":
        return by(result.by(asked.column, asked.metric), model, ax, metric_named(model, asked.metric))
    if kind == "forest":
        return forest(model, asked.column, metric_named(model, asked.metric), ax)
    if kind == "calibration":
        is_one = view_of(model.info.scorer).has_curve_for_each_class
        return calibration([model] if is_one else list(result._held_out_models.values()), asked.time, ax)
    if kind == "decision_curve":
        return decision_curve(result.decision_curve(time=asked.time), model, ax)
    if kind == "learning_curve":
        return plots.learning_curve(result.learning_curve(), metric=model.estimate.label, ax=ax)
    table = result.thresholds()
    observed = model.info.scorer.observed
    plot = plots.lift if kind == "lift" else plots.thresholds
    return plot(table, positive=f"“{observed.response.classes[observed.positive]}”", ax=ax)


def importance(table: pd.DataFrame, model: HeldOutModel, ax: Any = None) -> Any:
    if table.empty:
        raise StatcvError("The model has no terms, so there is no importance to draw.")
    xlabel = f"Worsening of {model.estimate.label} without the term, {_interval(model)}"
    return plots.intervals(table, "diff", xlabel=xlabel, guide=(0.0, "no change"), ax=ax)


def by(table: pd.DataFrame, model: HeldOutModel, ax: Any = None, metric: MetricSpec | None = None) -> Any:
    """The line is pooled over the rows, as the segments are."""
    metric = metric or model.metric
    overall = model.estimate.pooled
    if metric.name != model.estimate.name:
        overall = model.info.scorer.score(metric, [model.prediction], [model.estimate.size])[0].pooled
    xlabel = f"{metric.label} by {table.index.name}, {_interval(model)}"
    return plots.intervals(table, "estimate", xlabel=xlabel, guide=(overall, "all rows"), ax=ax)


def forecast(model: HeldOutModel, ax: Any = None) -> Any:
    observed = forecasts.observed(model)
    paths = {"forecast": forecasts.paths(model)}
    naive = forecasts.naive(model)
    if naive is not None:
        paths["naive forecast"] = forecasts.paths(naive)
    name = model.info.scorer.observed.response.name
    ylabel = name if forecasts.times_of(model).is_unique else f"Mean of {name} over the series"
    return plots.forecasts(observed, paths, ylabel=ylabel, ax=ax)


def forest(model: HeldOutModel, column: Any, metric: MetricSpec, ax: Any = None) -> Any:
    table = sites.by_site(model, column, metric)
    pooled = sites.heterogeneity(model, column, [metric]).iloc[0]
    xlabel = f"{metric.label} by {table.index.name}, {_interval(model)}"
    return plots.forest(table, pooled, xlabel=xlabel, ax=ax)


def calibration(models: Sequence[HeldOutModel], time: float | None, ax: Any = None) -> Any:
    """Draw the bins and the smooth curve of each of several models, or of each class of one."""
    first = models[0]
    view = view_of(first.info.scorer)
    tables = {
        model.name: view.calibration(model) if time is None else view.calibration_at(model, time)
        for model in models
    }
    shown_time = tables[first.name].attrs.get("time")
    if len(models) == 1:
        tables = view.calibration_curves(tables[first.name])
    axes = view.calibration_axes(shown_time)
    if view.has_units:
        name = view.response.name
        observed = "Mean observed" if first.prediction.q is None else "Observed quantile of"
        axes = f"Mean prediction of {name}", f"{observed} {name}"
    curves = [smooth_curve(each) for model in models for each in view.outcomes(model, time)]
    level = first.info.scorer.level
    return plots.calibration(
        tables, axes=axes, are_chances=not view.has_units, level=level, curves=curves, ax=ax
    )


def decision_curve(table: pd.DataFrame, model: HeldOutModel, ax: Any = None) -> Any:
    risk = view_of(model.info.scorer).risk_in_words(table.attrs.get("time"))
    if table.shape[1] == 3:
        table = table.set_axis(["model", "all", "none"], axis=1)
    return plots.decision_curve(table, risk=risk, ax=ax)


def roc(model: HeldOutModel, ax: Any = None) -> Any:
    return plots.roc(curves(model.first_repeat), ax=ax)


def _interval(model: HeldOutModel) -> str:
    return f"with {percent(model.info.scorer.level)} interval"
