"""Least squares: decompose once, then remove each fold."""

from __future__ import annotations

import numpy as np

from statcv.engine.shortcuts.batch import Batch, Order
from statcv.models.means import add_losses
from statcv.models.removal import removals
from statcv.protocol.prediction import Prediction

_BLOCK_CELLS = 100_000
_LEAST_RESIDUAL = 1e-6
"""Where a fold holds nearly all the squared error, as with a wild response, subtracting it loses digits."""


def all_folds(order: Order) -> Batch | None:
    learner, splits = order.learner, order.local
    training = order.whole_fit() if learner.family is not None and learner.family.is_linear else None
    if training is None:
        return None
    sample, rows, z = order.sample, training.rows, training.z
    weights = sample.weights_of(rows)
    share, target = weights / weights.sum(), learner.linear_target(rows)
    rotated_coef = (share * target) @ z
    fitted = z @ rotated_coef
    residual = target - fitted
    pull, squares = share * residual, share * residual * residual
    total = squares.sum()

    sure, change, left, rotated_coefs = (
        order.with_all_levels(),
        np.empty(len(splits.held)),
        np.empty(len(splits)),
        [],
    )
    for removal in removals(z, share, splits, len(splits), _BLOCK_CELLS):
        gradients = removal.removed(pull)
        steps = removal.solve(gradients)
        change[removal.entries] = removal.held_out(steps)
        left[removal.folds] = total - removal.total(squares) - np.einsum("ij,ij->i", gradients, steps)
        sure[removal.folds] &= removal.sure
        if order.keep_coefficients:
            rotated_coefs.append(rotated_coef - steps)
    sure &= left > _LEAST_RESIDUAL * total
    order.tick(int(sure.sum()))

    if sample.offset is not None:
        fitted += sample.offset[rows]
    free = order.training_counts() - len(rotated_coef)
    dispersions = (
        (left * weights.sum() / free)[splits.fold_of_held] if "log_score" in order.control.wants else None
    )
    overall = total * weights.sum() / (sample.count(rows) - len(rotated_coef))
    wants, family = order.control.wants, learner.family
    batch = Batch(
        "hat values" if splits.one_row_each else "least-squares update",
        add_losses(
            Prediction((fitted[splits.held] - change)[None]),
            family,
            sample,
            order.splits.held,
            wants,
            lambda: dispersions,
        ),
        sure,
        add_losses(Prediction(fitted[None]), family, sample, rows, wants, lambda: overall),
        np.array([len(rotated_coef)]),
    )
    return order.finished(batch, training, rotated_coefs)
