"""Folds for statsmodels fits whose standard errors declare that the rows are not independent."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from statcv.base.errors import StatcvError
from statcv.engine.options import DEFAULT_FOLDS, Options
from statcv.folds.by_time import forward
from statcv.protocol.model import Dependence, Model


def with_declared_dependence(models: Collection[Model], given: Mapping[str, Any]) -> dict[str, Any]:
    """A run's options with the groups or forward folds that its fits declare, unless the user gave any."""
    declared = [each for model in models for each in model.dependence]
    if not declared or given.get("groups") is not None or given.get("cluster") is not None:
        return dict(given)
    options = Options.read(given)
    if options.plan().inner(None) is not None:  # Only folds in time or space have their own inner folds.
        return dict(given)
    first = declared[0]
    if not all(_is_same(first, other) for other in declared[1:]):
        raise StatcvError(
            "The statsmodels fits declare more than one way in which rows belong together, and the folds can "
            "follow only one. Give it as groups=, or give forward folds."
        )
    if first.role == "time":
        return {**given, **_in_time_order(first, options)}
    return {**given, **_by_cluster(first, options)}


def _is_same(first: Dependence, second: Dependence) -> bool:
    if isinstance(first.values, pd.Series):
        return first.role == second.role and first.values.equals(second.values)
    return not isinstance(second.values, pd.Series) and first[:2] == second[:2]


def _by_cluster(clusters: Dependence, options: Options) -> dict[str, Any]:
    if options.test is not None:
        if isinstance(clusters.values, str):
            return {"cluster": clusters.values}
        raise StatcvError(
            "The statsmodels fit declares clusters that are not a column of its data, so the test rows have "
            "none. Make them a column of both tables, and give it as cluster=."
        )
    if options.folds is None and options.k is None:
        return {"groups": clusters.values, "k": max(min(clusters.distinct, DEFAULT_FOLDS), 2)}
    return {"groups": clusters.values}


def _in_time_order(times: Dependence, options: Options) -> dict[str, Any]:
    if options.test is not None:
        return {}
    is_shuffled = options.repeats != 1 or options.stratify is not None or isinstance(options.k, str)
    if options.folds is not None or is_shuffled:
        raise StatcvError(
            "The statsmodels fit has standard errors for rows in a series, which these folds would shuffle. "
            "Give folds=statcv.folds.forward(time=...), or give blocks of consecutive rows as groups=."
        )
    return {"folds": forward(times.values, options.k), "k": None}
