"""What the penalised models share: their standardised columns, and the form of their results."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Mask
from statcv.protocol.training import Training


@dataclass(frozen=True)
class Standardised:
    """A training set's columns after the intercept, with weighted mean 0 and variance 1.

    Without an intercept they are only scaled. ``share`` holds the rows' weights, which sum to 1.
    """

    x: Floats
    share: Floats
    centre: Floats
    spread: Floats
    has_intercept: bool
    free: Mask
    """The columns that are not penalised."""

    @classmethod
    def of(cls, train: Training, free: Mask, is_centred: bool = False) -> Standardised:
        """Standardise a training set. With ``is_centred`` it is centred even without an intercept."""
        has_intercept = train.predictors.columns.has_intercept
        share = train.weights_or_ones()
        x = train.predictors.matrix()[:, int(has_intercept) :]
        share = share / share.sum()
        centre = share @ x
        x -= centre
        spread = np.sqrt(np.einsum("i,ij,ij->j", share, x, x))
        spread[spread <= 1e-12 * np.abs(centre)] = np.inf  # a constant column is left out
        if not (has_intercept or is_centred):
            x += centre
            centre = np.zeros(len(centre))
        x /= spread
        return cls(x, share, centre, spread, has_intercept, free)


@dataclass(frozen=True)
class PenalisedResults:
    """A fitted ridge, lasso or elastic net. ``params`` are on the scale of the formula's columns."""

    alpha: float
    l1_ratio: float
    params: pd.Series
    baseline: pd.DataFrame | None = None
    """A Cox model's cumulative hazard at each event's time, for a risk score of zero."""

    def __repr__(self) -> str:
        return f"alpha = {self.alpha:g}, l1_ratio = {self.l1_ratio:g}\n{self.params.to_string()}"
