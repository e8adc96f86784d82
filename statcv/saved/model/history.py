"""The end of a model's series, and the lags by which it forecasts from there."""

from __future__ import annotations

from statcv.analysis.kept.history import History
from statcv.data.timeline import Spacing
from statcv.formula.functions.lag import Lag
from statcv.saved.codec import FLAG, NUMBER, TEXT, WHOLE, record
from statcv.saved.model.adjustments import RESPONSE_SCALE
from statcv.saved.model.columns import COLUMN_TYPE
from statcv.saved.model.constants import TABLE
from statcv.saved.model.terms import EXPRESSION

_SPACING = record(Spacing, {"length": NUMBER.or_none(), "open_days": WHOLE.each(), "anchor": NUMBER})
_LAG = record(
    Lag,
    {
        "term": EXPRESSION.at("expression"),
        "column_names": TEXT.by(TEXT),
        "units": TEXT.each(),
        "spacing": _SPACING,
        "depth": WHOLE.or_none(),
        "nearest": WHOLE.or_none(),
    },
)
HISTORY = record(
    History,
    {
        "time": TEXT.or_none(),
        "last": NUMBER,
        "spacing": _SPACING,
        "types": COLUMN_TYPE.by(TEXT),
        "is_one_step": FLAG,
        "lags": _LAG.each(),
        "latest": TABLE.or_none(),
        "responses": TEXT.each(),
        "scale": RESPONSE_SCALE.or_none(),
    },
)
