"""Arrays travel as NumPy and compute as PyTorch, on a GPU where there is one."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def tensor(array: NDArray[Any]) -> Tensor:
    """On the CPU this shares the array's memory, so never change the result in place."""
    return torch.from_numpy(np.require(array, requirements="W")).to(DEVICE)


def array(value: Tensor | NDArray[Any] | float) -> NDArray[Any]:
    return value.detach().cpu().numpy() if isinstance(value, Tensor) else np.asarray(value)
