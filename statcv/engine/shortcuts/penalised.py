"""Gaussian ridge, lasso and elastic net: each fold's path from cross products, less the fold's share."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from statcv.base.arrays import Floats
from statcv.engine.shortcuts.batch import Batch, Order
from statcv.models.means import add_losses
from statcv.models.penalised import ElasticNet
from statcv.numerics import elastic
from statcv.numerics.basis import cross_product
from statcv.protocol.prediction import Prediction

_LEAST_VARIANCE = 1e-4


@dataclass(frozen=True)
class _Solution:
    """``coefficients`` has a row an alpha: the intercept, then the slopes."""

    coefficients: Floats
    root: Floats


def all_folds(order: Order) -> Batch | None:
    learner, splits, rows = order.learner, order.local, order.splits.rows
    applies = isinstance(learner, ElasticNet) and learner.family.is_linear and not order.keep_coefficients
    if not applies or "log_score" in order.control.wants or not order.has_one_design(span_is_enough=False):
        return None
    sample = order.sample
    coding = sample.design.learn(rows)
    if not coding.has_intercept or not 1 < len(coding.names) < splits.train_sizes.min():
        return None
    weights = sample.weights_of(rows)
    offset = np.zeros(len(rows)) if sample.offset is None else sample.offset[rows]
    table: Floats = np.empty((len(rows), len(coding.names) + 1))
    table[:, :-1], table[:, -1] = coding.matrix(rows), sample.response.y[rows] - offset
    centre = weights @ table / weights.sum()
    centre[0] = 0.0
    table -= centre
    total = cross_product(table, weights)
    floor = np.maximum(_LEAST_VARIANCE * np.diag(total) / total[0, 0], (1e-9 * centre) ** 2)[1:]
    whole = _solve(learner, total, floor)
    if whole is None:
        return None

    sure, mean = order.with_all_levels(), np.zeros((len(learner.alphas), len(splits.held)))
    for fold in np.flatnonzero(sure).tolist():
        excluded = splits.excluded(fold)
        solution = _solve(learner, total - cross_product(table[excluded], weights[excluded]), floor)
        sure[fold] = solution is not None
        if solution is not None:
            mean[:, splits.entries(slice(fold, fold + 1))] = (
                solution.coefficients @ table[splits.test(fold), :-1].T
            )
            order.tick(1)
    base = offset + centre[-1]
    mean += base[splits.held]
    fitted = whole.coefficients @ table[:, :-1].T
    fitted += base
    family, wants = learner.family, order.control.wants
    return Batch(
        "cross-product update",
        add_losses(Prediction(mean), family, sample, order.splits.held, wants, lambda: 1.0),
        sure,
        add_losses(Prediction(fitted), family, sample, rows, wants, lambda: 1.0),
        1 + elastic.hat_trace(whole.root, whole.coefficients[:, 1:], learner.alphas * (1 - learner.l1_ratio)),
    )


def _solve(learner: ElasticNet, products: Floats, floor: Floats) -> _Solution | None:
    """The path for rows with these cross products of (1, x, y), or None if they are too nearly singular."""
    means = products[0, 1:] / products[0, 0]
    covariance = products[1:, 1:] / products[0, 0] - np.outer(means, means)
    if (np.diag(covariance) <= floor).any():
        return None
    spread = np.sqrt(np.diag(covariance)[:-1])
    square = elastic.as_square(covariance[:-1, :-1] / np.outer(spread, spread), covariance[-1, :-1] / spread)
    if square is None:
        return None
    root, target = square
    slopes, converged = elastic.least_squares_path(root, target, learner.alphas, learner.l1_ratio)
    slopes = slopes / spread
    return _Solution(np.column_stack([means[-1] - slopes @ means[:-1], slopes]), root) if converged else None
