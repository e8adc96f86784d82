"""Run tasks in this process, in joblib's workers or on a Dask cluster, with one progress bar."""

from __future__ import annotations

import pickle
import sys
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np

from statcv.base.errors import StatcvError
from statcv.base.portable import dumps
from statcv.base.quiet import quietly

_PATIENCE = 2.0
"""Seconds before a progress bar appears by itself."""
_unpacked: dict[str, Any] = {}


def worker_count(n_jobs: int) -> int:
    """A Dask backend has its own number of workers, whatever ``n_jobs`` is."""
    if n_jobs == 1 and "joblib" not in sys.modules:
        return 1
    import joblib

    return int(joblib.effective_n_jobs(n_jobs if _dask_client() is None else -1))


def _dask_client() -> Any:
    from joblib.parallel import get_active_backend

    return getattr(get_active_backend()[0], "client", None)


def spread(
    work: Callable[..., Any], tasks: Sequence[tuple[Any, ...]], n_jobs: int
) -> Generator[Any, None, None]:
    """Yield ``work(*task)`` for each task, in order. ``work`` and its data reach each worker once."""
    import joblib

    # joblib maps an array into its workers' memory rather than sending it with every task.
    try:
        parcel: Any = np.frombuffer(dumps(work), dtype=np.uint8)
    except (TypeError, pickle.PicklingError) as error:
        raise StatcvError(
            f"A model or metric holds something that cannot be sent to a worker ({error}). Use n_jobs=1."
        ) from error
    client = _dask_client()
    if client is not None:
        # Unlike scattered data, a task's result outlives a lost worker: the scheduler runs it again.
        with quietly():
            parcel = client.submit(np.asarray, parcel, pure=False)
    token = uuid.uuid4().hex
    streams = joblib.parallel.get_active_backend()[0].supports_return_generator
    pool = joblib.Parallel(
        n_jobs if client is None else -1, return_as="generator" if streams else "list", batch_size=1
    )
    lost = BrokenExecutor if client is None else sys.modules["distributed"].KilledWorker
    results: Any = None
    try:
        results = pool(joblib.delayed(_in_worker)(token, parcel, task, client is not None) for task in tasks)
        yield from results
    except lost as error:
        raise StatcvError(
            "A worker process died while it was fitting, most often from a lack of memory or a crash in a "
            "library. Use fewer n_jobs, or n_jobs=1 to see the cause."
        ) from error
    finally:
        _unpacked.pop(token, None)
        if streams and results is not None:
            with quietly():  # closing early, as after Ctrl-C, cancels the remaining tasks and warns of it
                results.close()


def _in_worker(token: str, parcel: Any, task: tuple[Any, ...], on_dask: bool) -> Any:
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


@contextmanager
def progress_bar(total: int, wanted: bool | None) -> Iterator[Callable[[int], object]]:
    """Yield a function that counts finished folds."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if wanted is False or (wanted is None and not watched):
        yield lambda count: None
        return
    with quietly():
        from tqdm.auto import tqdm
    with tqdm(total=total, unit="fold", delay=0 if wanted else _PATIENCE, leave=bool(wanted)) as bar:
        yield bar.update
