"""Parameters and tuned models in words."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from statcv.base.errors import without_addresses
from statcv.engine.rescaled import Rescaled
from statcv.formula.source import is_constant
from statcv.models.estimator import Estimator
from statcv.models.formula_model import FormulaModel, SampleLearner
from statcv.models.protocol import BoundModel, Model


def show(value: Any) -> str:
    """A parameter's value on one line, the same in every run."""
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e7 else f"{value:.4g}"
    if isinstance(value, str):
        return value
    if callable(value) and hasattr(value, "__name__"):
        return str(value.__name__)
    text = str(value.tolist() if isinstance(value, np.ndarray) else value)
    return without_addresses(" ".join(text.split()))


def describe(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {show(value)}" for name, value in settings.items())


def outline(model: Model, learner: BoundModel, varied: Collection[str]) -> str:
    """What all candidates share: the formula, the kind of fit, and the settings that are not ``varied``.

    ``learner`` is any one of the candidates.
    """
    learner = learner.inner if isinstance(learner, Rescaled) else learner
    if not isinstance(model, FormulaModel) or not isinstance(learner, SampleLearner):
        return model.name(detailed=True)
    variables = model.formula.variables
    fixed = {name: value for name, value in variables.items() if name not in varied and is_constant(value)}
    text = " ".join(model.formula.text.split()) + (f", where {describe(fixed)}" if fixed else "")
    if isinstance(model, Estimator):
        return f"{text} ({model.spelled_out})"
    parts = learner.description.removeprefix(f"{learner.sample.text} (").removesuffix(")").split(", ")
    return f"{text} ({', '.join(part for part in parts if part.partition(' = ')[0] not in varied)})"
