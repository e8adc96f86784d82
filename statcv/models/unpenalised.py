"""The recipes for models that statsmodels fits by least squares or maximum likelihood."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError
from statcv.formula.response import Response
from statcv.formula.source import Formula
from statcv.models.formula_model import FormulaModel, Sample
from statcv.models.multinomial import Multinomial
from statcv.models.negative_binomial import NegativeBinomial
from statcv.models.protocol import BoundModel, Model
from statcv.models.regression import Regression
from statcv.numerics.families import GAUSSIAN, LOGIT, PROBIT, Family

NEGATIVE_BINOMIAL = Family("negative_binomial", "log")
_SOLVERS = {"ols": "OLS", "glm": "GLM", "logit": "Logit", "probit": "Probit"}


@dataclass(frozen=True, eq=False, repr=False)
class Unpenalised(FormulaModel):
    """``kind`` is the name of one of the functions below, or ``"formula"`` for a bare one."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_exposure(self.exposure, self.family)

    def interpret(self, response: Response, weights: Floats | None) -> Response:
        return response.as_classes() if self.kind == "mnlogit" else super().interpret(response, weights)

    def settings(self) -> dict[str, Any]:
        family = (
            {"family": self.family.name, "link": self.family.link}
            if self.family and self.kind == "glm"
            else {}
        )
        return {**family, **super().settings()}

    def learner(self, sample: Sample) -> BoundModel:
        if self.kind == "negbin":
            return NegativeBinomial(sample)
        if self.kind == "mnlogit" or sample.response.kind == "multiclass":
            return Multinomial(sample)
        family, solver = (LOGIT, "Logit") if sample.response.classes else (GAUSSIAN, "OLS")
        return Regression(sample, self.family or family, _SOLVERS.get(self.kind, solver))


def check_exposure(exposure: Any, family: Family | None) -> None:
    if exposure is not None and (family is None or family.link != "log"):
        raise StatcvError(
            "exposure needs a log link, as in family='poisson'. With another link, use offset=."
        )


def bare(formula: str) -> Model:
    return Unpenalised("formula", Formula.capture(formula))


def ols(formula: str, weights: Any = None) -> Model:
    """Least squares: statsmodels' OLS, or WLS with weights.

    Parameters
    ----------
    formula : str
        An R-style formula. The variables it names are copied now.
    weights : str or array, optional
        Prior weights: a column name, or one value per row. They affect only the fit.

    Examples
    --------
    >>> import statcv
    >>> auto = statcv.datasets.load("auto")
    >>> round(statcv.cv(statcv.ols("mpg ~ horsepower"), auto, k="loo").estimate, 4)
    24.2315
    """
    return Unpenalised("ols", Formula.capture(formula), family=GAUSSIAN, weights=weights)


def glm(
    formula: str,
    family: Any = None,
    link: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
    freq_weights: Any = None,
) -> Model:
    """A generalised linear model: statsmodels' GLM.

    Parameters
    ----------
    formula : str
        An R-style formula. A binomial response may be two classes, a proportion, or
        ``cbind(successes, failures)``.
    family : str or statsmodels family, optional
        ``"gaussian"``, ``"binomial"``, ``"poisson"``, ``"gamma"``, ``"inverse_gaussian"`` or
        ``"tweedie"`` (power 1.5). Left out, the response decides, as for a bare formula.
    link : str or statsmodels link, optional
        ``"identity"``, ``"log"``, ``"inverse"``, ``"inverse_squared"``, ``"sqrt"``, ``"logit"``,
        ``"probit"``, ``"cloglog"``, ``"loglog"`` or ``"cauchit"``. The defaults are R's.
    weights : str or array, optional
        R's prior weights. With a binomial proportion, the numbers of trials.
    offset, exposure : str or array, optional
        Added to the linear predictor, the exposure as its log, in training and held-out rows alike.
    freq_weights : str or array, optional
        How many observations each row stands for in the fit.

    Examples
    --------
    >>> import statcv
    >>> model = statcv.glm("visits ~ diseases + health", family="poisson")
    >>> statcv.cv(model, statcv.datasets.load("visits"), metric="deviance").table.index.tolist()
    ['deviance']
    """
    if family is None and link is not None:
        raise StatcvError("A link needs a family. Give one, as in family='gaussian', link='log'.")
    return Unpenalised(
        "glm",
        Formula.capture(formula),
        family=None if family is None else Family.read(family, link),
        weights=weights,
        offset=offset,
        exposure=exposure,
        freq_weights=freq_weights,
    )


def logit(formula: str) -> Model:
    """Logistic regression of two classes in any spelling: statsmodels' Logit.

    It models the second class, as R does. For weights, use ``glm(formula, "binomial")``.

    Examples
    --------
    >>> import statcv
    >>> result = statcv.cv(statcv.logit("vote ~ party + age"), statcv.datasets.load("election"))
    >>> result.predictions.columns[-2:].tolist()
    ['p_Clinton', 'p_Dole']
    """
    return Unpenalised("logit", Formula.capture(formula), family=LOGIT)


def probit(formula: str) -> Model:
    """Probit regression of two classes: statsmodels' Probit.

    Examples
    --------
    >>> import statcv
    >>> round(statcv.cv(statcv.probit("vote ~ party"), statcv.datasets.load("election")).estimate, 1)
    0.1
    """
    return Unpenalised("probit", Formula.capture(formula), family=PROBIT)


def mnlogit(formula: str) -> Model:
    """Multinomial logistic regression: statsmodels' MNLogit.

    Examples
    --------
    >>> import statcv
    >>> penguins = statcv.datasets.load("penguins")
    >>> statcv.cv(statcv.mnlogit("species ~ body_mass_g"), penguins).confusion_matrix().shape
    (3, 3)
    """
    return Unpenalised("mnlogit", Formula.capture(formula))


def negbin(formula: str, *, offset: Any = None, exposure: Any = None) -> Model:
    """Negative binomial regression: statsmodels' NegativeBinomial, its dispersion estimated in each fold.

    Parameters
    ----------
    formula : str
        An R-style formula whose response is a count.
    offset, exposure : str or array, optional
        As in `glm`.

    Examples
    --------
    >>> import statcv
    >>> result = statcv.cv(statcv.negbin("visits ~ diseases"), statcv.datasets.load("visits"), k=3)
    >>> result.coefficients.columns.tolist()
    ['Intercept', 'diseases', 'alpha']
    """
    return Unpenalised(
        "negbin", Formula.capture(formula), family=NEGATIVE_BINOMIAL, offset=offset, exposure=exposure
    )
