"""The random intercepts of an additive model. Each is a ridge on its clusters, as mgcv's ``bs="re"`` is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from statcv.base.arrays import Floats
from statcv.models.structured.random_terms import groups_of
from statcv.protocol.training import Part, Predictors


@dataclass(frozen=True, eq=False)
class Intercepts:
    """The fitted intercepts of one term's clusters."""

    part: Part
    modes: Floats
    ridge: float
    """The penalty on each, per unit of the training rows' weight."""
    variance: float
    uncertainties: Floats
    """The variance of each, given the training rows and the other coefficients."""


def by_size(rows: Predictors) -> list[Part]:
    """Return the random terms. The last has the most clusters, and is the one that needs no columns."""
    return sorted(rows.columns.parts("random"), key=lambda part: len(groups_of(rows, part).levels))


def with_indicators(z: Floats, rows: Predictors, parts: Sequence[Part]) -> Floats:
    """Return a design with a further column for each cluster of these terms."""
    if not parts:
        return z
    found = [groups_of(rows, part) for part in parts]
    return np.hstack([z, *(each.codes[:, None] == np.arange(len(each.levels)) for each in found)])


def effects(terms: Sequence[Intercepts], rows: Predictors) -> tuple[Floats, Floats, Floats]:
    """Return each row's sum of known intercepts, its variance, and the variance of those that are unknown."""
    modes, of_known, of_new = np.zeros((3, len(rows)))
    for term in terms:
        codes = groups_of(rows, term.part).codes
        modes += np.where(codes < 0, 0.0, term.modes[codes])
        of_known += np.where(codes < 0, 0.0, term.uncertainties[codes])
        of_new += np.where(codes < 0, term.variance, 0.0)
    return modes, of_known, of_new
