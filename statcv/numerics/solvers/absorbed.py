"""Least squares and GLMs with an effect for each level of a factor, without that factor's columns.

By the Frisch-Waugh-Lovell theorem, the other coefficients are those of the columns less their levels' means.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from statcv.base.arrays import Codes, Floats, blocks
from statcv.numerics import newton
from statcv.numerics.likelihoods.glm import GlmObjective
from statcv.numerics.likelihoods.negative_binomial import NegativeBinomialLikelihood, family_with
from statcv.numerics.linear.basis import cross_product

_NEAR_THE_BOUND = 1e-9
_LONGEST_STEP = 3.0


class LevelMeans:
    """Weighted means within the levels of a factor, every one of which occurs."""

    def __init__(self, codes: Codes, weights: Floats) -> None:
        from scipy.sparse import csc_array

        self.codes = codes
        self.totals = np.bincount(codes, weights)
        shares = weights / np.where(self.totals > 0, self.totals, 1)[codes]
        self._averaging = csc_array((shares, codes, np.arange(len(codes) + 1)))

    def of(self, values: Floats) -> Floats:
        return np.asarray(self._averaging @ values)

    def remove(self, values: Floats) -> Floats:
        """Subtract the means in place, and return them."""
        means = self.of(values)
        for rows in blocks(len(values), values[:1].size):
            values[rows] -= means[self.codes[rows]]
        return means


@dataclass(frozen=True)
class LevelEffects:
    """A fit whose linear predictor is ``z @ rotated_coef + effects[codes]``, plus any offset."""

    rotated_coef: Floats
    effects: Floats
    converged: bool = True
    has_separated_level: bool = False
    """Whether the effect of some level is infinite."""
    flat_directions: Floats | None = None
    """If some other coefficients are infinite, the directions in which their likelihood is flat."""


def maximise(objective: GlmObjective, codes: Codes, start: LevelEffects | None = None) -> LevelEffects:
    """Maximise a GLM's likelihood with an effect for each level, by Newton's method with step halving.

    The vanishing ridge of `newton` is on orthonormal columns, so it is a penalty on the mean square of the
    linear predictor. That needs no columns, and gives the same fit under separation.
    """
    rows = objective.rows
    z = objective.z
    share = objective.share
    penalty = newton.VANISHING_RIDGE * objective.information if objective.can_separate else 0.0
    levels = LevelMeans(codes, share)

    def value(linear: Floats) -> float:
        return float(share @ (rows.loss(linear + objective.offset) + penalty * linear**2 / 2))

    start = start or LevelEffects(np.zeros(z.shape[1]), _first_effects(objective, levels))
    coef = start.rotated_coef
    effects = start.effects
    linear = z @ coef + effects[codes]
    reached = value(linear)
    if not np.isfinite(reached):
        raise objective.failure()
    for _ in range(newton.MOST_STEPS):
        score, information = rows.score_and_information(linear + objective.offset)
        pull = share * (score - penalty * linear)
        weights = share * (information + penalty)
        weighted = LevelMeans(codes, weights)
        centred = z.copy()
        means = weighted.remove(centred)
        hessian = cross_product(centred, weights)
        step = np.linalg.solve(hessian, pull @ centred)
        shifts = np.bincount(codes, pull) / weighted.totals - means @ step
        level_curvatures = weighted.totals / levels.totals / objective.information
        curvature = newton.curvature(objective, hessian)
        # Along a separating direction, rounding in the gradient is magnified by the flatness.
        noise = 1e-14 / np.minimum(level_curvatures, curvature)
        allowed = objective.unit * np.maximum(newton.TOLERANCE, noise)
        converged = bool((np.abs(shifts) <= allowed).all() and (np.abs(step) <= allowed.max()).all())
        if converged:
            break
        if penalty:  # The total would hide one level's overshoot.
            shifts = np.clip(shifts + means @ step, -_LONGEST_STEP, _LONGEST_STEP) - means @ step
        change = z @ step + shifts[codes]
        for size in 0.5 ** np.arange(50):
            trial = value(linear + size * change)
            if trial <= reached + 1e-13 * (abs(reached) + 1e-3):
                break
        else:
            break
        coef = coef + size * step
        effects = effects + size * shifts
        linear = linear + size * change
        reached = trial
    if not penalty:
        return LevelEffects(coef, effects, converged)
    flat = None
    if curvature <= newton.SEPARATED:
        flat = newton.flat_directions(hessian, objective.information)
    return LevelEffects(coef, effects, converged, bool(level_curvatures.min() <= newton.SEPARATED), flat)


def maximise_with_alpha(
    z: Floats, y: Floats, offset: Floats | None, codes: Codes
) -> tuple[LevelEffects, float]:
    """Fit a negative binomial model with an effect for each level, and its alpha, in turn."""
    counts = NegativeBinomialLikelihood(y)
    alpha = 0.0
    found = None
    for _ in range(newton.MOST_STEPS):
        objective = GlmObjective(family_with(alpha), z, y, None, offset)
        found = maximise(objective, codes, found)
        before = alpha
        alpha = counts.best_alpha(np.exp(z @ found.rotated_coef + found.effects[codes] + objective.offset))
        if abs(alpha - before) <= 1e-9 * (1 + alpha):
            return found, alpha
    assert found is not None
    return replace(found, converged=False), alpha


def _first_effects(objective: GlmObjective, levels: LevelMeans) -> Floats:
    """Start each level at its own mean, drawn a little towards that of all, or near a bound that it is on."""
    family = objective.family
    own = levels.of(objective.y)
    is_at_bound = own <= 0
    if family.name == "binomial":
        is_at_bound |= own >= 1 - 1e-12
    pull = np.where(objective.can_separate & is_at_bound, _NEAR_THE_BOUND, 0.1)
    linear = family.linear(own + pull * (family.mean(objective.null) - own))
    effects = np.where(np.isfinite(linear), linear, objective.null)
    return effects - levels.of(np.broadcast_to(objective.offset, objective.y.shape))
