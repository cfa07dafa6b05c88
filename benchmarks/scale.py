"""Whole commands at ProCan's shape and beyond, on synthetic data.

FULL=1 also trains the published recipe at full length, for its accuracy.
"""

import numpy as np
import torch

import oncofed
from benchmarks import plain
from benchmarks.harness import FULL, Row, command, python, run_study, scratch, seconds
from oncofed.data import synthetic
from oncofed.federation.in_process import InProcess
from oncofed.site.request import pack_request
from oncofed.training.conduct import conduct
from oncofed.workflow.sites import load_rehearsal

TRAINING, PROTEINS, CANCERS, COHORTS = 3933, 9102, 14, 30
STUDY = """
task = "classification"
label = "cancer_type"
[data]
matrix = "matrix.parquet"
samples = "samples.csv"
patient = "patient_id"
split = "split"
simulate_sites = 4
cohort = "cohort"
fixed_cohort = "cohort-01"
"""


def write_study(folder, training=TRAINING, seed=7):
    """A tenth of the samples are for testing, as in the paper."""
    matrix, sheet = synthetic.consortium(round(training / 0.9), PROTEINS, CANCERS, COHORTS, seed)
    sheet["split"] = np.where(sheet.index < training, "train", "test")
    matrix.reset_index().to_parquet(folder / "matrix.parquet", use_dictionary=False)
    matrix[:1].to_csv(folder / "one.csv")
    sheet.to_csv(folder / "samples.csv", index=False)
    (folder / "study.toml").write_text(STUDY)
    return folder / "study.toml"


def plain_loop(study):
    """Seconds of training alone: 20 epochs are timed, and stand for the recipe's 2,000."""
    sites = []
    for cohort in load_rehearsal(oncofed.load_study(study)).sites.values():
        training = cohort.take(~cohort.test)
        labels = [ord(name[-1]) - ord("A") for name in training.sheet.cancer_type]
        sites.append((torch.tensor(np.nan_to_num(training.values)), torch.tensor(labels)))
    return 100 * seconds(lambda: plain.procanfdl(sites, CANCERS, 1, 20), 2)


def published_accuracy(study, scaling):
    settings = "--set=recipe=procanfdl", f"--set=features.scaling={scaling}"
    return run_study(study, "--no-baselines", *settings)[0]["federated"]["accuracy"]["value"]


class Metered(InProcess):
    traffic = 0

    def exchange(self, number, request):
        answers = list(super().exchange(number, request))
        self.traffic += len(pack_request(number, request)) + len(answers[0][1].pack())
        return answers


def fastest(run):
    return min((run() for _ in range(3)), key=lambda finished: finished.seconds)


def measure():
    yield Row("`oncofed --help`", fastest(lambda: command("--help")).seconds, target="0.3 s")
    with scratch() as folder:
        yield Row(
            "`oncofed demo`", command("demo", "--out", folder / "demo").seconds, target="30 s"
        )
        study, out = write_study(folder), folder / "out"
        run = fastest(lambda: command("run", study, "--out", out, "--no-baselines", "--overwrite"))
        peer = plain_loop(study)
        name = "published recipe, plain loop, scaled from 20 epochs"
        yield Row(
            "ProCan's shape, `run --no-baselines`",
            run.seconds,
            "s",
            peer,
            name,
            "100x, 2 GB",
            run.megabytes,
        )
        yield Row(
            "the same through the API",
            seconds(lambda: oncofed.run(study, baselines=False), 2),
            "s",
            peer,
            name,
        )
        loaded = oncofed.load_study(study)
        federation = Metered(load_rehearsal(loaded).sites, loaded)
        model, results = conduct(federation, loaded)
        accuracy = results.federated.metrics["accuracy"].value
        yield Row("its test accuracy", accuracy, "")
        for scaling in ("across-platforms", "standard") if FULL else ():
            published = published_accuracy(study, scaling)
            yield Row("the same", accuracy, "", published, f"procanfdl, {scaling}", "no lower")
        yield Row("its requests", federation.requests_made, "", target="200")
        yield Row(
            "its traffic, each site, both ways", federation.traffic / 1e6, "MB", target="1000 MB"
        )

        words = (
            "predict",
            out / "model",
            folder / "one.csv",
            "--out",
            folder / "p.csv",
            "--overwrite",
        )
        one, bare = fastest(lambda: command(*words)), fastest(lambda: python("-c", "import torch"))
        yield Row(
            "`predict`, one sample", one.seconds, "s", bare.seconds, "`import torch`", "plus 0.7 s"
        )
        batch = command(*words[:2], folder / "matrix.parquet", *words[3:])
        yield Row("`predict`, 4,370 samples", batch.seconds, megabytes=batch.megabytes)
        yield Row(
            "`predict`, one sample, API",
            1000 * seconds(lambda: oncofed.predict(model, folder / "one.csv")),
            "ms",
        )

        _, many = run_study(
            study,
            "--no-baselines",
            "--set=data.simulate_sites=100",
            "--set=data.cohort=",
            "--set=data.fixed_cohort=",
        )
        yield Row(
            "100 sites", many.seconds, target="under 25 times 4 sites", megabytes=many.megabytes
        )
        _, large = run_study(write_study(folder, 36_000), "--no-baselines")
        yield Row(
            "40,000 samples", large.seconds, target="linear; 4,369 MB", megabytes=large.megabytes
        )
