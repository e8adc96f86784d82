"""The table of the kinds of response."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from statcv.responses.classes import Classes, Ordered
from statcv.responses.competing import CompetingRisks
from statcv.responses.numbers import Numeric
from statcv.responses.response import Response
from statcv.responses.survival import Survival
from statcv.responses.trials import Trials

KINDS: tuple[type[Response], ...] = (CompetingRisks, Survival, Trials, Ordered, Classes, Numeric)
"""Each kind stands before any more general one, since the first that can read a saved record does so."""


def from_record(record: Mapping[str, Any]) -> Response:
    """Return the response whose `Response.to_record` gave this record."""
    readings = (kind.from_record(record) for kind in KINDS)
    return next(response for response in readings if response is not None)
