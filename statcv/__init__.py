"""Cross-validation for R-style formulas: `cv` one model, `compare` several, `tune` a parameter."""

from statcv import folds
from statcv.comparison import compare
from statcv.data import datasets
from statcv.data.files import read
from statcv.errors import FitError, StatcvError, StatcvWarning
from statcv.metrics.custom import Metric
from statcv.models.estimator import estimator
from statcv.models.penalised import elastic_net, lasso, ridge
from statcv.models.protocol import Model
from statcv.models.tree import tree
from statcv.models.unpenalised import glm, logit, mnlogit, negbin, ols, probit
from statcv.report.summary import Summary
from statcv.results.comparison import Comparison
from statcv.results.tuning import TuneResult
from statcv.results.validation import CVResult
from statcv.selection.procedures import best_of, tuned
from statcv.selection.stepwise import stepwise
from statcv.tuning import tune
from statcv.validation import cv

__version__ = "0.1.0"

__all__ = [
    "CVResult",
    "Comparison",
    "FitError",
    "Metric",
    "Model",
    "StatcvError",
    "StatcvWarning",
    "Summary",
    "TuneResult",
    "best_of",
    "compare",
    "cv",
    "datasets",
    "elastic_net",
    "estimator",
    "folds",
    "glm",
    "lasso",
    "logit",
    "mnlogit",
    "negbin",
    "ols",
    "probit",
    "read",
    "ridge",
    "stepwise",
    "tree",
    "tune",
    "tuned",
]
