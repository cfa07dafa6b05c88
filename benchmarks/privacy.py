"""Accuracy under differential privacy. The noise is secret and never the same, so runs repeat."""

from collections.abc import Iterable

import numpy as np

import oncofed
from benchmarks import harness
from benchmarks.harness import Row
from oncofed.data.cohort import pool
from oncofed.federation.in_process import InProcess
from oncofed.training.conduct import conduct
from oncofed.workflow.baselines import score_on
from oncofed.workflow.sites import load_rehearsal

NEEDS_SHARED = True
RUNS = 10 if harness.FULL else 3


def measure() -> Iterable[Row]:
    path = harness.SHARED / "studies" / "tcga-hospitals.toml"
    plain = oncofed.load_study(path)
    sites = load_rehearsal(plain).sites
    # The list of microRNAs and that of cancers are public, as a declaration must be.
    everyone = pool(list(sites.values()))
    declared = {"features": everyone.features, "classes": sorted(set(everyone.sheet[plain.label]))}
    for epsilon in 1, 3, 8:
        study = oncofed.load_study(path, {"privacy": declared | {"epsilon": epsilon}})
        exact, errors = [], []
        for _ in range(RUNS):
            model, results = conduct(InProcess(sites, study), study)
            exact.append(score_on(sites, plain, model).metrics["accuracy"].value)
            errors.append(abs(results.federated.metrics["accuracy"].value - exact[-1]))
        what = f"tcga-hospitals at epsilon {epsilon}"
        target = "0.93" if epsilon == 3 else ""
        yield Row(f"{what}: test accuracy, mean of {RUNS}", np.mean(exact), "", target=target)
        yield Row(f"{what}: the lowest", min(exact), "")
        yield Row(f"{what}: mean error of the noisy accuracy reported", np.mean(errors), "")
