"""A thread pool for kernels that release the GIL.

numba's own `parallel=True` resets Torch's thread count and kills forked children, so it is not used.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise

import numpy as np

_pool: ContextVar[tuple[ThreadPoolExecutor | None, int]] = ContextVar("pool", default=(None, 1))

# Waking a thread costs about as much as this many table entries, so less work stays on one.
_SMALLEST_TASK = 50_000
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
        wait(helpers)
    for helper in helpers:
        helper.result()


def ranges(starts: np.ndarray, cost: int, per_thread: int = 1) -> list[tuple[int, int]]:
    """Cut rows into tasks of equal work. Row i holds `starts[i + 1] - starts[i]` items of `cost` entries each.

    The cuts depend on the thread count, so they suit only work whose rows do not affect each other.
    """
    threads = _pool.get()[1]
    work = int(starts[-1]) * cost
    tasks = max(min(threads * per_thread if threads > 1 else 1, work // _SMALLEST_TASK), work // _LARGEST_TASK, 1)
    cuts = np.searchsorted(starts, np.arange(1, tasks) * (starts[-1] / tasks)).tolist()
    return list(pairwise(sorted({0, *cuts, len(starts) - 1})))


def even_ranges(rows: int, cost: int) -> list[tuple[int, int]]:
    return ranges(np.arange(rows + 1), cost)
