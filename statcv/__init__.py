"""Cross-validation for R-style formulas: `cv` one model, `compare` several, `tune` a parameter."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from statcv import folds
    from statcv.analysis.page import write_report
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
    from statcv.runs.files import load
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
    "load",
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
    "write_report",
]

# Each name is imported on first use, so that `statcv --help` does not wait for pandas.
_MODULES = {"datasets": "data.datasets", "folds": "folds"}
_HOMES = {
    "analysis.page": ("write_report",),
    "comparison": ("compare",),
    "data.files": ("read",),
    "errors": ("FitError", "StatcvError", "StatcvWarning"),
    "metrics.custom": ("Metric",),
    "models.estimator": ("estimator",),
    "models.penalised": ("elastic_net", "lasso", "ridge"),
    "models.protocol": ("Model",),
    "models.tree": ("tree",),
    "models.unpenalised": ("glm", "logit", "mnlogit", "negbin", "ols", "probit"),
    "report.summary": ("Summary",),
    "results.comparison": ("Comparison",),
    "results.tuning": ("TuneResult",),
    "results.validation": ("CVResult",),
    "runs.files": ("load",),
    "selection.procedures": ("best_of", "tuned"),
    "selection.stepwise": ("stepwise",),
    "tuning": ("tune",),
    "validation": ("cv",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return import_module(f"statcv.{_MODULES[name]}")
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(f"statcv.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module 'statcv' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
