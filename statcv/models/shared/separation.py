"""Naming the terms that cause separation.

A separated fit has run far along the directions in which its likelihood is flat. The terms that move the
linear predictor most along them are the cause. Terms are named, and not their levels, so no note can
reveal the id of a cluster.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from statcv.base.arrays import Floats
from statcv.base.notes import Diagnostic
from statcv.numerics.linear.basis import Basis

SEPARATION = Diagnostic(
    "Separation in {folds}: some training rows are fitted perfectly by {items}, so some coefficients are "
    "infinite. Predictions there come from just short of that limit and are overconfident. Merge rare "
    "levels or drop terms. A GLM of classes or of counts can also be fitted by statcv.ridge.",
    code="separation",
)
_NOTABLE = 0.2
"""A term is named if it moves the predictor by this share of the most that any term does."""
_BESIDE_THE_INTERCEPT = 0.02
"""If no term moves the predictor by this share of what the intercept does, the intercept is the cause."""
_STILL = 0.1
"""Coefficients that have moved the predictor less than this along the flat directions have not run off."""


def runaway(flat: Floats, parameters: Floats, own: slice = slice(None)) -> Floats:
    """Return, as columns, the directions in which the ``own`` parameters have run off.

    This is the part of the parameters that lies in the ``flat`` directions. Where the rows say nothing at all
    of a coefficient, it has stayed at zero, and the flat directions themselves are returned.
    """
    direction = flat[own] @ (parameters @ flat)
    if np.linalg.norm(direction) > _STILL:
        return direction[:, None]
    return flat[own]


def term_moves(basis: Basis, terms: Sequence[str], directions: Floats) -> dict[str, float]:
    """Return how far each term moves the linear predictor along some directions in the ``basis``.

    ``terms`` has the term of each column, which is empty for the intercept. A move is a root mean square.
    """
    step = reduce(np.matmul, basis.steps)
    coef = step @ directions
    rotated_columns = np.linalg.pinv(step, 0)
    places = defaultdict(list)
    for place, column in enumerate(basis.kept):
        places[terms[column]].append(place)
    return {term: float(np.linalg.norm(rotated_columns[:, own] @ coef[own])) for term, own in places.items()}


def causes(moves: Mapping[str, float]) -> tuple[str, ...]:
    """Return the terms that move the most, largest first, or else the name of another parameter."""
    of_terms = {term: move for term, move in moves.items() if term}
    largest = max(of_terms.values(), default=0.0)
    of_intercept = moves.get("", 0.0)
    if max(largest, of_intercept) < _STILL:
        return ("the dispersion",)
    if largest < _BESIDE_THE_INTERCEPT * of_intercept:
        return ("the intercept",)
    notable = [term for term, move in of_terms.items() if move >= _NOTABLE * largest]
    return tuple(sorted(notable, key=of_terms.__getitem__, reverse=True))
