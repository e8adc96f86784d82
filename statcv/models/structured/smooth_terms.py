"""What ``s(x, k=, bs=, by=, period=)`` and ``te()`` mean, and whether some rows can support them."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError, counted
from statcv.base.notes import Note, Severity
from statcv.numerics.linear.splines import LEAST_SIZE
from statcv.protocol.training import Part, Predictors
from statcv.render.smooths import Axis

_USUAL_SIZE = 10
_USUAL_SIZE_OF_A_SURFACE = 30
_USUAL_SIZE_OF_A_MARGIN = 5
_LEAST_SIZE_OF_A_SURFACE = 4
_MOST_SIZE_OF_A_SURFACE = 500
_MOST_MARGINS = 4
_UNLIKE_SPREADS = 20


class Margin(NamedTuple):
    """The kind of basis for one column, its size, and the ends of its cycle if they were stated."""

    kind: str
    k: int
    period: tuple[float, float] | None

    def span(self, x: Floats) -> tuple[float, float]:
        """Return the middle of the period, or else of some values, and the distance to either end."""
        low, high = self.period or (x.min(), x.max())
        return float(low / 2 + high / 2), float(high / 2 - low / 2) or 1.0

    def points(self, scaled: Floats) -> Floats:
        """Return the distinct values among which the knots are placed, on the scale of -1 to 1."""
        if self.period is None:
            return np.unique(scaled)
        return np.unique(np.append(wrapped(scaled), [-1.0, 1.0]))


def wrapped(scaled: Floats) -> Floats:
    """Move values by whole cycles into the range -1 to 1."""
    return np.where(np.abs(scaled) > 1, (scaled + 1) % 2 - 1, scaled).round(12)


@dataclass(frozen=True, eq=False)
class SmoothTerm:
    """A smooth as the formula has it."""

    part: Part

    @property
    def name(self) -> str:
        return self.part.name

    @property
    def is_tensor(self) -> bool:
        return bool(self.part.options.get("is_tensor"))

    @property
    def is_curve(self) -> bool:
        """Whether it is the ``s()`` of one column."""
        return len(self.part.terms) == 1 and not self.is_tensor

    @cached_property
    def margins(self) -> tuple[Margin, ...]:
        """The checked options for each column. Those of a thin plate surface are all the surface's."""
        options = self.part.options
        count = len(self.part.terms)
        others = sorted(options.keys() - {"k", "bs", "period", "is_tensor"})
        if others:
            raise StatcvError(
                f"A smooth takes k=, bs=, by= and period=, but {self.name} has {others[0]}=. Leave it out."
            )
        if count > (_MOST_MARGINS if self.is_tensor else 2):
            raise StatcvError(
                f"{self.name} smooths {count} columns, but s() takes one or two, and te() up to "
                f"{_MOST_MARGINS}. Use te(), or add several smooths."
            )
        usual = "tp"
        if self.is_tensor:
            usual = "cr"
        elif "period" in options:
            usual = "cc"
        kinds = [self._kind(kind) for kind in self._for_each("bs", usual)]
        if count > 1 and not self.is_tensor and kinds[0] != "tp":
            raise StatcvError(f"{self.name} of two columns is a thin plate. For other bases, use te().")
        period = self._period(kinds)
        sizes = [self._size(k, kind) for k, kind in zip(self._for_each("k", -1), kinds, strict=True)]
        return tuple(
            Margin(kind, k, period if kind == "cc" else None) for kind, k in zip(kinds, sizes, strict=True)
        )

    def _for_each(self, option: str, usual: object) -> list[Any]:
        given = np.ravel(np.array(self.part.options.get(option, usual), dtype=object)).tolist()
        if len(given) == 1:
            return given * len(self.part.terms)
        if not self.is_tensor or len(given) != len(self.part.terms):
            each = ", or one for each column" if self.is_tensor else ""
            raise StatcvError(f"{option} in {self.name} must be one value{each}.")
        return given

    def _kind(self, kind: object) -> str:
        if isinstance(kind, str) and kind in LEAST_SIZE:
            return kind
        instead = " For a random effect, write (1 | g)." if str(kind) == "re" else ""
        raise StatcvError(
            f"bs in {self.name} must be 'tp' (thin plate), 'cr' (cubic regression) or 'cc' (cyclic).{instead}"
        )

    def _size(self, k: object, kind: str) -> int:
        least = LEAST_SIZE[kind]
        usual = _USUAL_SIZE_OF_A_MARGIN if self.is_tensor else _USUAL_SIZE
        size = float(k) if isinstance(k, numbers.Real) else 0.0
        if not (self.is_tensor or self.is_curve):
            least, usual = _LEAST_SIZE_OF_A_SURFACE, _USUAL_SIZE_OF_A_SURFACE
            if size > _MOST_SIZE_OF_A_SURFACE:
                raise StatcvError(f"k in {self.name} may be at most {_MOST_SIZE_OF_A_SURFACE}. Or use te().")
        if size == -1:  # mgcv's way to ask for the default
            return usual
        if not (size.is_integer() and size >= least):
            raise StatcvError(f"k in {self.name} must be a whole number of at least {least}.")
        return int(size)

    def _period(self, kinds: list[str]) -> tuple[float, float] | None:
        if "period" not in self.part.options:
            return None
        if kinds.count("cc") != 1:
            raise StatcvError(f"period= in {self.name} needs bs='cc' for exactly one of its columns.")
        ends = np.ravel(np.array(self.part.options["period"], dtype=object)).tolist()
        ends = [0, *ends] if len(ends) == 1 else ends
        is_pair = len(ends) == 2 and all(isinstance(end, numbers.Real) and math.isfinite(end) for end in ends)
        if not (is_pair and ends[0] < ends[1]):
            raise StatcvError(
                f"period in {self.name} must be the start and the end of the cycle, as in period=(0, 365)."
            )
        return float(ends[0]), float(ends[1])

    def x(self, rows: Predictors) -> Floats:
        """Return the values that are smoothed, with a column for each variable."""
        return np.column_stack([_numbers(rows, term, self.name) for term in self.part.terms])

    def axes(self, rows: Predictors) -> list[Axis]:
        """Describe the columns that are smoothed, each with its period or its range in these rows."""
        found = []
        for term, margin, x in zip(self.part.terms, self.margins, self.x(rows).T, strict=True):
            own = rows.with_terms([term]).columns
            low, high = margin.period or (float(x.min()), float(x.max()))
            found.append(Axis(own.terms[term], low, high, bool(own.dates())))
        return found

    def checked_width(self, rows: Predictors) -> int:
        """Return the number of its coefficients, or refuse it if these rows cannot support it."""
        margins = self.margins
        for term in self.part.terms:
            own = rows.with_terms([term]).columns
            if own.factors():
                raise StatcvError(
                    f"{self.name} needs numbers or dates, but {own.terms[term]} holds labels. Use it as a "
                    f"plain term, or as by={own.terms[term]} in a smooth of another column."
                )
        x = self.x(rows)
        names = [axis.name for axis in self.axes(rows)]
        if self.is_curve or self.is_tensor:
            for margin, column, name in zip(margins, x.T, names, strict=True):
                middle, half_range = margin.span(column)
                distinct = len(margin.points((column - middle) / half_range))
                self._check_distinct(distinct, margin.k, LEAST_SIZE[margin.kind], name, name)
            size = math.prod(margin.k - (margin.kind == "cc") for margin in margins)
        else:
            size = margins[0].k
            distinct = len(np.unique(x, axis=0))
            self._check_distinct(distinct, size, _LEAST_SIZE_OF_A_SURFACE, f"({', '.join(names)})", "each")
        groups = rows.groups(self.part)
        copies = 1 if groups is None else len(groups.levels) - groups.is_ordered
        return copies * (size - self.is_centred(rows))

    def _check_distinct(self, distinct: int, k: int, least: int, columns: str, plain: str) -> None:
        if distinct < k:
            smaller = f"Give k={distinct} or less, or use" if distinct >= least else "Use"
            raise StatcvError(
                f"{self.name} has {k:,} basis functions, but {columns} has only "
                f"{counted(distinct, 'distinct value')}. {smaller} {plain} as a plain term."
            )

    def on_units(self, rows: Predictors) -> list[Note]:
        """Say if a thin plate surface, which is as smooth in every direction, seems to mix two units."""
        if self.is_curve or self.is_tensor:
            return []
        spreads = self.x(rows).std(axis=0)
        if spreads.max() <= _UNLIKE_SPREADS * spreads.min():
            return []
        text = (
            f"{self.name} takes its columns to be in the same units, but their spreads differ greatly, so it "
            "can hardly bend along one of them. For other units, use te()."
        )
        return [Note(text, Severity.CAUTION, code="unlike_units")]

    def multiplier(self, rows: Predictors) -> Floats | None:
        """Return the values of a ``by`` that holds numbers."""
        if self.part.group is None or rows.groups(self.part) is not None:
            return None
        return _numbers(rows, (self.part.group,), f"by= in {self.name}")

    def is_centred(self, rows: Predictors) -> bool:
        """Say whether it sums to zero. As in mgcv, it does unless it multiplies a number that varies."""
        multiplier = self.multiplier(rows)
        return multiplier is None or not np.ptp(multiplier)


def _numbers(rows: Predictors, term: tuple[int, ...], place: str) -> Floats:
    matrix = rows.with_terms([term]).matrix()
    if matrix.shape[1] != 1:
        raise StatcvError(
            f"{place} needs one number per row, not {matrix.shape[1]}. Give it a single column."
        )
    return matrix[:, 0]
