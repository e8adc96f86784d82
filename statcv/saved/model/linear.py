"""The fits whose predictions follow from one or two linear predictors."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from statcv.models.glm.absorbed import AbsorbedFit
from statcv.models.glm.quantile import QuantileFit
from statcv.models.glm.regression import RegressionFit
from statcv.models.glm.robust import RobustFit
from statcv.models.likelihood.beta import BetaFit
from statcv.models.likelihood.multinomial import MultinomialFit
from statcv.models.likelihood.negative_binomial import AbsorbedCountsFit, NegativeBinomialFit
from statcv.models.likelihood.ordinal import OrdinalFit
from statcv.models.likelihood.zeros import TwoPartFit
from statcv.models.shared.estimates import Estimates, LinearPredictor
from statcv.models.survival.aft import DISTRIBUTIONS, AftFit
from statcv.models.survival.baseline import BaselineHazard
from statcv.models.survival.competing_fit import CompetingFit
from statcv.models.survival.cox_fit import CoxFit
from statcv.models.survival.penalised_cox import PenalisedCoxFit
from statcv.numerics.likelihoods.cumulative import LINKS
from statcv.numerics.linear.basis import Basis
from statcv.saved.codec import ARRAY, FLAG, NUMBER, POSITIONS, TEXT, WHOLE, Entry, entry, record, word
from statcv.saved.model.constants import LABELS
from statcv.saved.model.families import FAMILY

BASIS = record(
    Basis,
    {
        "centre": ARRAY,
        "kept": POSITIONS,
        "aliased": POSITIONS,
        "steps": ARRAY.each(),
        "relation": ARRAY,
        "sizes": ARRAY,
        "condition": NUMBER,
    },
)
_LINEAR = record(
    LinearPredictor, {"names": TEXT.each(), "basis": BASIS, "coefficients": ARRAY.at("rotated_coef")}
)
ESTIMATES = record(
    Estimates, {"linear_predictors": _LINEAR.each().at("linear"), "other_parameters": ARRAY.at("extras")}
)
_GLM = {"estimates": ESTIMATES, "family": FAMILY, "dispersion": NUMBER}
_LEVEL_EFFECTS = {
    **_GLM,
    "factor": TEXT,
    "levels": LABELS,
    "centre": ARRAY,
    "effects": ARRAY,
    "aliased_effects": ARRAY.at("gaps"),
    "columns_before": WHOLE.at("place"),
    "has_intercept": FLAG,
}
_CLASSES = {"estimates": ESTIMATES, "classes": LABELS, "present": POSITIONS}
_BASELINE = record(
    BaselineHazard,
    {
        "strata": POSITIONS.at("cells"),
        "shares": ARRAY,
        "last_times": ARRAY.at("last"),
        "known_until": ARRAY,
        "levels": ARRAY,
        "event_times": ARRAY,
        "event_strata": POSITIONS,
        "log_jumps": ARRAY,
    },
)
_NO_HORIZONS: dict[str, Any] = {"horizons": np.empty(0), "is_checked": False}
_COX = record(
    partial(CoxFit, **_NO_HORIZONS),
    {
        "estimates": ESTIMATES,
        "centre": ARRAY,
        "mean_offset": NUMBER,
        "stratum_means": ARRAY.or_none().at("anchors"),
        "baseline": _BASELINE,
    },
)


def _competing(fits: tuple[CoxFit, ...], **others: Any) -> CompetingFit:
    return CompetingFit(fits=fits, baseline=fits[0].baseline, **others, **_NO_HORIZONS)


FITS: dict[str, Entry] = {
    "glm": entry(RegressionFit, {**_GLM, "statsmodels_class": TEXT.at("solver")}),
    "glm_with_level_effects": entry(AbsorbedFit, _LEVEL_EFFECTS),
    "negative_binomial_with_level_effects": entry(AbsorbedCountsFit, _LEVEL_EFFECTS),
    "negative_binomial": entry(NegativeBinomialFit, _GLM),
    "quantile": entry(QuantileFit, {"estimates": ESTIMATES, "q": NUMBER}),
    "robust": entry(RobustFit, {"estimates": ESTIMATES, "norm": TEXT}),
    "beta": entry(BetaFit, {"estimates": ESTIMATES}),
    "multinomial": entry(MultinomialFit, _CLASSES),
    "ordinal": entry(OrdinalFit, {**_CLASSES, "link": word("link", LINKS)}),
    "two_part": entry(TwoPartFit, {"estimates": ESTIMATES, "is_hurdle": FLAG, "has_alpha": FLAG}),
    "cox": (CoxFit, _COX),
    "competing_risks": (
        CompetingFit,
        record(_competing, {"by_cause": _COX.each().at("fits"), "causes": TEXT.each(), "ranked_at": NUMBER}),
    ),
    "penalised_cox": entry(
        PenalisedCoxFit,
        {
            "names": TEXT.each(),
            "centre": ARRAY,
            "mean_offset": NUMBER,
            "slopes": ARRAY,
            "baseline": _BASELINE,
            "alphas": ARRAY,
            "l1_ratio": NUMBER,
        },
        **_NO_HORIZONS,
    ),
    "aft": entry(
        AftFit,
        {
            "estimates": ESTIMATES,
            "distribution": word("distribution", DISTRIBUTIONS),
            "last_time": NUMBER.at("last"),
        },
        **_NO_HORIZONS,
    ),
}
