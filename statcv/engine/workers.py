"""Run tasks in this process, in joblib's workers or on a Dask cluster."""

from __future__ import annotations

import pickle
import sys
import uuid
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor
from typing import Any

import numpy as np

from statcv.base.errors import StatcvError
from statcv.base.portable import dumps
from statcv.base.quiet import quietly

_unpacked: dict[str, Any] = {}
"""In a worker, the work of the current run by its token, so that it is unpickled only once."""


def worker_count(n_jobs: int) -> int:
    """Return the number of workers. A Dask backend has its own number, whatever ``n_jobs`` is."""
    if n_jobs == 1 and "joblib" not in sys.modules:
        return 1  # no backend can have been chosen, so a serial run is spared the import
    import joblib

    if _dask_client() is not None:
        n_jobs = -1
    return int(joblib.effective_n_jobs(n_jobs))


def _dask_client() -> Any:
    """Return the client of joblib's backend, if that is Dask, and otherwise None."""
    from joblib.parallel import get_active_backend

    backend, _ = get_active_backend()
    return getattr(backend, "client", None)


def spread(
    work: Callable[..., Any], tasks: Sequence[tuple[Any, ...]], n_jobs: int
) -> Generator[Any, None, None]:
    """Yield ``work(*task)`` for each task, in order. ``work`` and its data reach each worker once."""
    import joblib

    parcel = _packed(work)
    client = _dask_client()
    worker_died: type[Exception] = BrokenExecutor
    if client is not None:
        from distributed import KilledWorker

        worker_died = KilledWorker
        n_jobs = -1
        # Unlike scattered data, a task's result outlives a lost worker: the scheduler runs it again.
        with quietly():
            parcel = client.submit(np.asarray, parcel, pure=False)
    backend, _ = joblib.parallel.get_active_backend()
    streams = backend.supports_return_generator
    pool = joblib.Parallel(n_jobs, return_as="generator" if streams else "list", batch_size=1)
    token = uuid.uuid4().hex
    results: Any = None
    try:
        results = pool(joblib.delayed(_in_worker)(token, parcel, task, client is not None) for task in tasks)
        yield from results
    except worker_died as error:
        raise StatcvError(
            "A worker process died while it was fitting, most often from a lack of memory or a crash in a "
            "library. Use fewer n_jobs, or n_jobs=1 to see the cause."
        ) from error
    finally:
        _unpacked.pop(token, None)
        if streams and results is not None:
            with quietly():  # closing early, as after Ctrl-C, cancels the remaining tasks and warns of it
                results.close()


def _packed(work: Callable[..., Any]) -> Any:
    """Pickle the work into an array, which joblib maps into its workers' memory.

    Given the work itself, joblib would pickle the models and their data again for every task.
    """
    try:
        return np.frombuffer(dumps(work), dtype=np.uint8)
    except (TypeError, pickle.PicklingError) as error:
        raise StatcvError(
            f"A model or metric holds something that cannot be sent to a worker ({error}). Use n_jobs=1."
        ) from error


def _in_worker(token: str, parcel: Any, task: tuple[Any, ...], on_dask: bool) -> Any:
    """Do one task, unpacking the work first if this worker has not yet met it."""
    work = _unpacked.get(token)
    if work is None:
        work = pickle.loads(parcel)
        _unpacked.clear()
        _unpacked[token] = work
    if not on_dask:
        return work(*task)
    import threadpoolctl

    # joblib limits the BLAS threads of its own workers, but not of Dask's.
    with threadpoolctl.threadpool_limits(1, user_api="blas"):
        return work(*task)
