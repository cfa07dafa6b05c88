import os
from pathlib import Path

import pytest

# Reference answers are worked out on the CPU. Only `on_gpu.py` is given the GPU back.
os.environ.setdefault("HIDDEN_GPUS", os.environ.get("CUDA_VISIBLE_DEVICES", "0"))
os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and studies that may lie beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real data in ../shared/data are absent")
    return folder
