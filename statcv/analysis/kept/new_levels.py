"""How far a new level of a factor may lie from the average of the known ones, which is its prediction."""

from __future__ import annotations

from collections.abc import Callable, Collection

import numpy as np

from statcv.base.arrays import Floats
from statcv.data.frame import Frame
from statcv.engine.fitted_model import FittedModel
from statcv.responses.prediction import Prediction

_MOST_LEVELS = 50


def new_level_margins(
    model: FittedModel,
    frame: Frame,
    level: float,
    tested: Collection[str],
    centre_of: Callable[[Prediction], Floats],
) -> Floats:
    """Return each row's margin, at a ``level`` of coverage, for the unknown effects of its new levels.

    A new level is taken as one more draw from those that are known, so this is Student's prediction interval
    from the row's predictions under each of them. It is zero for the factors named in ``tested``, whose new
    levels are already in the held-out errors.
    """
    from scipy.special import stdtrit

    squares = np.zeros(frame.n)
    for rows, predictions in model.under_known_levels(frame, tested, _MOST_LEVELS):
        centres = np.array([centre_of(each) for each in predictions])
        count = len(centres)
        quantile = stdtrit(count - 1, (1 + level) / 2)
        squares[rows] += quantile**2 * (1 + 1 / count) * centres.var(axis=0, ddof=1)
    return np.sqrt(squares)
