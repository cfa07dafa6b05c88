"""FedAvg, FedProx, FedNova and SCAFFOLD: a site's step and the coordinator's.

x is the global model as one vector, y_i site i's after tau_i steps at rate eta, and p_i its share
of the examples (or 1/N). A site's step gives terms, and the coordinator's step gets their means,
sum_i p_i term_i. Where the rate falls within a round, tau_i counts steps of the first rate.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from oncofed.records import Arrays
from oncofed.study.recipes import Recipe

type Tensors = dict[str, Tensor]


class Descend(Protocol):
    def __call__(self, mu: float = 0, shift: Tensor | None = None) -> tuple[Tensor, float]:
        """Train from x on the gradient g + mu (y - x) + shift; return y_i - x and tau_i."""


@dataclass(frozen=True)
class FedAvg:
    """McMahan et al. (2017). A state holds x, and whatever else the coordinator sends."""

    eta: float
    mu: float

    def start(self, x: np.ndarray) -> Arrays:
        return {"x": x}

    def site_step(self, descend: Descend, state: Tensors, own: Tensors) -> Tensors:
        """`own` is what the site carries from round to round."""
        change, _ = descend()
        return {"change": change}

    def coordinator_step(self, state: Arrays, mean: Arrays) -> Arrays:
        return {"x": state["x"] + mean["change"]}


class FedProx(FedAvg):
    """Li et al. (2020): each site adds (mu / 2) |y - x|^2 to its loss."""

    def site_step(self, descend: Descend, state: Tensors, own: Tensors) -> Tensors:
        change, _ = descend(mu=self.mu)
        return {"change": change}


class FedNova(FedAvg):
    """Wang et al. (2020): a site that takes more steps gets no more say. Without momentum their
    a_i is tau_i."""

    def site_step(self, descend: Descend, state: Tensors, own: Tensors) -> Tensors:
        change, tau = descend()
        return {"change a step": change / max(tau, 1), "tau": change.new_tensor(tau)}

    def coordinator_step(self, state: Arrays, mean: Arrays) -> Arrays:
        return {"x": state["x"] + mean["tau"] * mean["change a step"]}


class Scaffold(FedAvg):
    """Karimireddy et al. (2020), option II: c - c_i corrects the drift of site i's gradient.
    Variates are weighted as models are."""

    def start(self, x: np.ndarray) -> Arrays:
        return {"x": x, "c": np.zeros_like(x)}

    def site_step(self, descend: Descend, state: Tensors, own: Tensors) -> Tensors:
        c = state["c"]
        c_i = own["c_i"] if "c_i" in own else torch.zeros_like(c)
        change, tau = descend(shift=c - c_i)
        own["c_i"] = c_i - c - change / (max(tau, 1) * self.eta)
        return {"change": change, "change of c_i": own["c_i"] - c_i}

    def coordinator_step(self, state: Arrays, mean: Arrays) -> Arrays:
        return {"x": state["x"] + mean["change"], "c": state["c"] + mean["change of c_i"]}


_ALGORITHMS = {"fedavg": FedAvg, "fedprox": FedProx, "fednova": FedNova, "scaffold": Scaffold}


def algorithm_of(recipe: Recipe, rate: float) -> FedAvg:
    return _ALGORITHMS[recipe.algorithm](eta=rate, mu=recipe.proximal)
