"""Loading the optional libraries that read and write binary files."""

from __future__ import annotations

import importlib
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
