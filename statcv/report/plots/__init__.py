"""Plots from plain arrays. Each takes ``ax=None`` and returns the axes that it drew on."""

from statcv.report.plots.comparison import differences
from statcv.report.plots.plan import fold_plan
from statcv.report.plots.predictions import confusion, observed_predicted
from statcv.report.plots.probabilities import calibration, roc
from statcv.report.plots.scores import fold_scores
from statcv.report.plots.tuning import tuning_curve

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
