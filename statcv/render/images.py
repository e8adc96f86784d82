"""A plot as the bytes of an image file, the same every time."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any

FORMATS: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
"""Each format, and the metadata that would hold a clock time."""


def image(draw: Callable[[], Any], file_format: str) -> bytes:
    """``draw`` makes a new figure and returns its axes. The caller's matplotlib style plays no part."""
    from matplotlib import pyplot, style

    content, before = io.BytesIO(), set(pyplot.get_fignums())
    with pyplot.ioff(), style.context(["default", {"svg.hashsalt": "statcv"}]):
        try:
            draw().figure.savefig(content, format=file_format, dpi=150, metadata=FORMATS[file_format])
        finally:
            for number in set(pyplot.get_fignums()) - before:
                pyplot.close(number)
    return content.getvalue()
