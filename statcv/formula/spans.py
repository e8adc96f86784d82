"""Note where R would fit another model than patsy does for the same terms and operators."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from statcv.base.errors import listing
from statcv.base.notes import Note, doubt

Term = tuple[str, ...]
Effect = frozenset[str]
"""One part of a design's column space: the product of some numeric factors and some factors' contrasts."""
_MOST_CROSSED = 8


@dataclass(frozen=True)
class Terms:
    """A formula's terms as patsy expands them and as R does. The intercept is ``()``."""

    own: Sequence[Term]
    in_r: Sequence[Term]


def compare_with_r(terms: Terms, is_factor: Callable[[str], bool], show: Callable[[str], str]) -> list[Note]:
    """Give a doubt for each difference that changes the space which the design's columns span."""
    own, in_r = ({frozenset(term) for term in each} for each in (terms.own, terms.in_r))
    if any(len(term) > _MOST_CROSSED for term in own | in_r):
        return []

    def span(some: set[frozenset[str]]) -> set[Effect]:
        return {effect for term in some for effect in _effects(term, [*filter(is_factor, term)])}

    def names(some: Sequence[Term]) -> str:
        return listing(":".join(map(show, term)) for term in some)

    notes = []
    constant = frozenset[str]()
    if (constant in own) != (constant in in_r) and constant not in span(own - {constant}):
        here, there = ("keeps", "drop") if constant in own else ("drops", "keep")
        notes.append(
            doubt(
                f"This formula {here} the intercept, as in patsy, where R would {there} it: a 0 or 1 "
                "inside brackets stays there. Write + 1 or - 1 at the end, outside all brackets."
            )
        )
    if own | {constant} != in_r | {constant} and span(own | {constant}) != span(in_r | {constant}):
        theirs = [term for term in terms.in_r if term and frozenset(term) not in own]
        notes.append(
            doubt(
                "Here %in% crosses with each term on its right separately, where R would cross with them all "
                f"at once{f', as {names(theirs)}' if theirs else ''}. Write the terms out with colons."
            )
        )
    if narrower := _narrower_in_r(terms.own, is_factor):
        notes.append(
            doubt(
                f"R would give {names(narrower)} fewer columns, because it takes an earlier interaction to "
                "hold a term that the formula lacks. Here every level gets its own, as in patsy. Add the "
                "lower-order terms, and the two agree."
            )
        )
    return notes


def _effects(term: frozenset[str], dummies: Sequence[str]) -> Iterator[Effect]:
    """A factor with a column for every level spans both its contrasts and the constant."""
    for size in range(len(dummies) + 1):
        yield from (term.difference(dropped) for dropped in itertools.combinations(dummies, size))


def _narrower_in_r(terms: Sequence[Term], is_factor: Callable[[str], bool]) -> list[Term]:
    """R codes a factor by contrasts if the rest of its term lies within an earlier, no larger term."""
    present = {frozenset(term): term for term in sorted(terms, key=len) if term}
    lacking = {term - {code} for term in present if len(term) > 1 for code in term} - present.keys()
    if not lacking or sum(len(term) > 1 for term in present) < 2:
        return []
    within_earlier: set[Effect] = {frozenset()}
    spanned = set(within_earlier)
    for term in present:
        dummies = [code for code in term if term - {code} not in within_earlier and is_factor(code)]
        spanned.update(_effects(term, dummies))
        within_earlier.update(_effects(term, [*term]))
    return [
        written
        for term, written in present.items()
        if len(term) > 1 and not spanned.issuperset(_effects(term, [*filter(is_factor, term)]))
    ]
