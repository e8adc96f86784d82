"""A model's score on a subset of its held-out rows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.base.arrays import Codes, Positions
from statcv.base.quiet import quietly
from statcv.folds.splits import Splits
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scored import Observed
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec
from statcv.metrics.totals import of_mean_loss
from statcv.metrics.uncertainty import Uncertainty
from statcv.numerics.inference import variance


def entries_by_code(codes: Codes) -> Iterator[tuple[int, Positions]]:
    """Yield each code that occurs, with the positions at which it does."""
    order = np.argsort(codes, kind="stable")
    present, starts = np.unique(codes[order], return_index=True)
    return zip(present.tolist(), np.split(order, starts[1:]), strict=True)


def observation_count(model: HeldOutModel, entries: Positions) -> int:
    """Return the number of distinct observations among some entries."""
    splits = model.info.scorer.splits
    counts = model.info.scorer.counts
    rows, which = np.unique(splits.held[entries], return_inverse=True)
    if counts is None:
        return len(rows)
    return int(np.minimum(np.bincount(which, counts[entries]), splits.frequencies_of(rows)).sum())


def estimate_on(
    model: HeldOutModel, metric: MetricSpec, entries: Positions, size: float, observed: Observed | None = None
) -> MetricEstimate:
    """Compute the metric over some entries at once. A row that was held out several times is one unit.

    Entries that are all of one group, such as a site, tell of that group alone, so its rows are their units.
    ``observed`` takes the place of the run's own.
    """
    scorer = model.info.scorer
    splits = scorer.splits
    copies = scorer.splits.copies
    units = splits.held[entries] if splits.units is None else splits.units[entries]
    is_one_group = splits.unit == "group" and units.min() == units.max()
    part = replace(
        splits,
        held=splits.held[entries],
        bounds=np.array([0, len(entries)]),
        repeat=np.ones(1, int),
        units=splits.held[entries] if is_one_group else units,
        unit="row" if is_one_group else splits.unit,
        copies=copies and copies._replace(withheld=copies.withheld[entries], scored=copies.scored[entries]),
        trains=None,
        origins=None,
        bootstrap="",
    )
    scored = model.scored.take(entries)
    pooled = Scorer(observed or scorer.observed, part, scorer.level, "pooled")
    pooled.folds = scored.folds
    (found,) = pooled.score(metric, [scored.prediction], [size])
    return found


def estimates_at_once(
    model: HeldOutModel, metric: MetricSpec, codes: Codes
) -> dict[int, tuple[int, MetricEstimate]]:
    """Return the number of rows and what `estimate_on` gives for each code, from sums over all the codes.

    That serves a mean of losses over independent rows. It leaves out any code that needs more care.
    """
    scorer = model.info.scorer
    splits = scorer.splits
    if not (_is_plain_mean_loss(metric) and scorer.weights.all() and _has_rows_as_units(splits, codes)):
        return {}
    present, segments = np.unique(codes, return_inverse=True)
    pairs, units = np.unique(segments * len(splits.rows) + splits.held, return_inverse=True)
    weights = np.bincount(units, scorer.weights)
    of_unit = pairs // len(splits.rows)
    uncertainty = Uncertainty(replace(splits, unit="row"), scorer.weights, scorer.level)
    with quietly():
        losses = np.bincount(units, scorer.weights * scorer.by_row(metric, model.scored, codes)) / weights
        spreads = variance.spreads_by_segment(losses, weights, of_unit)
        like = estimate_on(model, metric, np.flatnonzero(segments == 0), model.estimate.size)
    inflation = math.sqrt(uncertainty.factor(like))
    values = of_mean_loss(metric, np.array([each.mean for each in spreads]))
    counts = np.bincount(of_unit).tolist()
    found = {}
    for code, count, value, spread in zip(present.tolist(), counts, values.tolist(), spreads, strict=True):
        if spread.se > 0:
            inflated = replace(spread, se=inflation * spread.se)
            found[code] = count, uncertainty.with_spread(metric, replace(like, estimate=value), inflated)
    return found


def _is_plain_mean_loss(metric: MetricSpec) -> bool:
    """Say whether a metric depends only on the rows' mean loss, with no weights that were estimated."""
    if not metric.builtin or metric.loss is None or metric.horizon is not None:
        return False
    return metric.form in ("mean", "root", "complement") and metric.weighting_influence is None


def _has_rows_as_units(splits: Splits, codes: Codes) -> bool:
    """Say whether the rows of every code are independent, as they are taken to be within one group."""
    if splits.is_table_of_counts:
        return False
    if splits.unit != "group" or splits.units is None:
        return splits.unit == "row"
    group_of = np.zeros(codes.max() + 1, dtype=splits.units.dtype)
    group_of[codes] = splits.units
    return bool((group_of[codes] == splits.units).all())
