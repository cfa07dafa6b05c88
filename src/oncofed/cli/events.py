"""What a long-running site or coordinator has to say, as lines with the time."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def show_events() -> Iterator[None]:
    logger, handler = logging.getLogger("oncofed"), logging.StreamHandler(sys.stderr)
    handler.setFormatter(logging.Formatter("%(asctime)s  %(message)s", "%Y-%m-%d %H:%M:%S"))
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
