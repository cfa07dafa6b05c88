"""The parts of the deployment benchmarks that run in processes of their own."""

import time
from pathlib import Path

import oncofed

VALUES, SITES, ROUNDS = 2_300_000, 3, 10


def wait_until(condition):
    """Returns the seconds that it took."""
    start = time.perf_counter()
    while not condition():
        assert time.perf_counter() - start < 300
        time.sleep(0.02)
    return time.perf_counter() - start


def largest_difference(one: Path, other: Path, matrix: object) -> float:
    """Between the probabilities that two studies' models give."""
    first, second = (oncofed.predict(out / "model", matrix) for out in (one, other))
    return float((first.filter(like="p_") - second.filter(like="p_")).abs().to_numpy().max())
