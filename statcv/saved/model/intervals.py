"""What the prediction intervals of a model need: a few coefficients and quantiles of its held-out errors."""

from __future__ import annotations

from statcv.analysis.follow_up.prediction_intervals import PredictionIntervals
from statcv.numerics.inference.conformal import Leverage, Margins, Reach
from statcv.numerics.inference.error_model import ErrorCurve, ErrorModel, Power
from statcv.saved.codec import FLAG, NUMBER, NUMBERS, PAIR, TEXT, WHOLE, Codec, record
from statcv.saved.model.adjustments import RESPONSE_SCALE
from statcv.saved.values import Json

_ERRORS = record(
    ErrorModel,
    {
        "powers": record(Power, {"column": TEXT, "floor": NUMBER, "exponent": NUMBER}).each(),
        "curves": record(ErrorCurve, {"column": TEXT, "knots": NUMBER.each(), "ranks": NUMBER.each()}).each(),
        "size": NUMBER.each(),
        "bias": NUMBER.each(),
        "tails": NUMBER.each(),
    },
)
_LEVERAGE = record(
    Leverage, {"moments": PAIR.by(TEXT), "count": NUMBER, "is_multiplicative": FLAG, "precision": NUMBER}
)
_REACH = record(Reach, {"level": NUMBER, "lower": NUMBER, "upper": NUMBER, "open_below": NUMBER})
_MARGINS = record(Margins, {"errors": _ERRORS, "leverage": _LEVERAGE, "reaches": _REACH.each()})
_LEARNED = record(
    PredictionIntervals,
    {
        "scale": RESPONSE_SCALE.at("transform"),
        "limits": PAIR,
        "tested_as_new": TEXT.each(),
        "tested_as_known": TEXT.each(),
        "margins": _MARGINS,
        "weight_column": TEXT.or_none(),
        "weighted_margins": _MARGINS.or_none(),
        "spreads_by_horizon": NUMBERS.if_present().at("spreads"),
        "furthest": WHOLE.if_present(),
    },
)


def _write(intervals: PredictionIntervals | str) -> Json:
    if isinstance(intervals, str):
        return {"refusal": intervals}
    return _LEARNED.write(intervals)


def _read(written: Json) -> PredictionIntervals | str:
    if "refusal" in written:
        return str(written["refusal"])
    return _LEARNED.read(written)


INTERVALS = Codec(_write, _read)
"""The intervals, or the reason that the model has none."""
