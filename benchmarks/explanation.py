"""SHAP values against the shap package, and the report, at ProCan's shape."""

from collections.abc import Iterable

import numpy as np
import shap
import torch

import oncofed
from benchmarks.harness import Row, python, scratch, seconds
from oncofed.data import synthetic
from oncofed.learning.explanation.topics import all_topics
from oncofed.learning.explanation.totals import explainer_for, shap_totals
from oncofed.learning.task import task_of
from oncofed.models.inputs import Inputs
from oncofed.models.network import Network
from oncofed.workflow.sites import load_rehearsal

SAMPLES = 20
PEER = "shap GradientExplainer"
# Timed in a new process that has what a study has loaded, so that importing matplotlib counts.
REPORT = """
import sys, time, pathlib
import oncofed.workflow.running
from oncofed.training.results import Results
folder = pathlib.Path(sys.argv[1])
results = Results.model_validate_json((folder / "results").read_bytes())
start = time.perf_counter()
from oncofed.report.study import write_report
write_report(folder, results)
(folder / "seconds").write_text(str(time.perf_counter() - start))
"""


class OneOutput(torch.nn.Module):
    """The peer is asked for no more than we are: one class's logit."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.module, self.scale = network.build().requires_grad_(False), network.scale

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.scale * self.module(Inputs(x)).reshape(len(x), -1)[:, :1]


def measure() -> Iterable[Row]:
    matrix, sheet = synthetic.consortium(4900, 9102, cancers=14, cohorts=30)
    data = {"matrix": matrix, "samples": sheet, "patient": "patient_id", "cohort": "cohort"}
    data |= {"simulate_sites": 4, "fixed_cohort": "cohort-01"}
    study = oncofed.load_study({"task": "classification", "label": "cancer_type", "data": data})
    done = oncofed.run(study, baselines=False)
    model, topics = done.model, all_topics(done.model.outcome)
    sites = [
        task_of(model.outcome).examples(
            cohort, study, lambda rows, own=cohort: model.preparation.apply(own, rows), test=False
        )
        for cohort in load_rehearsal(study).sites.values()
    ]
    shape = {"inputs": len(model.preparation.inputs), "outputs": len(topics)}
    # Validation may blend the hidden layer away; the time of a network does not depend on training.
    networks = {
        "default network": model.network
        if model.network.shape["hidden"]
        else Network.new("shallow", shape | {"hidden": 256}, 0),
        "ProCanFDL network": Network.new("mlp", shape | {"hidden": [256]}, 0),
    }
    rows, count = sites[0].inputs.samples[:SAMPLES], sum(map(len, sites))
    for name, network in networks.items():
        yield from _compare(name, model.replace(network=network), sites, rows, count)

    with scratch() as folder:
        (folder / "results").write_text(done.results.model_dump_json())
        python("-c", REPORT, folder)
        yield Row("Report, CSV files and model card", float((folder / "seconds").read_text()))


def _compare(name, model, sites, rows, count) -> Iterable[Row]:
    topics, explainer = all_topics(model.outcome), explainer_for(model, sites[0])
    peer = shap.GradientExplainer(OneOutput(model.network), explainer.background)
    theirs = seconds(lambda: peer.shap_values(rows, rseed=0), repeats=2)
    ours = seconds(lambda: explainer_for(model, sites[0]).values(topics[0], rows))
    yield Row(f"SHAP values of {SAMPLES} samples, {name}", ours, "s", theirs, PEER, "10x")

    # The truth is the peer's own answer from 40 times its usual draws.
    truth = peer.shap_values(rows[:3], nsamples=8000, rseed=1)[..., 0]
    errors = [
        float(np.linalg.norm(values - truth) / np.linalg.norm(truth))
        for values in (
            explainer.values(topics[0], rows[:3]).numpy(),
            peer.shap_values(rows[:3], rseed=0)[..., 0],
        )
    ]
    yield Row(f"Their relative error, {name}", errors[0], "", errors[1], PEER, "no larger")

    ours = seconds(lambda: [shap_totals(model, examples, topics) for examples in sites])
    what = f"Class totals of {count:,} samples at 4 sites, {name}"
    yield Row(what, ours, "s", theirs / SAMPLES * count, f"{PEER}, extrapolated", "10x")
