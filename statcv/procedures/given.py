"""Whatever a user gives as a model or a list of models, as `Model` objects with names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pandas as pd

from statcv.base.errors import StatcvError
from statcv.engine.options import Options
from statcv.engine.run import Run, prepare
from statcv.models.bare import bare
from statcv.models.from_statsmodels.imported import from_statsmodels, is_statsmodels, one_frame
from statcv.procedures.clusters import check_known_clusters
from statcv.procedures.dependence import with_declared_dependence
from statcv.protocol.model import Model

MOST_MODELS = 1_000


def as_model(given: object) -> Model:
    if isinstance(given, Model):
        return given
    if isinstance(given, str):
        return bare(given)
    if is_statsmodels(given):
        return from_statsmodels(given)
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


def as_models(given: object) -> dict[str, Model]:
    if isinstance(given, str | pd.DataFrame) or not isinstance(given, Iterable):
        raise StatcvError("Give a list of models, or a dict of them by name. For one model, use statcv.cv.")
    models = [as_model(each) for each in (given.values() if isinstance(given, Mapping) else given)]
    if not 2 <= len(models) <= MOST_MODELS:
        raise StatcvError(
            f"Give from 2 to {MOST_MODELS:,} models, not {len(models):,}. For one, use statcv.cv."
        )
    names = [*map(str, given)] if isinstance(given, Mapping) else _names(models)
    return dict(zip(_distinct(names), models, strict=True))


def inherited(models: Collection[Model]) -> dict[str, Any]:
    """What a procedure takes over from the statsmodels fits among its models."""
    frames = tuple(frame for model in models for frame in model.frames)
    return {"frames": frames, "dependence": tuple(each for model in models for each in model.dependence)}


def prepare_run(
    models: Mapping[str, Model], data: object, options: Mapping[str, object], uses_folds: bool = True
) -> Run:
    known = inherited(models.values())
    if data is None and not known["frames"]:
        raise StatcvError("No data were given. Pass a DataFrame as the second argument.")
    options = with_declared_dependence(models.values(), options)
    run = prepare(
        models, one_frame(known["frames"]) if data is None else data, Options.read(options), uses_folds
    )
    if (method := run.scorer.splits.bootstrap) in ("optimism", "632+"):
        remedy = "Use method='out_of_bag', or k folds."
        check_known_clusters(run, f"The bootstrap's method {method!r}", remedy)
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
