"""The columns that give the target away, and so were most likely written down after it was known."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Floats
from statcv.base.errors import listing
from statcv.data.column import Column

_ERRORS_LEFT = 0.025
"""A column gives classes away if it leaves no more than this share of the errors of guessing."""
_VARIANCE_LEFT = 0.005
"""A column gives a number away if it leaves no more than this share of its variance."""
_EXACT = 1e-4
"""Several columns add up to the target if they leave no more than this share of its variance, by rounding."""
_FEWEST_TELLING_ROWS = 10
"""With fewer rows outside the commonest value, a perfect match may be chance."""
_MOST_IN_A_SUM = 4
_MOST_ROWS = 20_000


def giveaways(target: Column, is_classes: bool, columns: Sequence[Column]) -> dict[str, str]:
    """Return the reason for each column that gives the target away. The target has no gaps."""
    codes = pd.factorize(target.values, sort=True)[0]
    if len(codes) - np.bincount(codes).max() < _FEWEST_TELLING_ROWS:
        return {}
    if len(codes) > _MOST_ROWS:
        rows = _sample(codes, is_classes)
        return giveaways(target.take(rows), is_classes, [column.take(rows) for column in columns])
    found = {}
    for column in columns:
        how = _tells_class(codes, column) if is_classes else _tells_number(target.amounts, column)
        if how:
            found[column.name] = f"It gives the target away: {how}."
    if not is_classes:
        summed = _parts_of_a_sum(target.amounts, [column for column in columns if column.name not in found])
        for name in summed:
            others = listing(repr(other) for other in summed if other != name)
            found[name] = f"It gives the target away: with {others}, it determines the target exactly."
    return found


def _sample(codes: Codes, is_classes: bool) -> Codes:
    """Choose rows at random, but as many of a rare class as of the others."""
    rng = np.random.default_rng(0)
    strata = pd.Series(codes if is_classes else np.zeros(len(codes)))
    shuffled = strata.take(rng.permutation(len(codes)))
    return shuffled.groupby(shuffled).head(_MOST_ROWS // strata.nunique()).index.to_numpy()


def _tells_class(classes: Codes, column: Column) -> str | None:
    allowed = _ERRORS_LEFT * (len(classes) - np.bincount(classes).max())
    if _errors(classes, column.missing.astype(int)) <= allowed:
        return "whether it is filled in tells the class"
    errors = _errors(classes, _levels(column) if column.is_labels else _ranges(classes, column))
    if errors <= allowed:
        return f"by itself it tells the class of {len(classes) - errors:,} rows in {len(classes):,}"
    return None


def _levels(column: Column) -> Codes:
    """Number a column's values, with 0 for the gaps."""
    return pd.factorize(column.values, sort=True)[0] + 1


def _ranges(classes: Codes, column: Column) -> Codes:
    """Cut a measurement into the few ranges that best tell the classes apart, with 0 for the gaps."""
    from sklearn.tree import DecisionTreeClassifier

    ranks = _levels(column)
    is_present = ranks > 0
    tree = DecisionTreeClassifier(max_leaf_nodes=int(classes.max()) + 1, random_state=0)
    x = ranks[is_present, None]
    ranges = np.zeros(len(classes), dtype=int)
    ranges[is_present] = 1 + tree.fit(x, classes[is_present]).apply(x)
    return ranges


def _errors(classes: Codes, levels: Codes) -> int:
    """Count the rows that are not of their level's commonest class, or are alone in being so."""
    counts = np.zeros((levels.max() + 1, classes.max() + 1), dtype=int)
    np.add.at(counts, (levels, classes), 1)
    right = counts.max(axis=1)
    return int(len(classes) - right[right > 1].sum())


def _tells_number(y: Floats, column: Column) -> str | None:
    if column.is_time:  # A target that rises steadily with the date is a trend, and no leak.
        return None
    is_present = ~column.missing
    y = y[is_present]
    levels = _levels(column)[is_present]
    counts = np.bincount(levels)
    if len(y) - counts.max() < _FEWEST_TELLING_ROWS or np.ptp(y) == 0:
        return None
    if column.is_labels:
        ranks = pd.Series(y).rank()
        left = ranks.groupby(levels).transform("var").fillna(ranks.var()).mean() / ranks.var()
    else:
        left = 1 - _agreement(column.amounts[is_present], y)
    if left <= _VARIANCE_LEFT:
        return f"by itself it accounts for over {100 * (1 - _VARIANCE_LEFT):g}% of the target's variation"
    if levels.max() > len(y) / _FEWEST_TELLING_ROWS:
        return None
    bands = pd.Series(y).groupby(levels).agg(["min", "max"]).sort_values(["min", "max"])
    if (bands["max"].to_numpy()[:-1] <= bands["min"].to_numpy()[1:]).all() and bands["min"].is_unique:
        return "its values are bands of the target"
    return None


def _agreement(x: Floats, y: Floats) -> float:
    """Return the squared correlation of the ranks, or of the values with their far ends drawn in."""
    ranks = [pd.Series(values).rank() for values in (x, y)]
    trimmed = [pd.Series(np.clip(values, *np.quantile(values, [0.05, 0.95]))) for values in (x, y)]
    return float(np.nanmax([a.corr(b) ** 2 for a, b in (ranks, trimmed)]))


def _parts_of_a_sum(y: Floats, columns: Sequence[Column]) -> list[str]:
    """Name a few columns of which the target is an exact sum or product, such as its own two parts."""
    numbers = [c for c in columns if not (c.is_labels or c.is_time) and c.missing.mean() < 0.1]
    complete = ~np.any([np.zeros(len(y), dtype=bool), *(column.missing for column in numbers)], axis=0)
    numbers = [column for column in numbers if np.isfinite(column.amounts[complete]).all()]
    if len(numbers) < 2 or complete.sum() < 2 * len(numbers) + _FEWEST_TELLING_ROWS:
        return []
    table = pd.DataFrame({column.name: column.amounts[complete] for column in numbers})
    y = y[complete]
    found = _exact_terms(table, y)
    if not found and y.min() > 0:
        found = _exact_terms(np.log(table.loc[:, (table > 0).all()]), np.log(y))
    return found


def _exact_terms(table: pd.DataFrame, y: Floats) -> list[str]:
    """Name the columns that give ``y`` exactly with coefficients of 1 and -1, if there are only a few."""
    x = (table - table.mean()).to_numpy()
    centred = y - y.mean()
    spreads = np.where(x.any(axis=0), x.std(axis=0), 1.0)
    slopes = np.linalg.lstsq(x / spreads, centred, rcond=None)[0] / spreads
    is_used = np.abs(slopes * spreads) > 0.01 * y.std()
    residuals = centred - x[:, is_used] @ np.round(slopes[is_used])
    is_plain_sum = (np.abs(np.round(slopes[is_used])) == 1).all() and 2 <= is_used.sum() <= _MOST_IN_A_SUM
    if is_plain_sum and residuals.var() <= _EXACT * y.var():
        return list(table.columns[is_used])
    return []
