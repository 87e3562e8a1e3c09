"""A thread pool for kernels that release the GIL.

numba's own `parallel=True` resets Torch's thread count and kills forked children, so it is not used.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise

import numpy as np

from .layout import LANES

_pool: ContextVar[tuple[ThreadPoolExecutor | None, int]] = ContextVar("pool", default=(None, 1))

# Waking a thread costs about as much as this many table entries, so less work stays on one.
_SMALLEST_TASK = 200_000
# Python sees Ctrl-C only between tasks.
_LARGEST_TASK = 20_000_000


@contextmanager
def use_threads(threads: int) -> Iterator[None]:
    """Let `parallel` use this many threads, the caller's included."""
    with ThreadPoolExecutor(max(threads - 1, 1)) as pool:
        token = _pool.set((pool, threads))
        try:
            yield
        finally:
            _pool.reset(token)


def parallel(function: Callable[..., object], tasks: Iterable[tuple], *shared: object) -> None:
    """Call `function(*task, *shared)` for each task, in any order and on any thread."""
    pool, threads = _pool.get()
    queue = deque(tasks)

    def work() -> None:
        while True:
            try:
                task = queue.popleft()
            except IndexError:
                return
            function(*task, *shared)

    helpers = [pool.submit(work) for _ in range(min(threads, len(queue)) - 1)] if pool else []
    try:
        work()
    finally:
        queue.clear()
        # A helper that has not begun has nothing left to do, and is not waited for.
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    if error := next(filter(None, errors), None):
        raise error


def ranges(starts: np.ndarray, cost: int) -> list[tuple[int, int]]:
    """Cut rows into tasks of equal work. Row i holds `starts[i + 1] - starts[i]` items of `cost` entries each.

    The cuts depend on the thread count, so they suit only work whose rows do not affect each other.
    """
    tasks = _tasks(int(starts[-1]) * cost)
    cuts = np.searchsorted(starts, np.arange(1, tasks) * (starts[-1] / tasks)).tolist()
    return list(pairwise(sorted({0, *cuts, len(starts) - 1})))


def queues(starts: np.ndarray, cost: int) -> list[tuple[np.ndarray, int]]:
    """`ranges` for rows whose work cannot be foreseen. A task is a counter, and the row at which it ends.

    The tasks that run together share their counter, from which a kernel takes one row at a time.
    """
    threads = _pool.get()[1]
    cuts = ranges(starts, cost)
    tasks = []
    for at in range(0, len(cuts), threads):
        together = cuts[at : at + threads]
        counter = np.array([together[0][0]])
        tasks += [(counter, together[-1][1])] * len(together)
    return tasks


def one_queue(work: int) -> list[tuple[np.ndarray]]:
    """A task for each thread that the work is worth. All share one counter, which starts at zero."""
    threads = min(_pool.get()[1], work // _SMALLEST_TASK)
    return [(np.zeros(1, np.int64),)] * max(threads, 1)


def even_ranges(rows: int, cost: int) -> list[tuple[int, int]]:
    tasks = _tasks(rows * cost)
    return list(pairwise(sorted({rows * task // tasks for task in range(tasks + 1)})))


def pieces(rows: int, cost: int) -> list[tuple[int, int]]:
    """`even_ranges` with the same cuts on any number of threads. Each starts after a whole number of vectors."""
    tasks = 2 ** max(rows * cost // _SMALLEST_TASK, 1).bit_length() // 2
    return list(pairwise(sorted({rows * task // tasks // LANES * LANES for task in range(tasks)} | {rows})))


def _tasks(work: int) -> int:
    threads = _pool.get()[1]
    return max(min(threads, work // _SMALLEST_TASK), 1) * (1 + work // (threads * _LARGEST_TASK))
