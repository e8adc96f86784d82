"""Ask patsy which columns a design has, and how each factor is coded in them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import patsy
from patsy.contrasts import code_contrast_matrix

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import StatcvError, counted
from statcv.data.checks.suspects import MOST_LEVELS
from statcv.formula.functions.values import Levels, Numbers, Value
from statcv.formula.parse.terms import MOST_COLUMNS
from statcv.protocol.training import Term

BYTES_PER_CELL = 40
"""At its peak a run holds up to five copies of the design, and least squares by a shortcut holds two."""
MOST_CELLS = 10_000_000_000 // BYTES_PER_CELL
MOST_ABSORBED = 1_000_000
MOST_CROSSED = 8
"""Factors in one interaction. The time patsy takes to choose a coding grows exponentially with it."""
_OWN_LEVEL_SHARE = 0.75


@dataclass(frozen=True)
class CodedTerm:
    """Columns that are products of ``factors``' columns. Each categorical one has a contrast matrix."""

    term: Term
    factors: tuple[int, ...]
    contrasts: dict[int, Floats]
    start: int
    stop: int


@dataclass(frozen=True)
class Layout:
    """The names of a design's columns, and the coding of each term."""

    names: tuple[str, ...]
    blocks: tuple[CodedTerm, ...]

    @cached_property
    def plain(self) -> tuple[Positions, Positions, tuple[CodedTerm, ...]]:
        """The columns that are each one numeric factor, those factors' positions, and the other terms."""
        columns, positions, others = [], [], []
        for block in self.blocks:
            if len(block.factors) == 1 == block.stop - block.start and not block.contrasts:
                columns.append(block.start)
                positions.append(block.factors[0])
            else:
                others.append(block)
        return np.array(columns, dtype=np.intp), np.array(positions, dtype=np.intp), tuple(others)


class _StandIn:
    """A factor in patsy's protocol with a single row, which is all that choosing a coding needs."""

    origin = None

    def __init__(self, position: int, name: str, row: Any) -> None:
        self.position = position
        self._name = name
        self._row = row

    def name(self) -> str:
        return self._name

    def memorize_passes_needed(self, state: Any, environment: Any) -> int:
        return 0

    def eval(self, state: Any, data: Any) -> Any:
        return self._row


def lay_out(
    terms: Sequence[Term],
    names: Sequence[str],
    values: dict[int, Value],
    seen: dict[int, tuple[Any, ...]],
    one_hot: bool,
) -> Layout:
    """Return the layout of a design. ``seen`` has each categorical factor's training levels.

    ``one_hot`` gives a column per level, and no intercept.
    """
    if not (one_hot or seen) and all(len(cast(Numbers, value).columns) == 1 for value in values.values()):
        ordered = sorted(terms, key=bool)  # with nothing to code, patsy only puts the intercept first
        return Layout(
            tuple(":".join(names[position] for position in term) or "Intercept" for term in ordered),
            tuple(CodedTerm(term, term, {}, place, place + 1) for place, term in enumerate(ordered)),
        )
    stand_ins = {}
    for position, value in values.items():
        if isinstance(value, Levels):
            contrast = None if one_hot else _contrast(names[position], value, seen[position])
            row = patsy.builtins.C(list(seen[position][:1]), contrast, seen[position])
        else:
            row = np.zeros((1, len(value.columns)))
        stand_ins[position] = _StandIn(position, names[position], row)
    patsy_terms = [patsy.Term([stand_ins[position] for position in term]) for term in terms]
    lists = [[term] for term in patsy_terms if term.factors] if one_hot else [patsy_terms]
    designs = patsy.design_matrix_builders(lists, lambda: iter([{}]), patsy.EvalEnvironment([]))
    blocks = []
    start = 0
    for term, subterms in (item for design in designs for item in design.term_codings.items()):
        for subterm in subterms:
            contrasts = {factor.position: coded.matrix for factor, coded in subterm.contrast_matrices.items()}
            factors = tuple(factor.position for factor in subterm.factors)
            whole = tuple(factor.position for factor in term.factors)
            blocks.append(CodedTerm(whole, factors, contrasts, start, start + subterm.num_columns))
            start += subterm.num_columns
    return Layout(tuple(name for design in designs for name in design.column_names), tuple(blocks))


def _contrast(name: str, value: Levels, seen: tuple[Any, ...]) -> Any:
    """The user's contrast, or the nearest one that suits the levels in the training rows."""
    if value.contrast is None:
        return None
    if len(seen) > 1 and _coded(value.contrast, seen) is not None:
        return value.contrast
    whole = _declared_contrast(name, value)
    if hasattr(value.contrast, "code_without_intercept"):
        return None  # its reference level is absent; every full coding spans the same space
    return patsy.ContrastMatrix(
        whole.matrix[[value.declared.index(level) for level in seen]], whole.column_suffixes
    )


def _declared_contrast(name: str, value: Levels) -> Any:
    """The user's contrast on all the declared levels, used or not."""
    coded = _coded(value.contrast, value.declared)
    if coded is None:
        raise StatcvError(
            f"The contrast in {name} does not suit its levels {list(value.declared[:10])}. "
            "Give Treatment(level), Sum, Helmert, Poly, Diff, or a matrix with a row for each level."
        )
    return coded


def check_contrasts(names: Sequence[str], values: dict[int, Value]) -> None:
    """Refuse a contrast that suits neither the levels that occur nor the declared ones."""
    for position, value in values.items():
        if not isinstance(value, Levels) or value.contrast is None:
            continue
        if len(value.levels) > 1 and _coded(value.contrast, value.levels) is None:
            _declared_contrast(names[position], value)


def _coded(contrast: Any, levels: tuple[Any, ...]) -> Any:
    try:
        coded = code_contrast_matrix(False, levels, contrast)
    except (patsy.PatsyError, ValueError, TypeError, LookupError, AttributeError):
        return None
    if len(coded.matrix) == len(levels):
        return coded
    return None


def check_size(
    terms: Sequence[Term], names: Sequence[str], values: dict[int, Value], n: int, absorbed: int | None
) -> None:
    """Refuse a design that is too large, before any of it is built."""
    for position, value in values.items():
        if isinstance(value, Levels):
            _check_levels(names[position], len(value.levels), n, position == absorbed)
    for term in terms:
        if len(term) > MOST_CROSSED:
            _check_crossed([names[position] for position in term if isinstance(values[position], Levels)])
    present = {frozenset(term) for term in terms}

    def width(term: Term, position: int) -> int:
        value = values[position]
        if not isinstance(value, Levels):
            return len(value.columns)
        return len(value.levels) - (frozenset(term) - {position} in present)

    widths = [0 if term == (absorbed,) else math.prod(width(term, p) for p in term) for term in terms]
    total = sum(widths)
    if total > MOST_COLUMNS or total * n > MOST_CELLS:
        largest = max(widths)
        name = ":".join(names[position] for position in terms[widths.index(largest)])
        size = f"{n:,} rows and {total:,} columns"
        if total * n > MOST_CELLS:
            size += f", for which a run could need {total * n * BYTES_PER_CELL / 1e9:,.1f} GB"
        raise StatcvError(
            f"The design would have {size}; the limits are {MOST_COLUMNS:,} columns and "
            f"{MOST_CELLS:,} cells. Its largest term is {name}, with "
            f"{counted(largest, 'column')}. Drop or coarsen terms, or use fewer rows."
        )


def _check_crossed(factors: list[str]) -> None:
    if len(factors) > MOST_CROSSED:
        raise StatcvError(
            f"The term {':'.join(factors)} crosses {len(factors)} factors, and the limit is {MOST_CROSSED}. "
            "Cross fewer, or make one factor of them with interaction()."
        )


def _check_levels(name: str, count: int, n: int, is_absorbed: bool) -> None:
    if count > max(_OWN_LEVEL_SHARE * n, 2):
        raise StatcvError(
            f"{name} has {count:,} levels in {n:,} rows: nearly every row has its own, so it cannot predict "
            f"other rows. If it is an identifier, leave it out (after a dot, write '- {name}'); if it holds "
            "numbers or dates, use them as such."
        )
    if count > (MOST_ABSORBED if is_absorbed else MOST_LEVELS):
        raise StatcvError(
            f"{name} has {count:,} levels, and the limit is {MOST_LEVELS:,}, or {MOST_ABSORBED:,} for the "
            "largest factor of OLS, a GLM or negbin if it is in no interaction. Merge its rare levels, make "
            "it a random term, or leave it out and give it as groups=."
        )
