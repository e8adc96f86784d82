"""Make a scikit-learn estimator repeatable, and keep it from moving numpy's global generator."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

_lock = threading.Lock()
_saved: list[Any] = []
"""The user's global state, once for each block that is open."""


def seed_parts(part: Any, seed: int) -> None:
    """Seed, in place, every estimator and splitter within ``part`` whose ``random_state`` is None.

    ``get_params`` alone does not reach a search's splitter, or the estimators in its grid.
    """
    if isinstance(part, type):
        return
    if isinstance(part, dict | list | tuple):
        for each in part.values() if isinstance(part, dict) else part:
            seed_parts(each, seed)
    elif hasattr(part, "get_params"):
        parameters = part.get_params(deep=False)
        if parameters.get("random_state", 0) is None:
            part.set_params(random_state=seed)
        seed_parts(parameters, seed)
    elif hasattr(part, "split") and getattr(part, "random_state", 0) is None:
        part.random_state = seed


@contextmanager
def global_generator_seeded(seed: int) -> Iterator[None]:
    """Seed the global generator inside the block, and put its state back afterwards.

    Some parts draw from it and take no ``random_state``: SVR, or ``SelectKBest(mutual_info_classif)``.
    Where blocks overlap in threads, the first in saves the state and the last out restores it.
    """
    with _lock:
        _saved.append(_saved[0] if _saved else np.random.get_state(legacy=False))  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        with _lock:
            state = _saved.pop()
            if not _saved:
                np.random.set_state(state)  # noqa: NPY002
