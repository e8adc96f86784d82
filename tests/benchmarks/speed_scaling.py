"""How time and memory grow with the rows, and what importing costs."""

import compileall
import subprocess
import sys

from timing import FULL, frame, limit_row, peak_bytes, time_ratio

import statcv

COLUMNS = 30
WORK = (("OLS, 10-fold", "y", 10), ("OLS, leave-one-out", "y", "loo"), ("Logit, 10-fold", "z", 10))


def _importing(statement):
    return lambda: subprocess.run([sys.executable, "-c", statement], check=True)


def limits():
    small, large = frame(100_000), frame(1_000_000)
    for name, response, k in WORK:

        def on(data, response=response, k=k):
            return lambda: statcv.cv(f"{response} ~ {FULL}", data, k=k)

        yield limit_row(
            f"{name}: time at 1,000,000 rows over 100,000", time_ratio(on(large), on(small), 10), 13
        )
        peak = peak_bytes(on(large)) / (len(large) * COLUMNS * 8)
        yield limit_row(f"{name}: peak memory over the design matrix", peak, 4)
    compileall.compile_dir(statcv.__path__[0], quiet=1)  # as installing does, and did for pandas
    # The package loads its parts on first use, so the second row is the cost that a script really pays.
    for statement in ("import statcv", "from statcv import cv, compare, tune"):
        ratio = time_ratio(_importing(statement), _importing("import pandas"))
        yield limit_row(f"`{statement}` over `import pandas`", ratio, 1.5)
