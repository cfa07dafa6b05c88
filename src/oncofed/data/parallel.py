"""Work on several cores, for libraries that release the interpreter's lock."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

WORKERS = min(4, os.process_cpu_count() or 1)


def in_order[T, R](work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, holding only about as many items as there are workers."""
    with ThreadPoolExecutor(WORKERS) as pool:
        yield from pool.map(work, items, buffersize=WORKERS)
