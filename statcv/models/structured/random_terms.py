"""A formula's random terms, as one training set codes them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from statcv.base.arrays import Codes, Floats
from statcv.base.errors import FitError, StatcvError, counted, listing
from statcv.numerics.linear.basis import Basis, orthonormalise
from statcv.numerics.linear.random_effects import Effects
from statcv.numerics.solvers.mixed import root_of
from statcv.protocol.capabilities import RandomSpan
from statcv.protocol.training import Groups, Part, Predictors, Training

MOST_COLUMNS = 20
"""The effects that one cluster may have."""
MOST_CROSSED = 2_000
MOST_CELLS = 40_000_000
"""The effects outside the largest factor that rows may link together, and those times all the effects."""


@dataclass(frozen=True, eq=False)
class RandomTerm:
    """One random term of a mixed model.

    ``factor`` is its place among the grouping factors. ``basis`` makes its columns orthonormal.
    """

    part: Part
    factor: int
    names: tuple[str, ...]
    basis: Basis

    def in_own_columns(self, rotated: Floats) -> Floats:
        """Restate effects, one row per column, in the formula's columns. An aliased column gets zero."""
        return np.nan_to_num(self.basis.coefficients(rotated))

    def root_from(self, other: RandomTerm, root: Floats) -> Floats:
        """The root of the covariance that another training set's ``root`` means, in this one's basis."""
        if other.names != self.names:
            return np.eye(len(self.basis.kept))
        return root_of(self.basis.rotated(other.in_own_columns(root)))


def groups_of(rows: Predictors, part: Part) -> Groups:
    found = rows.groups(part)
    assert found is not None
    return found


def _by_size(rows: Predictors) -> dict[int | None, tuple[Groups, int]]:
    """Each grouping factor and its number of columns, by its position, those with most effects first."""
    found: dict[int | None, tuple[Groups, int]] = {}
    for part in rows.columns.parts("random"):
        groups, width = found.get(part.group) or (groups_of(rows, part), 0)
        found[part.group] = groups, width + len(rows.with_terms(part.terms).columns.names)
    return dict(sorted(found.items(), key=lambda item: -len(item[1][0].levels) * item[1][1]))


def learn(train: Training) -> tuple[list[RandomTerm], list[Codes], list[tuple[int, Floats]]]:
    """The terms, each grouping factor's codes, and each term's factor and columns."""
    rows = train.predictors
    factors = _by_size(train.predictors)
    terms = []
    columns = []
    for part in rows.columns.parts("random"):
        own = rows.with_terms(part.terms)
        factor = list(factors).index(part.group)
        if len(factors[part.group][0].levels) < 2:
            raise FitError(f"its training rows have only one cluster for {part.name}", "Use more folds.")
        basis, z = orthonormalise(own.matrix(), train.weights, own.columns.has_intercept)
        if not z.shape[1]:
            raise FitError(f"the effects of {part.name} are zero in every training row", "Leave it out.")
        terms.append(RandomTerm(part, factor, own.columns.names, basis))
        columns.append((factor, z))
    return terms, [groups.codes for groups, _ in factors.values()], columns


def coded(terms: Sequence[RandomTerm], rows: Predictors) -> tuple[list[Codes], list[Floats]]:
    """Return, for each grouping factor, each row's cluster (-1 if it is new) and its terms' columns."""
    codes = []
    columns = []
    for factor in sorted({term.factor for term in terms}):
        own = [term for term in terms if term.factor == factor]
        codes.append(groups_of(rows, own[0].part).codes)
        columns.append(np.hstack([t.basis.rotate(rows.with_terms(t.part.terms).matrix()) for t in own]))
    return codes, columns


def spans(train: Training) -> tuple[RandomSpan, ...]:
    _, codes, columns = learn(train)
    return tuple(RandomSpan(codes[factor], z) for factor, z in columns)


def refuse_confounded(train: Training) -> None:
    """Refuse a random term with an effect which the fixed terms can already give to each cluster.

    If they can fit one arbitrary set of the clusters' effects, they can fit any.
    """
    rows = train.predictors
    width = len(rows.columns.names)
    for part in rows.columns.parts("random"):
        groups = groups_of(rows, part)
        if len(groups.levels) > width:
            continue
        own = rows.with_terms(part.terms)
        _, columns = orthonormalise(own.matrix(), train.weights, own.columns.has_intercept)
        arbitrary = np.random.default_rng(0).normal(size=len(groups.levels))[groups.codes, None]
        both = np.hstack([rows.matrix(), arbitrary * columns])
        if (orthonormalise(both, train.weights, rows.columns.has_intercept)[0].aliased >= width).any():
            raise StatcvError(
                f"The fixed terms already give each cluster of {groups.name} an effect of its own, so the "
                f"variance of {part.name} cannot be estimated. Keep the effect as fixed or as random."
            )


def check_clusters(rows: Predictors, has_residual: bool) -> None:
    """Refuse random terms that the rows cannot identify, or that are too large to fit."""
    factors = list(_by_size(rows).values())
    for (name, _, levels, _), width in factors:
        if len(levels) < 2:
            raise StatcvError(
                f"{name} is {levels[0]!r} in every row, and one cluster says nothing of how clusters vary. "
                "Leave out its random term, or use data with more clusters."
            )
        if has_residual and len(levels) == len(rows):
            raise StatcvError(
                f"{name} has a cluster for every row, so its variance cannot be told from the residual "
                "variance. Group by a column that rows share, or leave out its random term."
            )
        if width > MOST_COLUMNS:
            raise StatcvError(
                f"Each cluster of {name} would have {width:,} random effects, and the limit is "
                f"{MOST_COLUMNS}. For a factor f with many levels, write (1 | {name}) + (1 | {name}:f)."
            )
    for part in rows.columns.parts("random") if has_residual else ():
        count = len(groups_of(rows, part).levels) * len(rows.with_terms(part.terms).columns.names)
        if count >= len(rows):
            raise StatcvError(
                f"{part.name} has {count:,} effects for {counted(len(rows), 'row')}, so their variance "
                "cannot be told from the residual's. Give it fewer effects, or uncorrelated ones with ||."
            )
    effects = Effects([groups.codes for groups, _ in factors], [width for _, width in factors])
    linked = max((len(piece.rest) for piece in effects.pieces), default=0)
    if linked > MOST_CROSSED or (effects.pieces and effects.stored > MOST_CELLS):
        raise StatcvError(
            f"The crossed factors {listing(groups.name for groups, _ in factors)} are too large: they link "
            f"{effects.starts[1]:,} effects of the first to {linked:,} of the rest. The limits are "
            f"{MOST_CROSSED:,} for the rest, and {MOST_CELLS:,} for that times all the effects. Merge rare "
            "levels, or leave out a term. Nested factors, as in (1 | a/b), have far higher limits."
        )
