"""Refuse interactions to which R would give fewer columns than patsy does."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence

from statcv.base.errors import StatcvError, listing

FactorSet = tuple[str, ...]
Effect = frozenset[str]
"""One part of a design's column space: the product of some numeric factors and some factors' contrasts."""
_MOST_CROSSED = 8


def refuse_two_codings(
    terms: Sequence[FactorSet], is_factor: Callable[[str], bool], show: Callable[[str], str]
) -> None:
    """Refuse terms such as ``x:z + x:g``, in which R leaves the first level of ``g`` without a slope."""
    longest = max(map(len, terms), default=0)
    if longest < 2 or longest > _MOST_CROSSED:
        return
    narrower = _narrower_in_r(terms, is_factor)
    if not narrower:
        return
    present = {frozenset(term) for term in terms}
    margins = [
        tuple(code for code in term if code != left) for term in narrower for left in term if is_factor(left)
    ]
    lacking = dict.fromkeys(":".join(map(show, term)) for term in margins if frozenset(term) not in present)
    names = listing(":".join(map(show, term)) for term in narrower)
    raise StatcvError(
        f"R and patsy give {names} different columns: R takes an earlier interaction to hold a term that the "
        f"formula lacks, and leaves out a level. Add + {' + '.join(lacking)}, and the two agree."
    )


def _effects(term: frozenset[str], dummies: Sequence[str]) -> Iterator[Effect]:
    """A factor with a column for every level spans both its contrasts and the constant."""
    for size in range(len(dummies) + 1):
        yield from (term.difference(dropped) for dropped in itertools.combinations(dummies, size))


def _narrower_in_r(terms: Sequence[FactorSet], is_factor: Callable[[str], bool]) -> list[FactorSet]:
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
