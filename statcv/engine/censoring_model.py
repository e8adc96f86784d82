"""What a run's censoring may depend on: all its predictors, the same for every model, and its sites."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Floats
from statcv.data.column import Column
from statcv.engine.bound import BoundModel
from statcv.engine.options import Options
from statcv.folds.plan import Structure
from statcv.formula.functions.values import Levels
from statcv.formula.model_frame import ModelFrame
from statcv.metrics.censoring import CensoringModel
from statcv.metrics.scoring import ROWS_OF_A_SITE

_MOST_LEVELS = 50


def censoring_model(options: Options, models: Iterable[BoundModel], structure: Structure) -> CensoringModel:
    """Return the model of a run's censoring. Large groups, clusters or given folds are its sites."""
    divisions = [structure.groups, structure.clusters]
    if isinstance(options.folds, str) and structure.own is not None:
        divisions.append(pd.factorize(structure.own.values)[0])
    sites = [
        each for each in divisions if each is not None and (each.max() + 1) * ROWS_OF_A_SITE <= len(each)
    ]
    frames = [member.frame for model in models for member in model.members]
    return CensoringModel(options.censoring, _RunPredictors(frames), tuple(sites))


@dataclass(frozen=True, eq=False)
class _RunPredictors:
    """The factors of some models' ``frames``, such as ``log(x)``, without their interactions.

    A factor that learns from the data, such as a spline, is given as the columns that it is made of.
    """

    frames: Sequence[ModelFrame]

    def __call__(self) -> Floats:
        return self._matrix

    @cached_property
    def _matrix(self) -> Floats:
        by_name: dict[str, list[Floats]] = {}
        for frame in self.frames:
            side = frame.right_side
            for position in side.used:
                factor = side.factors[position]
                value = frame.design.values.get(position)
                if isinstance(value, Levels):
                    by_name[factor.name] = list(_indicators(value.codes))
                elif value is not None and np.isfinite(value.columns).all():
                    by_name[factor.name] = list(value.columns)
                else:
                    for key in factor.columns:
                        by_name[side.column_names[key]] = list(_as_numbers(frame.design.table[key]))
        columns = [column for each in by_name.values() for column in each]
        return np.array(columns, dtype=float).reshape(-1, len(self.frames[0].response.y)).T


def _as_numbers(column: Column) -> Iterator[Floats]:
    """Yield a column of the data as numbers. Its gaps are a level, or get the median and an indicator."""
    if column.values.ndim > 1:
        yield from np.nan_to_num(np.asarray(column.values, dtype=float)).T
    elif column.is_labels:
        yield from _indicators(pd.factorize(column.values, sort=True)[0])
    elif column.missing.any():
        yield np.where(column.missing, np.nanmedian(column.amounts), column.amounts)
        yield column.missing
    else:
        yield column.amounts


def _indicators(codes: Codes) -> Iterator[Floats]:
    """Yield an indicator for each of the commoner levels, but for the commonest."""
    levels, counts = np.unique(codes, return_counts=True)
    for level in levels[np.argsort(-counts, kind="stable")][1:_MOST_LEVELS]:
        yield codes == level
