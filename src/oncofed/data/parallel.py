"""Work on several cores, for libraries that release the interpreter's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
WORKERS = min(4, os.cpu_count() or 1)


def in_order(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`. Unlike `Executor.map`, it holds only as many items as there are workers."""
    with ThreadPoolExecutor(WORKERS) as pool:
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) == WORKERS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
