"""How much a model's scores differ between sites, beyond chance, and what to expect at a new one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from statcv.analysis.follow_up import segments
from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError, counted
from statcv.base.quiet import quietly
from statcv.metrics.spec import MetricSpec

FEWEST_SITES = 3


class _Scale(NamedTuple):
    """The scale on which a metric is pooled: the way there, its derivative, and the way back."""

    forward: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]


_LOGIT = _Scale(lambda p: np.log(p / (1 - p)), lambda p: 1 / (p * (1 - p)), lambda x: 1 / (1 + np.exp(-x)))
_LOG = _Scale(np.log, np.reciprocal, np.exp)
_PLAIN = _Scale(np.asarray, np.ones_like, np.asarray)


def _scale(metric: MetricSpec) -> _Scale:
    if metric.greater_is_better and metric.value_range == (0, 1):
        return _LOGIT
    if not metric.greater_is_better and metric.value_range[0] == 0:
        return _LOG
    return _PLAIN


def by_site(model: HeldOutModel, given: Any, metric: MetricSpec) -> pd.DataFrame:
    """Return the metric at each site that has held-out rows. A row without a site is left out."""
    run = model.info.live("a breakdown by a column")
    column = run.column(given).take(run.kept)
    if column.values.dtype.kind == "f" and (column.values.dropna() % 1).any():
        raise StatcvError(
            f"{column.name} holds measurements, not sites. Use .by(), or give a column of sites."
        )
    table = segments.by(model, given, metric, as_labels=True)
    if column.missing[model.scored.rows].any():
        table = table.iloc[:-1]
    if len(table) < FEWEST_SITES:
        raise StatcvError(
            f"The held-out rows are from {counted(len(table), 'site')} of {column.name}, but the spread "
            "between sites, and a new site's interval, need at least three. Use .by() for each site's own."
        )
    return table


def pooled(table: pd.DataFrame, metric: MetricSpec, level: float) -> tuple[pd.Series, int]:
    """Pool a table of `by_site`, and count the sites that had to be left out."""
    from statcv.numerics.inference.meta_analysis import RandomEffects, random_effects

    scale = _scale(metric)
    estimates, errors = table[["estimate", "se"]].to_numpy(dtype=float).T
    with quietly():
        values = scale.forward(estimates)
        variances = (errors * scale.slope(estimates)) ** 2
        is_usable = np.isfinite(values) & np.isfinite(variances) & (variances > 1e-20)
        found = pd.Series(np.nan, RandomEffects._fields)
        if is_usable.sum() >= FEWEST_SITES:
            effects = random_effects(values[is_usable], variances[is_usable], level)
            found[:] = scale.back(np.array(effects))
            found["tau"] = effects.tau
    return found, int((~is_usable).sum())


def heterogeneity(model: HeldOutModel, given: Any, metrics: Sequence[MetricSpec]) -> pd.DataFrame:
    """Return each metric pooled over the sites. ``attrs["reason"]`` says where sites were left out."""
    rows = {}
    reasons = []
    for metric in metrics:
        table = by_site(model, given, metric)
        rows[metric.name], left_out = pooled(table, metric, model.info.scorer.level)
        if left_out:
            reasons.append(
                f"The {metric.label} leaves out {left_out:,} of {counted(len(table), 'site')}, where it is "
                "undefined, perfect or without a standard error. Merge small sites."
            )
    found = pd.DataFrame(rows).T.rename_axis("metric")
    if found.isna().all(axis=None):
        raise StatcvError(f"{reasons[0]} The spread between sites needs at least three.")
    found.attrs["reason"] = " ".join(reasons)
    return found
