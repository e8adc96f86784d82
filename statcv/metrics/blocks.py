"""A block jackknife, for a metric that has neither losses nor influences, such as a user's own function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from statcv.base.arrays import Floats
from statcv.folds.splits import Splits
from statcv.metrics.scored import Observed, ScoredRows

_BLOCKS = 20


def held_out_keys(observed: Observed, splits: Splits) -> Floats:
    """Return a number for each of the run's rows to sort it by. Equal rows are told apart by their folds."""
    if splits.one_row_each:
        return observed.keys
    return observed.keys + 1e-9 * np.bincount(
        splits.held, np.sqrt(1 + splits.fold_of_held), len(observed.keys)
    )


def replicates(value: Callable[[ScoredRows], float], repeats: Sequence[ScoredRows], splits: Splits) -> Floats:
    """Return the pooled metric without each block: consecutive times, or else units dealt at random."""
    if splits.copies is not None and splits.unit == "row":
        return np.mean([_of_counts(value, scored, splits) for scored in repeats], axis=0)
    labels, units = np.unique(splits.held if splits.units is None else splits.units, return_inverse=True)
    count = len(labels)
    blocks = min(count, _BLOCKS)
    if blocks < 2:
        return np.empty(0)
    order = np.arange(count) if splits.unit == "time" else np.random.default_rng(0).permutation(count)
    if splits.unit == "row":
        order = order[held_out_keys(repeats[0].observed, splits)[labels].argsort().argsort()]
    block = (order * blocks // count)[units]
    values = [
        [value(scored.take(block[splits.entries(folds)] != left_out)) for left_out in range(blocks)]
        for scored, folds in zip(repeats, splits.repeats, strict=True)
    ]
    return np.mean(values, axis=0)


def _of_counts(value: Callable[[ScoredRows], float], scored: ScoredRows, splits: Splits) -> list[float]:
    """The observations in a table of counts are dealt to the blocks one by one."""
    scored = scored.take(np.argsort(held_out_keys(scored.observed, splits)[scored.rows], kind="stable"))
    counts = np.asarray(scored.counts)
    blocks = np.random.default_rng(0).multinomial(counts.astype(np.int64), [1 / _BLOCKS] * _BLOCKS).T
    return [value(replace(scored, counts=counts - block)) for block in blocks]
