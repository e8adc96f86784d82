"""Harrell's C index of censored times, which sees only the order of the risk scores."""

from __future__ import annotations

import math

import numpy as np

from statcv.base.arrays import Codes
from statcv.metrics.influence import Influence, of_ratio
from statcv.metrics.scored import ScoredRows
from statcv.numerics.inference.concordance import Pairs, PairsAtRisk


def _pairs(scored: ScoredRows, fold: Codes) -> Pairs | PairsAtRisk:
    """Risk scores of different fits are not on one scale, so rows are paired only within a fold.

    A row that ends by a competing cause outlasts every event, since it will never have one.
    """
    assert scored.prediction.risk is not None
    response = scored.observed.times
    group = fold if scored.folds is None else scored.folds
    never = response.ended[scored.rows] & ~scored.event
    time = np.where(never, 2 * scored.y.max() + 1, scored.y)
    if response.start is None:
        return Pairs(time, scored.event, scored.prediction.risk, scored.weights, group)
    start = response.start[scored.rows]
    return PairsAtRisk(start, time, scored.event, scored.prediction.risk, scored.weights, group)


def c_index(scored: ScoredRows) -> float:
    concordant, comparable = _pairs(scored, np.zeros(len(scored.rows), int)).as_earlier() @ scored.weights
    if comparable > 1e-12 * scored.weights.max() ** 2:  # Late entry subtracts pairs, and may leave rounding.
        return float(concordant / comparable)
    return math.nan


def c_index_influence(scored: ScoredRows, fold: Codes) -> Influence:
    """Return each row's influence on the C index.

    Each pair is counted from both its ends, which doubles the sums of which the index is the ratio.
    """
    pairs = _pairs(scored, fold)
    concordant, comparable = pairs.as_earlier() + pairs.as_later()
    influence, bearing = of_ratio(concordant, comparable, scored.weights, fold)
    return 2 * influence, bearing
