"""Library code reports progress here and prints nothing; the command line draws the bars."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar

# Called with (what, done, total). `done == total` ends the bar.
listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("progress", default=None)


def track[T](items: Iterable[T], what: str, total: int, done: int = 0) -> Iterator[T]:
    report = listener.get() or (lambda *_: None)
    try:
        for count, item in enumerate(items, start=done):
            report(what, count, total)
            yield item
    finally:
        report(what, total, total)
