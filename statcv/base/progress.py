"""One progress bar for each call that a user makes, which keeps moving however long a single step takes.

A public function is `shown`. The loops within it may be `counted`, and the outermost of those fills the bar.
A thread does the drawing, so no solver has to know about it.
"""

from __future__ import annotations

import functools
import itertools
import sys
import threading
import time
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

Call = TypeVar("Call", bound=Callable[..., Any])
Item = TypeVar("Item")
_PATIENCE = 2.0
_FRAME = 0.2
"""The seconds before a bar appears by itself, and between two drawings of it."""
_COUNTED = "{desc} {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} {unit} [{elapsed}]"
_UNCOUNTED = "{desc} [{elapsed}]"
_ROOM = 9
"""The marker that shows movement sweeps to and fro over this many spaces."""
_own = threading.local()
"""Its ``bar`` is that of the call which this thread is in."""


class _Bar:
    """The bar of one call. ``wanted`` is as the option ``progress``."""

    def __init__(self, label: str, wanted: bool | None) -> None:
        self.label = label
        self.wanted = wanted
        self.is_counting = False
        self.done = self.total = 0
        self.unit = ""
        self._began = time.time()
        self._drawn: Any = None
        self._lock = threading.Lock()
        self._ended = threading.Event()
        self._painter = threading.Thread(target=self._paint, daemon=True)
        if wanted or (wanted is None and _is_watched()):
            self._painter.start()

    def _paint(self) -> None:
        places = itertools.cycle([*range(_ROOM), *range(_ROOM, 0, -1)])
        wait = 0 if self.wanted else _PATIENCE
        while not self._ended.wait(wait):
            place = next(places)
            marker = " " * place + "===" + " " * (_ROOM - place)
            # A full bar would mislead while the fit to all rows is still to come.
            self._draw(f"{self.label} [{marker}]", self.is_counting and self.done < self.total)
            wait = _FRAME

    def _draw(self, text: str, with_count: bool) -> None:
        with self._lock:
            if self._drawn is None:
                from statcv.base.quiet import quietly  # it imports NumPy, which --help must not wait for

                with quietly():
                    from tqdm.auto import tqdm
                self._drawn = tqdm(desc=text, total=1, bar_format="{desc}", leave=bool(self.wanted))
                self._drawn.start_t = self._began
            drawn = self._drawn
            drawn.desc = text
            drawn.bar_format = _COUNTED if with_count else _UNCOUNTED
            drawn.n = self.done
            drawn.total = max(self.total, 1)
            drawn.unit = self.unit
            drawn.refresh()

    def advance(self, count: int) -> None:
        self.done += count

    @contextmanager
    def aside(self) -> Iterator[None]:
        with self._lock:
            if self._drawn is not None:
                self._drawn.clear()
            yield

    def close(self) -> None:
        self._ended.set()
        if self._painter.ident is not None:
            self._painter.join()
        if self.wanted:
            self._draw(self.label, self.total > 0)
        if self._drawn is not None:
            self._drawn.close()


def shown(label: str) -> Callable[[Call], Call]:
    """Give a function or method a bar, unless it is called by one that has its own."""

    def decorate(function: Call) -> Call:
        @functools.wraps(function)
        def with_bar(*arguments: Any, **keywords: Any) -> Any:
            if getattr(_own, "bar", None) is not None:
                return function(*arguments, **keywords)
            _own.bar = bar = _Bar(label, _wanted(arguments, keywords))
            try:
                return function(*arguments, **keywords)
            finally:
                _own.bar = None
                bar.close()

        return cast(Call, with_bar)

    return decorate


def _wanted(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool | None:
    """Return a call's keyword ``progress``, or else the ``_progress`` of the result that it is made on.

    A value that is no truth value gives None, and is refused later, with the other options.
    """
    given = None
    if "progress" in keywords:
        given = keywords["progress"]
    elif arguments:
        given = getattr(arguments[0], "_progress", None)
    if isinstance(given, Hashable) and given in (True, False):
        return bool(given)
    return None


@contextmanager
def counted(total: int, unit: str) -> Iterator[Callable[[int], object]]:
    """Yield a function that counts finished steps. Inside another count it does nothing."""
    bar = getattr(_own, "bar", None)
    if bar is None or bar.is_counting:
        yield lambda count: None
        return
    bar.done = 0
    bar.total = total
    bar.unit = unit
    bar.is_counting = True
    try:
        yield bar.advance
    finally:
        bar.is_counting = False


def each(items: Collection[Item], unit: str) -> Iterator[Item]:
    """Yield the items, and count each when it has been dealt with."""
    with counted(len(items), unit) as advance:
        for item in items:
            yield item
            advance(1)


@contextmanager
def aside() -> Iterator[None]:
    """Take any bar off the line, while something else is printed."""
    bar = getattr(_own, "bar", None)
    if bar is None:
        yield
        return
    with bar.aside():
        yield


def _is_watched() -> bool:
    """Say whether this is a terminal or a notebook, and not a worker that merely shares its terminal.

    tqdm's own test, ``disable=None``, would hide the bar in a notebook that lacks ipywidgets.
    """
    processes = sys.modules.get("multiprocessing")
    if processes is not None and processes.parent_process() is not None:
        return False
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
