"""A statsmodels ``PHReg``, as the Cox model with the same partial likelihood."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Mask
from statcv.base.errors import StatcvError
from statcv.formula.model import FormulaModel
from statcv.formula.source import Formula
from statcv.formula.tokens import quote
from statcv.models.cox import cox
from statcv.models.reproduction import all_rows

_AGREEMENT = 1e-6


def from_phreg(model: Any, formula: Formula, data: pd.DataFrame) -> FormulaModel:
    """Its status, strata and offset move into the formula, as the columns that they came from."""
    _check_same_likelihood(model)
    used = np.ones(len(data), dtype=bool)
    used[list(getattr(model.data, "missing_row_idx", []))] = False
    left, _, right = (side.strip() for side in formula.text.partition("~"))
    variables = {name: value for name, value in formula.variables.items() if name not in ("Surv", "strata")}

    def written(role: str) -> str:
        values = np.asarray(getattr(model, role))
        if len(values) != used.sum():
            raise _not_reproduced(formula)
        if (name := _column_of(values, data, used)) is not None:
            return quote(name)
        key = f"phreg_{role}"
        variables[key] = pd.Series(values, np.flatnonzero(used)).reindex(range(len(data))).to_numpy()
        return key

    text = f"Surv({left}{'' if np.all(model.status) else ', ' + written('status')}) ~ {right}"
    text += "".join(f" + {r}({written(r)})" for r in ("strata", "offset") if getattr(model, r) is not None)
    made = cox(Formula(text, variables))  # type: ignore[arg-type]
    assert isinstance(made, FormulaModel)
    made = replace(made, frames=(data,), has_dependent_rows=model.groups is not None)
    if not _has_same_maximum(made, model, used):
        raise _not_reproduced(formula)
    return made


def _check_same_likelihood(model: Any) -> None:
    if model.entry is not None and np.any(model.entry):
        raise StatcvError(
            "This PHReg has entry times, but statcv takes only right-censored times that start at zero. "
            "Leave out entry=."
        )
    if not np.isin(model.status, (0, 1)).all():
        raise StatcvError("This PHReg's status is not 0 or 1, as statsmodels needs it to be. Recode it.")
    events = pd.DataFrame({"time": model.endog, "stratum": model.strata})[model.status == 1]
    if model.ties != "efron" and events.duplicated().any():
        raise StatcvError(
            "This PHReg treats tied events by Breslow's method, and statcv by Efron's, so they are different "
            "models. Refit it with ties='efron', or use statcv.cox."
        )


def _column_of(values: Any, data: pd.DataFrame, used: Mask) -> str | None:
    wanted = values.tolist()
    for name, column in data.loc[used, ~data.columns.duplicated(keep=False)].items():
        if not column.hasnans and column.tolist() == wanted:
            return str(name)
    return None


def _has_same_maximum(ours: FormulaModel, model: Any, used: Mask) -> bool:
    """Whether the two have the same rows, times and span, and so the same partial likelihood."""
    try:
        train, kept, _ = all_rows(ours)
    except StatcvError as error:
        raise _not_reproduced(ours.formula) from error
    if not np.array_equal(kept, np.flatnonzero(used)) or not np.allclose(
        train.response.y, model.endog, 1e-8, 0
    ):
        return False
    own, theirs = (_standardised(x) for x in (train.predictors.matrix(), np.asarray(model.exog, dtype=float)))
    return all(
        np.abs(a - b @ np.linalg.lstsq(b, a, rcond=None)[0]).max(initial=0.0) <= _AGREEMENT
        for a, b in ((own, theirs), (theirs, own))
    )


def _standardised(x: Any) -> Any:
    x = x[:, np.ptp(x, axis=0) > 0]
    return (x - x.mean(axis=0)) / x.std(axis=0)


def _not_reproduced(formula: Formula) -> StatcvError:
    return StatcvError(
        f"The PHReg of {formula.text!r} cannot be reproduced: its data or variables have changed since, or "
        "statcv reads its formula differently. Give statcv.cox the formula, as in 'Surv(time, event) ~ x'."
    )
