"""Catch other libraries' warnings during a fit, safely when folds run in threads.

``warnings.catch_warnings`` changes the whole process, so overlapping uses would swap one fold's
warnings for another's. Here the first thread in opens one such block and the last one out closes it.
"""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

_lock = threading.Lock()
_block = ExitStack()
_listeners: dict[int, list[list[Warning]]] = {}


def _record(message: Warning, *_: object, **__: object) -> None:
    listeners = _listeners.get(threading.get_ident())
    if listeners:
        listeners[-1].append(message)


@contextmanager
def quietly() -> Iterator[list[Warning]]:
    """Show no warnings inside the block; yield the list of those this thread raises."""
    heard: list[Warning] = []
    thread = threading.get_ident()
    with _lock:
        if not _listeners:
            _block.enter_context(warnings.catch_warnings())
            warnings.simplefilter("always")
            warnings.showwarning = _record  # type: ignore[assignment]
        _listeners.setdefault(thread, []).append(heard)
    try:
        with np.errstate(all="ignore"):
            yield heard
    finally:
        with _lock:
            _listeners[thread].pop()
            if not _listeners[thread]:
                del _listeners[thread]
            if not _listeners:
                _block.close()
