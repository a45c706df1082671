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
    with threads_of_blas() as threads:
        # Elsewhere, the system's own libraries do not survive a fork. Nor do OpenMP's threads.
        if threads == 1 or sys.platform != "linux":
            return [job() for job in jobs]
        with threadpool_limits(1, "openmp"):
            done = _shared(jobs)
    return [done[place] if place in done else job() for place, job in enumerate(jobs)]


def _shared(jobs: Sequence[Callable[[], Any]]) -> dict[int, Any]:
    # Whichever process is free takes the next job's number out of a pipe.
    (tickets, issue), (receive, send) = _pipe(), _pipe()
    with issue:
        issue.write(bytes(range(len(jobs))))

    def work() -> dict[int, Any]:
        return {
            place: jobs[place]() for (place,) in iter(lambda: os.read(tickets.fileno(), 1), b"")
        }

    with tickets, receive, send:
        try:
            # Python warns of the samplers' threads, which are idle by now.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                copy = os.fork()
        except OSError:
            return {}
        if copy == 0:
            try:
                receive.close()
                warnings.showwarning = lambda *_, **__: os._exit(1)
                pickle.dump(work(), send)
                send.close()
            finally:
                os._exit(0)
        try:
            send.close()
            done = work()
            with suppress(EOFError, pickle.UnpicklingError):
                done |= pickle.load(receive)
            return done
        finally:
            os.kill(copy, signal.SIGKILL)
            os.waitpid(copy, 0)


def _pipe() -> tuple[Any, Any]:
    out, into = os.pipe()
    return open(out, "rb"), open(into, "wb")
