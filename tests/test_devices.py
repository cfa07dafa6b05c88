"""Each kind of study keeps its tensors on one device, and gives the CPU's answers on a GPU."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from consortia import keys_of
from pretend_gpu import PretendGpu
from support import study_of, tables

import oncofed
from oncofed.models import noise
from oncofed.models.products import row_products
from oncofed.models.tensors import repeatable, tensor

without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="the real GPU checks this")


@without_gpu
def test_the_pretence_notices_a_tensor_left_behind():
    with PretendGpu() as gpu:
        row_products(tensor(np.eye(2, dtype="f4")), torch.eye(2))
    assert "mixed devices in linear" in gpu.faults.pop()


@without_gpu
@pytest.mark.parametrize(
    ("task", "recipe"),
    [
        ("classification", "default"),
        ("classification", "procanfdl"),
        ("survival", "default"),
        ("drug-response", "default"),
    ],
)
def test_tensors_stay_on_one_device(task, recipe):
    training = {"rounds": 2} | ({} if recipe == "default" else {"epochs": 1})
    keys = keys_of(task, recipe=recipe, training=training, explain={})
    noise._table.cache_clear()
    with PretendGpu() as gpu:
        model = oncofed.run(keys, baselines=False).model
        oncofed.explain(model, keys["data"]["matrix"][:1])
    assert not gpu.faults


def test_a_seed_repeats_its_draws_and_leaves_the_callers_state_alone():
    before, draws = torch.get_rng_state(), []
    for _ in range(2):
        with repeatable(5):
            draws.append(torch.rand(3))
    assert torch.equal(*draws)
    assert torch.equal(before, torch.get_rng_state())
    assert not torch.backends.cudnn.deterministic


STUDIES = {
    "classification": lambda: study_of(*tables(300, 700, signal=0.15)),
    "survival": lambda: keys_of("survival"),
    "drug-response": lambda: keys_of("drug-response"),
    "drug-sensitivity": lambda: keys_of("drug-response") | {"task": "drug-sensitivity"},
}
ON_THE_CPU = """
import oncofed, pickle, sys
from pathlib import Path
folder = Path(sys.argv[1])
keys = pickle.loads((folder / "keys").read_bytes())
models = oncofed.run(keys, baselines=False).model, folder / "model"
answers = [oncofed.predict(model, keys["data"]["matrix"]) for model in models]
(folder / "answers").write_bytes(pickle.dumps(answers))
"""


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("task", STUDIES)
def test_a_gpu_trains_the_model_of_the_cpu_and_the_cpu_can_use_it(task, tmp_path):
    keys = STUDIES[task]()
    model = oncofed.run(keys, baselines=False).model
    model.save(tmp_path / "model")
    (tmp_path / "keys").write_bytes(pickle.dumps(keys))
    command = [sys.executable, "-c", ON_THE_CPU, tmp_path]
    subprocess.run(command, check=True, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    ours = oncofed.predict(model, keys["data"]["matrix"]).select_dtypes("float")
    trained_there, applied_there = pickle.loads((tmp_path / "answers").read_bytes())
    assert len(ours.columns)
    pd.testing.assert_frame_equal(ours, trained_there[ours.columns], atol=0.01)
    pd.testing.assert_frame_equal(ours, applied_there[ours.columns], atol=1e-4)
