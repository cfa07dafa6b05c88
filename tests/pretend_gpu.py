"""CUDA's rules of placement on a CPU: what goes to `DEVICE` is marked, and kept from the rest.

It finds tensors on the wrong device where no GPU is at hand. It says nothing of CUDA's kernels.
"""

import traceback

from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

import oncofed
from oncofed.models.tensors import DEVICE

_SOURCE = oncofed.__path__[0]
_MAY_MIX = {"copy_", "to", "__set__", "_has_compatible_shallow_copy_type"}


def _marked(tensor):
    storage = (tensor._values() if tensor.is_sparse else tensor).untyped_storage()
    return getattr(storage, "on_gpu", False)


def _mark(result):
    for one in tree_leaves(result):
        if isinstance(one, Tensor):
            (one._values() if one.is_sparse else one).untyped_storage().on_gpu = True
    return result


class PretendGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.faults = set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        leaves = tree_leaves((args, kwargs))
        tensors = [one for one in leaves if isinstance(one, Tensor)]
        sent, there = any(one is DEVICE for one in leaves), any(map(_marked, tensors))
        result = function(*args, **kwargs)
        if name == "_parse_to":
            return (DEVICE, *result[1:]) if sent else result
        if there and name == "__get__" and function.__self__.__name__ in ("device", "is_cpu"):
            return DEVICE if function.__self__.__name__ == "device" else False
        if there and name == "cpu":
            return result.clone()
        if sent and name in ("to", "as_tensor") and not there:
            return _mark(result.clone())
        if there and name in ("numpy", "__array__"):
            self._fault("gave NumPy a tensor on the GPU")
        elif there and name not in _MAY_MIX and not _together(name, args, tensors):
            self._fault(f"mixed devices in {name}")
        return _mark(result) if sent or (there and name not in _MAY_MIX - {"to"}) else result

    def _fault(self, what):
        ours = [one for one in traceback.extract_stack() if one.filename.startswith(_SOURCE)]
        if ours:
            self.faults.add(f"{ours[-1].filename}:{ours[-1].lineno} {what}")


def _together(name, args, tensors):
    """Indices and single numbers may stay on the CPU."""
    if name in ("__getitem__", "__setitem__"):
        tensors = [one for one in (args[0], *args[2:]) if isinstance(one, Tensor)]
        return _marked(args[0]) and all(_marked(one) for one in tensors if one.dim())
    return all(_marked(one) for one in tensors if one.dim())
