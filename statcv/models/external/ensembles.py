"""Random forests and boosted trees, grown by scikit-learn."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np

from statcv.base import checks, foreign
from statcv.base.arrays import Floats
from statcv.formula.model import formula_model
from statcv.models.external.ensemble_fit import Branches, EnsembleFit, as_given_to_trees
from statcv.protocol.method import FitControl, Method
from statcv.protocol.model import Model
from statcv.protocol.training import Training
from statcv.responses.response import Response

MOST_TREES = 10_000
_MOST_CHOSEN = 1_000
_USUAL_LEAF = 10
_PATIENCE = 15
"""Boosting stops once this many trees in a row have not helped on the rows that it holds back."""
_FEWEST_TO_HOLD_BACK = 50
_FEWEST_OF_A_CLASS = 5
_CELLS_FOR_THREADS = 2_000_000


@dataclass(frozen=True, eq=False)
class Ensemble(Method):
    """A method that adds up many trees."""

    is_regression = False
    responses = frozenset({"numeric", "binary", "multiclass"})
    accepts = frozenset({"weights"})
    coding = "indicators"
    needs_predictors = True
    takes_missing = True

    def settings(self) -> dict[str, object]:
        defaults = {field.name: field.default for field in fields(self)}
        return {name: value for name, value in self.arguments().items() if value != defaults[name]}

    def fit(self, train: Training, control: FitControl) -> EnsembleFit:
        x = train.predictors.matrix()
        centre = np.nanmedian(x, axis=0)
        grow = partial(self._grow, as_given_to_trees(x, centre), train, control.seed)
        estimator, warned = foreign.call(self.title(train.response), control.seed, grow)
        trees, start = self._trees(estimator, train)
        branches, roots = Branches.joined(trees)
        fit = EnsembleFit(
            branches=branches,
            roots=roots,
            start=start,
            centre=centre,
            class_count=len(train.response.classes),
            present=np.asarray(train.response.present_classes(), dtype=int),
            gives_log_odds=isinstance(self, Boosting),
            estimator=estimator,
        )
        fit.diagnostics = warned
        return fit

    @abstractmethod
    def _grow(self, x: Floats, train: Training, seed: int) -> Any:
        """Return the fitted estimator."""

    @abstractmethod
    def _trees(self, estimator: Any, train: Training) -> tuple[list[Branches], Floats]:
        """Return an estimator's trees, and the value to which theirs are added."""


@dataclass(frozen=True, eq=False)
class Forest(Ensemble):
    """The method of a random forest."""

    trees: int = 300
    min_leaf: int = 3
    column_share: float = 1 / 3

    tunable = ("trees", "min_leaf", "column_share")

    def __post_init__(self) -> None:
        checks.whole(self.trees, "trees", 1, MOST_TREES)
        checks.whole(self.min_leaf, "min_leaf", 1)
        checks.real(self.column_share, "column_share", 0.001, 1)

    def title(self, response: Response) -> str:
        return "random forest"

    def _grow(self, x: Floats, train: Training, seed: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        kind = RandomForestClassifier if train.response.classes else RandomForestRegressor
        tried = math.ceil(self.column_share * x.shape[1] - 1e-9)
        estimator = kind(self.trees, min_samples_leaf=self.min_leaf, max_features=tried, random_state=seed)
        return estimator.fit(x, train.response.y, train.weights)

    def _trees(self, estimator: Any, train: Training) -> tuple[list[Branches], Floats]:
        trees = []
        for tree in (each.tree_ for each in estimator.estimators_):
            left = tree.children_left
            right = tree.children_right
            if_missing = np.where(tree.missing_go_to_left, left, right)
            values = tree.value[left < 0, 0] / self.trees
            trees.append(Branches(left, right, if_missing, tree.feature, tree.threshold, values))
        if not train.response.classes:
            return trees, np.zeros(1)
        # One more vote, shared as the classes are, means that no class is ever called impossible.
        counts = np.bincount(train.response.y, train.weights)[estimator.classes_]
        return trees, counts / counts.sum() / self.trees


@dataclass(frozen=True, eq=False)
class Boosting(Ensemble):
    """The method of gradient boosting on histograms. With no number of ``trees``, it chooses one."""

    trees: int | None = None
    learning_rate: float = 0.1
    leaves: int = 16
    min_leaf: int | None = None

    tunable = ("trees", "learning_rate", "leaves", "min_leaf")

    def __post_init__(self) -> None:
        if self.trees is not None:
            checks.whole(self.trees, "trees", 1, MOST_TREES)
        checks.real(self.learning_rate, "learning_rate", 0.0001, 1)
        checks.whole(self.leaves, "leaves", 2)
        if self.min_leaf is not None:
            checks.whole(self.min_leaf, "min_leaf", 1)

    def title(self, response: Response) -> str:
        return "boosted trees"

    def _grow(self, x: Floats, train: Training, seed: int) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
        from threadpoolctl import threadpool_limits

        kind = HistGradientBoostingClassifier if train.response.classes else HistGradientBoostingRegressor
        estimator = kind(
            learning_rate=self.learning_rate,
            max_leaf_nodes=self.leaves,
            min_samples_leaf=self.min_leaf or min(_USUAL_LEAF, max(len(x) // 10, 1)),
            l2_regularization=1.0,
            max_features=0.5,
            random_state=seed,
        )
        weights = train.weights_or_ones()
        weights = weights / weights.mean()  # Their scale would otherwise decide the shrinkage.
        # On a small table, threads spend longer waiting for each other than they save.
        with threadpool_limits(1 if x.size < _CELLS_FOR_THREADS else None, user_api="openmp"):
            trees = self.trees or _best_count(estimator, x, train.response, weights)
            estimator.set_params(max_iter=trees, early_stopping=False)
            return estimator.fit(x, train.response.y, None if train.weights is None else weights)

    def _trees(self, estimator: Any, train: Training) -> tuple[list[Branches], Floats]:
        """Read the trees from two private attributes, since scikit-learn has no public way to show them."""
        width = max(len(train.response.present_classes()), 1)
        first = width - estimator.n_trees_per_iteration_  # Of two classes, only the second has trees.
        trees = []
        for stage in estimator._predictors:
            for place, tree in enumerate(stage, start=first):
                nodes = tree.nodes
                is_leaf = nodes["is_leaf"].astype(bool)
                left = np.where(is_leaf, -1, nodes["left"].astype(int))
                right = np.where(is_leaf, -1, nodes["right"].astype(int))
                if_missing = np.where(nodes["missing_go_to_left"], left, right)
                values = np.zeros((is_leaf.sum(), width))
                values[:, place] = nodes["value"][is_leaf]
                trees.append(
                    Branches(left, right, if_missing, nodes["feature_idx"], nodes["num_threshold"], values)
                )
        return trees, np.concatenate([np.zeros(first), np.ravel(estimator._baseline_prediction)])


def _best_count(estimator: Any, x: Floats, response: Response, weights: Floats) -> int:
    """Return the number of trees that does best on a fifth of the rows, when fitted to the others."""
    y = response.y
    usable = np.ones(len(y), dtype=bool)
    if response.classes:  # The fifth is stratified, so it needs some rows of each class.
        usable = np.bincount(y)[y] >= _FEWEST_OF_A_CLASS
    if usable.sum() < _FEWEST_TO_HOLD_BACK or len(np.unique(y[usable])) < 2:
        return _FEWEST_TO_HOLD_BACK
    estimator.set_params(
        max_iter=_MOST_CHOSEN, early_stopping=True, validation_fraction=0.2, n_iter_no_change=_PATIENCE, tol=0
    )
    estimator.fit(x[usable], y[usable], None if np.ptp(weights) == 0 else weights[usable])
    return max(int(np.argmax(estimator.validation_score_)), 1)


def forest(
    formula: str, trees: int = 300, *, min_leaf: int = 3, column_share: float = 1 / 3, weights: Any = None
) -> Model:
    """A random forest, for numbers or classes: scikit-learn's.

    A factor gets one column per level, and missing predictors need no filling. The trees are kept as plain
    numbers, so a saved forest opens without ``trusted=True``.

    Parameters
    ----------
    formula : str
        An R-style formula. The response decides the kind of forest.
    trees : int
        The number of trees. More are steadier, and slower.
    min_leaf : int
        The fewest rows in a leaf.
    column_share : float
        The share of the columns that each split chooses from.
    weights : str or array, optional
        The rows' weights.

    Examples
    --------
    >>> import statcv
    >>> model = statcv.forest("mpg ~ weight + year", trees=30)
    >>> statcv.cv(model, statcv.datasets.load("auto"), k=3).estimate < 10
    True
    """
    return formula_model("forest", formula, Forest(trees, min_leaf, column_share), weights=weights)


def boosting(
    formula: str,
    trees: int | None = None,
    *,
    learning_rate: float = 0.1,
    leaves: int = 16,
    min_leaf: int | None = None,
    weights: Any = None,
) -> Model:
    """Gradient-boosted trees, for numbers or classes: scikit-learn's histogram boosting.

    It takes factors and missing values, and is saved, as `forest` is.

    Parameters
    ----------
    formula : str
        An R-style formula. The response decides the loss: squared error, or log loss.
    trees : int, optional
        The number of trees. Left out, each training set chooses it on a random fifth of its own rows, and
        then fits that many to all of them.
    learning_rate : float
        How much of each tree is added.
    leaves : int
        The most leaves in a tree.
    min_leaf : int, optional
        The fewest rows in a leaf: by default 10, or a tenth of the rows if that is fewer.
    weights : str or array, optional
        The rows' weights.

    Examples
    --------
    >>> import statcv
    >>> statcv.cv(statcv.boosting("mpg ~ weight + year"), statcv.datasets.load("auto"), k=3).estimate < 10
    True
    """
    return formula_model(
        "boosting", formula, Boosting(trees, learning_rate, leaves, min_leaf), weights=weights
    )
