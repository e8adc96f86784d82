"""The questions that every kind of response answers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self, cast

import numpy as np
import pandas as pd

from statcv.base.arrays import Codes, Floats, Mask, Positions
from statcv.base.errors import StatcvError
from statcv.base.notes import Note
from statcv.data.column import Column
from statcv.data.frame import Rows
from statcv.numerics.families import Family
from statcv.responses.prediction import Adjustment, Prediction

LikelihoodKind = Literal["mass", "density", "both", "censored"]
"""What a likelihood is made of. Two models' likelihoods can be compared only if they are of one kind."""

WeightMeaning = Literal["precisions", "sampling", "cases"]
"""What a model's weights are. ``"cases"`` count rows if they are whole, and else are sampling weights."""


class Strata(NamedTuple):
    """The stratum of each row, and the name by which a summary calls the strata."""

    codes: Codes
    name: str


class Lack(NamedTuple):
    """The words of a refusal: ``what`` a metric needs and a model lacks, and what to do about it."""

    what: str
    remedy: str


class Intervals(NamedTuple):
    """The time after which each row is at risk, the time until which it is, and whether an event ends it."""

    start: Floats
    stop: Floats
    ended: Mask


class Decision(NamedTuple):
    """How probabilities become classes: the number of the positive class, and any threshold for it."""

    positive: int
    threshold: float | None


@dataclass(frozen=True, eq=False)
class Response(ABC):
    """The observed left side of a formula, with one value of ``y`` for each row.

    The defaults here are those of a response that has no classes, and one observation in each row.
    """

    name: str
    y: Floats
    classes: tuple[object, ...] = field(default=(), init=False)

    default_metric: ClassVar[str]
    """The name of the metric that scores it, where neither the user nor the model names another."""
    outputs: ClassVar[frozenset[str]]
    """What any model of it can give to the metrics. A method may declare more, or less."""
    contents: ClassVar[str]
    """What it holds, in words that follow its name in a refusal, such as "is numeric"."""

    is_a_number = False
    """Whether each row is one number, which a naive forecast can copy."""
    has_labels = False
    is_ordered = False
    trials = cast(Any, None)

    @property
    @abstractmethod
    def kind(self) -> str:
        """The name by which a method or a metric declares that it takes such a response."""

    # The rows

    def take(self, rows: Positions) -> Self:
        """Return the response on some of its rows."""
        return replace(self, y=self.y[rows])

    def with_values(self, y: Floats, trials: Floats | None) -> Self:
        """Return the response with other values, which are already coded. Only some kinds have ``trials``."""
        return replace(self, y=y)

    @abstractmethod
    def read_alike(self, values: Any, weights: Floats | None, rows: Rows) -> Response:
        """Return a response of the same kind and classes on other ``rows``, which have these prior weights.

        ``values`` has a row for each column of the left side. It holds floats, or labels as objects.
        """

    def to_frame(self) -> pd.DataFrame:
        """Return the response as a user reads it. The first column is named ``observed``."""
        return pd.DataFrame({"observed": self.y})

    def same_as(self, other: Response) -> bool:
        """Say whether another response has the same values, so that one metric can score models of both."""
        if not (self._is_like(other) and other._is_like(self)):
            return False
        return _are_equal(self.y, other.y) and _are_equal(self.observations(), other.observations())

    def _is_like(self, other: Response) -> bool:
        return other.kind == self.kind

    def observations(self) -> Floats:
        """Return the number of observations that each row is scored as."""
        return np.broadcast_to(1.0, len(self.y))

    def weighted(self, weights: Floats | None) -> Floats | None:
        """Multiply the rows' weights by their `observations`. None stands for weights that are all 1."""
        return weights

    def outcomes(self, y: Floats) -> list[tuple[Floats, Floats]]:
        """Split rows into single outcomes. Each pair has an outcome for every row, and its share of it."""
        return [(y, np.ones(len(y)))]

    # The folds

    def strata(self) -> Floats:
        """Return the values that ``stratify=True`` balances, and that a scikit-learn splitter is given."""
        return self.y

    def default_strata(self) -> Strata | None:
        """Return the strata that folds balance without being asked, if there are any."""
        return None

    def intervals(self) -> Intervals | None:
        """Return the rows' intervals of time, if a subject may have several such rows."""
        return None

    def check_changing_predictors(self) -> None:  # noqa: B027 (most kinds have nothing to refuse)
        """Refuse predictors that change from one of a subject's `intervals` to the next, if they must not."""

    # The classes

    @property
    def has_positive_class(self) -> bool:
        """Whether one of two classes is the positive one, so that a threshold on its chance decides a row."""
        return len(self.classes) == 2

    def present_classes(self) -> Positions:
        """Return the numbers of the classes that occur in these rows."""
        return np.arange(0)

    def positive_class(self, label: object, threshold: float | None) -> int:
        """Return the number of the class that the user calls positive. Only one of two classes can be."""
        if label is not None or threshold not in (None, 0.5):
            raise StatcvError(
                f"threshold= and positive= need two classes, but {self.name} {self.contents}. Leave them out."
            )
        return 1

    def is_reversed_by(self, positive: object) -> bool:
        """Say whether the label of the ``positive`` class is the first of two, and not the second."""
        return False

    def with_classes_swapped(self) -> Self:
        """Return the same response, with its two classes numbered the other way round."""
        return replace(self, y=1 - self.y, classes=self.classes[::-1])

    def scored_classes(self, positive: int) -> list[int]:
        """Return the numbers of the classes over which a metric such as recall is averaged."""
        return []

    # The models

    def check_range(self, family: Family, rows: Rows, is_weighted: bool) -> list[Note]:
        """Refuse values that the family does not allow, and give notes on those that are doubtful."""
        return []

    @abstractmethod
    def wrong_model(self, name: str, takes: Collection[str], has_parts: bool) -> StatcvError:
        """Return the refusal of a model that ``takes`` only other kinds of response.

        ``has_parts`` says whether it is a model of random or smooth terms.
        """

    @abstractmethod
    def weight_meaning(self, family: Family | None) -> WeightMeaning:
        """Say what a model's weights stand for, where they do not weigh the errors too."""

    @abstractmethod
    def likelihood_kind(self, family: Family | None) -> LikelihoodKind:
        """Say what the likelihood of a model with this family is made of."""

    def original(self, column: Column | None) -> Response | None:
        """Return the response as it was before any transform, or None if that is not known.

        ``column`` is the one column that it is computed from, if there is only one.
        """
        return None

    # The metrics

    @abstractmethod
    def wrong_metric(self, name: str, takes: Collection[str]) -> StatcvError:
        """Return the refusal of a metric that ``takes`` only other kinds of response."""

    @abstractmethod
    def lack(self, needs: str, predicts: Collection[str], is_rescaled: bool) -> Lack:
        """Explain why a model that ``predicts`` only other outputs cannot give what a metric ``needs``."""

    def output_for(self, needs: str) -> str:
        """Name the output of a model that meets a metric's need. A "prediction" may be a mean or a label."""
        return needs

    def horizons(self, asked: Sequence[float], weights: Floats, tables: Sequence[slice]) -> tuple[float, ...]:
        """Return the times for which models predict, given those that the metrics ask for.

        ``weights`` are the rows' in scoring, and ``tables`` has the rows of each table of data.
        """
        return ()

    # The predictions

    @abstractmethod
    def predicted_columns(self, prediction: Prediction, decision: Decision) -> dict[str, Any]:
        """Return a prediction as a user reads it. The first column is named ``predicted``."""

    def columns_at(self, prediction: Prediction, times: Sequence[float]) -> dict[str, Floats]:
        """Return what a prediction says of each of its first ``times``, as a user reads it."""
        return {}

    @abstractmethod
    def empty_prediction(self) -> Prediction:
        """Return a prediction for no rows, from which `predicted_columns` makes the usual columns."""

    def check_probabilities(self) -> None:  # noqa: B027 (most kinds leave the refusal to the model)
        """Refuse ``probabilities=True`` if there is another way to ask for this response's probabilities."""

    @abstractmethod
    def check_interval(self) -> None:
        """Refuse ``interval=`` unless a prediction interval makes sense for this response."""

    def shared_outputs(self, outputs: Sequence[frozenset[str]], has_one_family: bool) -> frozenset[str]:
        """Return what a search can predict whichever candidate it chooses, given the outputs of each."""
        return frozenset.intersection(*outputs)

    @abstractmethod
    def shared_form(
        self, outputs: frozenset[str], wanted: frozenset[str], decision: Decision
    ) -> list[Adjustment]:
        """Return the steps that give any candidate's prediction the ``outputs`` of its search, and no more.

        Every fold must predict in one form, whichever candidate it chose.
        """

    # The words

    @property
    def coefficient_labels(self) -> tuple[object, ...]:
        """The labels that stand before the names of coefficients, in a model that has a set for each."""
        return self.classes

    def facts(self, decision: Decision) -> list[tuple[str, str]]:
        """Return the lines that a summary gives it.

        Without a threshold, the model decides its own classes.
        """
        return []

    def counts_in_words(self, frequencies: Floats | None) -> list[str]:
        """Return the clauses that follow the number of rows in a summary, such as the number of events."""
        return []

    def prediction_in_words(self, predicts: Collection[str]) -> str:
        """Say what the column ``predicted`` holds for a model that ``predicts`` these, unless it is plain."""
        return ""

    # The saved form

    def to_record(self) -> dict[str, Any]:
        """Return the keys that a saved file holds, with text, tuples of labels and arrays as their values."""
        return {"name": self.name, "classes": self.classes, "observed": self.y.astype(float), "trials": None}

    @classmethod
    @abstractmethod
    def from_record(cls, record: Mapping[str, Any]) -> Response | None:
        """Read what `to_record` gave, with its arrays as floats. A record of another kind gives None."""


def _are_equal(first: Floats, second: Floats) -> bool:
    return np.array_equal(first, second) or np.allclose(first, second, rtol=1e-12, atol=0)
