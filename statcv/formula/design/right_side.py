"""A formula's right side, and its values on the rows of a run or of new data."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import StatcvError
from statcv.base.notes import Note, doubt
from statcv.data.column import Column
from statcv.data.frame import Rows
from statcv.formula.checks.columns import check_columns
from statcv.formula.design.layout import Layout, check_contrasts, check_size
from statcv.formula.design.missing import Missing
from statcv.formula.functions.expression import Expression, Memory, TermColumns
from statcv.formula.functions.values import (
    Levels,
    Numbers,
    Value,
    evaluate,
    evaluate_around_gaps,
    on_no_rows,
    shared_value,
)
from statcv.protocol.training import Part, Term

_MANY_ROWS = 20_000
_FEW_ROWS = 1_000
_WIDE = 100
_MOST_LEVELS_CODED = 100
"""The columns of so few levels cost little, and allow shortcuts that are quicker than absorbing them."""


@dataclass(frozen=True, eq=False)
class Design:
    """A right side on some rows. ``values`` has each factor by position, and ``table`` their columns."""

    table: TermColumns
    values: dict[int, Value]
    offset: Floats | None
    index: pd.Index
    data: pd.DataFrame | None
    zero_offset: Floats | None = None

    @cached_property
    def forms(self) -> dict[int, Value]:
        """Each factor's value on no rows, which keeps only its width or its levels."""
        return {position: on_no_rows(value) for position, value in self.values.items()}

    @cached_property
    def categorical(self) -> dict[int, Levels]:
        return {position: value for position, value in self.values.items() if isinstance(value, Levels)}

    @cached_property
    def plain(self) -> tuple[Positions, Floats] | None:
        """In a wide design, each factor's place among those that are one column, and all those as one block.

        The place of any other factor is -1.
        """
        single = {
            p: v.columns for p, v in self.values.items() if isinstance(v, Numbers) and len(v.columns) == 1
        }
        if len(single) < max(_WIDE, len(self.index) / 10):
            return None
        places = np.full(max(self.values) + 1, -1)
        places[list(single)] = np.arange(len(single))
        return places, np.ascontiguousarray(np.concatenate(list(single.values())).T)


@dataclass(frozen=True, eq=False)
class RightSide:
    """A formula's terms and offsets, and how to code them. It holds no rows."""

    terms: tuple[Term, ...]
    factors: tuple[Expression, ...]
    offsets: tuple[Expression, ...]
    keeps_span: frozenset[int]
    fixed_to_rows: tuple[str, ...]
    column_names: dict[str, str]
    """The data's name for the key of each column."""
    dates: frozenset[str]
    offset_columns: dict[str, str | None]
    """The columns given as ``offset=`` and ``exposure=``, or None for one that was given as values."""
    response_columns: tuple[str, ...]
    coding: str
    refuse_unseen: bool
    missing: Missing
    optional: dict[str, str]
    """The kind of each column that may have missing values, by key."""
    gaps: frozenset[str] = frozenset()
    """The keys of the columns that do have some in the rows of the run."""
    layouts: dict[object, Layout] = field(default_factory=dict)
    parts: tuple[Part, ...] = ()
    zero_offsets: tuple[Expression, ...] = ()
    absorbed: int | None = None
    """The position of a factor whose effects the method fits without columns, while it is among the terms."""

    @property
    def absorbs(self) -> bool:
        return (self.absorbed,) in self.terms

    @property
    def names(self) -> list[str]:
        return [factor.name for factor in self.factors]

    @property
    def roles(self) -> frozenset[str]:
        """The roles of its parts, such as ``"smooth"``."""
        return frozenset(part.role for part in self.parts)

    @property
    def used(self) -> list[int]:
        """The positions of the factors that some term or part uses."""
        return sorted({p for each in (*self.terms, *(part.factors for part in self.parts)) for p in each})

    @property
    def labels(self) -> set[int]:
        """The positions of the factors that only label clusters or strata, and so get no columns."""
        return {p.group for p in self.parts if p.role in ("random", "strata") and p.group is not None}

    @cached_property
    def learning(self) -> list[int]:
        """The positions of the factors that depend on the training rows, through knots or filled gaps."""
        filled = self.gaps if self.missing.fills else frozenset()
        return [
            position
            for position, factor in enumerate(self.factors)
            if factor.stateful or not filled.isdisjoint(factor.columns)
        ]

    @cached_property
    def is_fixed(self) -> bool:
        """Whether every training set that has all the levels gives the same columns."""
        return not self.gaps and not any(self.factors[position].stateful for position in self.used)

    @property
    def has_fixed_span(self) -> bool:
        """Whether those columns at least span the same space, which is all an unpenalised fit depends on."""
        return not (self.gaps or self.parts or self.unsteady)

    @property
    def unsteady(self) -> set[int]:
        """The positions of the factors that make the span depend on the training rows, as splines do."""
        if not self.learning:
            return set()
        present = {frozenset(term) for term in self.terms}
        return {
            position
            for term in self.terms
            for position in term
            if self.factors[position].stateful
            and not (position in self.keeps_span and frozenset(term) - {position} in present)
        }

    def with_terms(self, terms: Sequence[Term]) -> RightSide:
        return replace(self, terms=tuple(terms))

    def term_named(self, written: str) -> Term | None:
        """The term that a user means, whatever the spaces, quotes and order of its factors."""
        names = self.names
        shown = {":".join(names[position] for position in term): term for term in self.terms if term}
        alike = (term for name, term in shown.items() if _spelt(name) == _spelt(written))
        return shown.get(written) or next(alike, None)

    def design(
        self, table: TermColumns, values: dict[int, Value], vectors: Mapping[str, Column], rows: Rows
    ) -> Design:
        """Put the factors' ``values`` with the sum of the formula's offsets and of those in ``vectors``."""
        parts = [_offset(offset, table, rows) for offset in self.offsets]
        parts += [read_vector(role, vectors[role], rows) for role in self.offset_columns]
        data = None
        if self.coding == "none":
            data = rows.frame.typed_data(column.name for column in table.values()).take(rows.kept).copy()
        zero = [_offset(offset, table, rows) for offset in self.zero_offsets]
        offset, zero_offset = (np.add.reduce(each) if each else None for each in (parts, zero))
        return Design(table, values, offset, rows.index, data, zero_offset)

    def checked_values(
        self, table: TermColumns, rows: Rows, may_absorb: bool
    ) -> tuple[dict[int, Value], list[Note]]:
        """Evaluate every factor on all the rows of a run, and refuse a design that cannot be built."""
        notes = check_columns([*self.factors, *self.offsets], table, rows)
        self._check_bases(table, rows, may_absorb)
        values = {place: shared_value(factor, table, rows) for place, factor in enumerate(self.factors)}
        self.absorbing(values, may_absorb).check_size(values, rows.n)
        check_contrasts(self.names, values)
        return values, notes + [
            doubt(f"The term {factor.name} is {value.levels[0]} in every row. Check the values it compares.")
            for factor, value in zip(self.factors, values.values(), strict=True)
            if isinstance(value, Levels) and value.levels in ((True,), (False,)) and not factor.bare_column
            if isinstance(value.levels[0], bool)
        ]

    def _check_bases(self, table: TermColumns, rows: Rows, may_absorb: bool) -> None:
        """On many rows, count the columns of splines and the like on a few, before building them on all."""
        if rows.n < _MANY_ROWS or self.is_fixed:
            return
        few = np.linspace(0, rows.n - 1, _FEW_ROWS).astype(int)
        values = {}
        for place, factor in enumerate(self.factors):
            if not factor.stateful:
                values[place] = shared_value(factor, table, rows)
                continue
            try:
                part = {key: table[key].take(few) for key in factor.columns}
                values[place] = evaluate_around_gaps(factor, part, Memory())
            except StatcvError:  # these rows may have too few distinct values; all the rows will decide
                return
        self.absorbing(values, may_absorb).check_size(values, rows.n)

    def absorbing(self, values: dict[int, Value], may_absorb: bool) -> RightSide:
        """Choose the largest factor that is in no interaction and has the usual coding, if it is large.

        Without an intercept only the first factor will do, since patsy gives that one a column per level.
        """
        if not may_absorb:
            return self
        uses = Counter(position for term in self.terms for position in term)
        alone = {t[0]: v for t in self.terms if len(t) == 1 and isinstance(v := values[t[0]], Levels)}
        allowed = list(alone)[: None if () in self.terms else 1]
        sizes = {p: len(alone[p].levels) for p in allowed if uses[p] == 1 and alone[p].contrast is None}
        if max(sizes.values(), default=0) <= _MOST_LEVELS_CODED:
            return self
        return replace(self, absorbed=max(sizes, key=sizes.__getitem__))

    def check_size(self, values: dict[int, Value], n: int) -> None:
        coded = {position: value for position, value in values.items() if position not in self.labels}
        terms = [*self.terms, *(t for part in self.parts for t in part.terms)]
        check_size(terms, self.names, coded, n, self.absorbed)


def _spelt(term: str) -> list[str]:
    return sorted(re.sub(r"[\s`'\"]", "", term).replace("**", "^").split(":"))


def _offset(offset: Expression, table: TermColumns, rows: Rows) -> Floats:
    value = evaluate(offset, table, Memory(), rows)
    if not isinstance(value, Numbers) or len(value.columns) != 1:
        raise StatcvError(f"{offset.name} is not one number per row. Give it a numeric column.")
    return value.columns[0]


def read_vector(role: str, column: Column, rows: Rows) -> Floats:
    """Weights or an offset on the complete rows. An exposure comes back as its log."""
    values = rows.take(column).numbers(role)
    least = {"offset": "", "exposure": " and above zero"}.get(role, " and not negative")
    allowed = np.isfinite(values)
    if role == "exposure":
        allowed &= values > 0
    elif role != "offset":
        allowed &= values >= 0
    if not allowed.all():
        place = rows.name(np.flatnonzero(~allowed))
        error = StatcvError(
            f"{role} must be finite{least}, but {column.name!r} is not in {place}. Correct or drop those "
            "rows."
        )
        raise error.naming(place).in_rows(rows.kept[~allowed], f"the {role} is not finite{least}")
    if role not in ("offset", "exposure") and not values.any():
        raise StatcvError(f"{role} are all zero. Give some rows a positive weight.")
    if role == "exposure":
        return np.log(values)
    return values
