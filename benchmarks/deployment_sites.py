"""Twelve hospitals as real processes, beside the same study in one process."""

import json
from collections.abc import Iterable

import oncofed
from benchmarks import harness
from benchmarks.flare import largest_difference
from benchmarks.harness import Row

NEEDS_SHARED = True


def measure() -> Iterable[Row]:
    study = harness.SHARED / "studies" / "tcga-hospitals.toml"
    with harness.scratch() as folder:
        runs = {
            engine: harness.command(
                "run", study, "--out", folder / engine, "--no-baselines", "--engine", engine
            )
            for engine in ("in-process", "flare")
        }
        matrix = oncofed.load_study(study).data.matrix
        difference = largest_difference(folder / "flare", folder / "in-process", matrix)
        sites = len(json.loads((folder / "flare" / "results.json").read_text())["details"]["sites"])
    what = f"tcga-hospitals over FLARE, {sites} sites"
    yield Row(f"{what}: whole command", runs["flare"].seconds)
    yield Row(f"{what}: largest change in a probability", difference, "", target="at most 0.01")
