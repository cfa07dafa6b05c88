"""A masked round of 2.3 million values with three sites, beside stock FLARE's unmasked round."""

from collections.abc import Iterable

from benchmarks import harness
from benchmarks.flare import masked, stock
from benchmarks.harness import Row


def measure() -> Iterable[Row]:
    with harness.scratch() as folder:
        ours = masked.rounds(folder)
    with harness.scratch() as folder:
        peer = stock.rounds(folder)
    what = "Masked round, 2.3 million values, 3 sites"
    yield Row(what, ours, "s", peer["defaults"], "FLARE unmasked, defaults", "at most half")
    yield Row(what, ours, "s", peer["tuned"], "FLARE unmasked, polling at 0.05 s", "at most half")
