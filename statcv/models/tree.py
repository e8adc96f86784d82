"""Regression and classification trees: grown once by scikit-learn, then pruned at every alpha."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from statcv.base import checks
from statcv.base.arrays import Codes, Floats, Positions
from statcv.formula.layout import Block
from statcv.formula.source import Formula
from statcv.models import diagnostics
from statcv.models.formula_model import (
    FormulaModel,
    MatrixFit,
    Sample,
    SampleLearner,
    refuse_extras,
    require_predictors,
)
from statcv.models.protocol import NUMBERS, PROBABILITIES, BoundModel, Fit, FitControl, Model, PathLearner
from statcv.numerics.pruning import Nodes
from statcv.protocol.prediction import Prediction
from statcv.render.tree import Branch, PrunedTree

_GRID_SIZE = 50
_SMALLEST_TREES = 25
_ROWS_PROBED = 200


@dataclass(frozen=True, eq=False, repr=False)
class Tree(FormulaModel):
    alpha: float | None = None
    min_split: int = 20
    min_leaf: int = 7

    has_path: ClassVar[bool] = True
    tunable: ClassVar[tuple[str, ...]] = ("alpha", "min_split", "min_leaf")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alpha is not None:
            checks.real(self.alpha, "The penalty alpha", 0)
        checks.whole(self.min_split, "min_split", 2)
        checks.whole(self.min_leaf, "min_leaf", 1)

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in super().settings().items() if value != getattr(Tree, name)}

    def learner(self, sample: Sample) -> BoundModel:
        refuse_extras(sample, "A tree")
        require_predictors(sample, "A tree")
        return Cart(sample, self)


class Cart(SampleLearner, PathLearner):
    def __init__(self, sample: Sample, model: Tree) -> None:
        kind = "classification" if sample.response.classes else "regression"
        settings = "".join(f", {name} = {value:g}" for name, value in model.settings().items())
        super().__init__(
            sample, f"{kind} tree{settings}", PROBABILITIES if sample.response.classes else NUMBERS
        )
        self.alphas = np.array([model.alpha or 0.0], dtype=float)
        self.breakpoints: Floats | None = None
        self.node_sizes = {"min_samples_split": model.min_split, "min_samples_leaf": model.min_leaf}

    def fit(self, train: Positions, control: FitControl) -> Fit:
        return CartFit(self, train, control.seed)

    def automatic_alphas(self, train: Positions, control: FitControl) -> Floats:
        """An alpha for each tree of the weakest-link sequence, whose ``breakpoints`` are kept for the table.

        At a breakpoint itself about half the folds would keep the split that the final tree loses, and
        flatter it. So, as in rpart, each tree gets the geometric mean of the range that gives it.
        """
        nodes = CartFit(self, train, control.seed).nodes
        sequence = nodes.sequence()
        inside = np.sqrt(sequence[1:]) * np.sqrt(sequence[:-1])
        kept = _thinned(len(sequence))
        self.breakpoints = sequence[kept]
        return np.append(10 * sequence[0] or nodes.risk[0], inside)[kept]

    def path_columns(self, sizes: Floats, rows: Positions) -> dict[str, Floats]:
        y = self.response.y[rows]
        root_risk = 1 - np.bincount(y).max() / len(y) if self.response.classes else y.var()
        alphas = self.alphas if self.breakpoints is None else self.breakpoints
        return {"cp": alphas / (root_risk or np.nan), "leaves": sizes.astype(int)}


def _thinned(count: int) -> Positions:
    """Of a long sequence, all the smallest trees and a spread of the rest."""
    if count <= _GRID_SIZE:
        return np.arange(count)
    spread = np.geomspace(_SMALLEST_TREES, count - 1, _GRID_SIZE - _SMALLEST_TREES).round().astype(int)
    return np.union1d(np.arange(_SMALLEST_TREES), spread)


def _exact_rescaling(values: Floats, power: int) -> tuple[Floats, Floats]:
    """A shift and a power of two that bring each column's range to about ``2 ** power``.

    scikit-learn's trees round to 32-bit floats, and take values within 1e-7 of each other as equal.
    The shift goes by the bulk of a column, so that an outlier cannot blur the other values.
    """
    probed = np.sort(values[:: 1 + len(values) // _ROWS_PROBED], axis=0)
    low, middle, high = (probed[len(probed) * quarter // 4] for quarter in (1, 2, 3))
    width = np.ptp(values, axis=0)
    shift = np.where(np.abs(middle) > 100 * np.where(high > low, high - low, width), middle, 0.0)
    return shift, np.ldexp(1.0, np.minimum(power - np.frexp(width)[1], 1000))


class CartFit(MatrixFit):
    def __init__(self, learner: Cart, train: Positions, seed: int) -> None:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        super().__init__(learner.sample, learner.sample.design.learn(train, one_hot=True))
        self.alphas, response = learner.alphas, learner.response
        x, y = self.coding.matrix(train), response.y[train]
        self.shift, self.stretch = _exact_rescaling(x, 50)
        kind = DecisionTreeClassifier if response.classes else DecisionTreeRegressor
        level, stretch = (0, 1) if response.classes else _exact_rescaling(y, 10)
        grown = kind(random_state=seed, **learner.node_sizes).fit(self._rounded(x), (y - level) * stretch)
        self.tree = tree = grown.tree_
        share = tree.n_node_samples / len(train)
        if response.classes:
            present, lacking = diagnostics.present_classes(response, train)
            self.diagnostics = tuple(lacking)
            self.values = np.zeros((tree.node_count, len(response.classes)))
            self.values[:, present] = tree.value[:, 0]
            risk = np.round((1 - self.values.max(axis=1)) * tree.n_node_samples) / len(train)
        else:
            self.values, risk = tree.value[:, 0, 0] / stretch + level, tree.impurity * share / stretch**2
        self.nodes = Nodes(tree.children_left, tree.children_right, risk)

    def _rounded(self, x: Floats) -> Floats:
        limit = np.finfo(np.float32).max
        return np.clip((x - self.shift) * self.stretch, -limit, limit).astype(np.float32)

    def from_matrix(self, x: Floats, offset: Floats | None, rows: Positions) -> Prediction:
        factors = [block for block in self.coding.layout.blocks if _is_factor(block)]
        values = self._averaged(x, factors, self.nodes.ends(self.alphas))
        return Prediction(probability=values) if self.sample.response.classes else Prediction(mean=values)

    def _averaged(self, x: Floats, factors: list[Block], ends: Codes) -> Floats:
        """A row of an unseen level holds the levels' shares. It gets their predictions, averaged."""
        values = self.values[ends[:, self.tree.apply(np.ascontiguousarray(self._rounded(x)))]]
        waiting = np.ones(len(x), dtype=bool)
        for place, block in enumerate(factors):
            unseen = np.flatnonzero(waiting & (x[:, block.start] % 1 != 0))
            if not unseen.size:
                continue
            rows, shares = x[unseen], x[unseen[0], block.start : block.stop]
            # The levels that no split names all go the same way.
            named = np.isin(np.arange(block.start, block.stop), self.tree.feature)
            cases = [(np.arange(len(shares)) == level, shares[level]) for level in np.flatnonzero(named)]
            values[:, unseen], waiting[unseen] = 0.0, False
            for indicators, share in [*cases, (np.zeros(len(shares)), shares[~named].sum())]:
                rows[:, block.start : block.stop] = indicators
                values[:, unseen] += share * self._averaged(rows, factors[place + 1 :], ends)
        return values

    def sizes(self) -> Floats:
        return self.nodes.is_split(self.alphas).sum(axis=1) + 1.0

    def results(self) -> PrunedTree:
        is_split, classes = self.nodes.is_split(self.alphas[:1])[0], self.sample.response.classes
        branches: list[Branch] = []
        waiting = [(0, -1, "all rows")]
        digits = _digits(self.values)
        while waiting:
            node, parent, condition = waiting.pop()
            value = self.values[node]
            prediction = f"{classes[value.argmax()]}, {value.max():.0%}" if classes else f"{value:.{digits}g}"
            branches.append(Branch(parent, condition, int(self.tree.n_node_samples[node]), prediction))
            if is_split[node]:
                left, right = self._conditions(node)
                place = len(branches) - 1
                waiting += [(self.nodes.right[node], place, right), (self.nodes.left[node], place, left)]
        return PrunedTree(self.sample.response.name, float(self.alphas[0]), tuple(branches))

    def _conditions(self, node: int) -> tuple[str, str]:
        column = self.tree.feature[node]
        block = next(block for block in self.coding.layout.blocks if block.start <= column < block.stop)
        factor = self.sample.design.factors[block.factors[0]]
        if _is_factor(block):
            levels = list(self.coding.shares[block.factors[0]])
            level = levels.pop(column - block.start)
            others = levels[0] if len(levels) == 1 else f"not {level}"
            return f"{factor.name} is {others}", f"{factor.name} is {level}"
        cut = self.tree.threshold[node] / self.stretch[column]
        cut = float(f"{cut:.6g}") + self.shift[column]
        is_plain = len(block.factors) == 1 and factor.bare_column
        is_date = is_plain and self.sample.design.table[factor.code].values.dtype.kind == "M"
        text = _date(cut) if is_date else f"{cut:.12g}"
        return f"{self.coding.names[column]} <= {text}", f"{self.coding.names[column]} > {text}"


def _is_factor(block: Block) -> bool:
    return len(block.factors) == 1 and bool(block.contrasts)


def _digits(means: Floats) -> int:
    """Enough significant digits to tell the nodes' means apart, and to write large ones in full."""
    size = np.abs(means).max() or 1.0
    return int(min(max(4, 4 + np.log10(size / (np.ptp(means) or size)), 1 + np.log10(size)), 12))


def _date(days: float) -> str:
    return f"{pd.Timestamp(round(days * 86_400), unit='s')}".removesuffix(" 00:00:00")


def tree(formula: str, alpha: float | None = None, *, min_split: int = 20, min_leaf: int = 7) -> Model:
    """A regression or classification tree with cost-complexity pruning.

    The tree is grown fully, then pruned to minimise ``R + alpha * leaves``, where ``R`` is the
    training MSE or misclassification rate. A factor gets one column per level.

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
