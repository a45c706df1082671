"""Sharing jobs with a copy of this process. Only the command may: a library must not fork."""

import os
import pickle
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from threadpoolctl import threadpool_limits

from bayeslin._util.threads import threads_of_blas


def on_two_cores(jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    """Each job's result. If the copy fails or warns, its jobs are done again here, to say why."""
    # OpenMP's threads do not survive a fork. Nor, outside Linux, do the system's own libraries.
    with threads_of_blas() as threads, threadpool_limits(1, "openmp"):
        done = _shared(jobs) if threads > 1 and sys.platform == "linux" else {}
    return [done[place] if place in done else job() for place, job in enumerate(jobs)]


def _shared(jobs: Sequence[Callable[[], Any]]) -> dict[int, Any]:
    # Whichever process is free takes the next job's number out of a pipe.
    (numbers, into), (read, write) = os.pipe(), os.pipe()
    os.write(into, bytes(range(len(jobs))))
    os.close(into)
    with open(numbers, "rb", 0) as queue, open(read, "rb") as back, open(write, "wb") as out:
        work = ((place, jobs[place]()) for (place,) in iter(lambda: queue.read(1), b""))
        try:
            # Python warns of the sampler's threads, which are idle by now.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                copy = os.fork()
        except OSError:
            return {}
        if copy == 0:
            try:
                back.close()
                warnings.showwarning = lambda *_, **__: os._exit(1)
                pickle.dump(dict(work), out)
                out.close()
            finally:
                os._exit(0)
        try:
            out.close()
            done = dict(work)
            with suppress(EOFError, pickle.UnpicklingError):
                done |= pickle.load(back)
            return done
        finally:
            os.kill(copy, signal.SIGKILL)
            os.waitpid(copy, 0)
