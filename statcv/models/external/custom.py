"""A user's own model: one function that fits a data frame, and one that predicts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from statcv.base import foreign
from statcv.base.arrays import Floats
from statcv.base.errors import FitError, StatcvError, counted, listing
from statcv.formula.model import formula_model
from statcv.models.shared.diagnostics import name_labels
from statcv.protocol.method import ANY_RESPONSE, ANY_TIMES, FitControl, Fitted, Method, Task
from statcv.protocol.model import Model
from statcv.protocol.training import Predictors, Training
from statcv.responses.prediction import Prediction
from statcv.responses.response import Response

_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Custom(Method):
    """The method that calls a user's own functions to fit and to predict."""

    fitter: Callable[[pd.DataFrame], object]
    predictor: Callable[[Any, pd.DataFrame], object]
    columns: tuple[object, ...] = field(default=(), repr=False)
    """The classes in the order of its probabilities, which stays if an ordinal model reorders them."""

    is_regression = False
    responses = ANY_RESPONSE | ANY_TIMES
    coding = "none"

    @property
    def takes_missing(self) -> None:
        return None

    def suited_to(self, task: Task) -> Method:
        return replace(self, columns=self.columns or task.response.classes)

    def title(self, response: Response) -> str:
        return "custom model"

    def arguments(self) -> dict[str, object]:
        return {"fit": self.fitter, "predict": self.predictor}

    def settings(self) -> dict[str, object]:
        return {"fit": getattr(self.fitter, "__name__", type(self.fitter).__name__)}

    def fit(self, train: Training, control: FitControl) -> CustomFit:
        return CustomFit(self, train, control.seed)


class CustomFit(Fitted):
    """A user's own fitted object, with the function that predicts from it."""

    places: list[int] | slice = slice(None)
    gives_risk = False

    def __init__(self, method: Custom, train: Training, seed: int) -> None:
        self.predictor = method.predictor
        self.seed = seed
        self.classes = method.columns or train.response.classes
        self.places = [self.classes.index(label) for label in train.response.classes]
        self.gives_risk = "risk" in train.response.outputs
        self.own, self.diagnostics = foreign.call("fit function", seed, method.fitter, train.data)

    def predict(self, new: Predictors) -> Prediction:
        returned, warned = foreign.call("predict function", self.seed, self.predictor, self.own, new.frame())
        values = self._numbers(self._aligned(returned, new.index), new.index)
        if self.gives_risk:
            return Prediction(risk=values[:, 0], diagnostics=warned)
        if not self.classes:
            return Prediction(values[:, 0], diagnostics=warned)
        values = np.column_stack([1 - values, values]) if values.shape[1] == 1 else values
        if values.min() < -_ROUNDING or np.abs(values.sum(axis=1) - 1).max() > _ROUNDING:
            raise self._wrong("values that are not probabilities, which lie from 0 to 1 and sum to 1")
        return Prediction(probability=np.clip(values[:, self.places], 0, 1), diagnostics=warned)

    def _aligned(self, returned: object, index: pd.Index) -> object:
        """Rows and columns that carry the held-out rows' labels, or the classes, are matched by them."""
        if not isinstance(returned, pd.Series | pd.DataFrame):
            return returned
        labels = returned.index
        is_labelled = not labels.equals(pd.RangeIndex(len(index))) and labels.is_unique and index.is_unique
        if is_labelled and len(labels) == len(index) and index.isin(labels).all():
            returned = returned.reindex(index)
        if isinstance(returned, pd.DataFrame) and set(returned.columns) == set(self.classes):
            return returned.reindex(columns=list(self.classes))
        return returned

    def _numbers(self, returned: object, index: pd.Index) -> Floats:
        try:
            values = np.array(returned, dtype=float, ndmin=1)
        except (TypeError, ValueError):
            raise self._wrong(f"a {type(returned).__name__} that does not hold only numbers") from None
        if returned is None or len(values) != len(index):
            found = "None" if returned is None else counted(len(values), "value")
            raise self._wrong(f"{found} for {counted(len(index), 'row')}")
        widths = {0: (1,), 2: (1, 2)}.get(len(self.classes), (len(self.classes),))
        if values.ndim > 2 or values[0].size not in widths:
            raise self._wrong(f"an array of shape {values.shape}")
        values = values.reshape(len(index), -1)
        if (bad := ~np.isfinite(values).all(axis=1)).any():
            rows = name_labels(index[bad])
            error = self._wrong(f"NaN or an infinite value for {rows}").naming(rows)
            raise error.in_rows(np.flatnonzero(bad), "predict gave NaN")
        return values

    def _wrong(self, what: str) -> FitError:
        each = (
            f"one probability for each of {listing(map(repr, self.classes))}"
            if self.classes
            else "one number"
        )
        alone = ", or that of the second alone" if len(self.classes) == 2 else ""
        return FitError(
            f"the predict function returned {what}", f"For each row it must return {each}{alone}."
        )

    def results(self, train: Training) -> object:
        return self.own


def custom(
    formula: str, fit: Callable[[pd.DataFrame], Any], predict: Callable[[Any, pd.DataFrame], Any]
) -> Model:
    """A model of your own, from a function that fits it and one that predicts.

    Parameters
    ----------
    formula : str
        It gives the response, and the columns that must be complete, or that ``missing=`` fills. As in
        a bare formula, text and 0/1 are classes.
    fit : callable
        ``fit(train)`` gets the training rows as a DataFrame, with all the data's columns and in the
        data's order. It may return anything.
    predict : callable
        ``predict(fitted, new)`` gets what ``fit`` returned, and rows without the response's columns.
        It returns one number per row, on the scale of the formula's left side. For classes it returns
        a column of probabilities per class; of two classes, the second's alone will do. For
        ``Surv(time, event)`` it returns a risk score, higher for earlier events. It is also called on
        training rows, for the training error.

    Examples
    --------
    >>> import statcv
    >>> model = statcv.custom(
    ...     "mpg ~ origin",
    ...     fit=lambda train: train.groupby("origin")["mpg"].median(),
    ...     predict=lambda medians, new: new["origin"].map(medians),
    ... )
    >>> round(statcv.cv(model, statcv.datasets.load("auto"), metric="mae").estimate)
    5
    """
    for name, function in {"fit": fit, "predict": predict}.items():
        if not callable(function):
            raise StatcvError(
                f"{name} must be a function, not {type(function).__name__}. Give fit(train) and "
                "predict(fitted, new)."
            )
    return formula_model("custom", formula, Custom(fit, predict))
