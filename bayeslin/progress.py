"""Word on standard error that a long fit is still at work."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

# A fit says nothing for this long, and then no more often.
QUIET_SECONDS = 5.0


@dataclass
class _Progress:
    label: str
    began: float
    spoke: float
    passes: int = 0


_current: ContextVar[_Progress | None] = ContextVar("progress", default=None)


@contextmanager
def reporting(label: str) -> Iterator[None]:
    """Report, under this label, on the passes over rows that are made inside."""
    now = time.monotonic()
    token = _current.set(_Progress(label, now, now))
    try:
        yield
    finally:
        _current.reset(token)


def advance(done: int, blocks: int) -> None:
    """Note that `done` of a pass's `blocks` are finished. Zero begins a pass."""
    progress = _current.get()
    if progress is None:
        return
    progress.passes += done == 0
    now = time.monotonic()
    if now - progress.spoke >= QUIET_SECONDS:
        progress.spoke = now
        print(
            f"{progress.label}: {now - progress.began:.0f} s, "
            f"pass {progress.passes} over the rows, {done / blocks:.0%}",
            file=sys.stderr,
            flush=True,
        )
