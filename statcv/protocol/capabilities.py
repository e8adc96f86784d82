"""What a method may also offer: a path of penalties, a likelihood, and a shortcut to all folds."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd

from statcv.base import checks
from statcv.base.arrays import Codes, Floats, Mask, Positions
from statcv.base.errors import StatcvError
from statcv.base.notes import Diagnostic, Note
from statcv.folds.splits import Splits
from statcv.numerics.likelihoods.expansion import Expansion
from statcv.protocol.method import FitControl, Fitted, Method
from statcv.protocol.training import Predictors, Training
from statcv.responses.prediction import Prediction


@dataclass(frozen=True, eq=False)
class PathMethod(Method):
    """A method that fits a whole ``path`` of penalties for about the cost of one. Larger ones are simpler."""

    alpha: float | None = None
    path: tuple[float, ...] = field(default=(), repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if np.iterable(self.alpha) and not isinstance(self.alpha, str):
            raise StatcvError("A model takes one alpha. For several, give statcv.tune grid={'alpha': [...]}.")
        if self.alpha is not None:
            checks.real(self.alpha, "The penalty alpha", 0)

    @property
    def alphas(self) -> Floats:
        return np.array(self.path or [self.alpha or 0.0], dtype=float)

    def along(self, path: Sequence[float]) -> Self:
        return replace(self, path=tuple(path))

    def settings_for_rare_class(self) -> dict[str, object]:
        """The parameters that its automatic path needs in order to see a rare class."""
        return {}

    @abstractmethod
    def along_default_path(self, train: Training, control: FitControl) -> Self:
        """The method with a path that suits these rows."""

    @abstractmethod
    def path_columns(self, train: Training, df: Floats) -> dict[str, Floats]:
        """What a tuning table shows beside each penalty."""


class FittedPath(Fitted):
    """The fit of a `PathMethod`. It gives `predict_path` and `path_df`, and is otherwise its first fit."""

    def predict(self, new: Predictors) -> Prediction:
        return self.predict_path(new)[0]

    def df(self, train: Training) -> float:
        return float(self.path_df(train)[0])


class RandomSpan(NamedTuple):
    """A random term: each row's cluster, and well-conditioned columns that span its effects."""

    codes: Codes
    columns: Floats


@dataclass(frozen=True, eq=False)
class Likelihood:
    """A maximised likelihood. ``parameters`` counts the coefficients and any estimated dispersion."""

    by_row: Floats
    parameters: int
    is_regular: bool
    """Whether the maximum is finite and was reached."""
    mean: Floats | None = None
    """The fitted means of a numeric response."""
    _: KW_ONLY
    zero_span: Floats | None = None
    """Well-conditioned columns that span the linear predictors of a zero part."""
    random: tuple[RandomSpan, ...] = ()
    """With any, the rows are not independent, and only the sum of ``by_row`` has a meaning."""
    absorbed: Codes | None = None
    """Each row's level of a factor that the span leaves out, though the model has its effects."""
    events: int | None = None
    """For a partial likelihood, the number of events, which BIC takes as the sample's size."""
    strata: Positions | None = None
    """For a partial likelihood, each row's stratum. Only those of the same strata are comparable."""

    def deviance(self, frequencies: Floats | None) -> float:
        """Return minus twice the log likelihood of rows that each occur so many times."""
        if frequencies is None:
            return float(-2 * np.sum(self.by_row))
        return float(-2 * np.sum(frequencies * self.by_row))


@runtime_checkable
class HasLikelihood(Protocol):
    """A `Fitted` model on which classical tests, AIC and stepwise selection can work."""

    def likelihood(self, train: Training) -> Likelihood: ...
    def span(self, train: Training) -> Floats:
        """Well-conditioned columns that span the linear predictors that the model can give."""


@runtime_checkable
class HasExpansion(HasLikelihood, Protocol):
    """A `Fitted` model that can tell what other columns would gain, so that `search` need not fit them."""

    def expansion(self, train: Training) -> Expansion: ...


@runtime_checkable
class HasCheck(Protocol):
    """A `Method` that looks at all the rows of a run before any fit, to refuse them or give notes."""

    def check(self, rows: Training) -> list[Note]: ...


@runtime_checkable
class HasSurvival(Protocol):
    """A `Fitted` model that can predict survival at other times than the run's horizons."""

    def at_times(self, times: Sequence[float]) -> Fitted:
        """Return the same fit, predicting survival at times that the user has asked for."""

    def for_run(self, control: FitControl) -> Fitted:
        """Return the same fit, predicting survival at the horizons of another run."""


class Equation(NamedTuple):
    """A fit as a reader can work it out: its linear predictors by name, and the ``chance`` that they give.

    Each linear predictor has a coefficient for each column of the design, and any constant as "Intercept".
    """

    linear: Mapping[str, pd.Series]
    chance: str
    baseline: pd.DataFrame | None = None
    """What the chance needs at each ``time``, for each stratum's ``cell`` among its levels' combinations."""


@runtime_checkable
class HasEquation(Protocol):
    """A `Fitted` model of censored times that can be written out."""

    def equation(self, times: Floats) -> Equation: ...


@runtime_checkable
class HasPartialLikelihood(Protocol):
    """A `Fitted` model whose likelihood of held-out rows depends on the rows beside them."""

    def likelihood_gains(self, old: Training, new: Training) -> Floats:
        """Return each candidate's gain over no predictors, in what each new row adds to the old ones'."""


class Probe(NamedTuple):
    """A request that the fit of each of these ``folds`` also predict these ``rows``, held out or not."""

    rows: Positions
    folds: Positions
    """In increasing order."""


@dataclass(frozen=True, eq=False)
class AllFolds:
    """A request for every fold at once. ``splits`` holds positions within ``rows``.

    Every ``eligible`` fold would build columns with the span of those of ``rows``, and with
    ``same_columns`` the very same ones. ``tick`` counts finished folds for the progress bar.
    Some of the rows may have weight zero: they are predicted, but take no part in a fit.
    """

    rows: Training
    splits: Splits
    control: FitControl
    eligible: Mask
    same_columns: bool
    keep_coefficients: bool
    tick: Callable[[int], object]
    probe: Probe | None = None
    without: Sequence[Sequence[int]] = ()
    """Sets of columns. A method that can do so adds a candidate for the fit without each, held out only."""
    keep_fits: bool = False
    """Whether the result is of use only with its ``fits``."""


class FoldFits(Protocol):
    """The fit of every exact fold, which can predict all the rows of the request."""

    def errors(self, y: Floats, folds: Positions) -> Iterator[Floats]:
        """Yield, for each of the ``folds``, ``y`` less its fit's means."""

    def predict(self, fold: int) -> Prediction: ...
    def mse(self, y: Floats, weights: Floats) -> Floats | None:
        """Each fit's mean squared error on all the rows, or None if that has no closed form."""


@dataclass(frozen=True, eq=False)
class ShortcutResult:
    """Held-out predictions for each candidate. The engine refits all but the ``exact_folds``."""

    name: str
    held_out: list[Prediction]
    exact_folds: Mask
    training: list[Prediction]
    """If there are none, the engine fits all rows for them and for ``df``."""
    df: Floats
    diagnostics: tuple[Diagnostic, ...] = ()
    """Those that every exact fold shares."""
    coefficients: pd.DataFrame | None = None
    probed: Sequence[Prediction] = ()
    """For each candidate, its predictions for a probe's rows, one fold after another."""
    fits: FoldFits | None = None
    by_fold: Sequence[tuple[int, Diagnostic]] = ()
    """The engine fills this in from ``diagnostics``, with each one's fold."""


@runtime_checkable
class HasShortcut(Protocol):
    """A `Method` that can give the numbers of refitting by a quicker route, or None where it cannot."""

    def all_folds(self, request: AllFolds) -> ShortcutResult | None: ...
