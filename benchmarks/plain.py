"""The published recipes as one would write them in plain PyTorch: the peers of our own loop."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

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


def hfdl_network(genes: int, hidden: Sequence[int] = (1000, 500, 200)) -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in pairwise([genes, *hidden]):
        layers += [nn.Linear(before, after), nn.ReLU(), nn.Dropout(0.3)]
    model = nn.Sequential(*layers, nn.Linear(hidden[-1], 3))
    for layer in model[::3]:
        nn.init.normal_(layer.weight, std=0.1)
        nn.init.constant_(layer.bias, 0.1)
    return model


def hfdl_round(model: nn.Module, x: Tensor, y: Tensor, epochs: int = 10, gamma: float = 2) -> None:
    """One site's work in a round, in place."""
    alpha = 1 / torch.bincount(y, minlength=3)
    alpha /= alpha.sum()
    optimiser = torch.optim.SGD(model.train().parameters(), lr=0.01, weight_decay=1e-5)
    schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.5, patience=1)
    for _ in range(epochs):
        total = 0.0
        for batch in torch.randperm(len(x)).split(64):
            optimiser.zero_grad()
            log_p = -functional.cross_entropy(model(x[batch]), y[batch], reduction="none")
            loss = (-alpha[y[batch]] * (1 - log_p.exp()) ** gamma * log_p).mean()
            loss.backward()
            optimiser.step()
            total += loss.item() * len(batch)
        schedule.step(total)


class TwoImages(nn.Module):
    """The CCLE network of Nolte et al., on a drug's image and a cell line's."""

    def __init__(
        self,
        sides: tuple[int, int],
        hidden: Sequence[int] = (128,),
        outputs: int = 1,
        dropout: float = 0.3,
        eps: float = 1e-3,
    ) -> None:
        super().__init__()

        def stack(layer: Callable, norm: type, widths: Sequence[int], rate: float = 0) -> nn.Module:
            layers = []
            for before, after in pairwise(widths):
                layers += [layer(before, after), norm(after, eps), nn.ReLU()]
                layers += [nn.Dropout(rate)] if rate else []
            return nn.Sequential(*layers, nn.Flatten())

        arm = partial(stack, partial(nn.Conv2d, kernel_size=5), nn.BatchNorm2d, (1, 8, 16, 24))
        self.drug, self.cell = arm(), arm()
        line = partial(nn.Conv1d, kernel_size=5, stride=3)
        self.trunk = stack(line, nn.BatchNorm1d, (1, 16, 16, 16))
        length = sum(24 * (side - 12) ** 2 for side in sides)
        for _ in range(3):
            length = (length - 5) // 3 + 1
        dense = stack(nn.Linear, nn.BatchNorm1d, (16 * length, *hidden), dropout)
        self.head = nn.Sequential(nn.Dropout(dropout), dense, nn.Linear(hidden[-1], outputs))

    def forward(self, drugs: Tensor, cells: Tensor) -> Tensor:
        joined = torch.cat([self.drug(drugs), self.cell(cells)], dim=1)
        return self.head(self.trunk(joined[:, None]))


class Forest(nn.Module):
    """`splits` is trees x splits, breadth first; `mean` is trees x leaves."""

    def __init__(self, network: nn.Module, splits: Tensor, mean: Tensor) -> None:
        super().__init__()
        self.network, self.splits = network, splits
        self.mean, self.variance = mean.clone(), torch.ones_like(mean)

    def reach(self, *images: Tensor) -> Tensor:
        left = self.network(*images)[:, self.splits].sigmoid()
        reach = torch.ones_like(left[..., :1])
        while (width := reach.shape[-1]) < self.mean.shape[1]:
            level = left[..., width - 1 : 2 * width - 1]
            reach = torch.stack([reach * level, reach * (1 - level)], dim=-1).flatten(2)
        return reach

    def forward(self, *images: Tensor) -> Tensor:
        return (self.reach(*images) * self.mean).sum(2).mean(1, keepdim=True)

    @torch.no_grad()
    def update_leaves(self, images: Sequence[Tensor], y: Tensor, iterations: int = 10) -> None:
        self.eval()
        batches = zip(*(image.split(100) for image in images), strict=True)
        reach, y = torch.cat([self.reach(*batch) for batch in batches]), y[:, None, None]
        for _ in range(iterations):
            density = torch.distributions.Normal(self.mean, self.variance.sqrt()).log_prob(y).exp()
            zeta = functional.normalize(reach * density, p=1, dim=2)
            self.mean = (zeta * y).sum(0) / zeta.sum(0)
            self.variance = ((zeta * (y - self.mean) ** 2).sum(0) / zeta.sum(0)).clamp_min(1e-4)


def regression_epoch(
    model: nn.Module, optimiser: torch.optim.Optimizer, inputs: Sequence[Tensor], y: Tensor
) -> None:
    """One site's work in a round of Nolte et al.; `inputs` are the model's, for every pair."""
    model.train()
    for batch in torch.randperm(len(y)).split(100):
        optimiser.zero_grad()
        functional.mse_loss(model(*(one[batch] for one in inputs))[:, 0], y[batch]).backward()
        optimiser.step()
    if isinstance(model, Forest):
        model.update_leaves(inputs, y)


def ann_network(inputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in pairwise([inputs, 1500, 1000, 600, 300, 100, 50]):
        layers += [nn.Linear(before, after), nn.ReLU()]
    return nn.Sequential(*layers, nn.Dropout(0.5), nn.Linear(50, 1))
