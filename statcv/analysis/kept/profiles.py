"""A final model's prediction against each of its predictors, with the others at their typical values."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from statcv.analysis.kept.model import KeptModel
from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError
from statcv.base.quiet import quietly
from statcv.data.conforming import ColumnType
from statcv.data.histograms import AmountHistogram, Histogram, LevelHistogram
from statcv.engine.fitted_model import FittedModel
from statcv.responses.prediction import Prediction

_POINTS = 40
_MOST_LEVELS = 12
_MOST_PREDICTORS = 300
_MOST_COEFFICIENTS = 500
_STEP = 1e-3
_NEGLIGIBLE = 0.03
"""Beside the first profile, one with less than this share of its reach would look flat."""


class Quantity(Protocol):
    """What is drawn of a prediction, and a scale on which its error is about normal."""

    def of(self, prediction: Prediction) -> dict[str, Floats]:
        """Return each curve on that scale, by its name. The first row is the typical one."""

    def shown(self, values: Floats) -> Floats:
        """Return such values in the units that a reader knows."""


@dataclass(frozen=True)
class Profile:
    """The prediction along one predictor. A curve has ``predicted``, and any ``lower`` and ``upper``."""

    predictor: str
    is_levels: bool
    curves: dict[str, pd.DataFrame]

    @property
    def reach(self) -> float:
        """How far the predictor moves the prediction."""
        return max(
            (float(np.ptp(curve["predicted"].to_numpy())) for curve in self.curves.values()), default=0.0
        )


def profiles(
    kept: KeptModel, quantity: Quantity, hidden: Collection[object], most: int, level: float
) -> list[Profile]:
    """Return the profiles of the predictors that move the prediction most, in that order.

    The ``hidden`` columns identify clusters. They get no profile, and the typical row is of a new cluster.
    """
    typical, grids = _typical_row_and_grids(kept, {*hidden, *kept.model.cluster_columns})
    if len(grids) > _MOST_PREDICTORS:
        raise StatcvError(f"The model has over {_MOST_PREDICTORS} predictors, which are too many to draw.")
    found = _along(kept, quantity, typical, grids, [], level)
    main = sorted((each for each in found if each.reach > 0), key=lambda each: -each.reach)[:most]
    main = [each for each in main if each.reach > _NEGLIGIBLE * main[0].reach]
    coefficients = kept.model.fitted.listed_coefficients()
    has_few_coefficients = coefficients is not None and len(coefficients) <= _MOST_COEFFICIENTS
    if not (main and kept.has_standard_errors and has_few_coefficients):
        return main
    nudged = [replace(kept.model, fitted=fitted) for fitted in kept.details.nudged(_STEP)]
    main_grids = {each.predictor: grids[each.predictor] for each in main}
    return _along(kept, quantity, typical, main_grids, nudged, level)


def _along(
    kept: KeptModel,
    quantity: Quantity,
    typical: dict[str, Any],
    grids: dict[str, pd.Index],
    nudged: list[FittedModel],
    level: float,
) -> list[Profile]:
    """Predict the typical row, and then that row along each grid. The ``nudged`` models give the bands."""
    from scipy.special import ndtri

    places = {}
    count = 1
    for name, grid in grids.items():
        places[name] = slice(count, count + len(grid))
        count += len(grid)
    columns = {name: [value] * count for name, value in typical.items()}
    for name, grid in grids.items():
        columns[name][places[name]] = list(grid)
    frame = kept.columns.conformed(pd.DataFrame(columns, range(count)), title="a typical row")
    with quietly():
        design, rows = kept.model.encoder.new_design(frame)
        centre, *moved = (quantity.of(model.predict(design, rows)[0]) for model in (kept.model, *nudged))
    tables = {}
    for name, values in centre.items():
        tables[name] = pd.DataFrame({"predicted": quantity.shown(values)})
        if moved:
            error = np.sqrt(sum((each[name] - values) ** 2 for each in moved)) / _STEP
            reach = ndtri((1 + level) / 2) * error
            tables[name]["lower"] = quantity.shown(values - reach)
            tables[name]["upper"] = quantity.shown(values + reach)
    found = []
    for predictor, grid in grids.items():
        curves = {name: table[places[predictor]].set_axis(grid) for name, table in tables.items()}
        found.append(Profile(predictor, grid.dtype == object, curves))
    return found


def _typical_row_and_grids(
    kept: KeptModel, hidden: Collection[object]
) -> tuple[dict[str, Any], dict[str, pd.Index]]:
    """Return each column's median or commonest level, and the values along which each predictor is drawn."""
    typical: dict[str, Any] = {}
    grids = {}
    offsets = kept.model.encoder.right_side.offset_columns
    for name, record in kept.columns.types.items():
        histogram = (kept.histograms or {}).get(name)
        if name in offsets.values():  # The prediction is then for one unit of exposure.
            typical[name] = float(name == offsets.get("exposure"))
        elif histogram is None or (name in hidden and isinstance(histogram, LevelHistogram)):
            typical[name] = "(another)" if record.limits is None else record.limits[1] + 1
        else:
            typical[name], grid = _typical_and_grid(histogram, record)
            if name not in hidden:
                grids[name] = grid
    return typical, grids


def _typical_and_grid(histogram: Histogram, record: ColumnType) -> tuple[Any, pd.Index]:
    if isinstance(histogram, LevelHistogram):
        commonest = [
            histogram.levels[place] for place in np.argsort(np.negative(histogram.counts), kind="stable")
        ]
        shown = commonest[:_MOST_LEVELS]
        in_order = [level for level in record.levels if level in shown] or sorted(shown)
        return commonest[0], pd.Index(in_order, dtype=object)
    amounts = np.append(histogram.median, _amounts(histogram))
    values = pd.Index(amounts)
    if record.kind == "durations":
        values = pd.to_timedelta(amounts, unit="D")
    elif record.kind == "dates":
        if np.ptp(amounts) > 7 * _POINTS:  # Whole weeks apart, so that the weekday stays the typical one.
            amounts = np.round(amounts[0]) + 7 * np.round((amounts - amounts[0]) / 7)
        values = pd.to_datetime(amounts, unit="D", utc=record.zone is not None).round("s")
    return values[0], values[1:]


def _amounts(histogram: AmountHistogram) -> Floats:
    """Return the values of a predictor that has few, or else an even grid over nearly all its range."""
    if histogram.has_few_values:
        return histogram.starts
    low, high = histogram.starts[[1, -1]]
    marks = histogram.landmarks
    if marks is not None:
        low = min(low, marks.first)
        high = max(high, marks.ninety_ninth)
    if histogram.counts[0] > sum(histogram.counts) / 5:  # Many rows have the least value, as where it is 0.
        low = histogram.low
    grid = np.linspace(max(low, histogram.low), min(high, histogram.high), _POINTS)
    if not (np.append(histogram.starts, histogram.high) % 1).any():  # It seems to hold whole numbers.
        return np.unique(np.round(grid))
    return grid
