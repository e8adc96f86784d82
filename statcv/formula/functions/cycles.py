"""Keep a cyclic spline, whose period is its training range, from wrapping values that lie beyond it."""

from __future__ import annotations

from typing import Any

import numpy as np
from patsy import stateful_transform
from patsy.mgcv_cubic_splines import CC

from statcv.base.arrays import Floats
from statcv.base.errors import FitError
from statcv.formula.functions.transforms import StatefulTransform, count, vector

_LEAST_MARGIN = 0.05
_ROWS_BEYOND = 10
"""A row like the n training rows passes their range by this many n-ths of it once in 20,000 times or so."""
_STATE_THE_PERIOD = (
    "State the period, as in cc(day, df=6, lower_bound=0, upper_bound=365, constraints='center')."
)


def refuse_wrapping(name: str, x: Floats, low: float, high: float, rows: int, remedy: str) -> None:
    """Refuse values so far outside the range of the training ``rows`` that it cannot be the whole cycle."""
    margin = (high - low) * max(_LEAST_MARGIN, _ROWS_BEYOND / rows)
    outside = x[(x < low - margin) | (x > high + margin)]
    if len(outside):
        raise FitError(
            f"{name} takes the training range, {low:g} to {high:g}, as its period, so it would wrap "
            f"{outside[0]:g} into that range",
            remedy,
        )


class CyclicSplines(StatefulTransform):
    """The cyclic splines of patsy's ``cc``, which refuse to wrap values unless they have their period."""

    def learn(
        self,
        x: Any,
        df: Any = None,
        knots: Any = None,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        constraints: Any = None,
    ) -> None:
        if df is not None:
            count(df, "df", 1)
        self.spline = CC()
        self.spline.memorize_chunk(x, df, knots, lower_bound, upper_bound, constraints)
        self.spline.memorize_finish()
        self.has_period = lower_bound is not None and upper_bound is not None
        self.low = vector(x).min() if lower_bound is None else lower_bound
        self.high = vector(x).max() if upper_bound is None else upper_bound
        self.rows = len(x)

    def transform(self, x: Any, *_: Any, **__: Any) -> Any:
        if not self.has_period:
            refuse_wrapping("cc()", np.ravel(x), self.low, self.high, self.rows, _STATE_THE_PERIOD)
        return self.spline.transform(x)


cc = stateful_transform(CyclicSplines)
