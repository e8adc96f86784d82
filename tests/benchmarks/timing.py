"""The benchmarks' data and stopwatch."""

import functools
import time
import timeit
import tracemalloc

import numpy as np
import pandas as pd

PLAIN = " + ".join(f"x{j}" for j in range(10))
FULL = f"{PLAIN} + g"


@functools.cache
def frame(n):
    """Ten numeric columns, a string factor of 20 levels, a numeric response and a 0/1 response."""
    rng = np.random.default_rng(0)
    x, level = rng.normal(size=(n, 10)), rng.integers(20, size=n)
    signal = x @ np.linspace(-0.6, 0.6, 10) + np.linspace(-0.5, 0.5, 20)[level]
    data = pd.DataFrame(x, columns=[f"x{j}" for j in range(10)])
    return data.assign(
        g=np.array([f"level {j:02}" for j in range(20)])[level],
        y=signal + rng.normal(size=n),
        z=(signal + rng.logistic(size=n) > 0).astype(int),
    )


def matrix(data, plain=False):
    predictors = data.drop(columns=["y", "z", *(["g"] if plain else [])])
    return np.ascontiguousarray(pd.get_dummies(predictors, drop_first=True), dtype=float)


def best_time(call, budget=3.0):
    """The best of as many calls as fit in ``budget`` seconds, and the last answer. A slow call runs once."""
    times = []
    while sum(times) < budget and len(times) < 50:
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return min(times), answer


def time_ratio(slow, quick, calls=1, rounds=7):
    """The median ratio of two calls' times. They alternate, over like spans, so both meet the same noise."""
    return np.median(
        [timeit.timeit(slow, number=1) * calls / timeit.timeit(quick, number=calls) for _ in range(rounds)]
    )


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def race_row(case, peer_name, ours, theirs, agrees):
    """A row of the table of races, and whether it passes."""
    ratio = theirs / ours
    times = [f"{ours * 1e3:,.1f} ms", f"{theirs * 1e3:,.0f} ms", f"{ratio:.{1 + (ratio < 1)}f}x"]
    required = "" if case.required is None else f"{case.required:.2g}x"
    row = [case.work, peer_name, *times, required, "yes" if agrees else "NO"]
    return row, agrees and ratio >= (case.required or 0)


def limit_row(name, ratio, limit):
    """A row of the table of limits, and whether it passes."""
    return [name, f"{ratio:.2f}", f"{limit:g}"], ratio <= limit


def growth_rows(name, call, data, time_limit, memory_limit):
    """The rows for how time and memory grow from ``call(data(20_000))`` to ten times the rows."""
    small, large = (functools.partial(call, data(n)) for n in (20_000, 200_000))
    small()  # the first call loads modules
    sizes = "at 200,000 rows over 20,000"
    yield limit_row(f"{name}: time {sizes}", time_ratio(large, small, calls=5), time_limit)
    yield limit_row(f"{name}: peak memory {sizes}", peak_bytes(large) / peak_bytes(small), memory_limit)


def cpu_ratio(call, unit, rounds=5):
    """The ratio of two calls' least CPU times, in alternate turns."""
    times = [
        [timeit.timeit(each, timer=time.process_time, number=1) for each in (call, unit)]
        for _ in range(rounds)
    ]
    return np.divide(*np.min(times, axis=0))
