"""Exact shortcuts: all folds of a model for about the cost of one fit.

Each returns None where it does not apply, and marks the folds it is not sure of. Those are refitted.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from statcv.base.errors import StatcvError
from statcv.engine.shortcuts import glm, least_squares, penalised
from statcv.engine.shortcuts.batch import Batch, Order
from statcv.folds.splits import Splits
from statcv.models.protocol import BoundModel, FitControl

_SHORTCUTS = (least_squares.all_folds, glm.all_folds, penalised.all_folds)


def attempt(
    learner: BoundModel,
    splits: Splits,
    control: FitControl,
    keep_coefficients: bool,
    tick: Callable[[int], object],
) -> Batch | None:
    start = time.perf_counter()
    order = Order(learner, splits, control, keep_coefficients, tick)
    for shortcut in _SHORTCUTS:
        try:
            batch = shortcut(order)
        except (np.linalg.LinAlgError, StatcvError):  # the refit will say what is wrong, and in which fold
            return None
        if batch is not None:
            return replace(batch, seconds=time.perf_counter() - start)
    return None
