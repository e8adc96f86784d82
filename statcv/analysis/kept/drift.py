"""How far the predictors of new rows have moved from those of the training rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from statcv.analysis.kept.new_rows import TrainingColumns, most_levels
from statcv.base.arrays import Floats
from statcv.base.errors import listing
from statcv.base.notes import Note, doubt
from statcv.data.column import Column
from statcv.data.frame import Frame
from statcv.data.histograms import AmountHistogram, Binning, Histogram, Landmarks, ValueCounts
from statcv.engine.fit import FoldFit
from statcv.formula.design.encoder import EncodedRows
from statcv.render import numbers

Binnings = Mapping[str, Binning | None]
Histograms = Mapping[str, Histogram | None]
"""Each predictor's histogram. One of identifiers has none, since the model must not hold those."""

_FEWEST_ROWS = 10
_FEWEST_VALUES = 5
_FAR_SMALLER = 20
"""New values have shrunk if nine in ten are this many times below the training rows' lower quartile."""
_ALIKE = 1.5
"""Two widths or two medians are alike if neither is over this many times the other."""


def binnings(train: EncodedRows, columns: TrainingColumns) -> Binnings:
    """Decide how each predictor of a fit is counted."""
    return {
        column.name: _binning(key, train, columns)
        for key, column in train.design.table.items()
        if column.name in columns.types
    }


def _binning(key: str, train: EncodedRows, columns: TrainingColumns) -> Binning | None:
    """Count numbers as levels where the model has a level for each of them, as in ``C(cylinders)``."""
    column = train.design.table[key]
    record = columns.types[column.name]
    if record.levels or record.kind == "truth values":
        return Binning()
    if record.limits is None:
        return None
    amounts = column.amounts[train.rows]
    levels = most_levels(key, train)
    is_coded = levels > 0 and record.kind == "numbers" and column.name not in columns.ranges
    if is_coded and pd.Series(amounts).nunique() <= levels:
        return Binning()
    return Binning((float(np.fmin.reduce(amounts)), float(np.fmax.reduce(amounts))))


def histograms_of(fit: FoldFit, columns: TrainingColumns) -> Histograms:
    """Make the histogram of each predictor of a fit, from its values before any gaps were filled."""
    train = fit.encoded
    ways = binnings(train, columns)
    unfilled = {column.name: column for column in fit.frame.design.table.values()}
    counted = count_values(ways, lambda name: unfilled[name].take(train.rows), train.frequencies)
    return histograms_from(ways, counted)


def count_values(
    ways: Binnings, column: Callable[[str], Column], frequencies: Floats | None = None
) -> dict[str, ValueCounts]:
    """Count each predictor's values in some training rows, whose ``column`` is found by its name."""
    return {name: way.count(column(name), frequencies) for name, way in ways.items() if way is not None}


def histograms_from(ways: Binnings, counted: Mapping[str, ValueCounts]) -> Histograms:
    """Make the histograms from the counts of all the training rows."""
    return {name: None if way is None else way.histogram(counted[name]) for name, way in ways.items()}


def drift_table(histograms: Histograms, frame: Frame) -> pd.DataFrame:
    """Compare each predictor of some new rows with its histogram, and put the most changed first."""
    rows = {}
    for name, histogram in histograms.items():
        column = frame.column(name, " in the new data")
        psi = math.nan
        outside = math.nan
        if column.missing.all():
            outside = 0.0
        elif histogram is not None:
            psi = stability_index(*histogram.binned(column))
            outside = histogram.count_outside(column) / frame.n
        rows[name] = (psi, outside, float(column.missing.mean()))
    index = pd.Index(list(rows), name="predictor", dtype=object)
    table = pd.DataFrame(list(rows.values()), index, ["psi", "outside", "missing"], dtype=float)
    change = table["psi"].mask(table["missing"] == 1, math.inf)
    return table.loc[change.sort_values(ascending=False, kind="stable").index]


def stability_index(training: Floats, new: Floats) -> float:
    """Compute the population stability index of two sets of counts in the same bins.

    A bin that is empty on one side would make it infinite. So that side is given half an observation there,
    but never a larger share than the other side has.
    """
    is_used = (training > 0) | (new > 0)
    expected = training[is_used] / training.sum()
    found = new[is_used] / new.sum()
    expected = np.where(expected > 0, expected, np.minimum(0.5 / training.sum(), found))
    found = np.where(found > 0, found, np.minimum(0.5 / new.sum(), expected))
    return float((found - expected) @ np.log(found / expected))


def are_training_rows(histograms: Histograms, columns: Mapping[str, Column]) -> bool:
    """Say whether some rows have exactly the training rows' counts in every bin of every predictor."""
    known = {name: histogram for name, histogram in histograms.items() if histogram is not None}
    return bool(known) and all(np.array_equal(*each.binned(columns[name])) for name, each in known.items())


def on_drift(histograms: Histograms, columns: TrainingColumns, frame: Frame) -> list[Note]:
    """Make one note that names the predictors whose new values seem to be in other units, or shifted.

    A large stability index is not enough, since any subset of the training rows may have one. A predictor
    whose typical value is far outside the training range is left to the note on that range.
    """
    medians = {}
    for name, histogram in histograms.items():
        is_amount = name in frame.positions and columns.types[name].kind == "numbers"
        if not is_amount or not isinstance(histogram, AmountHistogram) or histogram.landmarks is None:
            continue
        values = _values_to_judge(frame.column(name))
        if values is None or not _has_moved(histogram.landmarks, values):
            continue
        median = float(np.median(values))
        if not columns.is_far(name, np.array(median)):
            medians[name] = (median, histogram.landmarks.median)
    if not medians:
        return []
    changes = listing(
        f"{name} (typically {numbers.rounded(now, 2)}, against {numbers.rounded(then, 2)})"
        for name, (now, then) in medians.items()
    )
    text = (
        f"The new data have drifted far from the training rows in {changes}, so the predictions may be far "
        "off. Check the units, and see the final model's .drift()."
    )
    return [doubt(text, code="drift", subjects=medians)]


def _values_to_judge(column: Column) -> Floats | None:
    """Return a column's values other than zero, or None if they are too few, or a grid and not a sample."""
    values = column.amounts[np.isfinite(column.amounts)]
    values = values[values != 0]
    if len(values) < _FEWEST_ROWS:
        return None
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < _FEWEST_VALUES:
        return None
    is_grid = np.ptp(counts) == 0 and np.ptp(np.diff(distinct)) < 1e-6 * np.ptp(distinct)
    if is_grid:
        return None
    return values


def _has_moved(training: Landmarks, values: Floats) -> bool:
    """Say whether some values look like the training values after a change of units or of origin.

    They do if they are all far smaller. They also do if their middle lies where hardly any training value
    does, and yet they are as widely spread, which a subset from one tail is not.
    """
    if np.quantile(np.abs(values), 0.9) < training.small / _FAR_SMALLER:
        return True
    tenth, median, ninetieth = np.quantile(values, [0.1, 0.5, 0.9])
    if training.first <= median <= training.ninety_ninth:
        return False
    if _are_alike(ninetieth - tenth, training.ninetieth - training.tenth):
        return True
    is_scaled_down = min(tenth, training.tenth) > 0 and _ALIKE * median < training.median
    return is_scaled_down and _are_alike(
        math.log(ninetieth / tenth), math.log(training.ninetieth / training.tenth)
    )


def _are_alike(first: float, second: float) -> bool:
    return first < _ALIKE * second and second < _ALIKE * first
