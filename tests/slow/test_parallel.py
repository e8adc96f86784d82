"""A run gives the same result in one process, in several and on a Dask cluster."""

import os
import signal
import subprocess
import sys
import textwrap

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Lasso

import statcv


def run(data, **options):
    """A comparison with local functions in a formula and a metric, and with notes from several folds."""
    power = 0.5

    def damped(x):
        return x**power

    models = [
        "mpg ~ damped(weight) + bs(year, df=4) + C(cylinders, Sum)",
        statcv.tree("mpg ~ weight + year"),
        statcv.estimator("mpg ~ weight + horsepower", Lasso(alpha=1e-4, max_iter=2)),
        "mpg ~ weight + I(2 * weight)",
    ]
    metric = statcv.Metric(lambda y, p: np.abs(y - p) ** power, greater_is_better=False, per_row=True)
    return statcv.compare(models, data, k=4, metric=metric, engine="refit", **options)


def assert_same(result, expected):
    assert result.summary().as_text() == expected.summary().as_text()
    pd.testing.assert_frame_equal(result.table, expected.table, rtol=1e-10)
    for name, each in expected.results.items():
        pd.testing.assert_frame_equal(result.results[name].predictions, each.predictions, rtol=1e-10)


@pytest.fixture(scope="module")
def serial():
    result = run(statcv.datasets.load("auto"))
    assert any("ConvergenceWarning" in note for note in result.notes)
    return result


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(silence_logs=50, **settings) as cluster, Client(cluster) as connected:
        yield connected


def reporter(fit):
    """An estimator that predicts whatever ``fit`` returned in the worker."""

    class Reporter(RegressorMixin, BaseEstimator):
        def fit(self, x, y):
            self.value_ = fit()
            return self

        def predict(self, x):
            return np.full(len(x), self.value_)

    return statcv.estimator("mpg ~ weight", Reporter())


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_workers_on_one_machine_match_serial(auto, serial, backend):
    with joblib.parallel_config(backend=backend):
        assert_same(run(auto, n_jobs=2), serial)


def test_candidates_are_spread_too(auto):
    tables = [
        statcv.tune("mpg ~ ns(weight, d)", auto, {"d": [1, 2, 3]}, n_jobs=jobs).table for jobs in (1, 2)
    ]
    pd.testing.assert_frame_equal(*tables, rtol=1e-10)


def test_processes_do_not_oversubscribe_blas(auto, monkeypatch):
    def blas_threads():
        import threadpoolctl

        return max(
            pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"
        )

    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(variable, raising=False)
    threads = statcv.cv(reporter(blas_threads), auto, k=4, n_jobs=2).predictions["predicted"]
    assert threads.max() <= max(joblib.cpu_count() // 2, 1)


def test_a_failing_fold_is_named_alike_in_workers(auto):
    messages = []
    for jobs in (1, 2):
        with pytest.raises(statcv.FitError) as caught:
            statcv.cv("mpg ~ poly(cylinders, 4)", auto, groups="cylinders", k="loo", n_jobs=jobs)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_a_dask_cluster_matches_serial(auto, serial, client):
    with joblib.parallel_config(backend="dask"):
        assert_same(run(auto), serial)
        used = set(statcv.cv(reporter(os.getpid), auto).predictions["predicted"])
    assert used <= set(client.run(os.getpid).values())


def test_the_data_reach_each_dask_worker_once(auto, client, tmp_path):
    def arrive():
        with open(tmp_path / "arrivals", "a") as log:
            log.write(f"{os.getpid()}\n")
        return lambda: 1.0

    class Counted:
        def __call__(self):
            return 1.0

        def __reduce__(self):
            return arrive, ()

    with joblib.parallel_config(backend="dask"):
        statcv.cv(reporter(Counted()), auto, k=20)
    arrivals = (tmp_path / "arrivals").read_text().split()
    assert 1 <= len(arrivals) == len(set(arrivals)) <= 2


def test_a_dask_worker_lost_mid_run_changes_nothing(auto, client, tmp_path):
    home, marker = os.getpid(), tmp_path / "lost"

    def fatal_once(x):
        if os.getpid() != home and not marker.exists():
            marker.touch()
            os._exit(1)
        return x

    model = statcv.ols("mpg ~ ns(fatal_once(weight), 3)")
    with joblib.parallel_config(backend="dask"):
        result = statcv.cv(model, auto, k=20)
    assert marker.exists()
    assert result.summary().as_text() == statcv.cv(model, auto, k=20).summary().as_text()


def test_the_progress_bar_counts_every_fold_on_stderr(auto, capsys):
    statcv.compare(["mpg ~ weight", "mpg ~ ns(weight, 3)"], auto, k=7, progress=True)
    printed = capsys.readouterr()
    assert "14/14" in printed.err
    assert printed.out == ""


def test_there_is_no_progress_bar_outside_a_terminal(auto, capsys):
    statcv.cv("mpg ~ ns(weight, 3)", auto)
    assert capsys.readouterr().err == ""


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_stops_a_run_and_the_next_one_works(jobs):
    script = f"""
        import signal, time, patsy, statcv
        signal.signal(signal.SIGINT, signal.default_int_handler)
        auto = statcv.datasets.load("auto")

        class StuckInFolds:
            def memorize_chunk(self, x):
                if len(x) < 392:
                    print("running", flush=True)
                    time.sleep(600)
            def memorize_finish(self): pass
            def transform(self, x): return x

        slow = patsy.stateful_transform(StuckInFolds)
        try:
            statcv.cv("mpg ~ slow(weight)", auto, n_jobs={jobs})
        except KeyboardInterrupt:
            print("stopped", round(statcv.cv("mpg ~ horsepower", auto, k="loo").estimate, 4))
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith("running")
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=120)
    assert out.endswith("stopped 24.2315\n")
    assert err == ""


def test_a_worker_that_is_killed_gives_a_clear_error(auto):
    fatal = statcv.custom("mpg ~ 1", lambda train: os._exit(1), lambda _, new: new.year)
    with pytest.raises(statcv.StatcvError, match="worker process died"):
        statcv.cv(fatal, auto, k=2, n_jobs=2)
