"""How time and memory grow with the rows, and what importing costs."""

import compileall
import os
import subprocess
import sys
from functools import partial

import threadpoolctl
from timing import FULL, cpu_ratio, frame, limit_row, peak_bytes, time_ratio

import statcv

COLUMNS = 30
WORK = (("OLS, 10-fold", "y", 10), ("OLS, leave-one-out", "y", "loo"), ("Logit, 10-fold", "z", 10))
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**33)}
"""glibc reuses a freed array of up to 32 MB, but returns a larger one to the kernel, which must zero new
pages for the next. Only the larger size would pay for that, so growth is timed where both reuse their memory.
"""


def _importing(statement):
    return lambda: subprocess.run([sys.executable, "-c", statement], check=True)


def growth(response, k):
    """The CPU time for 1,000,000 rows over the mean for each tenth of them, on one thread.

    Taking the tenths in turn keeps the smaller data from sitting in the processor's cache between calls.
    """
    large = frame(1_000_000)
    tenths = [large.iloc[first : first + 100_000].copy() for first in range(0, len(large), 100_000)]

    def on(*frames):
        return lambda: [statcv.cv(f"{response} ~ {FULL}", data, k=k).estimate for data in frames]

    with threadpoolctl.threadpool_limits(1):
        return len(tenths) * cpu_ratio(on(large), on(*tenths))


def limits():
    large = frame(1_000_000)
    command, environment = [sys.executable, __file__], {**os.environ, **KEEP_MEMORY}
    growths = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout.split()
    for (name, response, k), ratio in zip(WORK, growths, strict=True):
        yield limit_row(f"{name}: time at 1,000,000 rows over 100,000", float(ratio), 13)
        peak = peak_bytes(partial(statcv.cv, f"{response} ~ {FULL}", large, k=k)) / (len(large) * COLUMNS * 8)
        yield limit_row(f"{name}: peak memory over the design matrix", peak, 4)
    compileall.compile_dir(statcv.__path__[0], quiet=1)  # as installing does, and did for pandas
    # The package loads its parts on first use, so the second row is the cost that a script really pays.
    for statement in ("import statcv", "from statcv import cv, compare, tune"):
        ratio = time_ratio(_importing(statement), _importing("import pandas"))
        yield limit_row(f"`{statement}` over `import pandas`", ratio, 1.5)


if __name__ == "__main__":
    print(*(growth(response, k) for _, response, k in WORK))
