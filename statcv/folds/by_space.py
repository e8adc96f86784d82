"""Folds of square blocks of a map, which ask how a model predicts in places that it has not seen."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statcv.base import checks
from statcv.base.arrays import Codes, Floats, Positions
from statcv.base.errors import StatcvError, counted
from statcv.data.column import Column
from statcv.data.frame import Frame
from statcv.folds.buffers import Buffered
from statcv.folds.plan import Plan, Structure
from statcv.folds.splits import Splits
from statcv.numerics.geometry import Points

_USUAL_FOLDS = 5
_USUAL_BLOCKS = 20
_FEWEST_BLOCKS = 7
_NEGLIGIBLE_CORRELATION = 0.05
_BLOCKS_FOR_EACH_FOLD = 2
_ROUND_SIZES = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
_SHORTER_SIZES = 6
"""The default size is sought down to this many powers of ten below the map's own."""


@dataclass(frozen=True, eq=False)
class Spatial(Plan):
    """The plan that `spatial` makes."""

    x: Any
    y: Any
    k: int | str
    size: float | None
    buffer: float
    lonlat: bool

    def __post_init__(self) -> None:
        if self.k != "loo":
            checks.whole(self.k, 'k, unless it is "loo",', 2)
        if self.size is not None:
            checks.real(self.size, "size", 0, ends=False)
        checks.real(self.buffer, "buffer", 0)
        if not isinstance(self.lonlat, bool | np.bool_):
            raise StatcvError(f"lonlat must be True or False, not {self.lonlat!r}.")

    def as_call(self) -> tuple[str, dict[str, Any]]:
        return "spatial", dict(vars(self))

    def column(self, frame: Frame) -> Column:
        x, y = frame.vector(self.x, "x"), frame.vector(self.y, "y")
        values = np.column_stack([x.numbers("x"), y.numbers("y")])
        for column, numbers in zip((x, y), values.T, strict=True):
            _refuse(frame, column, np.isinf(numbers), "infinite", "Correct or drop those rows.")
        if self.lonlat:
            remedy = "Give the longitude first and the latitude second, in degrees; or leave out lonlat."
            _refuse(frame, y, np.abs(values[:, 1]) > 90, "not a latitude from -90 to 90", remedy)
            is_outside = (values[:, 0] < -180) | (values[:, 0] > 360)
            _refuse(frame, x, is_outside, "not a longitude from -180 to 360", remedy)
        return Column(f"{x.name} and {y.name}", values)

    def columns_read(self, frame: Frame) -> list[Column]:
        return [frame.column(name) for name in (self.x, self.y) if isinstance(name, str)]

    def points(self, own: Column) -> Points:
        return Points(own.values[:, 0], own.values[:, 1], bool(self.lonlat))

    def inner(self, k: int | None) -> Plan:
        return _InnerBlocks(self.x, self.y, k or _USUAL_FOLDS, self.size, self.buffer, self.lonlat)

    def _split(self, structure: Structure) -> Splits:
        assert structure.own is not None
        points = self.points(structure.own)
        size = self.size or self._usual_size(points, structure.response)
        blocks = _with_groups_whole(points.blocks(size), structure.groups)
        count = int(blocks.max()) + 1
        unit = " km" if self.lonlat else ""
        shape = f"{counted(count, 'block')} of side {size:,.6g}{unit}"
        if self.k == "loo":
            fold = np.arange(structure.n) if structure.groups is None else structure.groups
            one = "row" if structure.groups is None else f"{structure.groups_name} group"
            description = f"leave one {one} out by {structure.own.name}; standard errors count {shape}"
        else:
            k = self._fold_count(count, size)
            fold = _dealt(np.bincount(blocks, structure.frequencies), k, structure.seed)[blocks]
            description = f"{k} spatial by {structure.own.name}, from {shape}, seed {structure.seed}"
        if self.buffer:
            description += f"; buffer of {self.buffer:,.6g}{unit}"
        splits = Splits.from_partitions(description, [fold])
        splits = replace(splits, units=blocks[splits.held], unit="block")
        shares_places = self.k == "loo" and len(np.unique(points.coordinates, axis=0)) < structure.n
        if not (self.buffer or shares_places):
            return splits
        return replace(splits, trains=self._buffered(points, np.split(splits.held, splits.bounds[1:-1])))

    def _usual_size(self, points: Points, response: Floats) -> float:
        """Return the least round size over which the response is hardly correlated, within some limits."""
        sizes = self._possible_sizes(points)
        correlations = points.correlations(response, sizes)
        return min(
            (size for size, r in zip(sizes, correlations, strict=True) if r < _NEGLIGIBLE_CORRELATION),
            default=sizes[0],
        )

    def _possible_sizes(self, points: Points) -> list[float]:
        """List the round sizes, from the largest that gives enough blocks to the first that gives plenty.

        Blocks count by their shares of the rows. Where those are at few places, half as many are plenty.
        """
        if not points.extent:
            raise StatcvError("All the rows are at one place, so there are no blocks. Check x and y.")
        k = 2 if self.k == "loo" else int(self.k)
        places = np.unique(points.coordinates, axis=0, return_counts=True)[1]
        plenty = min(max(_USUAL_BLOCKS, _BLOCKS_FOR_EACH_FOLD * k), _effective_count(places) / 2)
        enough = min(max(_FEWEST_BLOCKS, k), plenty)
        top = int(np.ceil(np.log10(points.extent)))
        sizes = []
        for power in range(top, top - _SHORTER_SIZES - 1, -1):
            for size in (float(f"{first}e{power - 1}") for first in reversed(_ROUND_SIZES)):
                counts = np.bincount(points.blocks(size))
                if len(counts) >= min(k, len(places)) and _effective_count(counts) >= enough:
                    sizes.append(size)
                    if _effective_count(counts) >= plenty:
                        return sizes
        return sizes or [size]

    def _fold_count(self, blocks: int, size: float) -> int:
        assert not isinstance(self.k, str)
        if blocks < self.k:
            raise StatcvError(
                f"Blocks of side {size:,.6g} give only {counted(blocks, 'block')} for {self.k} folds. Use a "
                "smaller size or k. The size is in the coordinates' units, or with lonlat in kilometres."
            )
        return self.k

    def _buffered(self, points: Points, tests: list[Positions]) -> Buffered:
        trains = Buffered.of(points, self.buffer, tests)
        if not trains.sizes().all():
            units = "kilometres" if self.lonlat else "the units of the coordinates"
            raise StatcvError(
                f"A buffer of {self.buffer:,.6g} leaves no training rows in fold "
                f"{trains.sizes().argmin() + 1}. It is in {units}. Use a smaller buffer, or more folds."
            )
        return trains


class _InnerBlocks(Spatial):
    """The inner folds of a search, which are fewer if the training rows have few blocks."""

    def _fold_count(self, blocks: int, size: float) -> int:
        return min(int(self.k), blocks) if blocks > 1 else super()._fold_count(blocks, size)


def _refuse(frame: Frame, column: Column, is_wrong: Any, what: str, remedy: str) -> None:
    if is_wrong.any():
        place = frame.name_rows(np.flatnonzero(is_wrong))
        raise StatcvError(f"{column.name} is {what} in {place}. {remedy}").naming(place)


def _effective_count(sizes: Codes) -> float:
    """Return the number of equal blocks that these are worth, by Kish's formula."""
    return float(sizes.sum()) ** 2 / float(sizes @ sizes)


def _with_groups_whole(blocks: Codes, groups: Codes | None) -> Codes:
    """Put each group in the block that has most of its rows."""
    if groups is None:
        return blocks
    pairs, counts = np.unique(np.column_stack([groups, blocks]), axis=0, return_counts=True)
    pairs = pairs[np.lexsort((-counts, pairs[:, 0]))]
    of_groups = pairs[np.unique(pairs[:, 0], return_index=True)[1], 1]
    return np.unique(of_groups, return_inverse=True)[1][groups]


def _dealt(sizes: Floats, k: int, seed: int) -> Codes:
    """Give each block in turn to the emptiest fold. The larger go first, in an order that the seed blurs."""
    order = np.argsort(-sizes * np.random.default_rng(seed).uniform(0.5, 1.5, len(sizes)), kind="stable")
    totals = np.zeros(k)
    fold = np.empty(len(sizes), dtype=np.intp)
    for block in order:
        fold[block] = totals.argmin()
        totals[fold[block]] += max(sizes[block], 1e-9)
    return fold


def spatial(
    x: Any, y: Any, k: int | str = 5, size: float | None = None, buffer: float = 0, lonlat: bool = False
) -> Plan:
    """Folds that hold out square blocks of a map, to estimate the error in places without data.

    The blocks are dealt to the folds so that these are of about one size. Standard errors count blocks.

    Parameters
    ----------
    x, y : str or array
        The coordinates, in the same units; or with ``lonlat``, the longitude and the latitude.
    k : int or "loo"
        The number of folds. ``"loo"`` leaves out one row at a time, and its buffer.
    size : float, optional
        The side of a block. By default the rows fill about 20 blocks, or as few as 7 where the response is
        correlated over longer distances.
    buffer : float
        No fold trains on a row that is within this distance of one that it holds out.
    lonlat : bool
        Whether the coordinates are degrees. Then ``size`` and ``buffer`` are kilometres, along great circles.

    Examples
    --------
    >>> import numpy as np, pandas as pd, statcv
    >>> plots = pd.DataFrame(np.random.default_rng(0).uniform(0, 10, (300, 3)), columns=["x", "y", "z"])
    >>> result = statcv.cv("z ~ x", plots, folds=statcv.folds.spatial("x", "y"))
    >>> dict(result.summary().facts)["Folds"]
    '5 spatial by x and y, from 25 blocks of side 2, seed 0'
    """
    return Spatial(copy.copy(x), copy.copy(y), k, size, buffer, lonlat)
