"""Making Ctrl-C count."""

import _thread
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def insistent_interrupts() -> Iterator[None]:
    """Repeat a Ctrl-C that lands where Python must drop it, as in the compiler's callbacks."""
    usual = sys.unraisablehook

    def repeat(dropped: Any) -> None:
        if dropped.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, _thread.interrupt_main).start()
        else:
            usual(dropped)

    sys.unraisablehook = repeat
    try:
        yield
    finally:
        sys.unraisablehook = usual
