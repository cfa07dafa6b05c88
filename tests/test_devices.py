"""Each kind of study keeps its tensors on one device, and gives the CPU's answers on a GPU."""

import os
import pickle
import subprocess
import sys

import numpy as np
import on_gpu
import pandas as pd
import pytest
import torch
from consortia import keys_of
from pretend_gpu import PretendGpu

import oncofed
from oncofed.models import noise
from oncofed.models.model import Model
from oncofed.models.products import row_products
from oncofed.models.tensors import repeatable, tensor


def test_the_pretence_notices_a_tensor_left_behind():
    with PretendGpu() as gpu:
        row_products(tensor(np.eye(2, dtype="f4")), torch.eye(2))
    assert "mixed devices in linear" in gpu.faults.pop()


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


@pytest.fixture(scope="module")
def from_gpu(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu")
    visible = os.environ | {"CUDA_VISIBLE_DEVICES": os.environ["HIDDEN_GPUS"]}
    subprocess.run([sys.executable, on_gpu.__file__, folder], check=True, env=visible)
    if not any(folder.iterdir()):
        pytest.skip("there is no GPU")
    return folder


@pytest.mark.xdist_group("gpu")
@pytest.mark.parametrize("name", on_gpu.STUDIES)
def test_a_gpu_repeats_itself_and_agrees_with_the_cpu(name, from_gpu):
    first, second = (Model.load(from_gpu / name / run) for run in ("first", "second"))
    assert first.pack() == second.pack()
    theirs = pickle.loads((from_gpu / name / "answers").read_bytes())
    assert len(theirs.columns)
    # Convolutions on a GPU round to TensorFloat-32.
    tolerance = 1e-4 if name in on_gpu.DEFAULT else 0.01
    pd.testing.assert_frame_equal(on_gpu.answers(name, first), theirs, atol=tolerance)
    # The published recipes draw their batches and dropout from the device's own generator.
    if name in on_gpu.DEFAULT:
        pd.testing.assert_frame_equal(on_gpu.answers(name, on_gpu.train(name)), theirs, atol=0.01)
