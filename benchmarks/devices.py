"""Whole commands with a GPU, beside the same commands with that GPU hidden."""

import os
from collections.abc import Iterable
from pathlib import Path
from unittest.mock import patch

import torch

from benchmarks.harness import SHARED, Row, command, run_study, scratch
from benchmarks.scale import write_study

PEER = "this machine's CPU"
REAL = ["tcga-hospitals", "glioma-survival", "gdsc-all-drugs", "nci60"]
# The published recipes, for this many rounds.
PUBLISHED = [("gdsc-ctrp", "hfdl", 3), ("ccle", "refined-cnn", 3), ("ccle", "refined-drf", 2)]


def measure() -> Iterable[Row]:
    if not torch.cuda.is_available():
        return
    with scratch() as folder:
        study = write_study(folder)
        yield from both_ways("ProCan's shape", study)
        yield from both_ways("ProCan's shape", study, "procanfdl", 1)
        command("run", study, "--out", folder / "out", "--no-baselines")
        words = "predict", folder / "out", folder / "one.csv", "--out", folder / "p.csv"
        ours = command(*words).seconds
        with without_gpu():
            peer = command(*words, "--overwrite").seconds
        yield Row("`predict`, one sample", ours, "s", peer, PEER)
    if SHARED.exists():
        for name, *recipe in [*zip(REAL), *PUBLISHED]:
            yield from both_ways(name, SHARED / "studies" / f"{name}.toml", *recipe)


def both_ways(name: str, study: Path, recipe: str = "", rounds: int = 0) -> Iterable[Row]:
    options = ["--no-baselines"]
    if recipe:
        options += [f"--set=recipe={recipe}", f"--set=training.rounds={rounds}"]
        name += f", {recipe}, rounds: {rounds}"
    ours, finished = run_study(study, *options)
    with without_gpu():
        theirs, peer = run_study(study, *options)
    yield Row(name, finished.seconds, "s", peer.seconds, PEER)
    metric = ours["details"]["headline"]
    score, other = (results["federated"][metric]["value"] for results in (ours, theirs))
    yield Row(f"its {metric}", score, "", other, PEER)


def without_gpu():
    return patch.dict(os.environ, CUDA_VISIBLE_DEVICES="")
