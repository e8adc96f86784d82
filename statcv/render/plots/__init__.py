"""Plots from plain arrays. Each takes ``ax=None`` and returns the axes that it drew on."""

from statcv.render.plots.comparison import differences
from statcv.render.plots.estimates import forest, intervals, learning_curve
from statcv.render.plots.forecasts import by_horizon, forecasts
from statcv.render.plots.plan import fold_map, fold_plan
from statcv.render.plots.predictions import calibration, confusion, observed_predicted
from statcv.render.plots.probabilities import decision_curve, lift, roc, thresholds
from statcv.render.plots.profiles import profile
from statcv.render.plots.scores import fold_scores
from statcv.render.plots.survival import survival_curves
from statcv.render.plots.tuning import tuning_curve

__all__ = [
    "by_horizon",
    "calibration",
    "confusion",
    "decision_curve",
    "differences",
    "fold_map",
    "fold_plan",
    "fold_scores",
    "forecasts",
    "forest",
    "intervals",
    "learning_curve",
    "lift",
    "observed_predicted",
    "profile",
    "roc",
    "survival_curves",
    "thresholds",
    "tuning_curve",
]
