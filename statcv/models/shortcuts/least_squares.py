"""Least squares: decompose once, then remove each fold."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from statcv.base.arrays import Codes, Floats, Positions
from statcv.models.shared.means import from_mean, needs_dispersion
from statcv.models.shortcuts.full_design import FullDesign, LinearFits
from statcv.models.shortcuts.removal import Removal, removals
from statcv.numerics.families import Family
from statcv.protocol.capabilities import AllFolds, ShortcutResult
from statcv.responses.prediction import Prediction

_BLOCK_CELLS = 100_000
_LEAST_RESIDUAL = 1e-6
"""Where a fold holds nearly all the squared error, as with a wild response, subtracting it loses digits."""


def all_folds(family: Family, request: AllFolds) -> ShortcutResult | None:
    full = FullDesign(request)
    rows = request.rows
    splits = request.splits
    if not full.is_usable:
        return None
    z = full.z
    weights = rows.weights_or_ones()
    target = rows.less_offset()
    share = weights / weights.sum()
    coef = (share * target) @ z
    fitted = z @ coef
    residual = target - fitted
    pull = share * residual
    squares = share * residual * residual
    total = squares.sum()

    constraints = full.constraints(request.without)
    sizes = np.array([len(coef), *(len(coef) - len(each) for each in constraints)])
    change = np.empty((len(sizes), len(splits.held)))
    left = np.empty((len(sizes), len(splits)))
    exact = request.eligible.copy()
    probe = request.probe
    answers = np.empty((len(sizes), len(probe.folds), len(probe.rows)) if probe else (0, 0, 0))
    changes = []
    observations = None
    counts = np.empty(len(splits))
    if needs_dispersion(family, request.control):
        observations = (weights > 0) * (1.0 if rows.frequencies is None else rows.frequencies)
    count = rows.count if observations is None else observations.sum()
    for removal in removals(z, share, splits, len(splits), _BLOCK_CELLS):
        gradients = removal.removed(pull)
        steps = removal.solve(gradients)
        kept = removal.kept(squares, total)
        least = kept - np.einsum("ij,ij->i", gradients, steps)
        fits = [(steps, 0.0), *(_constrained(removal, coef, steps, each) for each in constraints)]
        for place, (step, rise) in enumerate(fits):
            change[place, removal.entries] = removal.held_out(step)
            left[place, removal.folds] = least + rise
        exact[removal.folds] &= removal.sure & (
            least > _LEAST_RESIDUAL * np.maximum(kept, removal.size * total)
        )
        if observations is not None:
            counts[removal.folds] = removal.kept(observations, count)
        if request.keep_fits:
            changes.append(-steps)
        if probe is not None:
            own_folds = slice(*np.searchsorted(probe.folds, [removal.folds.start, removal.folds.stop]))
            answers[:, own_folds] = [-removal.probed(step, probe) for step, _ in fits]
        if request.keep_coefficients:
            full.rotated_coefs.append(coef - steps)
    request.tick(int(exact.sum()))

    if rows.predictors.offset is not None:
        fitted += rows.predictors.offset
    dispersions = None if observations is None else left * weights.sum() / (counts - sizes[:, None])

    def predicted(place: int, mean: Floats, folds: Positions, counts: Codes | int) -> Prediction:
        if dispersions is None:
            return from_mean(family, mean)
        return from_mean(family, mean, dispersions[place, folds].repeat(counts))

    means = np.subtract(fitted[splits.held], change, out=change)
    held_out = [
        predicted(place, mean, np.arange(len(splits)), splits.sizes) for place, mean in enumerate(means)
    ]
    probed = []
    if probe is not None:
        answers += fitted[probe.rows]
        probed = [
            predicted(place, own.ravel(), probe.folds, len(probe.rows)) for place, own in enumerate(answers)
        ]
    training = from_mean(family, fitted, total * weights.sum() / (count - len(coef)))
    name = "hat values" if splits.one_row_each and splits.trains is None else "least-squares update"
    result = ShortcutResult(name, held_out, exact, [training], sizes, probed=probed)
    if request.keep_fits:
        own = None if dispersions is None else dispersions[0]
        result = replace(
            result, fits=LinearFits(family, np.asfortranarray(z), fitted, np.vstack(changes), own)
        )
    return full.finished(result)


def _constrained(removal: Removal, coef: Floats, steps: Floats, constraint: Floats) -> tuple[Floats, Floats]:
    """Each fold's step from ``coef`` to the best fit under the constraint, and its rise in error."""
    solved = np.stack([removal.solve(np.broadcast_to(row, steps.shape)) for row in constraint], axis=2)
    excess = (coef - steps) @ constraint.T
    multipliers = np.linalg.solve(constraint @ solved, excess[:, :, None])
    return steps + (solved @ multipliers)[:, :, 0], np.einsum("ij,ij->i", excess, multipliers[:, :, 0])
