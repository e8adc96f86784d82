"""A response as JSON, and back. Each kind of response names its own keys."""

from __future__ import annotations

import numpy as np

from statcv.responses import kinds
from statcv.responses.response import Response
from statcv.saved.values import Json, read_numbers, read_value, write_numbers, write_value


def write_response(response: Response) -> Json:
    """Write a response with all its rows. For its name and classes alone, write it on no rows."""
    return {key: _write(value) for key, value in response.to_record().items()}


def _write(value: object) -> Json:
    if isinstance(value, tuple):
        return write_value(list(value))
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype.kind == "f":
        return write_numbers(value)
    return value.tolist()


def read_response(written: Json) -> Response:
    """Read what `write_response` wrote. Other keys beside its own are passed over."""
    record: dict[str, object] = {}
    for key, value in written.items():
        if key in ("classes", "causes"):
            record[key] = tuple(read_value(value))
        elif isinstance(value, list):
            record[key] = read_numbers(value)
        else:
            record[key] = value
    return kinds.from_record(record)
