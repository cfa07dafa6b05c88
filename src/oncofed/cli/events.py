"""What a long-running site or coordinator has to say, as lines with the time."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def show_events() -> Iterator[None]:
    """During the block, a service manager's SIGTERM ends the command as tidily as Ctrl-C does."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logger, handler = logging.getLogger("oncofed"), logging.StreamHandler(sys.stderr)
    handler.setFormatter(logging.Formatter("%(asctime)s  %(message)s", "%Y-%m-%d %H:%M:%S"))
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
