"""Reporting the failures of the optional libraries that read binary files."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from statcv.base.errors import StatcvError


@contextmanager
def refusing_damage(kind: str) -> Iterator[None]:
    """Turn any exception into a refusal, since on a damaged file these libraries raise every class."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which we do not read
            yield
    except (StatcvError, MemoryError):
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise StatcvError(f"It is not a sound {kind} file ({reason}). Export it again, or as CSV.") from error
