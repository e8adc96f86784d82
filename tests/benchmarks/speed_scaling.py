"""How time and memory grow with the rows, and what importing costs."""

import subprocess
import sys
import tracemalloc

from timing import FULL, best_time, frame

import statcv

COLUMNS = 30


def _row(name, ratio, limit):
    return [name, f"{ratio:.2f}", f"{limit:g}"], ratio <= limit


def _peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _import_time(statement):
    return best_time(lambda: subprocess.run([sys.executable, "-c", statement], check=True))[0]


def limits():
    small, large = frame(100_000), frame(1_000_000)
    for name, response, k in (
        ("OLS, 10-fold", "y", 10),
        ("OLS, leave-one-out", "y", "loo"),
        ("Logit, 10-fold", "z", 10),
    ):

        def on(data, response=response, k=k):
            return lambda: statcv.cv(f"{response} ~ {FULL}", data, k=k)

        yield _row(
            f"{name}: time at 1,000,000 rows over 100,000",
            best_time(on(large))[0] / best_time(on(small))[0],
            13,
        )
        yield _row(
            f"{name}: peak memory over the design matrix",
            _peak_bytes(on(large)) / (len(large) * COLUMNS * 8),
            4,
        )
    pandas = _import_time("import pandas")
    # The package loads its parts on first use, so the second row is the cost that a script really pays.
    for statement in ("import statcv", "from statcv import cv, compare, tune"):
        yield _row(f"`{statement}` over `import pandas`", _import_time(statement) / pandas, 1.5)
