"""Word on standard error that a long fit is still at work."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event, Thread

# A fit says nothing for this long, and then no more often.
QUIET_SECONDS = 5.0


class _Progress:
    """It speaks from a thread of its own, so that one long step is not silent."""

    def __init__(self, label: str) -> None:
        self.label, self.began = label, time.monotonic()
        self.passes, self.share = 0, 0.0
        self._speaker: Thread | None = None

    def start(self) -> None:
        if self._speaker is None:
            self._finished = Event()
            self._speaker = Thread(target=self._speak, daemon=True)
            self._speaker.start()

    def stop(self) -> None:
        if self._speaker is not None:
            self._finished.set()
            self._speaker.join()

    def _speak(self) -> None:
        while not self._finished.wait(QUIET_SECONDS):
            line = f"{self.label}: fitting for {time.monotonic() - self.began:.0f} s"
            if self.share < 1:
                line += f", in pass {self.passes} over the rows"
            if 0 < self.share < 1:
                line += f" ({self.share:.0%})"
            print(line, file=sys.stderr, flush=True)


_current: ContextVar[_Progress | None] = ContextVar("progress", default=None)


@contextmanager
def reporting(label: str) -> Iterator[None]:
    """Report under this label on the work inside, if its rows are more than one block."""
    progress = _Progress(label)
    token = _current.set(progress)
    try:
        yield
    finally:
        _current.reset(token)
        progress.stop()


def advance(done: int, blocks: int) -> None:
    """Note that `done` of a pass's `blocks` are finished. Zero begins a pass."""
    if blocks > 1 and (progress := _current.get()) is not None:
        progress.passes += done == 0
        progress.share = done / blocks
        progress.start()
