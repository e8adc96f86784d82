"""The columns that the training rows give a smooth: of a curve, a thin plate surface or a tensor product."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import FitError, counted
from statcv.base.notes import Diagnostic, Severity
from statcv.formula.functions.cycles import refuse_wrapping
from statcv.models.structured.smooth_terms import Margin, SmoothTerm, wrapped
from statcv.numerics.linear.splines import LEAST_SIZE, Curves, penalised_curves
from statcv.numerics.linear.surfaces import Tensor, ThinPlate
from statcv.protocol.training import Predictors, Training

_FEWER_VALUES = Diagnostic(
    "The training rows of {folds} have fewer distinct values than basis functions for {subject}. Such a "
    "smooth has one for each value there. Give it a smaller k.",
    code="few_values",
    severity=Severity.MINOR,
)
_STATE_THE_PERIOD = "State the period, as in s(day, bs='cc', period=(0, 365))."


@dataclass(frozen=True, eq=False, kw_only=True)
class Smooth(ABC):
    """A smooth learned from the training rows. It has one copy of its columns for each of its ``levels``.

    Each copy has some free columns, and then a curve for each row of the ``penalties``.
    """

    term: SmoothTerm
    training_rows: int
    """The number of rows that it was learned from, or 0 if that is unknown."""
    penalties: Floats
    centre: Floats
    """What is taken from each column, so that it sums to zero over the training rows."""
    levels: tuple[object, ...] = (None,)
    shares: Floats = field(default_factory=lambda: np.ones(1))
    """The share of the training rows that each level has."""

    @property
    def name(self) -> str:
        return self.term.name

    @property
    def free(self) -> int:
        """The number of each copy's columns that have no penalty."""
        return len(self.centre) - len(self.penalties)

    def label(self, level: object) -> str:
        if level is None:
            return self.name
        return f"{self.name}[{level}]"

    @abstractmethod
    def basis(self, x: Floats) -> Floats:
        """Return the columns of one copy, where ``x`` has a column for each variable."""

    def _scaled(self, x: Floats, middle: Floats | float, half_range: Floats | float) -> Floats:
        """Put values on the scale of the basis. A cycle whose period is unknown refuses to wrap them."""
        lows, highs = np.atleast_1d(middle - half_range, middle + half_range)
        for margin, column, low, high in zip(self.term.margins, x.T, lows, highs, strict=True):
            if margin.kind == "cc" and margin.period is None and self.training_rows:
                refuse_wrapping(self.name, column, low, high, self.training_rows, _STATE_THE_PERIOD)
        return (x - middle) / half_range

    def columns(self, rows: Predictors) -> Iterator[Floats]:
        """Yield the columns of each copy."""
        basis = self.basis(self.term.x(rows))
        groups = rows.groups(self.term.part)
        if groups is None:
            multiplier = self.term.multiplier(rows)
            yield basis if multiplier is None else basis * multiplier[:, None]
            return
        for code, share in enumerate(self.shares, int(groups.is_ordered)):
            # A level that is new gets the average of the others' curves.
            yield basis * np.where(groups.codes < 0, share, groups.codes == code)[:, None]


@dataclass(frozen=True, eq=False, kw_only=True)
class Curve(Smooth):
    """A smooth of one column, which has a free column for each of the ``powers`` of x."""

    middle: float
    half_range: float
    """The period or the training rows run from ``middle - half_range`` to ``middle + half_range``."""
    powers: Positions
    curves: Curves

    def basis(self, x: Floats) -> Floats:
        scaled = self._scaled(x, self.middle, self.half_range)[:, 0]
        basis = np.column_stack([*(scaled**power for power in self.powers.tolist()), self.curves(scaled)])
        basis -= self.centre
        return basis


@dataclass(frozen=True, eq=False, kw_only=True)
class Surface(Smooth):
    """A smooth of several columns. If it is centred, it lacks the first of its ``functions``."""

    middle: Floats
    half_range: Floats
    functions: ThinPlate | Tensor

    def basis(self, x: Floats) -> Floats:
        return (
            self.functions(self._scaled(x, self.middle, self.half_range))[:, -len(self.centre) :]
            - self.centre
        )


def learn(term: SmoothTerm, train: Training) -> tuple[Smooth, list[Diagnostic]]:
    """Learn a smooth's basis and centre, and return any diagnostic on its size."""
    rows = train.predictors
    x = term.x(rows)
    shares = np.full(len(x), 1 / len(x)) if train.frequencies is None else train.frequencies / train.count
    make = _curve if term.is_curve else _surface
    smooth, is_reduced = make(term, x, shares, term.is_centred(rows))
    groups = rows.groups(term.part)
    if groups is not None:
        first = int(groups.is_ordered)  # As in mgcv, the others are then differences from the first.
        smooth = replace(
            smooth, levels=groups.levels[first:], shares=np.bincount(groups.codes, shares)[first:]
        )
    return smooth, [replace(_FEWER_VALUES, subject=term.name)] if is_reduced else []


def _points(term: SmoothTerm, margin: Margin, scaled: Floats) -> Floats:
    points = margin.points(scaled)
    if len(points) < LEAST_SIZE[margin.kind]:
        raise FitError(
            f"{term.name} has only {counted(len(points), 'distinct value')} to smooth",
            "Use that column as a plain term.",
        )
    return points


def _curve(term: SmoothTerm, x: Floats, shares: Floats, is_centred: bool) -> tuple[Smooth, bool]:
    (margin,) = term.margins
    middle, half_range = margin.span(x)
    scaled = (x[:, 0] - middle) / half_range
    points = _points(term, margin, scaled)
    curves, penalties = penalised_curves(points, margin.kind, min(margin.k, len(points)))
    powers = np.arange(1 if is_centred else 0, 1 if margin.kind == "cc" else 2)
    centre = np.zeros(len(powers) + len(penalties))
    if is_centred:  # The curves' means come from sums, without building the columns.
        of_powers = [shares @ scaled**power for power in powers.tolist()]
        centre = np.append(of_powers, curves.total(wrapped(scaled) if margin.period else scaled, shares))
    curve = Curve(
        term=term,
        training_rows=len(x),
        penalties=penalties,
        centre=centre,
        middle=middle,
        half_range=half_range,
        powers=powers,
        curves=curves,
    )
    return curve, len(points) < margin.k


def _surface(term: SmoothTerm, x: Floats, shares: Floats, is_centred: bool) -> tuple[Smooth, bool]:
    functions: ThinPlate | Tensor
    if term.is_tensor:
        middle, half_range = np.transpose([margin.span(x[:, j]) for j, margin in enumerate(term.margins)])
        scaled = (x - middle) / half_range
        functions, penalties, is_reduced = _tensor(term, scaled)
    else:  # A thin plate is as smooth in every direction, so both columns have one unit.
        middle = x.min(axis=0) / 2 + x.max(axis=0) / 2
        unit = float(np.abs(x - middle).max()) or 1.0
        half_range = np.full(2, unit)
        scaled = (x - middle) / unit
        functions, penalties, is_reduced = _thin_plate(term, scaled, unit)
    columns = functions(scaled)
    surface = Surface(
        term=term,
        training_rows=len(x),
        penalties=penalties,
        centre=shares @ columns[:, 1:] if is_centred else np.zeros(columns.shape[1]),
        middle=middle,
        half_range=half_range,
        functions=functions,
    )
    return surface, is_reduced


def _tensor(term: SmoothTerm, scaled: Floats) -> tuple[Tensor, Floats, bool]:
    """Return the functions, their penalties, and whether too few distinct values made them fewer."""
    margins = []
    is_reduced = False
    for margin, column in zip(term.margins, scaled.T, strict=True):
        points = _points(term, margin, column)
        margins.append((points, margin.kind, min(margin.k, len(points))))
        is_reduced = is_reduced or len(points) < margin.k
    functions, penalties = Tensor.learn(margins)
    return functions, penalties, is_reduced


def _thin_plate(term: SmoothTerm, scaled: Floats, unit: float) -> tuple[ThinPlate, Floats, bool]:
    """Return the same as `_tensor`, for points that were divided by a ``unit``."""
    k = term.margins[0].k
    points = np.unique(scaled, axis=0)
    if len(points) < 4 or np.linalg.matrix_rank(points - points.mean(axis=0), 1e-8) < 2:
        raise FitError(f"the points of {term.name} lie on one line", "Smooth one of its columns.")
    functions, penalties = ThinPlate.learn(points, min(k, len(points)), unit)
    return functions, penalties, len(points) < k
