"""Cross-validate Parquet data five times the size of a local cluster's memory, and then lose a worker.

It prints the table of docs/large-data.md, and exits with 1 if a check fails. It needs Linux, for peak memory.
"""

import math
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster, SchedulerPlugin

import statcv

WORKERS, LIMIT, ROWS_IN_A_FILE, PREDICTORS, FOLDS = 2, 500_000_000, 50_000, 20, 5
SMALL, LARGE = 0.5, 5
"""The sizes of the data in memory, as multiples of the limit of all the workers together."""
RUNS = [(SMALL, "OLS", False), (SMALL, "logit", False)]
RUNS += [(LARGE, "OLS", False), (LARGE, "OLS", True), (LARGE, "logit", False)]
BYTES_IN_A_ROW = 8 * (PREDICTORS + 2)
NAMES = [f"x{place}" for place in range(PREDICTORS)]
MODELS = {"OLS": f"y ~ {' + '.join(NAMES)}", "logit": f"event ~ {' + '.join(NAMES)}"}


def write_files(folder, numbers):
    """The noise has variance 1, so the MSE of the true model is 1."""
    for number in numbers:
        rng = np.random.default_rng(number)
        x = rng.random((PREDICTORS, ROWS_IN_A_FILE)) - 0.5
        eta = np.linspace(-0.5, 0.5, PREDICTORS) @ x
        y, event = eta + rng.normal(size=len(eta)), (eta > rng.logistic(size=len(eta))).astype(np.int64)
        rows = pd.DataFrame({"y": y, "event": event, **dict(zip(NAMES, x, strict=True))})
        rows.to_parquet(folder / f"{number:04}.parquet", compression=None, use_dictionary=False, index=False)


def peak_memory():
    """The most resident memory that this process has had, in bytes."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


class Killer(SchedulerPlugin):
    """Kills the worker that finishes a given number of partitions' sums, while it holds some of them."""

    def __init__(self, after, pids):
        self.left, self.pids = after, pids

    def transition(self, key, start, finish, *args, worker=None, **kwargs):
        if (start, finish) == ("processing", "memory") and "summed" in str(key):
            self.left -= 1
            if self.left == 0:
                os.kill(self.pids[worker], signal.SIGKILL)


def run(folder, model, kill):
    """One run, on a cluster of its own. The client's process also holds the scheduler."""
    # By default Dask has its workers return all freed memory at once, which doubles the time of array work.
    dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})
    # A worker that pauses at 80% of its limit has nothing to spill, and might never resume.
    dask.config.set({"distributed.worker.memory.pause": False})
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=WORKERS, memory_limit=LIMIT, **settings) as cluster,
        Client(cluster) as client,
    ):
        data, pids = dd.read_parquet(folder), client.run(os.getpid)
        if kill:  # in the middle of the third pass, which takes the cross products
            client.register_plugin(Killer(5 * data.npartitions // 2, pids))
        started = time.perf_counter()
        result = statcv.cv(MODELS[model], data, k=FOLDS)
        seconds = time.perf_counter() - started
        client.wait_for_workers(WORKERS)
        return {
            "seconds": seconds,
            "passes": int(result.engine.split("(")[1].split()[0]),
            "worker": max(client.run(peak_memory).values()),
            "client": peak_memory(),
            "lost": len(set(pids.values()) - set(client.run(os.getpid).values())),
            "n": result.n,
            "numbers": [*result.table.to_numpy().ravel(), *result.final.coefficients],
            "error": abs(result.estimate - 1) / result.se,
        }


def in_a_new_process(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(run, *arguments).result()


def main():
    failed, found, files = [], {}, 0
    print("| Rows | Data | Model | Passes | Time | Peak of a worker | Peak of the client |")
    print("|--:|--:|:--|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for size, model, kill in RUNS:
            needed = math.ceil(size * WORKERS * LIMIT / (BYTES_IN_A_ROW * ROWS_IN_A_FILE))
            write_files(Path(folder), range(files, needed))
            files, n = needed, needed * ROWS_IN_A_FILE
            own = found[size, model, kill] = in_a_new_process(folder, model, kill)
            label = model + ", a worker killed" * kill
            print(
                f"| {n:,} | {n * BYTES_IN_A_ROW / 1e9:.1f} GB | {label} | {own['passes']} "
                f"| {own['seconds']:.0f} s | {own['worker'] / 1e6:.0f} MB | {own['client'] / 1e6:.0f} MB |",
                flush=True,
            )
            checks = {
                "every row is used": own["n"] == n,
                "no worker passes its limit": own["worker"] < LIMIT,
                "only a killed worker is lost": own["lost"] == kill,
                "the client grows by under a quarter": own["client"]
                < 1.25 * found[SMALL, model, False]["client"],
                "the MSE is within 4 standard errors of 1": model != "OLS" or own["error"] < 4,
                "a lost worker changes no digit": not kill
                or own["numbers"] == found[size, model, False]["numbers"],
            }
            failed += [f"{label}, {n:,} rows: {check}" for check, holds in checks.items() if not holds]
    print("\n".join(f"Failed for {each}." for each in failed) or "Every check holds.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
