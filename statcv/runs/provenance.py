"""Where a result came from: the software, the data and the call."""

from __future__ import annotations

import platform
from importlib import metadata

from statcv.engine.study import Study
from statcv.results.base import Result
from statcv.results.validation import CVResult
from statcv.runs import fingerprint
from statcv.runs.recipes import write_recipe
from statcv.runs.values import Json

_LIBRARIES = ("statcv", "numpy", "pandas", "scipy", "statsmodels", "patsy", "scikit-learn")


def versions() -> dict[str, str]:
    return {**{name: metadata.version(name) for name in _LIBRARIES}, "python": platform.python_version()}


def provenance(result: Result) -> Json:
    """The ``versions``, ``data`` and ``recipe`` of a live or loaded result."""
    document = result._setting.document
    found = _of_study(result._setting.live("saving")) if document is None else document
    recipe = found["recipe"]
    if isinstance(result, CVResult) and len(recipe["models"]) > 1:
        # One model of a comparison owes its rows and scale to the others, so their recipes stay.
        recipe = {**recipe, "only": result._name}
    return {"versions": found["versions"], "recipe": recipe, "data": found["data"]}


def _of_study(study: Study) -> Json:
    return {"versions": versions(), "recipe": write_recipe(study), "data": fingerprint.of_study(study)}
