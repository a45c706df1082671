"""Blocks of rows on several threads, with results that do not depend on how many."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache, reduce
from itertools import islice
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

from bayeslin._util.progress import counted

# Past this, Python's own lock and the memory bus leave little to gain.
MOST_THREADS = 8
# On fewer multiplications, waking BLAS's threads costs more than they save, and far more on a busy
# machine.
_THREADED_PRODUCT = 1e9
# The limit on BLAS is one for the whole process, so one job at a time may borrow its threads.
_borrowing = Lock()
_borrowed = ContextVar("borrowed", default=0)


def fold_blocks(
    work: Callable[[Any], Any],
    blocks: Sequence[Any],
    merge: Callable[[Any, Any], Any],
    threaded: bool = True,
) -> Any:
    """Merge what `work` gives for each block, always from the first block to the last."""
    if not threaded or len(blocks) < (2 if _borrowed.get() else 4):
        return reduce(merge, counted(map(work, blocks), len(blocks)))
    with threads_of_blas() as threads:
        if threads == 1:
            return fold_blocks(work, blocks, merge, threaded=False)
        with ThreadPoolExecutor(threads) as pool:
            return reduce(merge, counted(_in_order(pool, work, blocks, 2 * threads), len(blocks)))


def _in_order(
    pool: ThreadPoolExecutor, work: Callable[[Any], Any], blocks: Sequence[Any], ahead: int
) -> Iterator[Any]:
    """`pool.map` would keep every later result while one block, or the merging, is slow."""
    # The context carries NumPy's error settings into the threads, which borrow no more.
    context = copy_context()
    context.run(_borrowed.set, 1)
    jobs = (pool.submit(context.copy().run, work, block) for block in blocks)
    waiting = deque(islice(jobs, ahead))
    while waiting:
        yield waiting.popleft().result()
        waiting.extend(islice(jobs, 1))


def each_block(work: Callable[[slice], None], blocks: Sequence[slice]) -> None:
    """Run `work` on each block. If it raises for several, the first block's error comes out."""
    fold_blocks(work, blocks, lambda *_: None)


@contextmanager
def threads_of_blas() -> Iterator[int]:
    """As many threads as BLAS is allowed, while BLAS itself is held to one.

    Hold this over a run of passes. After even a small solve between two of them, BLAS's own
    threads would spin on the cores for a tenth of a second.
    """
    if _borrowed.get() or not _borrowing.acquire(blocking=False):
        yield _borrowed.get() or 1
        return
    try:
        allowed = min((library.num_threads for library in _blas().lib_controllers), default=1)
        _borrowed.set(min(allowed, MOST_THREADS))
        with _blas().limit(limits=1) if allowed > 1 else nullcontext():
            yield _borrowed.get()
    finally:
        _borrowed.set(0)
        _borrowing.release()


def threads_for(shape: tuple[int, ...]) -> AbstractContextManager[Any]:
    """For a run of work on a matrix of this shape. Only a large one gets BLAS's own threads."""
    is_small = min(shape) ** 2 * max(shape) < _THREADED_PRODUCT
    return threads_of_blas() if is_small else nullcontext()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
