"""The parts of the deployment benchmarks that run in processes of their own."""

from pathlib import Path

import oncofed

VALUES, SITES, ROUNDS = 2_300_000, 3, 10


def largest_difference(one: Path, other: Path, matrix: object) -> float:
    """Between the probabilities that two studies' models give."""
    first, second = (oncofed.predict(out / "model", matrix) for out in (one, other))
    return float((first.filter(like="p_") - second.filter(like="p_")).abs().to_numpy().max())
