"""Plots from plain arrays. Each takes ``ax=None`` and returns the axes that it drew on."""

from statcv.render.plots.comparison import differences
from statcv.render.plots.plan import fold_plan
from statcv.render.plots.predictions import confusion, observed_predicted
from statcv.render.plots.probabilities import calibration, roc
from statcv.render.plots.scores import fold_scores
from statcv.render.plots.tuning import tuning_curve

__all__ = [
    "calibration",
    "confusion",
    "differences",
    "fold_plan",
    "fold_scores",
    "observed_predicted",
    "roc",
    "tuning_curve",
]
