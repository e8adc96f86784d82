"""A response of numbers: measurements, counts or proportions."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statcv.base.arrays import Codes, Floats
from statcv.base.errors import StatcvError
from statcv.base.notes import Note, doubt
from statcv.data.column import Column
from statcv.data.frame import Rows
from statcv.numerics.families import Family
from statcv.responses.measured import MEASURED, Measured
from statcv.responses.prediction import NUMBERS, Adjustment, Prediction
from statcv.responses.response import Decision, Lack, LikelihoodKind, Response, WeightMeaning

_LACKS = {
    "deviance": "a likelihood on the scale being scored",
    "log_score": "a likelihood",
    "score": "probabilities or scores",
}


class Numeric(Measured):
    """A response whose ``y`` holds numbers.

    Where one model takes 0 and 1 as numbers and another as classes, both are scored against this response.
    So a prediction of it may be a classifier's, whose probability of the second class is then the number.
    """

    default_metric = "mse"
    outputs = NUMBERS
    contents = "is numeric"
    is_a_number = True

    @property
    def kind(self) -> str:
        return "numeric"

    def _is_like(self, other: Response) -> bool:
        return other.kind in ("numeric", "binary")

    def read_alike(self, values: Any, weights: Floats | None, rows: Rows) -> Response:
        return replace(self, y=values[0].astype(float))

    # The models

    def check_range(self, family: Family, rows: Rows, is_weighted: bool) -> list[Note]:
        if family.name == "gaussian":
            return []
        if _needs_positive_values(family):
            is_outside = self.y <= 0
            fault = "is zero or negative"
        else:
            is_outside = self.y < 0
            fault = "has a negative count" if family.is_discrete else "is negative"
        if is_outside.any():
            place = rows.name(np.flatnonzero(is_outside))
            raise StatcvError(
                f"The response {self.name} {fault} in {place}, which this model's family does not allow. "
                "Correct or drop those rows, or use another family."
            ).naming(place)
        if family.is_discrete and not self._is_whole():
            remedy = "For a rate, model the count with exposure=."
            return [doubt(f"The response {self.name} is not a whole count. {remedy}")]
        return []

    def _is_whole(self) -> bool:
        return not (self.y % 1).any()

    def weight_meaning(self, family: Family | None) -> WeightMeaning:
        """A whole count is one observation whatever its weight, so the weight cannot be a precision."""
        if family is not None and family.is_discrete and self._is_whole():
            return "sampling"
        return "precisions"

    def likelihood_kind(self, family: Family | None) -> LikelihoodKind:
        """Tweedie's likelihood is of both kinds where there are zeros, which have a mass of their own."""
        assert family is not None
        if family.is_discrete:
            return "mass"
        if family.name == "tweedie" and not self.y.all():
            return "both"
        return "density"

    def original(self, column: Column | None) -> Response | None:
        if column is None or column.values.dtype.kind not in "iuf":
            return None
        return Numeric(column.name, column.numbers("The response"))

    # The metrics

    def wrong_metric(self, name: str, takes: Collection[str]) -> StatcvError:
        if MEASURED.isdisjoint(takes):
            return self._metric_of_times(name, "a metric such as mse")
        return StatcvError(
            f"The metric {name} scores classes, but {self.name} is modelled as a number. "
            "Use a metric such as mse, or a model of classes such as statcv.logit."
        )

    def lack(self, needs: str, predicts: Collection[str], is_rescaled: bool) -> Lack:
        if needs == "deviance" and "log_score" in predicts and not is_rescaled:
            return Lack("a GLM's likelihood", "Use log_score")
        return Lack(_LACKS[needs], "Use mse or mae")

    def output_for(self, needs: str) -> str:
        if needs == "prediction":
            return "mean"
        return needs

    def squared_errors(self, y: Floats, prediction: Prediction) -> Floats:
        return (y - _mean(prediction)) ** 2

    def absolute_errors(self, y: Floats, prediction: Prediction) -> Floats:
        if prediction.median is None:
            return np.abs(y - _mean(prediction))
        return np.abs(y - prediction.median)

    def variances(self, y: Floats, weights: Floats, starts: Codes) -> Floats:
        totals = np.add.reduceat(weights, starts)
        sizes = np.diff(starts, append=len(y))
        shifted = y - np.repeat(y[starts], sizes)  # exactly zero where a fold's response is constant
        centred = shifted - np.repeat(np.add.reduceat(weights * shifted, starts) / totals, sizes)
        return np.add.reduceat(weights * centred * centred, starts) / totals

    # The predictions

    def predicted_columns(self, prediction: Prediction, decision: Decision) -> dict[str, Any]:
        if prediction.probability is None:
            return {"predicted": prediction.mean}
        return {"predicted": prediction.probability[:, 1]}

    def empty_prediction(self) -> Prediction:
        return Prediction(mean=np.empty(0))

    def check_interval(self) -> None:
        """Any model of numbers can have a prediction interval."""

    def shared_outputs(self, outputs: Sequence[frozenset[str]], has_one_family: bool) -> frozenset[str]:
        """Deviances of different families are not on one scale, nor is a classifier's log score."""
        shared = super().shared_outputs(outputs, has_one_family)
        if has_one_family:
            return shared
        if any("probability" in each for each in outputs):
            return shared - {"deviance", "log_score"}
        return shared - {"deviance"}

    def shared_form(
        self, outputs: frozenset[str], wanted: frozenset[str], decision: Decision
    ) -> list[Adjustment]:
        return [AsNumbers(with_median="median" in wanted, is_quantile="quantile" in outputs)]

    # The saved form

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Response | None:
        """Numbers have no key of their own, so they are what a record holds if no other kind claims it."""
        return cls(record["name"], record["observed"])


@dataclass(frozen=True)
class AsNumbers:
    """A step that gives a search's numbers one form in every fold, whichever candidate the fold chose."""

    with_median: bool
    is_quantile: bool

    def __call__(self, predictions: list[Prediction]) -> list[Prediction]:
        (each,) = predictions
        mean = each.mean if each.probability is None else each.probability[:, 1]
        median = None
        if self.with_median:
            median = mean if each.median is None else each.median
        q = each.q if self.is_quantile else None
        return [replace(each, mean=mean, probability=None, median=median, q=q)]


def _mean(prediction: Prediction) -> Floats:
    if prediction.mean is not None:
        return prediction.mean
    assert prediction.probability is not None
    return prediction.probability[:, 1]


def _needs_positive_values(family: Family) -> bool:
    if family.name == "tweedie":
        return (family.parameter or 0) >= 2
    return family.name in ("gamma", "inverse_gaussian")
