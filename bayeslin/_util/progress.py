"""Progress messages for long fits and predictions, on standard error."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from threading import Event, Thread
from typing import TypeVar

Item = TypeVar("Item")

# A fit says nothing for this long, and then no more often.
QUIET_SECONDS = 5.0


@dataclass
class _Progress:
    passes: int = 0
    share: float = 1.0

    def __str__(self) -> str:
        percent = f" ({self.share:.0%})" if self.share else ""
        return f", in pass {self.passes} over the rows{percent}" if self.share < 1 else ""


_current: ContextVar[_Progress | None] = ContextVar("progress", default=None)


@contextmanager
def reporting(label: str) -> Iterator[None]:
    """Report on the work inside, under a label such as "NaiveBayes: fitting"."""
    progress, began, finished = _Progress(), time.monotonic(), Event()

    def speak() -> None:
        while not finished.wait(QUIET_SECONDS):
            seconds = time.monotonic() - began
            print(f"{label} for {seconds:.0f} s{progress}", file=sys.stderr, flush=True)

    # A thread of its own, so that one long step is not silent.
    timer, token = Thread(target=speak, daemon=True), _current.set(progress)
    try:
        timer.start()
        yield
    finally:
        _current.reset(token)
        finished.set()
        # Ctrl-C may have come before the thread began.
        if timer.is_alive():
            timer.join()


def advance(done: int, blocks: int) -> None:
    """Note that `done` of a pass's `blocks` are finished. Zero begins a pass."""
    if (progress := _current.get()) and blocks > 1:
        progress.passes += done == 0
        progress.share = done / blocks


def counted(items: Iterable[Item], blocks: int) -> Iterator[Item]:
    """The items of one pass over `blocks` blocks, each noted as finished when the next is asked."""
    advance(0, blocks)
    for done, item in enumerate(items, start=1):
        yield item
        advance(done, blocks)
