"""Ridge, lasso and elastic net for more than two classes, with coefficients for every class as in glmnet."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Mask, Positions
from statcv.models.shared.standardised import PenalisedResults, Standardised
from statcv.numerics.likelihoods.multinomial import SymmetricMultinomialLikelihood, softmax
from statcv.numerics.linear.rotation import Searched
from statcv.numerics.solvers.active_set import MeanLoss, SparseProblem
from statcv.protocol.capabilities import FittedPath
from statcv.protocol.method import FitControl
from statcv.protocol.training import Predictors, Training
from statcv.responses.prediction import Prediction

_CERTAIN = 1e-9
"""A class with less chance than this, by coefficients that are not penalised, has been separated."""


class ClassesProblem:
    """A penalised multinomial likelihood. Its first column is the constant, or zeros without an intercept."""

    def __init__(self, train: Training, free: Mask, l1_ratio: float) -> None:
        self.columns = columns = Standardised.of(train, free)
        self.names = train.predictors.columns.names
        self.classes = train.response.classes
        self.present = np.asarray(train.response.present_classes())
        rows = SymmetricMultinomialLikelihood(
            np.searchsorted(self.present, train.response.y), len(self.present)
        )
        self.searched = Searched.of(columns.x, columns.free, l1_ratio)
        x = np.column_stack([np.full(len(columns.x), float(columns.has_intercept)), self.searched.x])
        free = np.append(columns.has_intercept, self.searched.free)
        self.sparse = SparseProblem(MeanLoss(rows, columns.share), x, 0.0, l1_ratio, free)

    def _chances(self, coefficients: Floats) -> Floats:
        return softmax(coefficients @ self.sparse.x.T)

    def pull_and_information(self) -> tuple[float, float]:
        """Return the largest gradient and a class's mean information, under an infinite penalty."""
        start = self.sparse.at_infinity(len(self.present))
        chances = self._chances(start)
        return self.sparse.pull(start), float(np.mean((chances * (1 - chances)) @ self.columns.share))

    def solve(self, alphas: Floats, control: FitControl) -> tuple[ClassesFit, bool, bool]:
        """Return the fit, whether its search converged, and whether what is not penalised is finite."""
        start = self.sparse.at_infinity(len(self.present))
        found, converged = self.sparse.path(alphas, start)
        unpenalised = [start, *found[alphas == 0]]
        is_finite = all(self._chances(each).min() > _CERTAIN for each in unpenalised)
        fit = ClassesFit(
            classes=self.classes,
            present=self.present,
            names=self.names,
            has_intercept=self.columns.has_intercept,
            centre=self.columns.centre,
            intercepts=found[:, :, 0],
            slopes=self.searched.restored(found[:, :, 1:]) / self.columns.spread,
            alphas=alphas,
            l1_ratio=self.sparse.l1_ratio,
            sizes=np.array([self._size(*pair) for pair in zip(found, alphas, strict=True)]),
        )
        return fit, converged, is_finite

    def _size(self, coefficients: Floats, alpha: float) -> float:
        """Return the effective degrees of freedom, as if each class had only its own information.

        To add the same to every class's coefficient of a column changes nothing, so that is not counted.
        """
        free = self.sparse.free
        is_used = (coefficients != 0) | free
        share = 1 - is_used.all(axis=0).sum() / max(is_used.sum(), 1)
        ridge = alpha * (1 - self.sparse.l1_ratio)
        if not ridge:
            return float(share * is_used.sum())
        size = float(free.sum() * len(coefficients))
        for used, chance in zip(is_used & ~free, self._chances(coefficients), strict=True):
            weighted = self.sparse.x[:, used] * np.sqrt(self.columns.share * chance * (1 - chance))[:, None]
            values = np.linalg.eigvalsh(weighted.T @ weighted).clip(0)
            size += (values / (values + ridge)).sum()
        return float(share * size)


@dataclass(eq=False, kw_only=True)
class ClassesFit(FittedPath):
    """A fitted path. ``intercepts`` and ``slopes`` run over the penalties, and then the classes present."""

    classes: tuple[object, ...]
    present: Positions
    names: tuple[str, ...]
    has_intercept: bool
    centre: Floats
    intercepts: Floats
    slopes: Floats
    alphas: Floats
    l1_ratio: float
    sizes: Floats

    legend = "Every class has its own. A positive one raises the chance of that class beside the others."

    def predict_path(self, new: Predictors) -> list[Prediction]:
        x = new.matrix()[:, int(self.has_intercept) :] - self.centre
        predictions = []
        for intercepts, slopes in zip(self.intercepts, self.slopes, strict=True):
            probability = np.zeros((len(x), len(self.classes)))
            probability[:, self.present] = softmax(slopes @ x.T + intercepts[:, None]).T
            predictions.append(Prediction(probability=probability))
        return predictions

    def path_df(self, train: Training) -> Floats:
        return self.sizes

    def coefficients(self) -> pd.Series:
        values = self.slopes[0]
        if self.has_intercept:
            intercepts = self.intercepts[0] - values @ self.centre
            values = np.column_stack([intercepts - intercepts.mean(), values])
        names = [f"{self.classes[code]}: {name}" for code in self.present for name in self.names]
        return pd.Series(values.ravel() + 0.0, names)

    def results(self, train: Training) -> PenalisedResults:
        return PenalisedResults(float(self.alphas[0]), self.l1_ratio, self.coefficients())
