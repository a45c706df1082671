"""Progress messages for long fits and predictions, on standard error."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from threading import Lock, Thread
from typing import TypeVar

Item = TypeVar("Item")

# A fit says nothing for this long, and then no more often.
QUIET_SECONDS = 5.0
# Starting a thread would be a fifth of a small fit. So all work shares one timer, which looks this
# often, and ends when it finds nothing running.
_TICK_SECONDS = 0.1


@dataclass(eq=False)
class _Progress:
    label: str
    began: float
    spoke: float
    passes: int = 0
    share: float = 1.0

    def speak_if_due(self) -> None:
        if (now := time.monotonic()) - self.spoke >= QUIET_SECONDS:
            self.spoke, percent = now, f" ({self.share:.0%})" if self.share else ""
            where = f", in pass {self.passes} over the rows{percent}" if self.share < 1 else ""
            print(f"{self.label} for {now - self.began:.0f} s{where}", file=sys.stderr, flush=True)


_current: ContextVar[_Progress | None] = ContextVar("progress", default=None)


@contextmanager
def reporting(label: str) -> Iterator[None]:
    """Report on the work inside, under a label such as "NaiveBayes: fitting"."""
    running, ticking = _timer_of(os.getpid())
    progress = _Progress(label, now := time.monotonic(), now)
    token = _current.set(progress)
    try:
        running.append(progress)
        if not ticking.locked():
            Thread(target=_tick, args=(running, ticking), daemon=True).start()
        yield
    finally:
        _current.reset(token)
        running.remove(progress)


@cache
def _timer_of(process: int) -> tuple[list[_Progress], Lock]:
    """The work that is running, and a lock that its timer holds. A fork inherits neither."""
    return [], Lock()


def _tick(running: list[_Progress], ticking: Lock) -> None:
    # Work that begins just as the inner loop ends finds the lock held, so the outer looks again.
    while running and ticking.acquire(blocking=False):
        try:
            while running:
                time.sleep(min(_TICK_SECONDS, QUIET_SECONDS))
                for progress in running.copy():
                    progress.speak_if_due()
        finally:
            ticking.release()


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
