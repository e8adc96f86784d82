"""Many trees as plain arrays, so that a forest or a boosted model predicts and saves without scikit-learn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from statcv.base.arrays import Floats, Positions, blocks
from statcv.protocol.method import Fitted
from statcv.protocol.training import Predictors, Training
from statcv.responses.prediction import Prediction


class Branches(NamedTuple):
    """The nodes of one tree or several. A leaf has -1 for its ``left`` and ``right`` children.

    A row goes left if its value in a node's column is at most the threshold. One that has no value goes to
    the child that ``if_missing`` names. ``values`` has a row for each leaf, in the order of the nodes.
    """

    left: Positions
    right: Positions
    if_missing: Positions
    columns: Positions
    thresholds: Floats
    values: Floats

    @classmethod
    def joined(cls, trees: Sequence[Branches]) -> tuple[Branches, Positions]:
        """Number the nodes of several trees in one sequence, and return the number of each root too."""
        sizes = [len(tree.left) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        left, right, if_missing, columns, thresholds, values = map(np.concatenate, zip(*trees, strict=True))
        is_leaf = left < 0
        shift = np.repeat(roots, sizes)
        left, right, if_missing = (
            np.where(is_leaf, -1, child + shift) for child in (left, right, if_missing)
        )
        columns = np.where(is_leaf, 0, columns)
        return cls(left, right, if_missing, columns, np.where(is_leaf, 0.0, thresholds), values), roots

    def leaves_of(self, x: Floats, roots: Positions) -> Positions:
        """Return the leaf that each row reaches from each root, as its place among the ``values``."""
        nodes = np.tile(roots, len(x))
        row_starts = np.repeat(np.arange(len(x)) * x.shape[1], len(roots))
        moving = np.flatnonzero(self.left[nodes] >= 0)
        while len(moving):
            at = nodes[moving]
            value = x.take(row_starts[moving] + self.columns[at])
            child = np.where(value <= self.thresholds[at], self.left[at], self.right[at])
            child = np.where(np.isnan(value), self.if_missing[at], child)
            nodes[moving] = child
            moving = moving[self.left[child] >= 0]
        return (np.cumsum(self.left < 0) - 1)[nodes].reshape(len(x), len(roots))


def as_given_to_trees(x: Floats, centre: Floats) -> Floats:
    """Round columns to single precision, as scikit-learn's trees do. Centring saves the digits of a date."""
    largest = np.finfo(np.float32).max
    return np.clip(x - centre, -largest, largest).astype(np.float32).astype(float, order="C")


@dataclass(eq=False, kw_only=True)
class EnsembleFit(Fitted):
    """A model whose prediction is ``start`` plus the values of the leaves that a row reaches."""

    branches: Branches
    roots: Positions
    start: Floats
    centre: Floats
    class_count: int
    present: Positions
    """The classes that the training rows have, each with a column of the values."""
    gives_log_odds: bool
    """Whether the sums are the logs of the classes' probabilities, up to a constant."""
    estimator: Any = None

    results_hold_rows = True  # Its estimator is not saved, since only one version of scikit-learn reads it.

    def predict(self, new: Predictors) -> Prediction:
        x = as_given_to_trees(new.matrix(), self.centre)
        sums = np.empty((len(x), len(self.start)))
        for part in blocks(len(x), len(self.roots) // 8):
            sums[part] = self.start + self.branches.values[self.branches.leaves_of(x[part], self.roots)].sum(
                1
            )
        if not self.class_count:
            return Prediction(mean=sums[:, 0])
        if self.gives_log_odds:
            sums = np.exp(sums - sums.max(axis=1, keepdims=True))
        probability = np.zeros((len(x), self.class_count))
        probability[:, self.present] = sums / sums.sum(axis=1, keepdims=True)
        return Prediction(probability=probability)

    def results(self, train: Training) -> object:
        return self.estimator

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "estimator": None}
