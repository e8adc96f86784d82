"""What every kind of model provides: a `Method` that fits one training set, and the `Fitted` result."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from types import MappingProxyType
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats
from statcv.base.notes import Diagnostic
from statcv.numerics.families import GAUSSIAN, LOGIT, Family
from statcv.protocol.training import Predictors, Term, Training
from statcv.render.content import Table
from statcv.responses.prediction import Prediction
from statcv.responses.response import Response

ANY_RESPONSE = frozenset({"numeric", "binary", "multiclass", "trials"})
ANY_TIMES = frozenset({"survival", "start-stop"})
VECTORS = ("weights", "freq_weights", "offset", "exposure")
PARTS = {
    "random": "Random terms are for Gaussian, binomial, Poisson and negative binomial responses, in "
    "statcv.mixed. Otherwise leave the term out, and give its clusters as groups=.",
    "smooth": "Use a spline of fixed size, such as ns(x, 4); or statcv.gam, which fits smooths for the "
    "families of a GLM.",
    "strata": "Strata are for Cox models. Otherwise make the column a plain term.",
    "zero": "Leave it out, or use statcv.zero_inflated or statcv.hurdle.",
}
"""The roles of a formula's `Part`s, and what to do where a model does not take one."""


@dataclass(frozen=True)
class FitControl:
    """How to fit. ``wanted`` names what the metrics need, and ``allow_shortcut`` permits a quicker solver."""

    wanted: frozenset[str]
    seed: int
    allow_shortcut: bool
    positive: int
    """Of two classes, the number of the one that the user calls positive."""
    start: Fitted | None = field(default=None, kw_only=True)
    """The fit to all rows, for a method that ``starts_from_full_fit``. It may only speed the search."""
    horizons: tuple[float, ...] = field(default=(), kw_only=True)
    """The times at which a survival model predicts the chance of surviving."""


@dataclass(frozen=True)
class Task:
    """What a method is asked to fit, as far as that decides its family or its kind."""

    response: Response
    roles: frozenset[str] = frozenset()
    """The roles of the formula's parts, such as ``"smooth"``."""
    is_weighted: bool = False

    @property
    def default_family(self) -> Family:
        """The family of a GLM for which the user named none."""
        if self.response.classes:
            return LOGIT
        return GAUSSIAN


class Fitted(ABC):
    """A method fitted to one training set. It holds no training rows, and is handed them where needed."""

    diagnostics: tuple[Diagnostic, ...] = ()
    choice: Mapping[str, object] = MappingProxyType({})
    """What the fit selected, for the table of choices."""
    terms: tuple[Term, ...] | None = None
    """The terms that it kept, if not all. It is then shown only those."""
    is_direct: bool = False
    legend: str = ""
    """How to read its coefficients, for a report, if they are not those of a regression."""
    results_hold_rows: bool = False
    """Whether `results` returns an object that keeps the training rows, as statsmodels' results do."""
    allows_for_clusters: bool = False
    """Whether its standard errors hold where rows share clusters."""

    @abstractmethod
    def predict(self, new: Predictors) -> Prediction: ...

    @abstractmethod
    def results(self, train: Training) -> object:
        """The fit as a user inspects it, such as statsmodels' results."""

    def prepare_log_score(self, train: Training) -> bool:
        """Estimate whatever a log score needs beyond the predictions, and say whether it can now give one."""
        return True

    def df(self, train: Training) -> float:
        """The number of coefficients, effective degrees of freedom or leaves; 0 if it is unknown."""
        return 0.0

    def coefficients(self) -> pd.Series | None:
        return None

    def listed_coefficients(self) -> pd.Series | None:
        """Those that a summary lists, which are all but an absorbed factor's."""
        return self.coefficients()

    def standard_errors(self, train: Training) -> Floats:
        """Those of the listed coefficients that are not aliased, or none."""
        return np.ravel(getattr(self.results(train), "bse", []), order="F")

    def nudged(self, train: Training, step: float) -> list[Fitted]:
        """Return fits whose estimates are moved by ``step`` standard errors, in independent directions.

        The changes in a prediction give its standard error, by the delta method. Some kinds have none.
        """
        return []

    def summary_tables(self, results: object) -> tuple[Table, ...]:
        """What a final model's summary shows below the coefficients, given the `results`."""
        return ()

    def predict_path(self, new: Predictors) -> list[Prediction]:
        """One prediction per candidate. Only the fit of a `PathMethod` has several."""
        return [self.predict(new)]

    def path_df(self, train: Training) -> Floats | list[float]:
        return [self.df(train)]


@dataclass(frozen=True, eq=False)
class Method(ABC):
    """A way to fit one training set. Its fields are the arguments of the function that users call."""

    family: Family | None = field(default=None, kw_only=True)

    tunable: ClassVar[tuple[str, ...]] = ()
    """The fields that a grid may vary."""
    coding: ClassVar[str] = "contrasts"
    """How factors reach it: by the formula's ``"contrasts"``, as ``"indicators"``, or ``"none"``."""
    needs_predictors: ClassVar[bool] = False
    fits_one_class: ClassVar[bool] = False
    """Whether it can fit training rows that are all of one class. If not, the engine predicts that class."""
    has_likelihood: ClassVar[bool] = False
    """Whether it is one fixed model whose fit `HasLikelihood`, so that classical tests apply."""
    starts_from_full_fit: ClassVar[bool] = False
    """Whether the engine should fit all rows first, and hand each fold that fit as ``control.start``."""
    is_regression: ClassVar[bool] = True
    """False for a method that may all but reproduce its training rows, as a tree or an estimator may."""

    @property
    def responses(self) -> frozenset[str]:
        """The kinds of response that it takes, from `ANY_RESPONSE` and `ANY_TIMES`. Others are refused."""
        return frozenset({"numeric"})

    @property
    def accepts(self) -> frozenset[str]:
        """Which of the `VECTORS` and `PARTS` it uses. The others are refused for it."""
        return frozenset()

    @property
    def named_terms(self) -> Mapping[str, tuple[str, ...]]:
        """The terms that its arguments name, by argument. One that the formula lacks is refused."""
        return {}

    @property
    def absorbs(self) -> bool:
        """Whether it can fit the effects of a factor with many levels without building its columns."""
        return False

    @property
    def takes_missing(self) -> bool | None:
        """Whether its predictors may hold NaN, or None if only trying will tell."""
        return False

    @property
    def inner_validation(self) -> str:
        """The name of any part of it that holds out some of the training rows by itself."""
        return ""

    @property
    def has_own_threshold(self) -> bool:
        """Whether it chooses the threshold for its classes, so that the costs of mistakes should not."""
        return False

    @property
    def ratio(self) -> str:
        """The name of the ratio that each of its coefficients is the log of, if there is one."""
        if self.family is None or self.form:
            return ""
        if self.family.link == "logit" and self.family.name != "beta":
            return "odds ratio"
        if self.family.link == "log":
            return "rate ratio" if self.family.is_discrete else "ratio of means"
        return ""

    def is_penalty(self, parameter: str) -> bool:
        """Whether one of its parameters shrinks its coefficients."""
        return False

    @property
    def default_metric(self) -> str:
        """The name of the metric that scores it by default, if not the usual one for its response."""
        return ""

    @property
    def order(self) -> tuple[object, ...] | None:
        """The levels that the user gave, which may be none, if the method uses the order of the classes."""
        return None

    @property
    def cause(self) -> int | str | None:
        """The cause of an event that it predicts while others compete, if the user named one."""
        return None

    @property
    def form(self) -> str:
        """What tells its likelihood from that of its family's GLM, such as ``"hurdle"``."""
        return ""

    @property
    def null(self) -> Method | None:
        """What fits its baseline, which has no terms. None leaves that to the GLM of its family."""
        if self.has_likelihood:
            return self
        return None

    @property
    def name(self) -> str:
        """The method's name in tables, if that is not the name of its function."""
        return ""

    @abstractmethod
    def title(self, response: Response) -> str:
        """What is fitted, in words, such as ``"regression tree"``."""

    @abstractmethod
    def fit(self, train: Training, control: FitControl) -> Fitted: ...

    def predicts(self, response: Response) -> frozenset[str]:
        """Return what its predictions can give to the metrics."""
        return response.outputs

    def suited_to(self, task: Task) -> Method:
        """Return the method to use, with whatever the user left to the response or the formula settled."""
        return self

    def arguments(self) -> dict[str, object]:
        """The fields that a saved run records, beside the family."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.repr and f.name != "family"}

    def settings(self) -> dict[str, object]:
        """What tells it from others of its kind, as short values."""
        return self.arguments()

    def parameters(self) -> dict[str, object]:
        """What a grid may vary, with the present values."""
        return {name: getattr(self, name) for name in self.tunable}

    def with_parameters(self, values: Mapping[str, object]) -> Self:
        return replace(self, **values)  # type: ignore[arg-type]
