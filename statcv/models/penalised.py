"""Ridge, lasso and elastic net, with a whole path of penalties from each training set."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from statcv.base import checks
from statcv.base.arrays import Floats, Positions
from statcv.base.errors import FitError, StatcvError
from statcv.formula.design import Coding
from statcv.formula.source import Formula
from statcv.models import diagnostics
from statcv.models.formula_model import FormulaModel, MatrixFit, Sample, SampleLearner
from statcv.models.means import OneClassFit, add_losses, checked_prediction, pearson_dispersion
from statcv.models.protocol import (
    DISTRIBUTION,
    PROBABILITIES,
    BoundModel,
    Fit,
    FitControl,
    Model,
    PathLearner,
)
from statcv.models.unpenalised import check_exposure
from statcv.numerics import elastic
from statcv.numerics.families import GAUSSIAN, LOGIT, POISSON, Family
from statcv.protocol.prediction import Prediction

_GRID_SIZE = 50
_FAMILY_NAMES = {"gaussian": "Gaussian", "binomial": "logistic", "poisson": "Poisson"}
_ROWS_PROBED = 500
_COLUMNS_PROBED = 100


@dataclass(frozen=True, eq=False, repr=False)
class Penalised(FormulaModel):
    alpha: float | None = None
    l1_ratio: float = 0.0

    has_path: ClassVar[bool] = True

    @property
    def tunable(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("alpha", "l1_ratio") if self.kind == "elastic_net" else ("alpha",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.iterable(self.alpha) and not isinstance(self.alpha, str):
            raise StatcvError(
                f"{self.kind} takes one alpha. For several, give statcv.tune grid={{'alpha': [...]}}."
            )
        if self.alpha is not None:
            checks.real(self.alpha, "The penalty alpha", 0)
        checks.real(self.l1_ratio, "l1_ratio", 0, 1)
        if self.family is not None and self.family.key not in (GAUSSIAN.key, LOGIT.key, POISSON.key):
            raise StatcvError(
                f"{self.kind} takes the gaussian, binomial or poisson family, with its default link."
            )
        check_exposure(self.exposure, self.family)

    def learner(self, sample: Sample) -> BoundModel:
        if sample.response.kind == "multiclass":
            raise StatcvError(
                f"{self.kind} takes at most two classes, but {sample.response.name} has more. Use "
                "statcv.estimator with scikit-learn's LogisticRegression."
            )
        return ElasticNet(sample, self)


class ElasticNet(SampleLearner, PathLearner):
    family: Family

    def __init__(self, sample: Sample, model: Penalised) -> None:
        family = model.family or (LOGIT if sample.response.classes else GAUSSIAN)
        settings = "".join(
            f", {n} = {float(getattr(model, n)):g}" for n in model.tunable if getattr(model, n) is not None
        )
        provides = PROBABILITIES if sample.response.classes else DISTRIBUTION
        title = f"{_FAMILY_NAMES[family.name]} {model.kind.replace('_', ' ')}{settings}"
        super().__init__(sample, title, provides, family)
        self.alphas, self.l1_ratio = np.array([model.alpha or 0.0], dtype=float), model.l1_ratio

    def fit(self, train: Positions, control: FitControl) -> Fit:
        train = self.sample.training(train)
        coding = self.sample.design.learn(train)
        if self.response.classes:
            present, lacking = diagnostics.present_classes(self.response, train)
            if lacking:
                return OneClassFit(self.sample, coding, present[0], lacking, len(self.alphas))
        self._check_counts(train)
        problem, centre, spread = self.problem(coding, train)
        return ElasticNetFit(self, coding, train, problem.solve(self.alphas), centre, spread, control)

    def _check_counts(self, train: Positions) -> None:
        if self.family.name == "poisson" and not self.response.y[train].any():
            raise FitError("every training count is zero, so the intercept is not finite. Use more rows")

    def problem(self, coding: Coding, train: Positions) -> tuple[elastic.Problem, Floats, Floats]:
        """The training rows, standardised; and the centres and deviations used."""
        sample = self.sample
        x = coding.matrix(train)[:, int(coding.has_intercept) :]
        share = sample.weights_of(train)
        share = share / share.sum()
        centre = share @ x
        x -= centre
        spread = np.sqrt(np.einsum("i,ij,ij->j", share, x, x))
        spread[spread <= 1e-12 * np.abs(centre)] = np.inf  # a constant column is left out
        if not coding.has_intercept:
            x += centre
        x /= spread
        offset = np.zeros(len(train)) if sample.offset is None else sample.offset[train]
        y = self.response.y[train].astype(float)
        problem = elastic.Problem(self.family, x, y, share, offset, coding.has_intercept, self.l1_ratio)
        return problem, centre * coding.has_intercept, spread

    def automatic_alphas(self, train: Positions, control: FitControl) -> Floats:
        """From a penalty that leaves next to nothing of the slopes, down to one that hardly matters."""
        train = self.sample.training(train)
        problem, _, _ = self.problem(self.sample.design.learn(train), train)
        if self.response.classes and diagnostics.present_classes(self.response, train)[1]:
            return np.ones(1)  # rows of one class give the same fit at every penalty
        self._check_counts(train)
        score, information = self.family.derivatives(problem.y, problem.null_intercept() + problem.offset)
        is_wide = len(train) <= problem.x.shape[1]
        ridge = 1e3 * (problem.share @ information) * max(1.0, problem.x.shape[1] / len(train))
        pull = np.abs((problem.share * score) @ problem.x).max(initial=0.0)
        if not self.l1_ratio or not pull > 0:
            span = 1e-5 if is_wide else min(1e-7, 1e-5 * _weakest_direction(problem.x))
            return np.geomspace(ridge, ridge * span, _GRID_SIZE)
        largest = pull / self.l1_ratio * (1 + 1e-9)
        smallest = largest * (1e-2 if is_wide else 1e-4)
        if self.l1_ratio < 1 and not is_wide:  # the ridge part does not scale with the response
            smallest = min(smallest, ridge * 1e-6 / (1 - self.l1_ratio))
        return np.geomspace(largest, smallest, _GRID_SIZE)

    def path_columns(self, sizes: Floats, rows: Positions) -> dict[str, Floats]:
        return {"df": sizes}


def _weakest_direction(x: Floats) -> float:
    """Roughly the least variance in any direction of ``x``. A ridge penalty matters down to about that."""
    probed = x[:: 1 + len(x) // _ROWS_PROBED, :: 1 + x.shape[1] // _COLUMNS_PROBED]
    variances = np.linalg.eigvalsh(probed.T @ probed / len(probed))
    return float(variances[variances > 1e-10].min(initial=1.0))


@dataclass(frozen=True)
class PenalisedResults:
    """A fitted ridge, lasso or elastic net. ``params`` are on the scale of the formula's columns."""

    alpha: float
    l1_ratio: float
    params: pd.Series

    def __repr__(self) -> str:
        return f"alpha = {self.alpha:g}, l1_ratio = {self.l1_ratio:g}\n{self.params.to_string()}"


class ElasticNetFit(MatrixFit):
    def __init__(
        self,
        learner: ElasticNet,
        coding: Coding,
        train: Positions,
        path: elastic.Path,
        centre: Floats,
        spread: Floats,
        control: FitControl,
    ) -> None:
        super().__init__(learner.sample, coding)
        self.learner, self.train, self.wants, self.centre = learner, train, control.wants, centre
        self.path = replace(path, slopes=path.slopes / spread)
        self.diagnostics = () if path.converged else (diagnostics.NOT_CONVERGED,)

    def _eta(self, x: Floats, offset: Floats | None) -> Floats:
        eta = self.path.slopes @ (x[:, int(self.coding.has_intercept) :] - self.centre).T
        return eta + self.path.intercepts[:, None] + (0.0 if offset is None else offset)

    def _training_eta(self) -> Floats:
        offset = self.sample.offset
        return self._eta(self.coding.matrix(self.train), None if offset is None else offset[self.train])

    def from_matrix(self, x: Floats, offset: Floats | None, rows: Positions) -> Prediction:
        return checked_prediction(self.learner.family, self._eta(x, offset), rows)

    def with_losses(self, prediction: Prediction, rows: Positions) -> Prediction:
        family = self.learner.family

        def dispersion() -> Floats:
            return pearson_dispersion(family, self.sample, self.train, self._training_eta(), self.sizes())[
                :, None
            ]

        return add_losses(prediction, family, self.sample, rows, self.wants, dispersion)

    def sizes(self) -> Floats:
        learner = self.learner
        problem, _, _ = learner.problem(self.coding, self.train)
        ridges = learner.alphas * (1 - learner.l1_ratio)
        if learner.family.is_linear:
            return elastic.degrees_of_freedom(problem, problem.share, self.path.slopes, ridges)
        information = learner.family.derivatives(problem.y, self._training_eta())[1] * problem.share
        parts = zip(information, self.path.slopes[:, None], ridges[:, None], strict=True)
        return np.concatenate([elastic.degrees_of_freedom(problem, *part) for part in parts])

    def coefficients(self) -> pd.Series:
        slopes = self.path.slopes[0]
        intercept = [self.path.intercepts[0] - slopes @ self.centre] if self.coding.has_intercept else []
        return pd.Series(np.concatenate([intercept, slopes]) + 0.0, self.coding.names)

    def results(self) -> PenalisedResults:
        return PenalisedResults(float(self.learner.alphas[0]), self.learner.l1_ratio, self.coefficients())


def _model(
    kind: str, formula: str, alpha: float | None, l1_ratio: float, family: Any, **vectors: Any
) -> Model:
    family = None if family is None else Family.read(family)
    return Penalised(kind, Formula.capture(formula), alpha, l1_ratio, family=family, **vectors)


def elastic_net(
    formula: str,
    alpha: float | None = None,
    l1_ratio: float = 0.5,
    family: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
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
        Left out, the response decides.
    weights, offset, exposure : str or array, optional
        As in `glm`.

    Examples
    --------
    >>> import statcv
    >>> auto = statcv.datasets.load("auto")
    >>> round(statcv.cv(statcv.elastic_net("mpg ~ .", alpha=0.01), auto).estimate)
    11
    """
    return _model(
        "elastic_net", formula, alpha, l1_ratio, family, weights=weights, offset=offset, exposure=exposure
    )


def ridge(
    formula: str,
    alpha: float | None = None,
    family: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
) -> Model:
    """Ridge regression: `elastic_net` with ``l1_ratio=0``.

    Examples
    --------
    >>> import statcv
    >>> auto = statcv.datasets.load("auto")
    >>> statcv.tune(statcv.ridge("mpg ~ ."), auto, grid={"alpha": [1, 5, 10, 20]}).best
    {'alpha': 1}
    """
    return _model("ridge", formula, alpha, 0.0, family, weights=weights, offset=offset, exposure=exposure)


def lasso(
    formula: str,
    alpha: float | None = None,
    family: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
) -> Model:
    """The lasso: `elastic_net` with ``l1_ratio=1``.

    Examples
    --------
    >>> import statcv
    >>> result = statcv.cv(statcv.lasso("mpg ~ .", alpha=1), statcv.datasets.load("auto"))
    >>> float(result.coefficients["acceleration"].abs().max())
    0.0
    """
    return _model("lasso", formula, alpha, 1.0, family, weights=weights, offset=offset, exposure=exposure)
