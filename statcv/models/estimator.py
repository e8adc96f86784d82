"""Any scikit-learn estimator or pipeline, on the formula's columns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats
from statcv.base.errors import FitError, StatcvError, without_addresses
from statcv.formula.model import formula_model
from statcv.models import foreign
from statcv.protocol.method import FitControl, Fitted, Method
from statcv.protocol.model import Model
from statcv.protocol.prediction import Prediction
from statcv.protocol.response import Response
from statcv.protocol.training import Predictors, Training


@dataclass(frozen=True, eq=False)
class Estimator(Method):
    estimator: Any

    needs_predictors = True

    @property
    def responses(self) -> frozenset[str]:
        from sklearn.base import is_classifier

        return frozenset({"binary", "multiclass"} if is_classifier(self.estimator) else {"numeric"})

    @property
    def _steps(self) -> list[Any]:
        return [step for _, step in getattr(self.estimator, "steps", None) or [("", self.estimator)]]

    @property
    def name(self) -> str:
        return type(self._steps[-1]).__name__

    def title(self, response: Response | None = None) -> str:
        return without_addresses(" ".join(" then ".join(map(repr, self._steps)).split()))

    def predicts(self, response: Response) -> frozenset[str]:
        if not response.classes or hasattr(self.estimator, "predict_proba"):
            return super().predicts(response)
        ranks = hasattr(self.estimator, "decision_function") and response.kind == "binary"
        return frozenset({"prediction", "score"} if ranks else {"prediction"})

    def settings(self) -> dict[str, object]:
        return {"estimator": self.title()}

    def parameters(self) -> dict[str, object]:
        return self.estimator.get_params()

    def with_parameters(self, values: Mapping[str, object]) -> Self:
        from sklearn.base import clone

        try:
            changed = clone(self.estimator).set_params(**{n: clone(v, safe=False) for n, v in values.items()})
        except (ValueError, AttributeError) as error:  # a step was swapped for one without that parameter
            raise StatcvError(f"The estimator cannot take {values}: {error}") from None
        return replace(self, estimator=_checked(changed))

    def fit(self, train: Training, control: FitControl) -> Fitted:
        return EstimatorFit(self, train, control.seed)


def _checked(estimator: Any) -> Any:
    """Have scikit-learn check the parameters now, where it can, rather than in the first fold."""
    for part in (estimator, *estimator.get_params().values()):
        if hasattr(part, "_parameter_constraints") and not isinstance(part, type):
            try:
                part._validate_params()
            except ValueError as error:
                raise StatcvError(str(error)) from None
    return estimator


class EstimatorFit(Fitted):
    def __init__(self, method: Estimator, train: Training, seed: int) -> None:
        from sklearn.base import clone
        from sklearn.compose import ColumnTransformer

        self.predicts, self.estimator, self.seed = (
            method.predicts(train.response),
            clone(method.estimator),
            seed,
        )
        # Some libraries reject brackets in column names, so only a pipeline that selects by name gets them.
        self.named = any(isinstance(part, ColumnTransformer) for part in self.estimator.get_params().values())
        foreign.seed_parts(self.estimator, seed)
        self.labels, y = pd.Index(train.response.classes), train.response.y
        if len(self.labels) and self.labels.inferred_type in ("string", "integer", "boolean"):
            y = self.labels.to_numpy()[y]  # settings such as class_weight name the user's labels
        else:
            self.labels = pd.RangeIndex(len(self.labels))
        _, self.diagnostics = foreign.call(
            "estimator", seed, self.estimator.fit, self._x(train.predictors), y
        )

    def _x(self, rows: Predictors) -> Floats | pd.DataFrame:
        start = int(rows.columns.has_intercept)
        x = np.ascontiguousarray(rows.matrix()[:, start:])
        return pd.DataFrame(x, columns=rows.columns.names[start:]) if self.named else x

    def _call(self, method: str, new: Predictors) -> Any:
        return foreign.call("estimator", self.seed, getattr(self.estimator, method), self._x(new))[0]

    def _numbers(self, method: str, new: Predictors) -> Floats:
        values = np.asarray(self._call(method, new), dtype=float)
        if not np.isfinite(values).all():
            raise FitError("the estimator's predictions are not all finite")
        return values

    def predict(self, new: Predictors) -> Prediction:
        if not len(self.labels):
            return Prediction(self._numbers("predict", new).ravel())
        codes = self.labels.get_indexer(self.estimator.classes_)
        if "probability" in self.predicts:
            probability = np.zeros((len(new), len(self.labels)))
            probability[:, codes] = self._numbers("predict_proba", new)
            return Prediction(probability=probability)
        label = self.labels.get_indexer(self._call("predict", new))
        if "score" not in self.predicts:
            return Prediction(label=label)
        return Prediction(
            label=label, decision_value=(2 * codes[1] - 1) * self._numbers("decision_function", new)
        )

    def results(self, train: Training) -> object:
        return self.estimator


def estimator(formula: str, estimator: Any) -> Model:
    """Any scikit-learn regressor, classifier or pipeline.

    It gets the formula's columns without the intercept, and is cloned in each fold. Every
    ``random_state`` left at None, in a step, a search's grid or a splitter, is set to the run's seed.

    Parameters
    ----------
    formula : str
        An R-style formula. Factors are coded by its contrasts.
    estimator : scikit-learn estimator
        It is copied now, and never fitted itself.

    Examples
    --------
    >>> import statcv
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> model = statcv.estimator("mpg ~ scale(weight) + scale(year)", KNeighborsRegressor(10))
    >>> statcv.cv(model, statcv.datasets.load("auto")).estimate < 10
    True
    """
    from sklearn.base import clone
    from sklearn.utils import get_tags

    needed = ("fit", "predict", "get_params", "__sklearn_tags__")
    is_estimator = not isinstance(estimator, type) and all(hasattr(estimator, name) for name in needed)
    # A clusterer or an outlier detector also predicts, but not the response.
    if not is_estimator or get_tags(estimator).estimator_type not in ("classifier", "regressor", None):
        raise StatcvError(
            f"estimator takes a scikit-learn regressor or classifier, such as SVC(), not {estimator!r}."
        )
    return formula_model("estimator", formula, Estimator(_checked(clone(estimator))))
