"""One network a drug, as in HFDL-fl. They are trained apart, and joined to be scored and saved."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from oncofed import plugins
from oncofed.models.inputs import Inputs
from oncofed.models.network import Network
from oncofed.records import Json


class PerDrug(nn.Module):
    def __init__(self, drugs: int, kind: str, shape: Json) -> None:
        super().__init__()
        self.outputs = shape["outputs"]
        network = plugins.load("oncofed.models.networks", kind).NETWORK
        self.each = nn.ModuleList(network(**shape) for _ in range(drugs))

    def forward(self, inputs: Inputs, noise: None = None) -> Tensor:
        assert inputs.drugs is not None
        outputs = inputs.samples.new_zeros(len(inputs.drugs), self.outputs)
        for drug, network in enumerate(self.each):
            pairs = torch.nonzero(inputs.drugs == drug)[:, 0]
            if len(pairs):
                outputs[pairs] = network(inputs.take(pairs))
        return outputs


def joined(networks: Sequence[Network]) -> Network:
    """From networks of one shape, in the order of the model's drugs."""
    shape = {"drugs": len(networks), "kind": networks[0].kind, "shape": networks[0].shape}
    weights = {
        f"each.{drug}.{name}": value
        for drug, network in enumerate(networks)
        for name, value in network.weights.items()
    }
    return Network(kind="per-drug", shape=shape, weights=weights)


NETWORK = PerDrug
