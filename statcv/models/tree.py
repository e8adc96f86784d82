"""Regression and classification trees: grown once by scikit-learn, then pruned at every alpha."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from statcv import checks
from statcv.arrays import Floats, Positions
from statcv.errors import StatcvError
from statcv.forecast import Forecast
from statcv.formula.source import Formula
from statcv.models import findings
from statcv.models.formula_model import FormulaModel, MatrixFit, Sample, SampleLearner, refuse_extras
from statcv.models.protocol import NUMBERS, PROBABILITIES, Fit, Job, Learner, Model, PathLearner
from statcv.report.tree import Branch, PrunedTree
from statcv.solvers.pruning import Nodes

_GRID_SIZE = 50
_SMALLEST_TREES = 25


@dataclass(frozen=True, eq=False, repr=False)
class Tree(FormulaModel):
    alpha: float | None = None
    min_split: int = 20
    min_leaf: int = 7

    has_path: ClassVar[bool] = True
    tunable: ClassVar[tuple[str, ...]] = ("alpha", "min_split", "min_leaf")

    def __post_init__(self) -> None:
        if self.alpha is not None:
            checks.real(self.alpha, "The penalty alpha", 0)
        checks.whole(self.min_split, "min_split", 2)
        checks.whole(self.min_leaf, "min_leaf", 1)

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in super().settings().items() if value != getattr(Tree, name)}

    def learner(self, sample: Sample) -> Learner:
        refuse_extras(sample, "A tree")
        if not sample.design.values:
            raise StatcvError(
                "A tree needs at least one predictor. For the null model, use the formula 'y ~ 1'."
            )
        return Cart(sample, self)


class Cart(SampleLearner, PathLearner):
    def __init__(self, sample: Sample, model: Tree) -> None:
        kind = "classification" if sample.response.classes else "regression"
        settings = "".join(f", {name} = {value:g}" for name, value in model.settings().items())
        super().__init__(
            sample, f"{kind} tree{settings}", PROBABILITIES if sample.response.classes else NUMBERS
        )
        self.alphas = np.array([model.alpha or 0.0], dtype=float)
        self.node_sizes = {"min_samples_split": model.min_split, "min_samples_leaf": model.min_leaf}

    def fit(self, train: Positions, job: Job) -> Fit:
        return CartFit(self, train, job.seed)

    def automatic_alphas(self, train: Positions, job: Job) -> Floats:
        """The weakest-link sequence; if it is long, all its smallest trees and a spread of the rest."""
        sequence = CartFit(self, train, job.seed).nodes.sequence()
        if len(sequence) <= _GRID_SIZE:
            return sequence
        spread = (
            np.geomspace(_SMALLEST_TREES, len(sequence) - 1, _GRID_SIZE - _SMALLEST_TREES).round().astype(int)
        )
        return sequence[np.union1d(np.arange(_SMALLEST_TREES), spread)]

    def path_columns(self, sizes: Floats, rows: Positions) -> dict[str, Floats]:
        y = self.response.y[rows]
        root_risk = 1 - np.bincount(y).max() / len(y) if self.response.classes else y.var()
        return {"cp": self.alphas / (root_risk or np.nan), "leaves": sizes.astype(int)}


def _exact_rescaling(values: Floats) -> tuple[Floats, Floats]:
    """A shift and a power of two that bring each column within what 32-bit floats tell apart.

    scikit-learn's trees round to those, and take values within 1e-7 of each other as equal.
    """
    low, width = values.min(axis=0), np.ptp(values, axis=0)
    shift = np.where(np.abs(low) > 100 * width, low, 0.0)
    return shift, np.ldexp(1.0, 10 - np.frexp(width)[1])


class CartFit(MatrixFit):
    def __init__(self, learner: Cart, train: Positions, seed: int) -> None:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        super().__init__(learner.sample, learner.sample.design.learn(train, one_hot=True))
        self.alphas, response = learner.alphas, learner.response
        x, y = self.coding.matrix(train), response.y[train]
        self.shift, self.stretch = _exact_rescaling(x)
        kind = DecisionTreeClassifier if response.classes else DecisionTreeRegressor
        level, stretch = (0, 1) if response.classes else _exact_rescaling(y)
        grown = kind(random_state=seed, **learner.node_sizes).fit(self._rounded(x), (y - level) * stretch)
        self.tree = tree = grown.tree_
        share = tree.n_node_samples / len(train)
        if response.classes:
            present, lacking = findings.present_classes(response, train)
            self.findings = tuple(lacking)
            self.values = np.zeros((tree.node_count, len(response.classes)))
            self.values[:, present] = tree.value[:, 0]
            risk = np.round((1 - self.values.max(axis=1)) * tree.n_node_samples) / len(train)
        else:
            self.values, risk = tree.value[:, 0, 0] / stretch + level, tree.impurity * share / stretch**2
        self.nodes = Nodes(tree.children_left, tree.children_right, risk)

    def _rounded(self, x: Floats) -> Floats:
        limit = np.finfo(np.float32).max
        return np.clip((x - self.shift) * self.stretch, -limit, limit).astype(np.float32)

    def from_matrix(self, x: Floats, offset: Floats | None, rows: Positions) -> Forecast:
        leaves = self.tree.apply(np.ascontiguousarray(self._rounded(x)))
        values = self.values[self.nodes.ends(self.alphas)[:, leaves]]
        return Forecast(probability=values) if self.sample.response.classes else Forecast(mean=values)

    def sizes(self) -> Floats:
        return self.nodes.is_split(self.alphas).sum(axis=1) + 1.0

    def results(self) -> PrunedTree:
        is_split, classes = self.nodes.is_split(self.alphas[:1])[0], self.sample.response.classes
        branches: list[Branch] = []
        waiting = [(0, -1, "all rows")]
        while waiting:
            node, parent, condition = waiting.pop()
            value = self.values[node]
            prediction = f"{classes[value.argmax()]} ({value.max():.0%})" if classes else f"{value:.4g}"
            branches.append(Branch(parent, condition, int(self.tree.n_node_samples[node]), prediction))
            if is_split[node]:
                left, right = self._conditions(node)
                place = len(branches) - 1
                waiting += [(self.nodes.right[node], place, right), (self.nodes.left[node], place, left)]
        return PrunedTree(self.sample.response.name, float(self.alphas[0]), tuple(branches))

    def _conditions(self, node: int) -> tuple[str, str]:
        column = self.tree.feature[node]
        block = next(block for block in self.coding.layout.blocks if block.start <= column < block.stop)
        if len(block.factors) == 1 and block.contrasts:
            name = self.sample.design.factors[block.factors[0]].name
            level = list(self.coding.shares[block.factors[0]])[column - block.start]
            return f"{name} is not {level}", f"{name} is {level}"
        cut = self.tree.threshold[node] / self.stretch[column]
        cut = f"{float(f'{cut:.6g}') + self.shift[column]:.12g}"
        return f"{self.coding.names[column]} <= {cut}", f"{self.coding.names[column]} > {cut}"


def tree(formula: str, alpha: float | None = None, *, min_split: int = 20, min_leaf: int = 7) -> Model:
    """A regression or classification tree with cost-complexity pruning.

    The tree is grown fully, then pruned to minimise ``R + alpha * leaves``, where ``R`` is the
    training MSE or misclassification rate. A factor gets one column a level.

    Parameters
    ----------
    formula : str
        An R-style formula. The response decides the kind of tree.
    alpha : float, optional
        The cost of a leaf. Left out, it is tuned inside each training set.
    min_split, min_leaf : int
        The fewest rows in a node that is split, and in a leaf. The defaults are rpart's.

    Examples
    --------
    >>> import statcv
    >>> result = statcv.cv(statcv.tree("mpg ~ weight", alpha=20), statcv.datasets.load("auto"))
    >>> result.fit(1).leaves
    2
    """
    return Tree("tree", Formula.capture(formula), alpha, min_split, min_leaf)
