"""What the engine asks of a model: a recipe becomes a learner on a run's rows, and that gives fits."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, ClassVar

import pandas as pd

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import StatcvError
from statcv.base.notes import Diagnostic, Note
from statcv.base.portable import Portable
from statcv.data.column import Column
from statcv.data.frame import Frame, Rows
from statcv.formula.response import Response
from statcv.numerics.families import Family
from statcv.protocol.prediction import Prediction


@dataclass(frozen=True)
class Request:
    """The data of a run, before incomplete rows are dropped. ``.`` leaves out the ``reserved`` columns."""

    frame: Frame
    reserved: frozenset[str]
    time: Floats | None
    refuse_unseen: bool


@dataclass(frozen=True)
class Binding:
    """The columns that a model needs, and how to make its learner once the complete rows are known."""

    columns: list[Column]
    build: Callable[[Rows], BoundModel]


@dataclass(frozen=True)
class FitControl:
    """How to fit. ``wants`` names the parts of a `Prediction` that the metrics need.

    ``direct`` allows a quicker route to the same fit. ``judge`` cross-validates within training
    rows, for models that select.
    """

    wants: frozenset[str]
    seed: int
    direct: bool
    judge: Any = None


@dataclass(frozen=True)
class Origin:
    """The one column that a response is computed from, and the numbers written in its transform."""

    column: Column
    constants: tuple[float, ...]


class Fit:
    """A model fitted to one set of training rows: one candidate, or a whole path of them."""

    diagnostics: tuple[Diagnostic, ...] = ()
    choice: Mapping[str, Any] = MappingProxyType({})
    is_direct: bool = False

    def predict(self, rows: Positions) -> Prediction:
        raise NotImplementedError

    def predict_new(self, frame: Frame) -> tuple[Positions, Prediction]:
        """The complete rows of other data, and their forecast."""
        raise NotImplementedError

    def sizes(self) -> Floats:
        """Each candidate's number of coefficients, effective degrees of freedom or leaves; 0 if unknown."""
        raise NotImplementedError

    def coefficients(self) -> pd.Series | None:
        return None

    def results(self) -> Any:
        """The fit as a user inspects it: statsmodels results, where there are any."""
        raise NotImplementedError


class OuterFit(Fit):
    """A fit that changes what an ``inner`` one predicts, and is otherwise that fit."""

    inner: Fit

    def sizes(self) -> Floats:
        return self.inner.sizes()

    def coefficients(self) -> pd.Series | None:
        return self.inner.coefficients()

    def results(self) -> Any:
        return self.inner.results()


class BoundModel:
    """A model on the rows of a run. ``provides`` names the parts of a `Prediction` that it can give."""

    response: Response
    description: str
    provides: frozenset[str]
    notes: list[Note]
    origin: Origin | None = None
    family: Family | None = None
    has_likelihood: ClassVar[bool] = False
    """Whether it is one fixed model fitted by maximum likelihood, so that classical tests apply."""

    def fit(self, train: Positions, control: FitControl) -> Fit:
        raise NotImplementedError


class PathLearner(BoundModel):
    """A learner that fits all its ``alphas`` for about the cost of one. A larger alpha is simpler."""

    alphas: Floats

    def automatic_alphas(self, train: Positions, control: FitControl) -> Floats:
        raise NotImplementedError

    def path_columns(self, sizes: Floats, rows: Positions) -> dict[str, Floats]:
        """What a tuning table shows beside each alpha."""
        raise NotImplementedError


class Model(Portable):
    """An immutable recipe for a model, as made by `ols`, `glm`, `tree` and the like."""

    has_path: ClassVar[bool] = False
    frames: tuple[pd.DataFrame, ...] = ()
    """The data of any statsmodels models inside it, so that it too can go without ``data``."""

    def bind(self, request: Request) -> Binding:
        raise NotImplementedError

    def name(self, detailed: bool = False) -> str:
        """A name for tables. ``detailed`` adds whatever tells it from similar models."""
        raise NotImplementedError

    def parameters(self) -> dict[str, Any]:
        """What a grid may vary, with the present values."""
        return {}

    def formula_variables(self) -> list[str]:
        """The names in its formula, which a grid would set as variables."""
        return []

    def with_parameters(self, values: Mapping[str, Any]) -> Model:
        raise StatcvError(f"{self.name()} has no parameters to tune. Tune the models inside it instead.")

    def __repr__(self) -> str:
        return f"<statcv model {self.name(detailed=True)}>"


PROBABILITIES = frozenset({"prediction", "probability", "score", "mean", "median", "deviance", "log_score"})
NUMBERS = frozenset({"prediction", "mean", "median"})
DISTRIBUTION = NUMBERS | {"deviance", "log_score"}
