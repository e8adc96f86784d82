"""Ridge, lasso and elastic net, with a whole path of penalties from each training set."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from statcv.base import checks
from statcv.base.arrays import Floats, Mask
from statcv.base.errors import FitError, StatcvError, listing
from statcv.base.notes import Diagnostic, Note
from statcv.formula.model import formula_model
from statcv.models.glm.penalised_classes import ClassesProblem
from statcv.models.glm.penalty_grid import probe_step, ridge_path, sparse_path
from statcv.models.shared import diagnostics
from statcv.models.shared.means import family_outputs, from_linear_predictor, needs_dispersion
from statcv.models.shared.standardised import PenalisedResults, Standardised
from statcv.models.shortcuts import penalised
from statcv.models.survival.penalised_cox import CoxProblem
from statcv.models.survival.proportional import COX, COX_OUTPUTS, on_strata
from statcv.numerics.families import GAUSSIAN, LOGIT, POISSON, Family
from statcv.numerics.likelihoods.glm import row_likelihood
from statcv.numerics.solvers import elastic
from statcv.protocol.capabilities import AllFolds, FittedPath, PathMethod, ShortcutResult
from statcv.protocol.method import ANY_RESPONSE, ANY_TIMES, FitControl, Method, Task
from statcv.protocol.model import Model
from statcv.protocol.training import Columns, Predictors, Training
from statcv.responses.prediction import Prediction
from statcv.responses.response import Response

_FAMILY_NAMES = {
    "gaussian": "Gaussian",
    "binomial": "logistic",
    "poisson": "Poisson",
    "multinomial": "multinomial",
    "cox": "Cox",
}
_MULTINOMIAL = Family("multinomial", "logit")
_FAMILIES = {family.key for family in (GAUSSIAN, LOGIT, POISSON, _MULTINOMIAL, COX)}
_OWN_PROBLEMS: dict[object, type[ClassesProblem | CoxProblem]] = {
    _MULTINOMIAL.key: ClassesProblem,
    COX.key: CoxProblem,
}
"""The families that are not a GLM's."""
_SEPARATED = Diagnostic(
    "Separation in {folds}: the unpenalised terms, {items}, fit some training rows perfectly, so predictions "
    "there are overconfident. Penalise those terms, or merge rare levels.",
    code="separation",
)


@dataclass(frozen=True, eq=False)
class ElasticNet(PathMethod):
    """A GLM whose penalty mixes those of the lasso and ridge. ``l1_ratio`` is the lasso's share."""

    l1_ratio: float = 0.0
    unpenalised: tuple[str, ...] | None = None

    penalty: ClassVar[str] = "elastic net"
    tunable: ClassVar[tuple[str, ...]] = ("alpha", "l1_ratio")

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.real(self.l1_ratio, "l1_ratio", 0, 1)
        if self.family is not None and self.family.key not in _FAMILIES:
            raise StatcvError(
                f"{self.penalty} takes the gaussian, binomial or poisson family, with its default link."
            )

    @property
    def is_linear(self) -> bool:
        return self.family is not None and self.family.is_linear

    @property
    def _is_multinomial(self) -> bool:
        return self.family is not None and self.family.key == _MULTINOMIAL.key

    @property
    def _is_cox(self) -> bool:
        return self.family is not None and self.family.key == COX.key

    @property
    def responses(self) -> frozenset[str]:
        if self._is_cox:
            return ANY_TIMES
        return ANY_RESPONSE

    @property
    def accepts(self) -> frozenset[str]:
        if self._is_multinomial:
            return frozenset({"weights"})
        if self._is_cox:
            return frozenset({"weights", "offset", "strata"})
        return frozenset({"weights", "offset", "exposure"})

    @property
    def ratio(self) -> str:
        """A multinomial's coefficients have no class to be a ratio against."""
        if self._is_multinomial:
            return ""
        if self._is_cox:
            return "hazard ratio"
        return super().ratio

    @property
    def named_terms(self) -> Mapping[str, tuple[str, ...]]:
        return {"unpenalised": self.unpenalised or ()}

    def is_penalty(self, parameter: str) -> bool:
        return parameter in self.tunable

    def suited_to(self, task: Task) -> Method:
        if self.family is None and "risk" in task.response.outputs:
            return replace(self, family=COX)
        if self.family is None and len(task.response.classes) > 2:
            return replace(self, family=_MULTINOMIAL)
        return replace(self, family=self.family or task.default_family)

    def title(self, response: Response) -> str:
        assert self.family is not None
        free = f" with {listing(self.unpenalised)} unpenalised" if self.unpenalised else ""
        return f"{_FAMILY_NAMES[self.family.name]} {self.penalty}{free}"

    def predicts(self, response: Response) -> frozenset[str]:
        if self._is_cox:
            return COX_OUTPUTS
        return family_outputs(response)

    def check(self, rows: Training) -> list[Note]:
        return on_strata(rows)

    def settings(self) -> dict[str, object]:
        if self.unpenalised:
            return {**self.parameters(), "unpenalised": list(self.unpenalised)}
        return self.parameters()

    def fit(self, train: Training, control: FitControl) -> FittedPath:
        assert self.family is not None
        if self.family.key in _OWN_PROBLEMS:
            return self._fit_own(train, control)
        problem, centre, spread = self.problem(train)
        path = problem.solve(self.alphas)
        fit = ElasticNetFit(
            family=self.family,
            names=train.predictors.columns.names,
            has_intercept=problem.has_intercept,
            centre=centre,
            intercepts=path.intercepts,
            slopes=path.slopes / spread,
            dispersions=np.ones(len(self.alphas)),
            method=self,
        )
        if not path.converged:
            fit.diagnostics = (self._trouble(problem.at_infinity()[2]),)
        if needs_dispersion(self.family, control):
            fit.prepare_log_score(train)
        return fit

    def _own_problem(self, train: Training) -> ClassesProblem | CoxProblem:
        assert self.family is not None
        return _OWN_PROBLEMS[self.family.key](train, self._free(train.predictors.columns), self.l1_ratio)

    def _fit_own(self, train: Training, control: FitControl) -> FittedPath:
        fit, converged, is_finite = self._own_problem(train).solve(self.alphas, control)
        if not (converged and is_finite):
            fit.diagnostics = (self._trouble(is_finite or not self.unpenalised),)
        return fit

    def _trouble(self, is_finite: bool) -> Diagnostic:
        """Say why a search did not end, given whether the terms that are not penalised have a finite fit."""
        if is_finite:
            return diagnostics.NOT_CONVERGED
        return replace(_SEPARATED, items=self.unpenalised or ())

    def all_folds(self, request: AllFolds) -> ShortcutResult | None:
        free = self._free(request.rows.predictors.columns)
        if self.is_linear:
            return penalised.all_folds(self.alphas, self.l1_ratio, free, request)
        return None

    def _free(self, columns: Columns) -> Mask:
        """Mark the columns after the intercept that have no penalty."""
        places = np.arange(int(columns.has_intercept), len(columns.names))
        return np.isin(places, columns.of_terms(self.unpenalised or ()))

    def problem(self, train: Training) -> tuple[elastic.PenalisedProblem, Floats, Floats]:
        """Pose the problem on standardised columns, and return their centres and standard deviations too."""
        assert self.family is not None
        predictors = train.predictors
        y = train.response.y.astype(float)
        if self.family.name == "poisson" and not y.any():
            raise FitError("every training count is zero, so the intercept is not finite", "Use more rows.")
        columns = Standardised.of(train, self._free(predictors.columns))
        offset = np.zeros(len(y)) if predictors.offset is None else predictors.offset
        rows = row_likelihood(self.family, y)
        problem = elastic.PenalisedProblem(
            rows, columns.x, columns.share, offset, columns.has_intercept, self.l1_ratio, columns.free
        )
        return problem, columns.centre, columns.spread

    def _at_infinity(self, train: Training) -> tuple[Floats, float, float]:
        """Return the standardised columns and, with no slopes, the largest gradient and mean information."""
        assert self.family is not None
        if self.family.key in _OWN_PROBLEMS:
            own = self._own_problem(train)
            return own.columns.x, *own.pull_and_information()
        problem, _, _ = self.problem(train)
        intercept, slopes, _ = problem.at_infinity()
        score, by_row = problem.rows.score_and_information(intercept + problem.x @ slopes + problem.offset)
        pull = np.abs((problem.share * score) @ problem.x)[~problem.free].max(initial=0.0)
        return problem.x, pull, float(problem.share @ by_row)

    def along_default_path(self, train: Training, control: FitControl) -> Self:
        """Choose a path from a penalty that leaves almost no slope to one that hardly matters."""
        if len(train.response.present_classes()) == 1:
            return self.along([1.0])  # rows of one class give the same fit at every penalty
        x, pull, information = self._at_infinity(train)
        n = len(x)
        probed = x[:: probe_step(n)]
        if not self.l1_ratio or not pull > 0:
            return self.along(ridge_path(information, n, probed, self.is_linear))
        return self.along(sparse_path(pull, information, n, probed, self.l1_ratio, self.is_linear))

    def path_columns(self, train: Training, df: Floats) -> dict[str, Floats]:
        return {"df": df}


class Ridge(ElasticNet):
    """The elastic net with only the ridge penalty."""

    penalty = "ridge"
    tunable = ("alpha",)


class Lasso(ElasticNet):
    """The elastic net with only the lasso penalty."""

    penalty = "lasso"
    tunable = ("alpha",)


@dataclass(eq=False, kw_only=True)
class ElasticNetFit(FittedPath):
    """A fitted penalty path. ``intercepts``, ``slopes`` and ``dispersions`` have a row for each penalty."""

    family: Family
    names: tuple[str, ...]
    has_intercept: bool
    centre: Floats
    """The row at which the linear predictor equals the ``intercepts``."""
    intercepts: Floats
    slopes: Floats
    dispersions: Floats
    method: ElasticNet | None = None
    """What fitted it. Only what needs the training rows needs this, so a loaded model has none."""

    def _eta(self, new: Predictors) -> Floats:
        x = new.matrix()[:, int(self.has_intercept) :]
        eta = self.slopes @ (x - self.centre).T + self.intercepts[:, None]
        if new.offset is None:
            return eta
        return eta + new.offset

    def predict_path(self, new: Predictors) -> list[Prediction]:
        pairs = zip(self._eta(new), self.dispersions, strict=True)
        return [from_linear_predictor(self.family, eta, dispersion) for eta, dispersion in pairs]

    def prepare_log_score(self, train: Training) -> bool:
        """Take Pearson's estimate of the dispersion at each penalty."""
        if self.family.is_discrete:
            return True
        found = []
        for eta, df in zip(self._eta(train.predictors), self.path_df(train), strict=True):
            mean = self.family.mean(eta)
            found.append(self.family.dispersion(train.response.y, mean, train.weights, train.count - df))
        self.dispersions = np.array(found)
        return True

    def path_df(self, train: Training) -> Floats:
        assert self.method is not None
        problem, _, _ = self.method.problem(train)
        ridges = self.method.alphas * (1 - self.method.l1_ratio)
        if self.family.is_linear or not ridges.any():  # A lasso's size is a rank, whatever the weights.
            return elastic.degrees_of_freedom(problem, problem.share, self.slopes, ridges)
        information = problem.rows.information(self._eta(train.predictors)) * problem.share
        by_penalty = zip(information, self.slopes[:, None], ridges[:, None], strict=True)
        return np.concatenate([elastic.degrees_of_freedom(problem, *each) for each in by_penalty])

    def coefficients(self) -> pd.Series:
        values = self.slopes[0]
        if self.has_intercept:
            values = np.append(self.intercepts[0] - values @ self.centre, values)
        return pd.Series(values + 0.0, self.names)  # Adding zero turns -0.0 into 0.0.

    def results(self, train: Training) -> PenalisedResults:
        assert self.method is not None
        return PenalisedResults(float(self.method.alphas[0]), self.method.l1_ratio, self.coefficients())


def _terms(unpenalised: object) -> tuple[str, ...] | None:
    """Read the user's unpenalised terms, which are one term or a collection of them."""
    if unpenalised is None:
        return None
    terms = [unpenalised]
    if isinstance(unpenalised, Iterable) and not isinstance(unpenalised, str):
        terms = list(unpenalised)
    if not all(isinstance(term, str) for term in terms):
        raise StatcvError(
            f"unpenalised must be a list of terms, such as ['age', 'sex'], not {unpenalised!r}."
        )
    names = [str(term) for term in terms]
    if isinstance(unpenalised, set | frozenset):
        names.sort()
    return tuple(names) or None


def elastic_net(
    formula: str,
    alpha: float | None = None,
    l1_ratio: float = 0.5,
    family: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    unpenalised: str | Iterable[str] | None = None,
) -> Model:
    """A GLM with a mix of the lasso and ridge penalties.

    It minimises ``deviance / 2n + alpha * (l1_ratio * |b|_1 + (1 - l1_ratio) * |b|^2 / 2)``, with the
    intercept free and the formula's columns standardised on the training rows.

    Parameters
    ----------
    formula : str
        An R-style formula. The fit depends on its contrasts.
    alpha : float, optional
        The penalty. Left out, it is tuned inside each training set.
    l1_ratio : float
        From 0 (ridge) to 1 (lasso).
    family : {"gaussian", "binomial", "poisson"}, optional
        Left out, the response decides. More than two classes get a multinomial model, in which every class
        has coefficients, as in R's glmnet. ``Surv(time, event)`` gets a Cox model, with minus the log partial
        likelihood in place of half the deviance; with no ``metric=``, that also chooses its penalty.
    weights, offset, exposure : str or array, optional
        As in `glm`.
    unpenalised : list of str, optional
        Terms of the formula that are left out of the penalty, each with all its columns.

    Examples
    --------
    >>> import statcv
    >>> auto = statcv.datasets.load("auto")
    >>> round(statcv.cv(statcv.elastic_net("mpg ~ .", alpha=0.01), auto).estimate)
    11
    """
    method = ElasticNet(alpha, l1_ratio, _terms(unpenalised), family=Family.read_or_none(family))
    return formula_model("elastic_net", formula, method, weights=weights, offset=offset, exposure=exposure)


def ridge(
    formula: str,
    alpha: float | None = None,
    family: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    unpenalised: str | Iterable[str] | None = None,
) -> Model:
    """Ridge regression: `elastic_net` with ``l1_ratio=0``.

    Examples
    --------
    >>> import statcv
    >>> auto = statcv.datasets.load("auto")
    >>> statcv.tune(statcv.ridge("mpg ~ ."), auto, grid={"alpha": [1, 5, 10, 20]}).best
    {'alpha': 1}
    """
    method = Ridge(alpha, 0.0, _terms(unpenalised), family=Family.read_or_none(family))
    return formula_model("ridge", formula, method, weights=weights, offset=offset, exposure=exposure)


def lasso(
    formula: str,
    alpha: float | None = None,
    family: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    unpenalised: str | Iterable[str] | None = None,
) -> Model:
    """The lasso: `elastic_net` with ``l1_ratio=1``.

    Examples
    --------
    >>> import statcv
    >>> result = statcv.cv(statcv.lasso("mpg ~ .", alpha=1), statcv.datasets.load("auto"))
    >>> float(result.coefficients["acceleration"].abs().max())
    0.0
    """
    method = Lasso(alpha, 1.0, _terms(unpenalised), family=Family.read_or_none(family))
    return formula_model("lasso", formula, method, weights=weights, offset=offset, exposure=exposure)
