"""The deviance that a model would have with other columns, from the expansion of one fit."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from statcv.base.arrays import Floats, Positions
from statcv.numerics.likelihoods.expansion import Expansion

_RIDGE = 1e-9
"""This share of each column's own information is added, so that aliased columns do no harm."""
_LEAST_ROOM = 1e-3


class LocalDeviance:
    """Approximate deviances of sets of blocks of columns. For least squares they follow its sums of squares.

    ``columns_of`` gives a block's columns, which should be centred and scaled. Every set also has a
    constant. A block's cross products are computed when it is first used.
    """

    def __init__(self, expansion: Expansion, columns_of: Callable[..., Floats]) -> None:
        self._expansion = expansion
        self._columns_of = columns_of
        self._constant = np.ones((len(expansion.linear), 1))
        width = expansion.width
        linear = expansion.linear - expansion.linear.mean(axis=0)
        self._pull = expansion.scores.copy()
        for a, b in itertools.product(range(width), repeat=2):
            self._pull[:, [a]] += expansion.weighted(linear[:, [b]], expansion.information[:, a, b])
        self._pool = np.empty((0, len(linear)))
        self._count = 0
        self._places: dict[Hashable, Positions] = {}
        self._products = np.empty((0, 0))
        self._targets = np.empty(0)
        self._constant_places = self._add(self._constant)

    def deviance(self, blocks: Iterable[Hashable]) -> float:
        """Return the least deviance with these blocks, up to a constant."""
        blocks = list(blocks)
        self.prepare(blocks)
        places = np.concatenate([self._constant_places, *(self._places[block] for block in blocks)])
        targets = self._targets[places]
        return -float(targets @ _solve(self._products[places][:, places], targets))

    def prepare(self, blocks: Iterable[Hashable]) -> None:
        """Compute the cross products of several blocks, which is quicker than taking them one by one."""
        new = {block: self._columns_of(block) for block in blocks if block not in self._places}
        if not new:
            return
        places = self._add(np.hstack(list(new.values())))
        ends = np.cumsum([columns.shape[1] * self._expansion.width for columns in new.values()])
        self._places.update(zip(new, np.split(places, ends[:-1]), strict=True))

    def _add(self, columns: Floats) -> Positions:
        """Add columns to the pool, and return the places of their coefficients."""
        expansion = self._expansion
        width = expansion.width
        old = self._count
        count = old + columns.shape[1]
        if count > len(self._pool):
            self._make_room(2 * count)
        self._pool[old:count] = columns.T
        self._count = count
        for a, b in itertools.combinations_with_replacement(range(width), 2):
            product = self._pool[:count] @ expansion.weighted(columns, expansion.information[:, a, b])
            for first, second in ((a, b), (b, a)):
                rows = slice(first, count * width, width)
                added = slice(old * width + second, count * width, width)
                self._products[rows, added] = product
                self._products[added, rows] = product.T
        places = np.arange(old * width, count * width)
        self._targets[places] = (columns.T @ self._pull).ravel()
        return places

    def _make_room(self, count: int) -> None:
        more = count - len(self._pool)
        self._pool = np.vstack([self._pool, np.empty((more, self._pool.shape[1]))])
        self._products = np.pad(self._products, (0, more * self._expansion.width))
        self._targets = np.pad(self._targets, (0, more * self._expansion.width))

    @cached_property
    def _standard_scores(self) -> Floats:
        """The scores, mixed so that they are about uncorrelated, and each has a row's weight as variance."""
        expansion = self._expansion
        shared = expansion.information.sum(axis=0) / max(expansion.weights.sum(), np.finfo(float).tiny)
        values, vectors = np.linalg.eigh(shared)
        return expansion.scores @ (vectors / np.sqrt(np.maximum(values, _RIDGE)))

    def rough_gains(self, present: Sequence[Hashable], blocks: Sequence[Hashable]) -> list[float]:
        """Return a score statistic for adding each block to those that are ``present`` in the fit."""
        expansion = self._expansion
        design = np.hstack([self._constant, *map(self._columns_of, present)])
        weighted = expansion.weighted(design, expansion.weights)
        columns = [self._columns_of(block) for block in blocks]
        together = np.hstack(columns)
        shared = weighted.T @ together
        explained = _solve(weighted.T @ design, shared)
        scores = together.T @ self._standard_scores
        own_weighted = expansion.weighted(together, expansion.weights)
        gains = []
        ends = np.cumsum([0, *(each.shape[1] for each in columns)])
        for start, stop in itertools.pairwise(ends):
            own = slice(start, stop)
            whole = together[:, own].T @ own_weighted[:, own]
            left = whole - shared[:, own].T @ explained[:, own] + 1e-6 * np.diag(np.diag(whole) + _RIDGE)
            gains.append(float(np.sum(scores[own] * np.linalg.solve(left, scores[own]))))
        return gains

    def robust_statistics(self, present: Sequence[Hashable]) -> list[float]:
        """Return Wald's statistic for each block that is ``present`` in the fit, with a jackknife's variance.

        A block that only fits a few odd rows has a small one, however much deviance it saves.
        """
        expansion = self._expansion
        width = expansion.width
        self.prepare(present)
        places = np.concatenate([self._constant_places, *(self._places[block] for block in present)])
        inverse = _solve(self._products[places][:, places], np.eye(len(places)))
        coefficients = inverse @ self._targets[places]
        design = self._pool[places[::width] // width].T
        # To leave a row out moves the coefficients by its score over one less its leverage.
        moves = sum((design * expansion.scores[:, [a]]) @ inverse[a::width] for a in range(width))
        own = _solve((design * expansion.weights[:, None]).T @ design, design.T)
        leverage = expansion.weights * np.einsum("ij,ji->i", design, own)
        moves = moves / np.maximum(1 - leverage, _LEAST_ROOM)[:, None]
        statistics = []
        ends = np.cumsum([width, *(len(self._places[block]) for block in present)])
        for start, stop in itertools.pairwise(ends):
            block = slice(start, stop)
            variance = moves[:, block].T @ moves[:, block]
            statistics.append(
                float(coefficients[block] @ np.linalg.lstsq(variance, coefficients[block], rcond=1e-10)[0])
            )
        return statistics

    def rough_gains_of_products(self, left: Floats, right: Floats) -> Floats:
        """Return a score statistic for the product of each ``left`` column with each ``right`` one."""
        variance = (left**2 * self._expansion.weights[:, None]).T @ right**2
        squares = sum(((left * score[:, None]).T @ right) ** 2 for score in self._standard_scores.T)
        return squares / np.maximum(variance, np.finfo(float).tiny)


def _solve(products: Floats, targets: Floats) -> Floats:
    """Solve normal equations. The matrix of ``products`` is overwritten."""
    diagonal = np.diag(products)
    np.fill_diagonal(products, diagonal + _RIDGE * (diagonal + diagonal.mean() + 1))
    return cho_solve(cho_factor(products, overwrite_a=True, check_finite=False), targets, check_finite=False)
