"""Each kind of study keeps its tensors on one device, and gives the CPU's answers on a GPU."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from consortia import keys_of
from pretend_gpu import PretendGpu
from support import tables

import oncofed
from oncofed.models import noise
from oncofed.models.products import row_products
from oncofed.models.tensors import tensor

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


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_gives_the_probabilities_of_the_cpu(tmp_path):
    matrix, sheet = tables(300, 700, signal=0.15)
    matrix.to_csv(tmp_path / "matrix.csv")
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    oncofed.init(tmp_path / "matrix.csv", tmp_path / "sheet.csv", tmp_path / "s.toml", label="type")
    command = [sys.executable, "-m", "oncofed", "run", tmp_path / "s.toml", "--out", tmp_path / "c"]
    subprocess.run(command, check=True, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    on_gpu = oncofed.run(tmp_path / "s.toml", baselines=False).model
    answers = [oncofed.predict(one, matrix).filter(like="p_") for one in (on_gpu, tmp_path / "c")]
    pd.testing.assert_frame_equal(*answers, atol=0.01)
