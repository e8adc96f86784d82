"""The variables of a search, the forms in which each may enter a formula, and their columns."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from statcv.base.arrays import Codes, Floats
from statcv.formula.design.encoder import EncodedRows
from statcv.formula.functions.restricted_splines import RestrictedSplines
from statcv.formula.functions.values import Levels

SQUARE = 2
"""In place of a number of knots: the curve is a parabola, since the values are too few for a spline."""
_KNOTS = (3, 5, 7)
_ROWS_PER_KNOT = 15
_FEWEST_VALUES_FOR_SPLINE = 7
_FEWEST_VALUES_FOR_LOG = 5
_FARTHEST_SQUARED = 300
"""So many standard deviations from zero, as years are, a square can hardly be told from a line."""
_SKEWED = 0.5
_WIDEST_PRODUCT = 12
_FEWEST_ROWS_IN_CELL = 10


class Form(NamedTuple):
    """How a variable enters: inside the function ``scale``, if any, and as a curve with so many ``knots``."""

    scale: str = ""
    knots: int = 0


class Block(NamedTuple):
    """Some columns that come and go together.

    They are one variable on its scale if ``knots`` is 0, and otherwise the bends of its curve. With a
    ``partner``, they are its products with that other variable.
    """

    position: int
    scale: str
    knots: int = 0
    partner: Block | None = None


@dataclass(eq=False)
class Variable:
    """One factor of the formula on the training rows, with centred and scaled columns for each form."""

    columns: dict[Form, Floats]
    """A straight form has all its columns here, and a curve only its bends."""
    cells: Codes
    """Each row's level, which is the same for all rows of a measurement."""

    @cached_property
    def width(self) -> int:
        return self.columns[Form()].shape[1]

    @cached_property
    def cell_count(self) -> int:
        return int(self.cells.max()) + 1


@dataclass(eq=False)
class Variables:
    """The variables that vary in a training set, by their positions among the formula's factors."""

    by_position: dict[int, Variable]
    _may_interact: dict[tuple[int, int], bool] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: EncodedRows) -> Variables:
        side = rows.columns.right_side
        found = {}
        for position in sorted({position for term in side.terms for position in term}):
            value = rows.design.values[position]
            if isinstance(value, Levels):
                variable = _of_levels(value.codes[rows.rows])
            elif len(value.columns) > 1:
                columns = _orthonormal(value.columns.T[rows.rows])
                variable = Variable({Form(): columns}, np.zeros(len(rows), int))
            else:
                is_date = side.factors[position].bare_column in side.dates
                # A log must be defined for every row that will be predicted, so this looks at them all.
                least = -np.inf if is_date else value.columns.min()
                variable = _of_numbers(value.columns[0, rows.rows], least)
            if variable.width:
                found[position] = variable
        return cls(found)

    def columns(self, block: Block) -> Floats:
        own = self.by_position[block.position].columns[Form(block.scale, block.knots)]
        if block.partner is None:
            return own
        other = self.columns(block.partner)
        return (own[:, :, None] * other[:, None, :]).reshape(len(own), -1)

    def may_interact(self, a: int, b: int) -> bool:
        """Whether two variables' product has few columns, and enough rows for each combination of levels."""
        if (a, b) not in self._may_interact:
            first = self.by_position[a]
            second = self.by_position[b]
            allowed = first.width * second.width <= _WIDEST_PRODUCT
            if allowed:
                cells = first.cells * second.cell_count + second.cells
                counts = np.bincount(cells, minlength=first.cell_count * second.cell_count)
                allowed = bool(counts.min() >= _FEWEST_ROWS_IN_CELL)
            self._may_interact[a, b] = allowed
        return self._may_interact[a, b]


def _of_levels(codes: Codes) -> Variable:
    levels, cells = np.unique(codes, return_inverse=True)
    indicators = (cells[:, None] == np.arange(1, len(levels))).astype(float)
    return Variable({Form(): _orthonormal(indicators)}, cells)


def _of_numbers(x: Floats, least: float) -> Variable:
    distinct = len(np.unique(x))
    if distinct <= 2:
        return _of_levels(np.asarray(x > x.min(), dtype=int))
    scales = {"": x}
    is_skewed = distinct >= _FEWEST_VALUES_FOR_LOG and _skewness(x) > _SKEWED
    if is_skewed and least > 0:
        scales["log"] = np.log(x)
    elif is_skewed and least == 0:
        scales["log1p"] = np.log1p(x)
    columns = {Form(scale): _orthonormal(values[:, None]) for scale, values in scales.items()}

    scale = min(scales, key=lambda name: abs(_skewness(scales[name])))
    values = scales[scale]
    curves = _splines(values) if distinct >= _FEWEST_VALUES_FOR_SPLINE else {}
    if not curves and abs(values.mean()) < _FARTHEST_SQUARED * values.std():
        curves = {SQUARE: (values[:, None] - values.mean()) ** 2}
    for knots, bends in curves.items():
        columns[Form(scale, knots)] = _orthonormal(bends, beside=columns[Form(scale)])
    return Variable(columns, np.zeros(len(x), int))


def _splines(x: Floats) -> dict[int, Floats]:
    """Return the bends of each spline that these values can support, by its number of knots."""
    found = {}
    for knots in _KNOTS:
        if len(x) < _ROWS_PER_KNOT * knots:
            break
        spline = RestrictedSplines()
        try:
            spline.learn(x, knots)
        except ValueError:  # The values are too tied for these knots, though more knots may find room.
            continue
        found[knots] = spline.transform(x, linear=False)
    return found


def _skewness(x: Floats) -> float:
    standard = (x - x.mean()) / x.std()
    return float(np.mean(standard * standard * standard))


def _orthonormal(columns: Floats, beside: Floats | None = None) -> Floats:
    """Return uncorrelated columns of variance 1 with the same span, given a constant and any ``beside``."""
    centred = columns - columns.mean(axis=0)
    spreads = centred.std(axis=0)
    centred = centred[:, spreads > 0] / spreads[spreads > 0]
    if beside is not None:
        centred = centred - beside @ (beside.T @ centred) / len(centred)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    kept = variances > 1e-12
    return centred @ (axes[:, kept] / np.sqrt(variances[kept]))
