"""Any scikit-learn estimator or pipeline, on the formula's columns."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import FitError, StatcvError, listing, without_addresses
from statcv.base.notes import Diagnostic
from statcv.base.quiet import quietly
from statcv.formula.design import Coding
from statcv.formula.response import Response
from statcv.formula.source import Formula
from statcv.models import diagnostics
from statcv.models.formula_model import (
    FormulaModel,
    MatrixFit,
    Sample,
    SampleLearner,
    refuse_extras,
    require_predictors,
)
from statcv.models.means import OneClassFit
from statcv.models.protocol import NUMBERS, PROBABILITIES, BoundModel, Fit, FitControl, Model
from statcv.models.seeding import global_generator_seeded, seed_parts
from statcv.protocol.prediction import Prediction

_WARNED = "The estimator warned in {folds}: {subject}"


@dataclass(frozen=True, eq=False, repr=False)
class Estimator(FormulaModel):
    estimator: Any = None

    @property
    def title(self) -> str:
        steps = getattr(self.estimator, "steps", None)
        return type(steps[-1][1] if steps else self.estimator).__name__

    @property
    def spelled_out(self) -> str:
        steps = getattr(self.estimator, "steps", None)
        text = " then ".join(repr(step) for _, step in steps) if steps else repr(self.estimator)
        return without_addresses(" ".join(text.split()))

    def name(self, detailed: bool = False) -> str:
        return self.title + super().name(detailed).removeprefix(self.kind)

    def settings(self) -> dict[str, Any]:
        return {"estimator": self.spelled_out}

    def formula_variables(self) -> list[str]:
        own = self.estimator.get_params()
        return [name for name in super().formula_variables() if name not in own]

    def parameters(self) -> dict[str, Any]:
        return {**super().parameters(), **self.estimator.get_params()}

    def with_parameters(self, values: Mapping[str, Any]) -> FormulaModel:
        from sklearn.base import clone

        own = {name: value for name, value in values.items() if name in self.estimator.get_params()}
        model = super().with_parameters({name: value for name, value in values.items() if name not in own})
        try:
            changed = clone(self.estimator).set_params(**{n: clone(v, safe=False) for n, v in own.items()})
        except (ValueError, AttributeError) as error:  # a step was swapped for one without that parameter
            raise StatcvError(f"The estimator cannot take {own}: {error}") from None
        return replace(model, estimator=_checked(changed))  # type: ignore[call-arg]

    def interpret(self, response: Response, weights: Floats | None) -> Response:
        from sklearn.base import is_classifier

        if is_classifier(self.estimator):
            return response.as_classes()
        if response.classes and response.classes != (False, True):
            raise StatcvError(
                f"{self.title} needs a numeric response, but {response.name} has classes "
                f"({listing(response.classes, 4)}). Use a classifier."
            )
        return response.as_numbers(self.title)

    def learner(self, sample: Sample) -> BoundModel:
        refuse_extras(sample, "A scikit-learn estimator")
        require_predictors(sample, "An estimator")
        return Wrapped(sample, self)


def _checked(estimator: Any) -> Any:
    """Have scikit-learn check the parameters now, where it can, rather than in the first fold."""
    for part in (estimator, *estimator.get_params().values()):
        if hasattr(part, "_parameter_constraints") and not isinstance(part, type):
            try:
                part._validate_params()
            except ValueError as error:
                raise StatcvError(str(error)) from None
    return estimator


class Wrapped(SampleLearner):
    def __init__(self, sample: Sample, model: Estimator) -> None:
        self.estimator = model.estimator
        if not sample.response.classes:
            provides = NUMBERS
        elif hasattr(self.estimator, "predict_proba"):
            provides = PROBABILITIES
        else:
            ranks = hasattr(self.estimator, "decision_function") and sample.response.kind == "binary"
            provides = frozenset({"prediction", "score"} if ranks else {"prediction"})
        super().__init__(sample, model.spelled_out, provides)

    def fit(self, train: Positions, control: FitControl) -> Fit:
        lacks_probabilities = self.response.classes and "probability" not in self.provides
        if lacks_probabilities and control.judge.options.threshold != 0.5:
            raise StatcvError("threshold= needs probabilities, which this estimator lacks. Leave it out.")
        coding = self.sample.design.learn(train)
        if not self.response.classes:
            return EstimatorFit(self, coding, train, control.seed, [])
        present, lacking = diagnostics.present_classes(self.response, train)
        if len(present) == 1:
            return _OneClass(self.sample, coding, present[0], lacking, self.provides)
        return EstimatorFit(self, coding, train, control.seed, lacking)


class _OneClass(OneClassFit):
    """Predicts in the same form as the estimator does in the other folds."""

    def __init__(
        self, sample: Sample, coding: Coding, code: int, found: list[Diagnostic], provides: frozenset[str]
    ) -> None:
        super().__init__(sample, coding, code, found)
        self.provides = provides

    def from_matrix(self, x: Floats, offset: Floats | None, rows: Positions) -> Prediction:
        if "probability" in self.provides:
            return super().from_matrix(x, offset, rows)
        label = np.full((1, len(x)), self.code)
        return Prediction(label=label, decision_value=label - 0.5 if "score" in self.provides else None)


class EstimatorFit(MatrixFit):
    def __init__(
        self, learner: Wrapped, coding: Coding, train: Positions, seed: int, lacking: list[Diagnostic]
    ) -> None:
        from sklearn.base import clone
        from sklearn.compose import ColumnTransformer

        super().__init__(learner.sample, coding)
        self.provides, self.estimator, self.seed = learner.provides, clone(learner.estimator), seed
        parameters = self.estimator.get_params()
        seed_parts(self.estimator, seed)
        # Some libraries reject brackets in column names, so only a pipeline that selects by name gets them.
        self.named = any(isinstance(part, ColumnTransformer) for part in parameters.values())
        self.labels = pd.Index(learner.response.classes)
        y = learner.response.y[train]
        if learner.response.classes and self.labels.inferred_type in ("string", "integer", "boolean"):
            y = self.labels.to_numpy()[y]  # settings such as class_weight name the user's labels
        else:
            self.labels = pd.RangeIndex(len(self.labels))
        with quietly() as heard:
            self._call("fit", coding.matrix(train), y)
        doubts = (w for w in heard if not isinstance(w, DeprecationWarning | FutureWarning | ResourceWarning))
        said = dict.fromkeys(f"{type(w).__name__}: {str(w).strip().partition(chr(10))[0]}" for w in doubts)
        # The figures in a message differ from fold to fold, and would make a note of each.
        self.diagnostics = (
            *lacking,
            *(Diagnostic(_WARNED, re.sub(r"\d\.\d+e[-+]\d+", "...", text)) for text in said),
        )

    def _call(self, method: str, x: Floats, *args: Any) -> Any:
        start = int(self.coding.has_intercept)
        columns = np.ascontiguousarray(x[:, start:])
        try:
            given = pd.DataFrame(columns, columns=self.coding.names[start:]) if self.named else columns
            with global_generator_seeded(self.seed):
                return getattr(self.estimator, method)(given, *args)
        except Exception as error:
            raise FitError(
                f"the estimator raised {type(error).__name__}: {str(error).rstrip('.')}"
            ) from error

    def from_matrix(self, x: Floats, offset: Floats | None, rows: Positions) -> Prediction:
        if not self.sample.response.classes:
            return Prediction(mean=self._finite(self._call("predict", x)).reshape(1, -1))
        codes = self.labels.get_indexer(self.estimator.classes_)
        if "probability" in self.provides:
            probability = np.zeros((1, len(x), len(self.labels)))
            probability[0][:, codes] = self._finite(self._call("predict_proba", x))
            return Prediction(probability=probability)
        label = self.labels.get_indexer(self._call("predict", x))[None]
        if "score" not in self.provides:
            return Prediction(label=label)
        return Prediction(
            label=label,
            decision_value=(2 * codes[1] - 1) * self._finite(self._call("decision_function", x))[None],
        )

    @staticmethod
    def _finite(values: Any) -> Floats:
        values = np.asarray(values, dtype=float)
        if not np.isfinite(values).all():
            raise FitError("the estimator's predictions are not all finite")
        return values

    def sizes(self) -> Floats:
        return np.zeros(1)

    def results(self) -> Any:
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
    return Estimator("estimator", Formula.capture(formula), _checked(clone(estimator)))
