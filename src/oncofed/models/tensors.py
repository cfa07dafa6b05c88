"""Arrays travel as NumPy and compute as PyTorch, on a GPU where there is one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.backends import cudnn

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def tensor(array: NDArray[Any]) -> Tensor:
    """On the CPU this shares the array's memory, so never change the result in place."""
    return torch.from_numpy(np.require(array, requirements="W")).to(DEVICE)


def array(value: Tensor | NDArray[Any] | float) -> NDArray[Any]:
    return value.detach().cpu().numpy() if isinstance(value, Tensor) else np.asarray(value)


def select(values: Tensor, dim: int, positions: Tensor) -> Tensor:
    """For positions that repeat. A GPU adds up `index_select`'s gradient in a varying order, and
    a CPU that of indexing."""
    if values.is_cpu:
        return values.index_select(dim, positions)
    return values.movedim(dim, 0)[positions].movedim(0, dim)


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """The same draws and the same convolutions each time. The caller's random state is kept."""
    # Left to itself, PyTorch would claim memory on every GPU of the machine.
    gpus = [torch.cuda.current_device()] if DEVICE.type == "cuda" else []
    before, cudnn.deterministic = cudnn.deterministic, True
    try:
        with torch.random.fork_rng(gpus):
            torch.manual_seed(seed)
            yield
    finally:
        cudnn.deterministic = before
