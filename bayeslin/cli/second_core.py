"""Sharing jobs between copies of this process. Only the command may: a library must not fork."""

import multiprocessing
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from threading import Thread
from typing import Any

from threadpoolctl import threadpool_limits

from bayeslin._util.threads import threads_of_blas

# A copy inherits its jobs, which could not be pickled.
_jobs: list[Callable[[], Any]] = []


def on_two_cores(jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    """Each job's result. If copies cannot be made, or one dies, the jobs are done here."""
    # OpenMP's threads do not survive a fork. Nor, outside Linux, do the system's own libraries.
    with threads_of_blas() as threads, threadpool_limits(1, "openmp"):
        if threads > 1 and sys.platform == "linux":
            with suppress(OSError, NotImplementedError, BrokenExecutor):
                return _in_copies(jobs)
    return [job() for job in jobs]


def _in_copies(jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork"), _inherit, (jobs,)) as pool:
        with warnings.catch_warnings():
            # Python warns of the sampler's threads, which are idle by now.
            warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
            results = pool.map(_do, range(len(jobs)))
        return list(results)


def _inherit(jobs: Sequence[Callable[[], Any]]) -> None:
    _jobs[:] = jobs
    # Ctrl-C ends a copy without a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """Or a copy would wait for ever on a command that was killed."""
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    signal.raise_signal(signal.SIGKILL)


def _do(place: int) -> Any:
    return _jobs[place]()
