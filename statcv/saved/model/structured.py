"""The fits of mixed and additive models."""

from __future__ import annotations

from statcv.models.structured.additive_fit import AdditiveFit
from statcv.models.structured.intercepts import Intercepts
from statcv.models.structured.mixed_fit import MixedFit
from statcv.models.structured.random_terms import RandomTerm
from statcv.models.structured.smooth_terms import SmoothTerm
from statcv.models.structured.smooths import Curve, Surface
from statcv.numerics.linear.splines import Curves
from statcv.numerics.linear.surfaces import Tensor, ThinPlate
from statcv.saved.codec import (
    ARRAY,
    FLAG,
    NUMBER,
    POSITIONS,
    TEXT,
    WHOLE,
    Codec,
    Entry,
    entry,
    one_of,
    record,
    word,
)
from statcv.saved.model.constants import LABELS, SERIES
from statcv.saved.model.encoder import PART
from statcv.saved.model.families import FAMILY
from statcv.saved.model.linear import BASIS, ESTIMATES
from statcv.saved.values import Json

_RANDOM_TERM = record(RandomTerm, {"part": PART, "factor": WHOLE, "names": TEXT.each(), "basis": BASIS})
_CURVES = record(Curves, {"knots": ARRAY, "pieces": ARRAY, "is_cyclic": FLAG})
_TERM = record(SmoothTerm, {"part": PART})


def _write_curves_term(term: SmoothTerm) -> Json:
    """The basis and its size follow from the part, and are there for other readers."""
    (margin,) = term.margins
    return {**_TERM.write(term), "basis": margin.kind, "k": margin.k}


_CURVE = record(
    Curve,
    {
        "term": Codec(_write_curves_term, _TERM.read),
        "middle": NUMBER,
        "half_range": NUMBER,
        "training_rows": WHOLE,
        "powers": POSITIONS,
        "curves": _CURVES,
        "penalties": ARRAY,
        "centre": ARRAY,
        "levels": LABELS,
        "shares": ARRAY,
    },
)
_FUNCTIONS = {
    "thin_plate": entry(ThinPlate, {"knots": ARRAY, "weights": ARRAY}),
    "tensor": entry(Tensor, {"margins": _CURVES.each(), "order": POSITIONS}),
}
_SURFACE = entry(
    Surface,
    {
        "term": _TERM,
        "middle": ARRAY,
        "half_range": ARRAY,
        "training_rows": WHOLE,
        "functions": one_of("kind of surface", _FUNCTIONS),
        "penalties": ARRAY,
        "centre": ARRAY,
        "levels": LABELS,
        "shares": ARRAY,
    },
)
_SMOOTH = one_of("kind of smooth", {"surface": _SURFACE}, other=_CURVE)
_INTERCEPTS = record(
    Intercepts, {"part": PART, "modes": ARRAY, "ridge": NUMBER, "variance": NUMBER, "uncertainties": ARRAY}
)

FITS: dict[str, Entry] = {
    "mixed": entry(
        MixedFit,
        {
            "estimates": ESTIMATES,
            "family": FAMILY,
            "dispersion": NUMBER,
            "reml": FLAG,
            "deviance": NUMBER,
            "sigma": NUMBER,
            "new_clusters": word("choice for new clusters", ("average", "typical", "typical_link")),
            "random_terms": _RANDOM_TERM.each(list).at("random"),
            "roots": ARRAY.each(list),
            "covariances": ARRAY.each(list).at("priors"),
            "modes": ARRAY.each(list),
            "alpha": NUMBER.if_present(),
        },
    ),
    "additive": entry(
        AdditiveFit,
        {
            "family": FAMILY,
            "dispersion": NUMBER,
            "names": TEXT.each(),
            "smooths": _SMOOTH.each(),
            "basis": BASIS,
            "sizes": ARRAY,
            "coefficients": ARRAY.at("coef"),
            "ridges": ARRAY,
            "edf": SERIES,
            "total_df": NUMBER,
            "random_intercepts": _INTERCEPTS.each().if_present().at("random"),
        },
    ),
}
