"""Cox's proportional hazards model, of one cause or of several that compete."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from statcv.base import checks
from statcv.base.notes import Note
from statcv.formula.model import formula_model
from statcv.models.survival.competing_fit import fit_competing
from statcv.models.survival.cox_fit import fit_cox
from statcv.models.survival.proportional import COX, COX_OUTPUTS, on_strata
from statcv.protocol.method import ANY_TIMES, FitControl, Fitted, Method
from statcv.protocol.model import Model
from statcv.protocol.training import Training
from statcv.responses.prediction import SURVIVAL
from statcv.responses.response import Response


@dataclass(frozen=True, eq=False)
class Cox(Method):
    """Cox's model, fitted by its partial likelihood. With a ``cause``, every cause has a model of its own."""

    cause: int | str | None = None

    responses = ANY_TIMES
    accepts = frozenset({"weights", "offset", "strata"})
    has_likelihood = True
    starts_from_full_fit = True

    ratio = "hazard ratio"

    def title(self, response: Response) -> str:
        if self.cause is None:
            return "Cox"
        return f"Cox for each cause, predicting cause {self.cause}"

    def predicts(self, response: Response) -> frozenset[str]:
        if self.cause is None:
            return COX_OUTPUTS
        return SURVIVAL

    def check(self, rows: Training) -> list[Note]:
        return on_strata(rows)

    def fit(self, train: Training, control: FitControl) -> Fitted:
        if self.cause is None:
            return fit_cox(train, control)
        return fit_competing(train, control)


def cox(formula: str, weights: Any = None, *, offset: Any = None, cause: int | str | None = None) -> Model:
    """Cox's proportional hazards model, as R's ``coxph`` fits it, with Efron's treatment of ties.

    A bare formula whose response is ``Surv(time, event)`` is this model. It predicts a risk score: the log
    of a row's hazard over that of the mean training row. ``.predict(new, times=...)`` gives survival.

    Parameters
    ----------
    formula : str
        ``Surv(time, event) ~ terms``. The event is 1 against 0, 2 against 1, or a condition.
        A term ``strata(g)`` gives each level of ``g`` a baseline hazard of its own.
        With ``Surv(start, stop, event)`` a row is at risk only after its start. If a subject has several
        rows, give its id as ``groups=``.
    weights : str or array, optional
        Case weights. They affect only the fit.
    offset : str or array, optional
        Added to the log hazard.
    cause : int or str, optional
        For competing risks, the cause to predict. The status is then 0 or ``"censored"``, or a cause. Every
        cause gets a Cox model, and ``.predict(new, times=...)`` gives the chance of this one by each time.

    Examples
    --------
    >>> import statcv
    >>> model = statcv.cox("Surv(months, died) ~ age + sex + cigarettes")
    >>> round(statcv.cv(model, statcv.datasets.load("smokers")).estimate, 2)
    0.8
    """
    if cause is not None and not isinstance(cause, str):
        cause = checks.whole(cause, "cause", 1)
    return formula_model("cox", formula, Cox(cause, family=COX), weights=weights, offset=offset)
