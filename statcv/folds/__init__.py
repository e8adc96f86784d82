"""Fold plans to give as ``folds=``, beside those that ``k``, ``repeats`` and ``groups`` describe."""

from statcv.folds.by_space import spatial
from statcv.folds.by_time import forward
from statcv.folds.random_splits import holdout, monte_carlo
from statcv.folds.resampling import bootstrap

__all__ = ["bootstrap", "forward", "holdout", "monte_carlo", "spatial"]
