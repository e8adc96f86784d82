"""Loading the optional libraries that read binary files, and reporting their failures."""

from __future__ import annotations

import importlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from statcv.base.errors import StatcvError


def library(module: str, extra: str) -> Any:
    """Import a module, or name the extra that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise StatcvError(
            f"This format needs {module.partition('.')[0]}. Install it with: pip install 'statcv[{extra}]'"
        ) from error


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
