"""Least squares: decompose once, then remove each fold."""

from __future__ import annotations

import numpy as np

from statcv.base.arrays import Floats, Positions
from statcv.models.means import from_mean, needs_dispersion
from statcv.models.shortcuts.full_design import FullDesign
from statcv.models.shortcuts.removal import removals
from statcv.numerics.families import Family
from statcv.protocol.capabilities import AllFolds, ShortcutResult
from statcv.protocol.prediction import Prediction

_BLOCK_CELLS = 100_000
_LEAST_RESIDUAL = 1e-6
"""Where a fold holds nearly all the squared error, as with a wild response, subtracting it loses digits."""


def all_folds(family: Family, request: AllFolds) -> ShortcutResult | None:
    full, rows, splits = FullDesign(request), request.rows, request.splits
    if not full.is_usable:
        return None
    z, weights, target = full.z, rows.weights_or_ones(), rows.less_offset()
    share = weights / weights.sum()
    coef = (share * target) @ z
    fitted = z @ coef
    residual = target - fitted
    pull, squares = share * residual, share * residual * residual
    total = squares.sum()

    exact, change, left = request.eligible.copy(), np.empty(len(splits.held)), np.empty(len(splits))
    counts, probe, moves = splits.train_sizes.astype(float), request.probe, []
    for removal in removals(z, share, splits, len(splits), _BLOCK_CELLS):
        gradients = removal.removed(pull)
        steps = removal.solve(gradients)
        change[removal.entries] = removal.held_out(steps)
        left[removal.folds] = total - removal.total(squares) - np.einsum("ij,ij->i", gradients, steps)
        exact[removal.folds] &= removal.sure
        if rows.frequencies is not None:
            counts[removal.folds] = rows.count - removal.total(rows.frequencies)
        if probe is not None:
            moves.append(removal.probed(steps, probe))
        if request.keep_coefficients:
            full.rotated_coefs.append(coef - steps)
    exact &= left > _LEAST_RESIDUAL * total
    request.tick(int(exact.sum()))

    if rows.predictors.offset is not None:
        fitted += rows.predictors.offset
    dispersions = None
    if needs_dispersion(family, request.control):
        dispersions = left * weights.sum() / (counts - len(coef))

    def predicted(mean: Floats, folds: Positions) -> Prediction:
        return from_mean(family, mean, 1.0 if dispersions is None else dispersions[folds])

    held_out, probed = predicted(fitted[splits.held] - change, splits.fold_of_held), []
    if probe is not None:
        probed = [
            predicted((fitted[probe.rows] - np.vstack(moves)).ravel(), probe.folds.repeat(len(probe.rows)))
        ]
    training = from_mean(family, fitted, total * weights.sum() / (rows.count - len(coef)))
    name = "hat values" if splits.one_row_each else "least-squares update"
    return full.finished(
        ShortcutResult(name, [held_out], exact, [training], np.array([len(coef)]), probed=probed)
    )
