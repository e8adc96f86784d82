"""A run on a Dask DataFrame outlives a worker."""

import os

import dask.dataframe as dd
import pandas as pd
from distributed import Client, LocalCluster
from partitioned.same import table

import statcv


def test_a_worker_killed_midway_changes_nothing(tmp_path):
    data, reads = table(), tmp_path / "reads"

    def part(number):
        """The worker that reads the last partition for the fifth time, in a Newton step, dies."""
        if number == 2:
            with reads.open("a") as log:
                log.write(f"{os.getpid()}\n")
            if len(reads.read_text().split()) == 5:
                os._exit(1)
        return data.iloc[300 * number : 300 * (number + 1)]

    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(silence_logs=50, **settings) as cluster, Client(cluster):
        result = statcv.cv("yes ~ x + z", dd.from_map(part, range(3), meta=data.iloc[:0]), folds="fold")
    readers = reads.read_text().split()
    assert len(readers) > 5
    assert readers[4] not in {str(os.getpid()), *readers[5:]}
    pd.testing.assert_frame_equal(result.table, statcv.cv("yes ~ x + z", data, folds="fold").table, rtol=1e-8)
