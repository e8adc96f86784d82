"""Imputations, knots, centres and levels learned from the training rows, and the matrices they give."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise, takewhile

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Positions, blocks
from statcv.base.errors import StatcvError, listing
from statcv.base.notes import Diagnostic, Severity
from statcv.data.column import Column
from statcv.data.frame import Frame, Rows, complete_rows
from statcv.folds.counts import MOST_EXPANDED
from statcv.formula.design.imputation import Imputation, check_observed, with_filled
from statcv.formula.design.layout import CodedTerm, Layout, lay_out
from statcv.formula.design.right_side import Design, RightSide
from statcv.formula.functions.expression import Expression, Memory
from statcv.formula.functions.values import Levels, Numbers, Value, evaluate_around_gaps
from statcv.protocol.training import Factor, Groups, Part, Term

_UNSEEN = Diagnostic(
    "{rows} in {folds} had a level that the training rows lack, in {details}. "
    "Such a row gets the average over the training levels, weighted by their frequency.",
    code="unseen_level",
    severity=Severity.MINOR,
)
_NEW_CLUSTER = Diagnostic(
    "{rows} in {folds} had a cluster that the training rows lack, in {details}. Its random effects are "
    "unknown.",
    code="new_cluster",
    severity=Severity.MINOR,
)
_LAYOUTS_KEPT = 12


def _expanded(rows: Positions, frequencies: Floats | None) -> Positions:
    """Repeat each row as often as it occurs, or in proportion, so that knots are the expanded table's."""
    if frequencies is None or (frequencies % 1).any():
        return rows
    return np.repeat(rows, np.ceil(frequencies * min(1, MOST_EXPANDED / frequencies.sum())).astype(int))


def _shares(value: Levels, train: Positions, frequencies: Floats | None) -> dict[object, float]:
    """Return the frequency of each level that the training rows have."""
    counts = np.bincount(value.codes[train] + 1, frequencies)[1:]  # the first counts the gaps
    total = counts.sum()
    return {value.levels[code]: counts[code] / total for code in np.flatnonzero(counts)}


def _filled(design: Design, imputation: Imputation) -> Design:
    table = imputation.filled(design.table)
    data = None if design.data is None else with_filled(design.data, design.table, table)
    return replace(design, table=table, data=data)


@dataclass(frozen=True, eq=False)
class Encoder:
    """What a fit has learned about turning rows into the columns of its design.

    It holds no training rows: ``forms`` has each factor's value on no rows at all.
    """

    right_side: RightSide
    memory: Memory
    forms: dict[int, Value]
    shares: dict[int, dict[object, float]]
    """The frequency of each training level, for each categorical factor."""
    imputation: Imputation | None

    @classmethod
    def learn(
        cls, right_side: RightSide, design: Design, train: Positions, frequencies: Floats | None
    ) -> tuple[Encoder, Design]:
        """Learn from the rows ``train`` alone. Also returns the design with what was learned applied."""
        missing = right_side.missing
        imputation = None
        expanded = train if right_side.is_fixed and not missing.fills else _expanded(train, frequencies)
        for key in sorted(right_side.gaps):
            check_observed(design.table[key], train, "training row")
        if missing.fills:
            imputation = Imputation.learn(
                missing, right_side.optional, design.table, train, frequencies, expanded
            )
            design = _filled(design, imputation)
        memory = Memory(expanded)
        relearned = {
            position: evaluate_around_gaps(right_side.factors[position], design.table, memory)
            for position in right_side.learning
            if position in design.values
        }
        if relearned:
            design = replace(design, values=design.values | relearned)
        shares = {p: _shares(value, train, frequencies) for p, value in design.categorical.items()}
        return cls(right_side, replace(memory, train=None), design.forms, shares, imputation), design

    def with_terms(self, terms: Sequence[Term]) -> Encoder:
        side = self.right_side.with_terms(terms)
        used = side.used
        shares = {position: self.shares[position] for position in used if position in self.shares}
        return replace(self, right_side=side, forms={p: self.forms[p] for p in used}, shares=shares)

    def without_unused_levels(self) -> Encoder:
        """An encoder that codes new rows alike, but knows only the levels of its own terms' training rows.

        The others, such as the unused categories of a column of patients, must not travel with a model.
        """
        forms = dict(self.forms)
        for position, form in self.forms.items():
            if isinstance(form, Levels):
                seen = tuple(self.shares[position])
                declared = seen if form.contrast is None else form.declared  # a contrast's rows follow them
                forms[position] = replace(form, levels=seen, declared=declared)
        return replace(self, right_side=replace(self.right_side, layouts={}), forms=forms)

    def new_columns(self, frame: Frame, where: str = " in the new data") -> dict[str, Column]:
        """Find in new data the columns that the terms need, by key, and those of offsets, by role."""
        side = self.right_side
        if side.fixed_to_rows:
            raise StatcvError(
                f"{listing(side.fixed_to_rows)} cannot be computed for new rows, since it depends on other "
                "rows or on values from outside the data. Make it a column of both data sets."
            )
        needed = (*(side.factors[p] for p in side.used), *side.offsets, *side.zero_offsets)
        keys = {key for each in needed for key in each.columns}
        if self.imputation and self.imputation.imputer is not None:
            keys |= side.optional.keys()  # it also reads the predictors that a selection left out
        columns = {key: frame.column(side.column_names[key], where) for key in sorted(keys)}
        for role, name in side.offset_columns.items():
            if name is None:
                raise StatcvError(
                    f"The {role} was given as values, so new rows have none. Give it as a column name."
                )
            columns[role] = frame.column(name, where)
        return columns

    def required_columns(self, frame: Frame) -> list[Column]:
        """Return the columns of new data in which a row must have a value to be predicted."""
        columns = self.new_columns(frame)
        return [column for key, column in columns.items() if key not in self.right_side.optional]

    def new_design(self, frame: Frame) -> tuple[Design, Positions]:
        """Return the design of the new rows that are complete or may have gaps, and their positions."""
        rows, _ = complete_rows(frame, self.required_columns(frame))
        return self.design_on(rows), rows.kept

    def design_on(self, rows: Rows) -> Design:
        """Return the design of some rows of new data, which lack no value that is required."""
        side = self.right_side
        columns = self.new_columns(rows.frame)
        keys = [key for key in columns if key not in side.offset_columns]
        table = {key: rows.take(columns[key]) for key in keys}
        design = side.design(table, {}, columns, rows)
        design = _filled(design, self.imputation) if self.imputation else design
        values = {
            p: evaluate_around_gaps(side.factors[p], design.table, self.memory, rows, form)
            for p, form in self.forms.items()
        }
        for position, value in values.items():
            if type(value) is not type(self.forms[position]):
                was = "labels" if position in self.shares else "numbers or dates"
                raise StatcvError(
                    f"{side.factors[position].name} held {was} when the model was fitted, but not in the "
                    "new data. Convert the column."
                )
        return replace(design, values=values)

    @cached_property
    def layout(self) -> Layout:
        side = self.right_side
        used = set(chain.from_iterable(side.terms))
        seen = {position: tuple(shares) for position, shares in self.shares.items() if position in used}
        learned = [self.forms[position] for position in side.learning if position in used]
        widths = [len(form.columns) for form in learned if isinstance(form, Numbers)]
        key = (side.terms, *seen.values(), *widths)  # Nothing else differs between training sets.
        layout = side.layouts.get(key)
        if layout is None:
            forms = {position: self.forms[position] for term in side.terms for position in term}
            layout = lay_out(side.terms, side.names, forms, seen, one_hot=side.coding == "indicators")
        if len(side.layouts) < _LAYOUTS_KEPT:
            side.layouts[key] = layout
        return layout

    @property
    def names(self) -> tuple[str, ...]:
        return self.layout.names

    @property
    def has_intercept(self) -> bool:
        return () in self.right_side.terms and self.right_side.coding != "indicators"

    @property
    def terms(self) -> dict[Term, str]:
        names = self.right_side.names
        return {term: ":".join(names[position] for position in term) or "1" for term in self.right_side.terms}

    @property
    def column_terms(self) -> tuple[str, ...]:
        names = self.terms
        found: list[str] = []
        for block in self.layout.blocks:
            name = names[block.term] if block.term else ""
            found += [name] * (block.stop - block.start)
        return tuple(found)

    @property
    def absorbed_count(self) -> int:
        side = self.right_side
        if side.absorbed is not None and side.absorbs:
            return len(self.shares[side.absorbed])
        return 0

    @property
    def absorbed_name(self) -> str:
        assert self.right_side.absorbed is not None
        return self.right_side.names[self.right_side.absorbed]

    @property
    def unabsorbed(self) -> list[Term]:
        return [
            (),
            *(term for term in self.right_side.terms if term not in ((), (self.right_side.absorbed,))),
        ]

    @property
    def absorbed_place(self) -> int:
        """patsy puts the factors that stand alone first, in the formula's order."""
        side = self.right_side
        before = takewhile(lambda term: term != (side.absorbed,), side.terms)
        factors = [term for term in before if len(term) == 1 and term[0] in self.shares]
        return sum(
            b.stop - b.start for b in self.with_terms(self.unabsorbed).layout.blocks if b.term in factors
        )

    def by_term(self) -> dict[Term, list[int]] | None:
        terms = self.right_side.terms
        present = {frozenset(term) for term in terms}
        if any(p in self.shares and frozenset(term) - {p} not in present for term in terms for p in term):
            return None
        columns: dict[Term, list[int]] = {term: [] for term in terms}
        for block in self.layout.blocks:
            columns[block.term] += range(block.start, block.stop)
        return columns

    def factors(self) -> list[Factor]:
        return [
            Factor(self.right_side.factors[p].name, tuple(self.shares[p]), slice(block.start, block.stop))
            for block in self.layout.blocks
            if len(block.factors) == 1 and (p := block.factors[0]) in self.shares
        ]

    def parts(self, role: str) -> list[Part]:
        return [part for part in self.right_side.parts if part.role == role]

    def of_terms(self, written: Sequence[str]) -> list[int]:
        terms = [set(term) for term in map(self.right_side.term_named, written) if term]
        if not terms:
            return []
        return [j for b in self.layout.blocks if set(b.term) in terms for j in range(b.start, b.stop)]

    def dates(self) -> list[int]:
        side = self.right_side
        plain = [block for block in self.layout.blocks if len(block.factors) == 1]
        return [block.start for block in plain if side.factors[block.factors[0]].bare_column in side.dates]


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """Some ``rows`` of a design, as `Predictors`. Training, held-out and new rows all come this way."""

    columns: Encoder
    design: Design
    rows: Positions
    frequencies: Floats | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def offset(self) -> Floats | None:
        if self.design.offset is None:
            return None
        return self.design.offset[self.rows]

    @property
    def zero_offset(self) -> Floats | None:
        if self.design.zero_offset is None:
            return None
        return self.design.zero_offset[self.rows]

    @property
    def index(self) -> pd.Index:
        return self.design.index[self.rows]

    def frame(self) -> pd.DataFrame:
        assert self.design.data is not None
        data = self.design.data.take(self.rows)
        hidden = self.columns.right_side.response_columns
        return data.drop(columns=[name for name in data.columns if str(name) in hidden])

    def at(self, rows: Positions) -> EncodedRows:
        """Other rows of the same design, each counted once."""
        return EncodedRows(self.columns, self.design, rows)

    def with_terms(self, terms: Sequence[Term]) -> EncodedRows:
        return replace(self, columns=self.columns.with_terms(terms))

    def with_columns(self, columns: Floats) -> EncodedRows:
        """The same rows with an intercept and these ``columns``, in place of the formula's own terms.

        Its other parts and its offset stay. A row that occurs twice must have the same values both times.
        """
        by_factor = np.zeros((columns.shape[1], len(self.design.index)))
        by_factor[:, self.rows] = columns.T
        side = self.columns.right_side
        place = len(side.factors)
        factors = (*side.factors, Expression("column", "", {}, (), {}))
        terms = ((), (place,)) if columns.shape[1] else ((),)
        side = replace(side, factors=factors, terms=terms, absorbed=None, layouts={})
        forms = {**self.columns.forms, place: Numbers(by_factor[:, :0])}
        values = {**self.design.values, place: Numbers(by_factor)}
        encoder = replace(self.columns, right_side=side, forms=forms)
        return replace(self, columns=encoder, design=replace(self.design, values=values))

    def groups(self, part: Part) -> Groups | None:
        if part.group is None or not isinstance(self.design.values[part.group], Levels):
            return None
        return self._groups(part.group)

    def absorbed_levels(self) -> Groups:
        assert self.columns.right_side.absorbed is not None
        return self._groups(self.columns.right_side.absorbed)

    def with_all_columns(self) -> EncodedRows:
        side = replace(self.columns.right_side, absorbed=None)
        try:
            side.check_size(self.design.values, len(self.design.index))
        except StatcvError:
            raise StatcvError(
                f"statsmodels' results need a column for each level of {self.columns.absorbed_name}, which "
                "are too many. Use .coefficients and .summary()."
            ) from None
        return replace(self, columns=replace(self.columns, right_side=side))

    def _groups(self, position: int) -> Groups:
        value = self.design.values[position]
        levels = tuple(self.columns.shares[position])
        assert isinstance(value, Levels)
        codes = value.codes[self.rows]
        if value.levels != levels:
            place = {level: code for code, level in enumerate(levels)}
            codes = np.array([place.get(level, -1) for level in value.levels])[codes]
        return Groups(self.columns.right_side.factors[position].name, codes, levels, value.is_ordered)

    def matrix(self) -> Floats:
        """The design matrix with patsy's numbers, filled as many rows at a time as fit in the cache."""
        layout = self.columns.layout
        try:
            matrix = np.empty((len(self), len(layout.names)))
            if self.design.plain is not None:
                self._fill_wide(matrix, layout, *self.design.plain)
                return matrix
            for part in blocks(*matrix.shape):
                matrix[part] = self._filled(layout.blocks, self.rows[part])
            return matrix
        except MemoryError:
            widest = max(layout.blocks, key=lambda block: block.stop - block.start)
            raise StatcvError(
                f"The design, with {len(self):,} rows and {len(layout.names):,} columns, does not fit in "
                f"memory. Its largest term is {self.columns.terms[widest.term]}. Drop or coarsen terms."
            ) from None

    def _fill_wide(self, matrix: Floats, layout: Layout, places: Positions, block: Floats) -> None:
        """Copy the plain columns from their ``block``, as many at a time as follow one another in both."""
        columns, positions, others = layout.plain
        sources = places[positions]
        breaks = np.flatnonzero((np.diff(columns) != 1) | (np.diff(sources) != 1)) + 1
        for first, stop in pairwise([0, *breaks, len(columns)] if len(columns) else []):
            source = slice(sources[first], sources[stop - 1] + 1)
            matrix[:, columns[first] : columns[stop - 1] + 1] = block[self.rows, source]
        for term in others:
            matrix[:, term.start : term.stop] = self._filled([term], self.rows)

    def _filled(self, terms: Sequence[CodedTerm], rows: Positions) -> Floats:
        """Return the columns of some terms that follow one another."""
        first = terms[0].start if terms else 0
        columns = np.empty((terms[-1].stop - first if terms else 0, len(rows)))
        for block in terms:
            target = columns[block.start - first : block.stop - first]
            if not block.factors:
                target[:] = 1.0
            elif len(block.factors) == 1:
                self._coded(block, block.factors[0], rows, target)
            else:
                product = np.ones((1, len(rows)))
                for position in block.factors:  # in patsy's order, the first factor varies fastest
                    part = self._coded(block, position, rows)
                    product = (part[:, None] * product).reshape(-1, len(rows))
                target[:] = product
        return columns.T

    def _coded(self, block: CodedTerm, position: int, rows: Positions, out: Floats | None = None) -> Floats:
        value = self.design.values[position]
        if isinstance(value, Numbers):
            return np.take(value.columns, rows, axis=1, out=out, mode="clip")
        contrast = block.contrasts[position]
        shares = self.columns.shares[position]
        if value.levels != tuple(shares):
            # The mean row of the contrasts gives the mean linear predictor, whatever the coding.
            place = {level: row for row, level in enumerate(shares)}
            average = np.fromiter(shares.values(), float) @ contrast
            contrast = np.vstack([contrast, average])[[place.get(level, -1) for level in value.levels]]
        codes = value.codes[rows]
        coded = np.take(np.ascontiguousarray(contrast.T, dtype=float), codes, axis=1, out=out, mode="clip")
        if self.columns.right_side.optional:
            coded[:, codes < 0] = np.nan
        return coded

    def unseen_levels(self) -> list[Diagnostic]:
        """A diagnostic for each factor that has levels here which the training rows lack."""
        side = self.columns.right_side
        clusters = side.labels - {part.group for part in self.columns.parts("strata")}
        found = self._unseen([p for p in self.columns.shares if p not in clusters], _UNSEEN)
        if found and side.refuse_unseen:
            raise StatcvError(
                f"The training rows lack level {listing(found[0].items)} of {found[0].subject}. Merge rare "
                "levels, or use unseen='average'."
            )
        return found

    def new_clusters(self) -> list[Diagnostic]:
        """The same for the grouping factors of random terms."""
        groups = {part.group for part in self.columns.parts("random")}
        return self._unseen([p for p in self.columns.shares if p in groups], _NEW_CLUSTER)

    def _unseen(self, positions: list[int], kind: Diagnostic) -> list[Diagnostic]:
        found = []
        for position in positions:
            value = self.design.values[position]
            shares = self.columns.shares[position]
            if not isinstance(value, Levels) or value.levels == tuple(shares):
                continue
            codes = value.codes[self.rows]
            is_new = np.array([level not in shares for level in value.levels])
            hit = np.flatnonzero(is_new[codes] & (codes >= 0))
            if len(hit):
                levels = tuple(repr(value.levels[code]) for code in np.unique(codes[hit]))
                name = self.columns.right_side.factors[position].name
                found.append(replace(kind, subject=name, items=levels, rows=tuple(hit.tolist())))
        return found
