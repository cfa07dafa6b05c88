"""The default recipe's network: a linear map, one hidden layer, or the sum of the two.

Several members, such as the folds of a validation, share each pass over the data.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from oncofed.models.inputs import Inputs
from oncofed.models.noise import Noise
from oncofed.models.products import row_products


class Shallow(nn.Module):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        members: int = 1,
        linear: bool = True,
        hidden: int = 0,
        dropout: float = 0,
        input_dropout: float = 0,
        input_noise: float = 0,
    ) -> None:
        super().__init__()
        self.dropout, self.input_dropout, self.input_noise = dropout, input_dropout, input_noise

        def weights(rows: int, columns: int, wanted: object = True) -> nn.Parameter | None:
            return nn.Parameter(torch.empty(members, rows, columns)) if wanted else None

        self.bias = nn.Parameter(torch.empty(members, 1, outputs))
        self.linear = weights(outputs, inputs, linear)
        self.hidden = weights(hidden, inputs, hidden)
        self.hidden_bias = weights(1, hidden, hidden)
        self.head = weights(outputs, hidden, hidden)

    @torch.no_grad()
    def initialise(self) -> None:
        """Members start alike, so that a fold's model resembles the one fitted to all data."""
        for weights in self.parameters():
            weights.zero_()
        for layer in (self.hidden, self.head):
            if layer is not None:
                bound = layer.shape[-1] ** -0.5
                layer.copy_(torch.empty(layer.shape[1:]).uniform_(-bound, bound))

    def forward(self, inputs: Inputs, noise: Noise | None = None) -> Tensor:
        x = inputs.samples
        if noise:
            x = noise.jitter(noise.dropout(x, self.input_dropout, 0), self.input_noise, 0)
        # Until the end, members lie side by side in the columns, so that nothing large is copied.
        outputs = self.bias.flatten().expand(len(x), -1)
        if self.linear is not None:
            outputs = outputs + row_products(x, self.linear.flatten(0, 1))
        if self.hidden is not None and self.hidden_bias is not None and self.head is not None:
            # A smooth activation: at ReLU's kink, rounding would make partitions drift apart.
            units = row_products(x, self.hidden.flatten(0, 1), self.hidden_bias.flatten())
            units = functional.gelu(units).unflatten(1, (len(self.bias), -1))
            if noise:
                units = noise.dropout(units, self.dropout, 1)
            outputs = outputs + row_products(units.flatten(1), torch.block_diag(*self.head))
        return torch.unflatten(outputs, 1, (len(self.bias), -1)).transpose(0, 1)


NETWORK = Shallow
