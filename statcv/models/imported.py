"""A statsmodels formula model or fitted result, as a statcv model with its data."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from statcv.arrays import Floats, Mask
from statcv.errors import StatcvError, listing
from statcv.formula.fitted import plain_matrices, variables_at_fit
from statcv.formula.source import Formula
from statcv.models.protocol import Model
from statcv.models.unpenalised import NEGATIVE_BINOMIAL, Unpenalised
from statcv.quiet import quietly
from statcv.solvers.basis import orthonormalise
from statcv.solvers.families import GAUSSIAN, LOGIT, POISSON, PROBIT, Family

_KINDS = {
    "OLS": ("ols", GAUSSIAN),
    "WLS": ("ols", GAUSSIAN),
    "GLM": ("glm", None),
    "Logit": ("logit", LOGIT),
    "Probit": ("probit", PROBIT),
    "MNLogit": ("mnlogit", None),
    "Poisson": ("glm", POISSON),
    "NegativeBinomial": ("negbin", NEGATIVE_BINOMIAL),
}
_SYMMETRIC_LINKS = ("logit", "probit", "cauchit", "identity")


def is_statsmodels(given: Any) -> bool:
    return any(kind.__module__.startswith("statsmodels.") for kind in type(given).__mro__)


def from_statsmodels(given: Any) -> tuple[Model, pd.DataFrame]:
    """The equivalent model, and the frame it was made from."""
    model = getattr(given, "model", given)
    _check_supported(given, model)
    data = pd.DataFrame(model.data.frame)
    design = getattr(model.data, "model_spec", getattr(model.data, "design_info", None))
    formula = Formula.capture(model.formula, plain=True, known=variables_at_fit(model.formula, design))
    used, response = _reproduce(model, formula, data)
    kind, family = _KINDS[type(model).__name__]
    if type(model).__name__ == "GLM":
        family = Family.read(model.family)
        first_level = response.shape[1] == 2 and "[" in str(model.endog_names)
        if first_level and family.link not in _SYMMETRIC_LINKS:
            raise StatcvError(
                f"statsmodels modelled the first level of the response, and statcv models the second; with the "
                f"{family.link} link those differ. Refit with a response of 0 and 1."
            )
    exposure = getattr(model, "exposure", None)
    vectors = {
        # GLM keeps its last IRLS weights under the name that WLS uses for prior weights.
        "weights": model.weights if kind == "ols" else getattr(model, "var_weights", None),
        "freq_weights": getattr(model, "freq_weights", None),
        "offset": getattr(model, "offset", None),
        "exposure": None if exposure is None else np.exp(exposure),
    }
    given_vectors = {role: _by_row(values, role, data, used) for role, values in vectors.items()}
    return Unpenalised(kind, formula, family=family, **given_vectors), data


def _check_supported(given: Any, model: Any) -> None:
    name = type(model).__name__
    if name not in _KINDS or not type(model).__module__.startswith("statsmodels."):
        raise StatcvError(f"statcv cannot refit statsmodels' {name}. It takes {listing(_KINDS, 8)}.")
    if not isinstance(getattr(model, "formula", None), str) or getattr(model.data, "frame", None) is None:
        raise StatcvError(
            f"This {name} has no formula or no data. Make it with statsmodels.formula.api, or give statcv the formula."
        )
    if getattr(model, "loglike_method", "nb2") != "nb2":
        raise StatcvError(
            "statcv refits NegativeBinomial only with loglike_method='nb2'. Use that, or a GLM."
        )
    penalised = any(word in type(given).__name__ for word in ("Regularized", "L1")) or hasattr(
        given, "regularized"
    )
    if penalised or hasattr(given, "results_constrained") or hasattr(given, "constraints"):
        raise StatcvError(
            "statcv cannot reproduce a regularised or constrained statsmodels fit. Use statcv.lasso or "
            "statcv.ridge, or write the constraint into the formula."
        )


def _reproduce(model: Any, formula: Formula, data: pd.DataFrame) -> tuple[Mask, Floats]:
    """Check that the formula and frame still give the model's matrices. Returns the rows it used."""
    used = np.ones(len(data), dtype=bool)
    try:
        used[list(getattr(model.data, "missing_row_idx", []))] = False
        with quietly():
            response, design = plain_matrices(formula, data)
            same = used.sum() == len(design) == len(model.exog) and _same_span(design, model.exog)
            same = same and np.allclose(
                response, np.reshape(model.data.orig_endog, (len(design), -1)), 1e-12, 0
            )
    except Exception:
        same = False
    if not same:
        raise StatcvError(
            f"The fit of {formula.text!r} cannot be reproduced: its data or variables have changed since, or "
            "it dropped columns. Fit it again, or give statcv the formula and the data."
        )
    return used, response


def _same_span(ours: Floats, theirs: Floats) -> bool:
    """Another formula parser may order or code the same columns differently."""
    if ours.shape != theirs.shape:
        return False
    if np.allclose(ours, theirs, 1e-12, 0):
        return True
    ranks = [
        orthonormalise(np.hstack(parts), None, False)[1].shape[1]
        for parts in ([ours], [theirs], [ours, theirs])
    ]
    return len(set(ranks)) == 1


def _by_row(values: Any, role: str, data: pd.DataFrame, used: Mask) -> Any:
    """The column that a model's vector came from; else the vector, with NaN for the rows it dropped."""
    if values is None or (role.endswith("weights") and np.all(np.asarray(values) == 1)):
        return None
    values = np.broadcast_to(np.asarray(values, dtype=float), used.sum())
    for name, column in data.items():
        if column.dtype.kind in "iuf" and np.allclose(
            column.to_numpy(float, na_value=np.nan)[used], values, 1e-13, 0
        ):
            return str(name)
    whole = np.full(len(data), np.nan)
    whole[used] = values
    return pd.Series(whole, data.index)


def one_frame(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """The data that several fits share."""
    merged = frames[0]
    for frame in frames[1:]:
        shared = merged.columns.intersection(frame.columns)
        if not merged[shared].equals(frame[shared]):
            raise StatcvError("The fits were made from different data. Give the data to compare them on.")
        merged = merged.assign(**{str(name): frame[name].array for name in frame.columns.difference(shared)})
    return merged
