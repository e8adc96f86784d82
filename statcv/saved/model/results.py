"""What ``.results()`` gives, for the kinds of model whose results hold no training rows."""

from __future__ import annotations

from statcv.models.glm.quantile import QuantileResults
from statcv.models.shared.results import LikelihoodResults
from statcv.models.shared.standardised import PenalisedResults
from statcv.models.structured.mixed_results import MixedResults
from statcv.render.smooths import AdditiveResults, Axis, SmoothCurve, SmoothSurface
from statcv.render.tree import PrunedTree, TreeNode
from statcv.saved.codec import ARRAY, FLAG, NUMBER, TEXT, WHOLE, entry, one_of, record
from statcv.saved.model.constants import CONSTANT, SERIES, TABLE
from statcv.saved.model.trust import EMBEDDED

_COEFFICIENTS = SERIES.at("params")
_NODE = record(TreeNode, {"parent": WHOLE, "condition": TEXT, "rows": WHOLE, "prediction": TEXT})
_AXIS = record(Axis, {"name": TEXT, "low": NUMBER, "high": NUMBER, "is_date": FLAG})
_CURVE = record(
    SmoothCurve, {"term": TEXT, "name": TEXT, "level": TEXT, "axis": _AXIS, "effect": ARRAY, "se": ARRAY}
)
_SURFACE = entry(
    SmoothSurface,
    {"term": TEXT, "name": TEXT, "level": TEXT, "axes": _AXIS.each(), "effect": ARRAY, "se": ARRAY},
)
_KINDS = {
    "penalised": entry(
        PenalisedResults,
        {"alpha": NUMBER, "l1_ratio": NUMBER, "coefficients": _COEFFICIENTS, "baseline": TABLE.if_present()},
    ),
    "quantile": entry(QuantileResults, {"coefficients": _COEFFICIENTS, "q": NUMBER}),
    "likelihood": entry(
        LikelihoodResults,
        {
            "coefficients": CONSTANT.at("params"),
            "covariance": TABLE,
            "log_likelihood": NUMBER.at("llf"),
            "converged": FLAG,
            "are_log_ratios": FLAG,
            "baseline": TABLE.or_none(),
        },
    ),
    "tree": entry(PrunedTree, {"response": TEXT, "alpha": NUMBER, "nodes": _NODE.each().at("branches")}),
    "additive": entry(
        AdditiveResults,
        {
            "coefficients": _COEFFICIENTS,
            "standard_errors": SERIES.at("bse"),
            "edf": SERIES,
            "dispersion": NUMBER,
            "link": TEXT,
            "curves": one_of("kind of smooth", {"surface": _SURFACE}, other=_CURVE).each().at("_curves"),
            "variances": SERIES.if_present(),
            "random_effects": TABLE.by(TEXT).if_present(),
        },
    ),
    "mixed": entry(
        MixedResults,
        {
            "title": TEXT,
            "rows": WHOLE.at("nobs"),
            "reml": FLAG,
            "log_likelihood": NUMBER.at("llf"),
            "coefficients": _COEFFICIENTS,
            "standard_errors": SERIES.at("bse"),
            "sigma": NUMBER.or_none(),
            "covariances": TABLE.by(TEXT),
            "random_effects": TABLE.by(TEXT),
            "groupings": TEXT.by(TEXT).at("_groupings"),
            "alpha": NUMBER.if_present(),
        },
    ),
}
RESULTS = one_of("kind of results", _KINDS, other=EMBEDDED)


def is_plain(results: object) -> bool:
    """Say whether some results can be saved without a pickle."""
    return any(type(results) is kind for kind, _ in _KINDS.values())
