"""Named tensors as one vector, so that an algorithm can be written as its equations are."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Self

import torch
from torch import Tensor, nn

from oncofed.models.tensors import DEVICE, array, tensor
from oncofed.records import Array, Arrays


@dataclass(frozen=True)
class Packing:
    shapes: Mapping[str, tuple[int, ...]]

    @classmethod
    def parameters(cls, module: nn.Module) -> Self:
        """What gradients train."""
        return cls({name: value.shape for name, value in module.named_parameters()})

    @classmethod
    def statistics(cls, module: nn.Module) -> Self:
        """What is estimated instead: batch normalisation's moments, and a forest's leaves."""
        state, trained = module.state_dict(), cls.parameters(module).shapes
        return cls(
            {
                name: value.shape
                for name, value in state.items()
                if value.is_floating_point() and name not in trained
            }
        )

    @property
    def size(self) -> int:
        return sum(map(prod, self.shapes.values()))

    def pack(self, tensors: Mapping[str, Tensor]) -> Tensor:
        """A copy."""
        parts = [tensors[name].detach().flatten() for name in self.shapes]
        return torch.cat(parts) if parts else torch.zeros(0, device=DEVICE)

    def unpack(self, vector: Tensor) -> dict[str, Tensor]:
        """Views of `vector`."""
        parts = vector.split([prod(shape) for shape in self.shapes.values()]) if self.shapes else ()
        return {
            name: part.view(shape)
            for (name, shape), part in zip(self.shapes.items(), parts, strict=True)
        }

    def pack_arrays(self, arrays: Arrays) -> Array:
        return array(self.pack({name: tensor(arrays[name]) for name in self.shapes}))

    def unpack_arrays(self, vector: Array) -> Arrays:
        return {name: array(part) for name, part in self.unpack(tensor(vector)).items()}
