"""Recipes are data: a network, an algorithm and settings. `[training]` overrides any of them."""

from typing import Any, Literal

from pydantic import Field

from oncofed.study.section import Section


class Recipe(Section):
    algorithm: Literal["summed-gradients", "fedavg", "fedprox", "fednova", "scaffold"] = (
        "summed-gradients"
    )
    """Summed gradients give the pooled model whatever the partition; the others average models
    trained at the sites."""
    network: str = "mlp"
    """The kind of network. With summed gradients, `linear` leaves the hidden layer out."""
    hidden: tuple[int, ...] = (256,)
    """Widths of the dense hidden layers."""
    dropout: float = Field(0.2, ge=0, lt=1)
    """Dropout after hidden layers."""
    rounds: int = Field(100, ge=1, le=10_000)
    """Rounds of training, at most."""
    learning_rate: float = Field(0.01, gt=0)
    """The optimiser's rate; with summed gradients, the peak of its one cycle."""
    weight_decay: float = Field(0.1, ge=0)
    """Decoupled with summed gradients, an L2 term otherwise."""
    validation: float = Field(0.2, ge=0, le=0.5)
    """The share of training patients held out to choose settings and calibrate."""
    folds: int | None = Field(None, ge=2, le=10)
    """Summed gradients: tune by k-fold validation. Small studies use 5 folds by themselves."""
    penalty: float | None = Field(None, gt=0)
    """Summed gradients: the linear model's L2 penalty, instead of the one chosen by validation."""
    coordinator_share: float = Field(0, ge=0, le=0.5)
    """Rehearsal: the share of the training data that the coordinator holds itself."""


# Per recipe: the tasks it serves, and its defaults for `[training]` and `[features]`.
RECIPES: dict[str, dict[str, Any]] = {
    "default": {
        "tasks": ("classification", "drug-sensitivity", "drug-response", "survival"),
        "training": {},
        "features": {},
    },
}
