"""Fold plans to give as ``folds=``, beside those that ``k``, ``repeats`` and ``groups`` describe."""

from statcv.folds.by_time import forward
from statcv.folds.random_splits import holdout, monte_carlo

__all__ = ["forward", "holdout", "monte_carlo"]
