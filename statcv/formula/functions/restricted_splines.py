"""Restricted cubic splines, with the knots and columns of ``rcs`` in Harrell's R package rms."""

from __future__ import annotations

from typing import Any

import numpy as np
from patsy import stateful_transform

from statcv.base.arrays import Floats
from statcv.formula.functions.transforms import StatefulTransform, count, quantile_landmarks, vector

_TIED = 0.05
"""A value counts as heavily tied if at least this share of the rows have it."""
_SMALL_SAMPLE = 100


def _outer_share(knots: int) -> float:
    if knots == 3:
        return 0.1
    if knots <= 6:
        return 0.05
    return 0.025


def default_knots(x: Floats, wanted: int) -> Floats:
    """Place knots as ``Hmisc::rcspline.eval`` does. Ties can leave more or fewer than were ``wanted``."""
    if len(x) < 6:
        raise ValueError(f"placing knots needs at least 6 rows, not {len(x)}")
    x = np.sort(x)
    distinct, counts = np.unique(x, return_counts=True)
    if len(distinct) - 2 <= wanted:
        return distinct[1:-1]
    outer = _outer_share(wanted)
    # Where only an end is heavily tied, its neighbour is a knot, and the other knots go among the rest.
    tied = counts / len(x) >= _TIED
    first = []
    last = []
    if tied[0] and not tied[1:-1].any():
        first = [distinct[1]]
        x = x[x > distinct[1]]
    if tied[-1] and not tied[1:-1].any():
        last = [distinct[-2]]
        x = x[x < distinct[-2]]
    free = wanted - len(first) - len(last)
    if free == 1:
        return np.unique([*first, np.median(x), *last])
    knots = np.quantile(x, np.linspace(0.5 if free == 2 else outer, 1 - outer, free))
    if len(np.unique(knots)) < min(free, 3):
        knots = np.quantile(x, np.linspace(outer, 1 - outer, 2 * free))
        if first and len(np.unique(knots)) < 3:
            middle = (first[0] + last[0]) / 2 if last else np.median(x)
            knots = np.sort([*first, middle, *(last or [np.quantile(x, 1 - outer)])])
        if len(np.unique(knots)) < 3:
            return np.unique(knots)
    if 5 <= len(x) < _SMALL_SAMPLE:  # the outer knots are the fifth values from each end
        knots = np.array([*([knots[0]] if first else [x[4]]), *knots[1:]])
        knots = knots if last else np.array([*knots[: free - 1], x[-5], *knots[free:]])
    knots = np.sort([*first, *knots, *last])
    return knots[np.diff(knots, prepend=-np.inf) > 1e-12 * np.ptp(knots)]  # a quantile may be off by rounding


class RestrictedSplines(StatefulTransform):
    """The restricted cubic splines of ``rcs``.

    ``x`` itself, then one column for each knot but the last two. ``knots`` is a number or positions.
    ``linear=False`` leaves out ``x``, for a formula that has it as a term of its own.
    """

    def learn(self, x: Any, knots: Any = 5, *, linear: bool = True) -> None:
        self.wanted = count(np.ravel(knots).item(), "the number of knots", 3) if np.size(knots) == 1 else 0
        if self.wanted:
            self.knots = default_knots(vector(x), self.wanted)
            if len(self.knots) < 3:
                raise ValueError("its values are too few or too tied for 3 distinct knots, so give positions")
        else:
            self.knots = np.unique(np.asarray(knots, dtype=float))
            count(len(self.knots), "the number of distinct knots", 3)

    def landmarks(self, x: Floats) -> Floats | None:
        """Return the landmarks that place the knots.

        As for ``bs``, or None where ties or a small sample can move the knots off the quantiles.
        """
        if not self.wanted:
            return np.empty(0)
        counts = np.unique(x, return_counts=True)[1]
        rest = len(x) - 1
        outer = _outer_share(self.wanted)
        if rest < _SMALL_SAMPLE or counts.max() / rest >= _TIED or len(counts) - 3 <= self.wanted:
            return None
        return quantile_landmarks(x, np.linspace(outer, 1 - outer, self.wanted))

    def transform(self, x: Any, *_: Any, linear: bool = True, **__: Any) -> Floats:
        x = vector(x)
        knots = self.knots
        cubes = np.maximum((x[:, None] - knots) / (knots[-1] - knots[0]) ** (2 / 3), 0) ** 3
        # These multiples of the last two cubes cancel the square and the cube beyond the last knot.
        share = (knots[-1] - knots[:-2]) / (knots[-1] - knots[-2])
        bends = cubes[:, :-2] - share * cubes[:, [-2]] + (share - 1) * cubes[:, [-1]]
        if linear:
            return np.column_stack([x, bends])
        return bends


rcs = stateful_transform(RestrictedSplines)
