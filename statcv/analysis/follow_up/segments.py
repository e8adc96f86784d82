"""A model's score in each segment of the held-out rows, by the values of a column."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.analysis.follow_up.subsets import (
    entries_by_code,
    estimate_on,
    estimates_at_once,
    observation_count,
)
from statcv.base.arrays import Codes, Positions
from statcv.base.errors import StatcvError, listing
from statcv.base.quiet import quietly
from statcv.data.column import Column, days
from statcv.engine.suitability import check_provided, check_suited
from statcv.metrics import undefined
from statcv.metrics.custom import read_metrics
from statcv.metrics.spec import MetricSpec
from statcv.metrics.survival import suited_to_times

MOST_SEGMENTS = 5_000
_KEPT_ONLY_IF_ASKED = ("deviance", "log_score", "partial_likelihood")
_FEW_VALUES = 7
"""A number with no more values than this is taken as a code, such as a rating or a day of the week."""


def metric_named(model: HeldOutModel, given: Any) -> MetricSpec:
    """Return one of the run's metrics by its name, or another that the held-out predictions can give."""
    metrics = model.info.live("a breakdown by a column").scoring.metrics
    if given is None:
        return metrics[0]
    own = {metric.name: metric for metric in metrics}
    if isinstance(given, str) and given in own:
        return own[given]
    observed = model.info.scorer.observed
    first, *others = read_metrics(given)
    if others:
        raise StatcvError("A breakdown takes one metric. Ask for each in turn.")
    if first.builtin and first.name in own:
        return own[first.name]
    metric = suited_to_times(first, observed)
    check_suited([metric], observed.response, model.info.scorer.splits)
    check_provided([metric], model.model("a breakdown by a column"))
    is_kept = metric.needs not in _KEPT_ONLY_IF_ASKED and metric.horizon in (None, *observed.horizons)
    is_kept = is_kept and metric.season in (None, *observed.naive_errors)
    if not is_kept or metric.is_integrated or metric.prices is not None:
        raise StatcvError(
            f"The run did not keep what {metric.name} needs. Add it to the run's metric=, or use one of the "
            f"run's own: {listing(own)}."
        )
    return metric


def by(
    model: HeldOutModel, given: Any, metric: MetricSpec | None = None, as_labels: bool = False
) -> pd.DataFrame:
    """Compute the metric in each segment of the held-out rows. ``as_labels`` makes every value a segment.

    ``attrs["reason"]`` says why any segment has no value.
    """
    run = model.info.live("a breakdown by a column")
    scored = model.scored
    rows: dict[int, tuple[float, ...]] = {}
    metric = metric or model.metric
    without_value: dict[str, list[str]] = defaultdict(list)
    observed = scored.observed
    if isinstance(given, str) and given == "horizon" and given not in run.names:
        column = Column(given, pd.Series(model.steps_ahead))
        by_entry, labels = _segments(column, np.arange(len(scored.rows)), as_labels=True)
    else:
        column = run.column(given).take(run.kept)
        as_labels = as_labels or (names_groups(model, given) and column.values.nunique() <= MOST_SEGMENTS)
        codes, labels = _segments(column, np.unique(scored.rows), as_labels)
        by_entry = codes[scored.rows]
        if metric.horizon is not None:
            observed = observed.divided(codes)
    at_once = estimates_at_once(model, metric, by_entry)
    for code, entries in entries_by_code(by_entry):
        if code in at_once:
            count, found = at_once[code]
            rows[code] = (count, found.estimate, found.se, *found.ci)
            continue
        if (
            metric.horizon is not None
            and observed.censoring.known_until(scored.rows[entries]) <= metric.horizon
        ):
            rows[code] = (observation_count(model, entries), *[np.nan] * 4)
            without_value["follow-up ends before that time"].append(repr(labels[code]))
            continue
        found = estimate_on(model, metric, entries, model.estimate.size, observed)
        rows[code] = (observation_count(model, entries), found.estimate, found.se, *found.ci)
        if not np.isfinite(found.estimate):
            with quietly():
                cause = undefined.reason(metric, scored.take(entries), found.estimate)
            without_value[cause].append(repr(labels[code]))
    index = pd.Index([labels[code] for code in rows], name=column.name, tupleize_cols=False)
    table = pd.DataFrame(list(rows.values()), index, ["n", "estimate", "se", "lower", "upper"])
    table.attrs["reason"] = " ".join(
        f"Where {column.name} is {listing(levels, 3)}, the {metric.label} has no finite value: {cause}."
        for cause, levels in without_value.items()
    )
    return table


def names_groups(model: HeldOutModel, given: Any) -> bool:
    """Say whether a column is the one that gave the run its groups, its clusters or its folds."""
    options = model.info.live("a breakdown by a column").scoring.options
    declared = [name for name in (*options.id_columns, options.folds) if isinstance(name, str)]
    return isinstance(given, str) and given in declared


def _segments(column: Column, held: Positions, as_labels: bool) -> tuple[Codes, list[Any]]:
    """Each row's segment, and their labels. A number or date of many values is cut at its quartiles."""
    values = column.values
    if not (as_labels or column.is_labels) and values.nunique() > _FEW_VALUES:
        numbers = days(values) if column.is_time else values.astype(float)
        cuts = numbers.iloc[held].quantile([0.25, 0.5, 0.75], interpolation="lower")
        below_top = np.nextafter(numbers.iloc[held].max(), -np.inf)  # many rows at the top make a segment
        quarter = np.searchsorted(cuts.clip(upper=below_top), numbers)
        ends = values.groupby(np.where(values.isna(), np.nan, quarter)).agg(["min", "max"])
        names = {int(q): " to ".join(dict.fromkeys(map(_shown, pair))) for q, *pair in ends.itertuples()}
        codes = np.where(values.isna(), -1, quarter)
        labels = [names.get(q) for q in range(4)]
    else:
        codes, levels = pd.factorize(values, sort=True)
        labels = levels.tolist()
    if len(labels) > MOST_SEGMENTS:
        raise StatcvError(
            f"{column.name} has {len(labels):,} levels, and the limit is {MOST_SEGMENTS:,}. Merge some."
        )
    return np.where(codes < 0, len(labels), codes), [*labels, "(missing)"]


def _shown(value: object) -> str:
    if isinstance(value, float):
        is_large = abs(value) >= 1000
        return np.format_float_positional(value, 2 if is_large else 6, fractional=is_large, trim="-")
    return str(value).removesuffix(" 00:00:00")
