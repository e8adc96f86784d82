"""Points on a plane or on the globe: their distances, and the square blocks that they lie in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Floats, Positions

EARTH_RADIUS = 6371.0088
"""The mean radius, in kilometres."""
_MOST_PAIRED = 1_000


@dataclass(frozen=True, eq=False)
class Points:
    """Some places. With ``lonlat`` they are degrees, and distances are kilometres along great circles."""

    x: Floats
    y: Floats
    lonlat: bool

    @cached_property
    def coordinates(self) -> Floats:
        """The places in a space whose straight distances rise with the true ones."""
        if not self.lonlat:
            return np.column_stack([self.x, self.y])
        east, north = np.radians(self.x), np.radians(self.y)
        ring = np.cos(north)
        return EARTH_RADIUS * np.column_stack([ring * np.cos(east), ring * np.sin(east), np.sin(north)])

    def _straight(self, distance: float) -> float:
        """Return the chord of a distance, with a margin so that rounding leaves no point just outside."""
        if self.lonlat:
            distance = 2 * EARTH_RADIUS * np.sin(min(distance / (2 * EARTH_RADIUS), np.pi / 2))
        return distance * (1 + 1e-10)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.coordinates)

    def near(self, rows: Positions, distance: float) -> Positions:
        """Return, in order, the points that are within a distance of one of these. They are among them."""
        from scipy.spatial import KDTree

        reach = self._straight(distance)
        if len(rows) == 1:
            return np.sort(self._tree.query_ball_point(self.coordinates[rows[0]], reach))
        own = KDTree(np.unique(self.coordinates[rows], axis=0))
        nearest, _ = own.query(self.coordinates, distance_upper_bound=np.nextafter(reach, np.inf))
        return np.flatnonzero(np.isfinite(nearest))

    def counts_near(self, distance: float) -> Codes:
        """Count, for each point, those that are within a distance of it."""
        return self._tree.query_ball_point(self.coordinates, self._straight(distance), return_length=True)

    @cached_property
    def longitudes(self) -> Floats:
        """Degrees east that rise from the end of the widest gap, so that the date line parts no rows."""
        distinct = np.unique(self.x % 360)
        west = distinct[np.diff(distinct, prepend=distinct[-1] - 360).argmax()]
        return (self.x % 360 - west) % 360 + (west + 180) % 360 - 180

    def blocks(self, size: float) -> Codes:
        """Number the squares of this side that hold points, from the south-west.

        On the globe they are bands of latitude, each cut at that distance along its middle.
        """
        x, y = self.x - self.x.min(), self.y - self.y.min()
        if self.lonlat:
            y = EARTH_RADIUS * np.radians(y)
            middles = np.radians(self.y.min()) + (y // size + 0.5) * size / EARTH_RADIUS
            east = np.radians(self.longitudes - self.longitudes.min())
            x = EARTH_RADIUS * east * np.maximum(np.cos(middles), 0.0)
        bands, places = (np.unique(np.floor(each / size + 1e-10), return_inverse=True)[1] for each in (y, x))
        return np.unique(bands * (places.max() + 1) + places, return_inverse=True)[1]

    def correlations(self, values: Floats, distances: Sequence[float]) -> list[float]:
        """Return the rank correlation of some values between places that are nearly each distance apart."""
        from scipy.spatial.distance import pdist

        order = np.lexsort((values, self.x, self.y))
        rows = np.random.default_rng(0).permutation(order)[:_MOST_PAIRED]
        ranks = pd.Series(values[rows]).rank().to_numpy()
        apart = pdist(self.coordinates[rows])
        halved_squares = pdist(ranks[:, None], "sqeuclidean") / 2
        found = []
        for reach in map(self._straight, distances):
            own = halved_squares[(apart > 0.75 * reach) & (apart <= reach)]
            found.append(1 - own.mean() / ranks.var() if len(own) and ranks.var() else 0.0)
        return found

    @property
    def extent(self) -> float:
        """About the greatest distance between two points."""
        across = float(np.linalg.norm(np.ptp(self.coordinates, axis=0)))
        return 2 * across if self.lonlat else across
