"""Where a result came from: the software, the data and the call."""

from __future__ import annotations

import platform
from importlib import metadata

from statcv.engine.run import Run
from statcv.results.base import Result
from statcv.results.recipes import write_recipe
from statcv.results.validation import CVResult
from statcv.runfile import fingerprint
from statcv.runfile.values import Json

_LIBRARIES = ("statcv", "numpy", "pandas", "scipy", "statsmodels", "patsy", "scikit-learn")


def versions() -> dict[str, str]:
    return {**{name: metadata.version(name) for name in _LIBRARIES}, "python": platform.python_version()}


def provenance(result: Result) -> Json:
    """The ``versions``, ``data`` and ``recipe`` of a live or loaded result."""
    document = result._info.document
    found = _of_run(result._info.live("saving")) if document is None else document
    recipe = found["recipe"]
    if isinstance(result, CVResult) and len(recipe["models"]) > 1:
        # One model of a comparison owes its rows and scale to the others, so their recipes stay.
        recipe = {**recipe, "only": result._name}
    return {"versions": found["versions"], "recipe": recipe, "data": found["data"]}


def _of_run(run: Run) -> Json:
    return {"versions": versions(), "recipe": write_recipe(run), "data": fingerprint.of_run(run)}
