"""Whatever a user gives as a model or a list of models, as `Model` objects with names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from statcv.base.errors import StatcvError
from statcv.base.notes import doubt
from statcv.engine.options import Options
from statcv.engine.run import Run, prepare
from statcv.models.imported import declares_dependence, from_statsmodels, is_statsmodels, one_frame
from statcv.models.protocol import Model
from statcv.models.unpenalised import bare

MOST_MODELS = 1_000
_DEPENDENCE = doubt(
    "The statsmodels fit has standard errors for dependent rows, but these folds take the rows as "
    "independent. Give groups=, or forward folds."
)


class Intake:
    """Reads models, and remembers what those from statsmodels say of their data."""

    def __init__(self) -> None:
        self.frames: list[pd.DataFrame] = []
        self.has_dependent_rows = False

    def model(self, given: Any) -> Model:
        if isinstance(given, Model):
            self.frames += given.frames
            return given
        if isinstance(given, str):
            return bare(given)
        if is_statsmodels(given):
            model, frame = from_statsmodels(given)
            self.frames.append(frame)
            self.has_dependent_rows |= declares_dependence(given)
            return model
        if isinstance(given, list | tuple | dict):
            raise StatcvError("This takes one model, not several. To rank several, use statcv.compare.")
        if hasattr(given, "get_params"):
            raise StatcvError(
                "A scikit-learn estimator needs a formula. Use statcv.estimator('y ~ x', estimator)."
            )
        raise StatcvError(
            f"A model is a formula, a statcv model or a statsmodels fit, not {type(given).__name__}. "
            "The model comes first, then the data."
        )

    def models(self, given: Any) -> dict[str, Model]:
        if isinstance(given, str | pd.DataFrame) or not isinstance(given, Iterable):
            raise StatcvError(
                "Give a list of models, or a dict of them by name. For one model, use statcv.cv."
            )
        models = [self.model(each) for each in (given.values() if isinstance(given, Mapping) else given)]
        if not 2 <= len(models) <= MOST_MODELS:
            raise StatcvError(
                f"Give from 2 to {MOST_MODELS:,} models, not {len(models):,}. For one, use statcv.cv."
            )
        return dict(
            zip(
                _distinct([*map(str, given)] if isinstance(given, Mapping) else _names(models)),
                models,
                strict=True,
            )
        )

    def run(self, models: Mapping[str, Model], data: Any, options: Mapping[str, Any]) -> Run:
        if data is None and not self.frames:
            raise StatcvError("No data were given. Pass a DataFrame as the second argument.")
        run = prepare(models, one_frame(self.frames) if data is None else data, Options.read(options))
        if self.has_dependent_rows and run.scorer.splits.unit == "row":
            run.notes.append(_DEPENDENCE)
        return run


def _names(models: list[Model]) -> list[str]:
    """Each model's short name, with details where another model shares it."""
    short = [model.name() for model in models]
    counts = Counter(short)
    return [
        name if counts[name] == 1 else model.name(detailed=True)
        for name, model in zip(short, models, strict=True)
    ]


def _distinct(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return distinct
