"""Rank models, and find those not shown to be worse than the best."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np

from statcv.metrics.scoring import MetricEstimate, Scorer
from statcv.numerics.intervals import holm


@dataclass(frozen=True)
class Standing:
    """A model against the best one."""

    name: str
    diff: float
    se: float
    ci: tuple[float, float]
    p_value: float
    in_best_set: bool


def rank(scorer: Scorer, scores: dict[str, MetricEstimate]) -> tuple[Standing, ...]:
    """The best was picked from the same data, so p-values are adjusted over all pairs, not only its own."""
    # Models that differ only by rounding error stay in the order given.
    names = sorted(scores, key=lambda name: float(f"{scores[name].sort_key:.10g}"))
    pairs = [scorer.difference(scores[b], scores[a]) for a, b in itertools.combinations(names, 2)]
    adjusted = holm(np.array([pair.p_value for pair in pairs]))
    is_ranked = len(names) > 1 and math.isfinite(scores[names[0]].estimate)
    standings = [Standing(names[0], 0.0, 0.0, (0.0, 0.0), math.nan, is_ranked)]
    for name, pair, p_value in zip(names[1:], pairs, adjusted, strict=False):
        # The test of RMSE or R2 is one of the squared loss, which can favour the model ranked lower.
        is_worse = p_value < 1 - scorer.level and not pair.ci[0] <= 0 <= pair.ci[1]
        in_set = math.isfinite(scores[name].estimate) and not is_worse
        standings.append(Standing(name, pair.diff, pair.se, pair.ci, float(p_value), in_set))
    return tuple(standings)
