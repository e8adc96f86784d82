"""`negbin`, whose terms decide whether it is a regression or a mixed model."""

from __future__ import annotations

from typing import Any

from statcv.base.errors import StatcvError
from statcv.formula.model import formula_model
from statcv.models.likelihood.negative_binomial import NegativeBinomial
from statcv.numerics.families import NEGATIVE_BINOMIAL
from statcv.protocol.method import Method, Task
from statcv.protocol.model import Model


class _Counts(NegativeBinomial):
    def suited_to(self, task: Task) -> Method:
        if "random" in task.roles:
            from statcv.models.structured.mixed import Mixed

            return Mixed(family=self.family).suited_to(task)
        return NegativeBinomial(family=self.family)


def imported_arguments(model: Any, fit: Any) -> dict[str, object]:
    """Check that a statsmodels NegativeBinomial is one that `negbin` can refit. It needs no arguments."""
    if model.loglike_method != "nb2":
        raise StatcvError(
            "statcv refits NegativeBinomial only with loglike_method='nb2'. Use that, or a GLM."
        )
    return {}


def negbin(formula: str, *, offset: Any = None, exposure: Any = None) -> Model:
    """Negative binomial regression: statsmodels' NegativeBinomial, its dispersion estimated in each fold.

    Parameters
    ----------
    formula : str
        An R-style formula whose response is a count. With random terms it is fitted as by `mixed`.
    offset, exposure : str or array, optional
        As in `glm`.

    Examples
    --------
    >>> import statcv
    >>> result = statcv.cv(statcv.negbin("visits ~ diseases"), statcv.datasets.load("visits"), k=3)
    >>> result.coefficients.columns.tolist()
    ['Intercept', 'diseases', 'alpha']
    """
    method = _Counts(family=NEGATIVE_BINOMIAL)
    return formula_model("negbin", formula, method, offset=offset, exposure=exposure)
