"""A model's score on a subset of its held-out rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.base.arrays import Codes, Positions
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scored import Observed
from statcv.metrics.scoring import Scorer
from statcv.metrics.spec import MetricSpec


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
