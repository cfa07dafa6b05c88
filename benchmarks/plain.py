"""The published recipes as one would write them in plain PyTorch: the peers of our own loop."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional


def procanfdl(
    sites: list[tuple[Tensor, Tensor]],
    classes: int,
    rounds: int = 10,
    epochs: int = 200,
    seed: int = 0,
) -> nn.Module:
    """`sites` holds each site's float32 features, with 0 where missing, and class numbers."""
    torch.manual_seed(seed)
    sites = [(torch.as_tensor(x), torch.as_tensor(y)) for x, y in sites]
    model = nn.Sequential(
        nn.Linear(sites[0][0].shape[1], 256), nn.ReLU(), nn.Dropout(0.2), nn.Linear(256, classes)
    )
    for _ in range(rounds):
        states = []
        for x, y in sites:
            local = copy.deepcopy(model).train()
            optimiser = torch.optim.Adam(local.parameters(), lr=1e-4, weight_decay=1e-4)
            for _ in range(epochs):
                for batch in torch.randperm(len(x)).split(100):
                    optimiser.zero_grad()
                    functional.cross_entropy(local(x[batch]), y[batch]).backward()
                    optimiser.step()
            states.append(local.state_dict())
        model.load_state_dict(
            {name: sum(s[name] for s in states) / len(states) for name in states[0]}
        )
    return model.eval()
