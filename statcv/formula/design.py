"""A formula's right side on the rows of a run, and the matrices it gives for one training set."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from statcv.base.arrays import Codes, Floats, Positions, blocks
from statcv.base.errors import StatcvError, listing
from statcv.base.notes import Diagnostic, Note, doubt
from statcv.data.frame import Frame, Rows
from statcv.data.suspects import check_text
from statcv.formula.binding import BoundFormula, Term
from statcv.formula.expression import Expression, Memory, Table
from statcv.formula.layout import Block, Layout, check_contrasts, check_size, lay_out
from statcv.formula.values import Levels, Numbers, Value, evaluate

_UNSEEN = (
    "{rows} in {folds} had a level of {subject} that the training rows lack ({items}). "
    "Such a row gets the average over the training levels, weighted by their frequency."
)
_LAYOUTS_KEPT = 4
_MANY_ROWS, _FEW_ROWS = 20_000, 1_000


class Design:
    """Factors that learn nothing from the data are evaluated once; the others again for each training set."""

    def __init__(self, formula: BoundFormula, rows: Rows, refuse_unseen: bool) -> None:
        self.n, self.terms, self.factors = rows.n, formula.terms, formula.factors
        self.refuse_unseen = refuse_unseen
        self.table = {key: rows.take(column) for key, column in formula.columns.items()}
        self.offsets, self.fixed_to_rows = formula.offsets, formula.fixed_to_rows
        self._keeps_span = formula.keeps_span
        self._layouts: dict[Any, Layout] = {}
        self.notes: list[Note] = []
        for factor in self.factors:
            if factor.bare_column and self.table[factor.code].text:
                self.notes += check_text(self.table[factor.code], rows)
        self._check_bases(rows)
        self.values = {place: self._shared_value(factor, rows) for place, factor in enumerate(self.factors)}
        check_size(self.terms, self.names, self.values, self.n)
        check_contrasts(self.names, self.values)
        self.notes += [
            doubt(f"The term {factor.name} is {value.levels[0]} in every row. Check the values it compares.")
            for factor, value in zip(self.factors, self.values.values(), strict=True)
            if isinstance(value, Levels) and value.levels in ((True,), (False,)) and not factor.bare_column
            if isinstance(value.levels[0], bool)
        ]
        self.offset = _sum_of(self.offsets, self.table, rows)

    def _check_bases(self, rows: Rows) -> None:
        """On many rows, count the columns of splines and the like on a few, before building them on all."""
        if self.n < _MANY_ROWS or not any(factor.stateful for factor in self.factors):
            return
        few, values = np.linspace(0, self.n - 1, _FEW_ROWS).astype(int), {}
        for place, factor in enumerate(self.factors):
            if not factor.stateful:
                values[place] = self._shared_value(factor, rows)
                continue
            try:
                values[place] = evaluate(
                    factor, {k: self.table[k].take(few) for k in factor.columns}, Memory()
                )
            except StatcvError:  # these rows may have too few distinct values; all the rows will decide
                return
        check_size(self.terms, self.names, values, self.n)

    def _shared_value(self, factor: Expression, rows: Rows) -> Value:
        """Models in one run evaluate a common term once."""
        inputs = {**factor.values, **factor.stateful, **{key: self.table[key] for key in factor.columns}}
        key = (factor.code, *sorted((name, id(value)) for name, value in inputs.items()))
        if key not in rows.shared:
            # The inputs are kept so that their ids stay theirs.
            rows.shared[key] = evaluate(factor, self.table, Memory(), rows), inputs
        return rows.shared[key][0]

    @property
    def names(self) -> list[str]:
        return [factor.name for factor in self.factors]

    def term_name(self, term: Term) -> str:
        return ":".join(self.factors[position].name for position in term) or "1"

    @property
    def is_fixed(self) -> bool:
        """Whether every training set that has all the levels gives the same columns."""
        return not any(self.factors[position].stateful for position in self.values)

    @property
    def has_fixed_span(self) -> bool:
        """Whether those columns at least span the same space, which is all an unpenalised fit depends on."""
        present = {frozenset(term) for term in self.terms}
        return all(
            position in self._keeps_span and frozenset(term) - {position} in present
            for term in self.terms
            for position in term
            if self.factors[position].stateful
        )

    @property
    def level_codes(self) -> list[Codes]:
        return [value.codes for value in self.values.values() if isinstance(value, Levels)]

    def with_terms(self, terms: Sequence[Term]) -> Design:
        design = copy.copy(self)
        design.terms, design._layouts = tuple(terms), {}
        design.values = {position: self.values[position] for term in terms for position in term}
        return design

    def learn(self, train: Positions, one_hot: bool = False) -> Coding:
        """Learn knots, centres and levels from the rows ``train`` alone."""
        values, memory = dict(self.values), Memory(train)
        for position in values:
            if self.factors[position].stateful:
                values[position] = evaluate(self.factors[position], self.table, memory)
        counts = {
            position: np.bincount(value.codes[train], minlength=len(value.levels))
            for position, value in values.items()
            if isinstance(value, Levels)
        }
        shares = {
            position: {
                value.levels[level]: counts[position][level] / len(train)
                for level in np.flatnonzero(counts[position])
            }
            for position, value in values.items()
            if isinstance(value, Levels)
        }
        return Coding(self, values, memory, shares, self._layout(values, shares, one_hot))

    def _layout(self, values: dict[int, Value], shares: dict[int, dict[Any, float]], one_hot: bool) -> Layout:
        seen = {position: tuple(levels) for position, levels in shares.items()}
        key = (one_hot, *(len(v.columns) if isinstance(v, Numbers) else seen[p] for p, v in values.items()))
        layout = self._layouts.get(key) or lay_out(self.terms, self.names, values, seen, one_hot)
        if len(self._layouts) < _LAYOUTS_KEPT:
            self._layouts[key] = layout
        return layout

    def new_table(self, frame: Frame) -> Table:
        """The columns that predicting for ``frame`` needs."""
        if self.fixed_to_rows:
            raise StatcvError(
                f"{listing(self.fixed_to_rows)} cannot be computed for new rows, since it depends on other "
                "rows or on values from outside the data. Make it a column of both data sets."
            )
        expressions = (*(self.factors[position] for position in self.values), *self.offsets)
        keys = {key for expression in expressions for key in expression.columns}
        return {key: frame.column(self.table[key].name, " in the new data") for key in sorted(keys)}


def _sum_of(offsets: Sequence[Expression], table: Table, rows: Rows) -> Floats | None:
    total = None
    for offset in offsets:
        value = evaluate(offset, table, Memory(), rows)
        if not isinstance(value, Numbers) or len(value.columns) != 1:
            raise StatcvError(f"{offset.name} is not one number per row. Give it a numeric column.")
        total = value.columns[0] if total is None else total + value.columns[0]
    return total


class Coding:
    """What one training set taught the design. ``shares`` has the frequency of each training level."""

    def __init__(
        self,
        design: Design,
        values: dict[int, Value],
        memory: Memory,
        shares: dict[int, dict[Any, float]],
        layout: Layout,
    ) -> None:
        self.design, self.values, self.memory, self.shares, self.layout = (
            design,
            values,
            memory,
            shares,
            layout,
        )
        self.names = layout.names
        self.has_intercept = bool(layout.blocks) and not layout.blocks[0].term

    def on_new_rows(self, table: Table, rows: Rows) -> tuple[Coding, Floats | None]:
        """The same coding for other data, and the formula's offset there."""
        design = self.design
        values = {p: evaluate(design.factors[p], table, self.memory, rows) for p in self.values}
        for position, value in values.items():
            if type(value) is not type(self.values[position]):
                was = "labels" if position in self.shares else "numbers"
                raise StatcvError(
                    f"{design.factors[position].name} held {was} when the model was fitted, but not in the "
                    "new data. Convert the column."
                )
        return Coding(design, values, self.memory, self.shares, self.layout), _sum_of(
            design.offsets, table, rows
        )

    def matrix(self, rows: Positions) -> Floats:
        """The design matrix of ``rows``: patsy's numbers, filled as many rows at a time as fit the cache."""
        try:
            matrix = np.empty((len(rows), len(self.names)))
            for part in blocks(*matrix.shape):
                matrix[part] = self._filled(rows[part])
            return matrix
        except MemoryError:
            widest = max(self.layout.blocks, key=lambda block: block.stop - block.start)
            raise StatcvError(
                f"The design, with {len(rows):,} rows and {len(self.names):,} columns, does not fit in "
                f"memory. Its largest term is {self.design.term_name(widest.term)}. Drop or coarsen terms."
            ) from None

    def _filled(self, rows: Positions) -> Floats:
        columns = np.empty((len(self.names), len(rows)))
        for block in self.layout.blocks:
            target = columns[block.start : block.stop]
            if not block.factors:
                target[:] = 1.0
            elif len(block.factors) == 1:
                self._columns(block, block.factors[0], rows, target)
            else:
                product = np.ones((1, len(rows)))
                for position in block.factors:  # in patsy's order, the first factor varies fastest
                    part = self._columns(block, position, rows)
                    product = (part[:, None] * product).reshape(-1, len(rows))
                target[:] = product
        return columns.T

    def _columns(self, block: Block, position: int, rows: Positions, out: Floats | None = None) -> Floats:
        value = self.values[position]
        if isinstance(value, Numbers):
            return np.take(value.columns, rows, axis=1, out=out, mode="clip")
        contrast, shares = block.contrasts[position], self.shares[position]
        if value.levels != tuple(shares):
            # The mean row of the contrasts gives the mean linear predictor, whatever the coding.
            place = {level: row for row, level in enumerate(shares)}
            average = np.fromiter(shares.values(), float) @ contrast
            contrast = np.vstack([contrast, average])[[place.get(level, -1) for level in value.levels]]
        return np.take(
            np.ascontiguousarray(contrast.T, dtype=float), value.codes[rows], axis=1, out=out, mode="clip"
        )

    def unseen(self, rows: Positions) -> list[Diagnostic]:
        """Findings on the levels in ``rows`` that the training rows lack."""
        diagnostics = []
        for position, shares in self.shares.items():
            value, name = self.values[position], self.design.factors[position].name
            if not isinstance(value, Levels) or value.levels == tuple(shares):
                continue
            lacking = np.array([level not in shares for level in value.levels])
            hit = rows[lacking[value.codes[rows]]]
            levels = tuple(repr(value.levels[code]) for code in np.unique(value.codes[hit]))
            if levels and self.design.refuse_unseen:
                raise StatcvError(
                    f"The training rows lack level {listing(levels)} of {name}. Merge rare levels, or use "
                    "unseen='average'."
                )
            if levels:
                diagnostics.append(Diagnostic(_UNSEEN, name, levels, tuple(hit.tolist())))
        return diagnostics
