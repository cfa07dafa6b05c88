"""A masked round of 2.3 million values with three sites, beside stock FLARE's unmasked round."""

from collections.abc import Iterable

from benchmarks import harness
from benchmarks.flare import masked, simulator, stock
from benchmarks.harness import Row


def measure() -> Iterable[Row]:
    with harness.scratch() as folder:
        ours = masked.rounds(folder)
    peers = [("FLARE", stock, "at most half"), ("FLARE's simulator", simulator, "")]
    for name, peer, target in peers:
        with harness.scratch() as folder:
            for setting, seconds in peer.rounds(folder).items():
                what = "Masked round, 2.3 million values, 3 sites"
                yield Row(what, ours, "s", seconds, f"{name}, unmasked, {setting}", target)
