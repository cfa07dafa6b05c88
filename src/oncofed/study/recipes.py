"""Recipes are data: a network, an algorithm and settings. `[training]` overrides any of them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from oncofed.study.section import Section

Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=16_384)], ...], Field(max_length=16)]

# The rate and decay of summed gradients do not suit local training, which has these by optimiser.
_LOCAL_DEFAULTS = {
    "sgd": {"learning_rate": 0.03, "weight_decay": 1e-4},
    "adam": {"learning_rate": 1e-3, "weight_decay": 1e-4},
}


class Recipe(Section):
    algorithm: Literal["summed-gradients", "fedavg", "fedprox", "fednova", "scaffold"] = (
        "summed-gradients"
    )
    """Summed gradients give the pooled model whatever the partition; the others average models
    trained at the sites."""
    network: Literal["mlp", "linear", "refined-cnn", "refined-drf"] = "mlp"
    """The kind of network. Summed gradients train `linear`, or `mlp` with one hidden layer."""
    hidden: Widths = (256,)
    """Widths of the dense hidden layers."""
    dropout: float = Field(0.2, ge=0, lt=1)
    """Dropout after hidden layers."""
    rounds: int = Field(100, ge=1, le=10_000)
    """Rounds of training, at most."""
    learning_rate: float = Field(0.025, gt=0)
    """With summed gradients, the peak of the rate's one cycle. In local training the sites' rate,
    by default 0.03 for SGD and 0.001 for Adam."""
    weight_decay: float = Field(0.5, ge=0)
    """Decoupled with summed gradients; otherwise an L2 term, by default 0.0001."""
    validation: float = Field(0.2, ge=0, le=0.5)
    """The share of training patients held out to choose settings and calibrate."""
    folds: int | None = Field(None, ge=2, le=10)
    """Summed gradients: tune by k-fold validation. Small studies use 5 folds by themselves."""
    penalty: float | None = Field(None, gt=0)
    """Summed gradients: the linear model's L2 penalty, instead of the one chosen by validation."""
    coordinator_share: float = Field(0, ge=0, le=0.5)
    """Rehearsal: the share of the training data that the coordinator holds itself."""

    optimiser: Literal["sgd", "adam"] = "sgd"
    """Local training: the sites' optimiser. FedNova and SCAFFOLD need `sgd`."""
    epochs: int = Field(2, ge=1, le=10_000)
    """Local training: passes over a site's data in each round."""
    batch: int = Field(16, ge=1)
    """Local training: examples in each step."""
    weighted: bool = True
    """Local training: weight each site by its examples, or else all sites alike."""
    proximal: float = Field(0.1, ge=0)
    """FedProx: mu, the pull towards the round's global model."""
    keep_optimiser: bool = False
    """Local training: a site carries Adam's moments from one round to the next."""
    focal_gamma: float | None = Field(None, ge=0, le=10)
    """Local training: the focal loss, with class weights inverse to each site's own counts."""
    halve_after: int | None = Field(None, ge=1)
    """Local training: within a round, halve the rate after so many epochs without a lower loss."""
    plateau: int | None = Field(None, ge=1)
    """Local training: cut the rate to a tenth after so many rounds without a lower validation
    loss."""
    patience: int | None = Field(None, ge=1)
    """Local training: stop after so many rounds without a lower validation loss."""
    bfloat16: bool = False
    """Local training: multiply in bfloat16 where the processor has it. Weights stay float32."""
    per_drug: bool = False
    """Local training: one network a drug, each trained by itself."""
    initial_deviation: float | None = Field(None, gt=0)
    """Local training of `mlp`: weights start normal with this deviation, and biases at this
    value. If absent, both start as in PyTorch."""
    dropout_after: Literal["each", "last"] = "each"
    """Local training: the hidden layers that dropout follows."""

    filters: Widths = Field((8, 16, 24), min_length=1)
    """REFINED: filters in each convolution of an image."""
    kernel: int = Field(5, ge=1, le=15)
    """REFINED: the side of those filters."""
    stride: int = Field(1, ge=1, le=4)
    """REFINED: the stride of those filters."""
    trunk: Widths = (16, 16, 16)
    """REFINED: filters in each one-dimensional convolution of the joined images."""
    norm_momentum: float = Field(0.1, gt=0, le=1)
    """REFINED: the weight of each batch in batch normalisation's running moments."""
    trees: int = Field(10, ge=1, le=100)
    """Forest: the number of trees."""
    depth: int = Field(7, ge=1, le=10)
    """Forest: splits between a tree's root and each leaf."""
    routing: int = Field(150, ge=1, le=16_384)
    """Forest: the network's outputs, from which each tree draws one for each split."""
    leaves: Literal["averaged", "exact"] = "averaged"
    """Forest: average the leaves that sites fit, as published; or fit them from sums, which gives
    the leaves of pooled data."""
    leaf_iterations: int = Field(10, ge=1, le=100)
    """Forest: updates of the leaves in each round."""

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_algorithm(cls, keys: Any) -> Any:
        if not isinstance(keys, dict) or keys.get("algorithm") in (None, "summed-gradients"):
            return keys
        return _LOCAL_DEFAULTS.get(str(keys.get("optimiser", "sgd")), {}) | keys

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.algorithm in ("fednova", "scaffold") and self.optimiser != "sgd":
            raise ValueError(f'{self.algorithm} holds for plain SGD only; set optimiser = "sgd"')
        if self.network == "refined-drf" and self.routing < 2**self.depth - 1:
            raise ValueError(
                f"a tree of depth {self.depth} has {2**self.depth - 1} splits; raise `routing` to "
                "that, or lower `depth`"
            )
        return self

    @property
    def local(self) -> bool:
        """Whether the sites train, and the coordinator averages."""
        return self.algorithm != "summed-gradients"

    @property
    def images(self) -> bool:
        return self.local and self.network.startswith("refined")

    @property
    def exact_leaves(self) -> bool:
        return self.local and self.network == "refined-drf" and self.leaves == "exact"

    def varied(self, changes: Mapping[str, Any]) -> Self:
        """With these settings, and the defaults of the algorithm that they name."""
        return self.model_validate(self.model_dump(exclude_defaults=not self.local) | {**changes})


# Nolte et al. (2023), on CCLE: pairs of a cell line and a drug, and so two images.
_NOLTE = {
    "algorithm": "fedavg",
    "optimiser": "adam",
    "keep_optimiser": True,
    "weight_decay": 0,
    "rounds": 200,
    "epochs": 1,
    "batch": 100,
    "plateau": 5,
    "patience": 10,
    "validation": 0.11,
    "coordinator_share": 0.05,
    "bfloat16": True,
}
_NOLTE_FEATURES = {"most_variable": 1101, "scaling": "standard"}
_NCI60_IMAGE = {"filters": (64, 64), "stride": 2, "trunk": (), "dropout_after": "last"}
_NCI60_CNN = _NCI60_IMAGE | {"kernel": 7, "hidden": (256, 64), "learning_rate": 2.5e-4}

# Per recipe: the tasks it serves, and its defaults for `[training]` and `[features]`. Under
# "new compounds" (the setting of NCI-60) and "classes" is what differs in such a study.
RECIPES: dict[str, dict[str, Any]] = {
    "default": {
        "tasks": ("classification", "drug-sensitivity", "drug-response", "survival"),
        "training": {},
        "features": {},
    },
    "procanfdl": {
        "tasks": ("classification",),
        "training": {
            "algorithm": "fedavg",
            "weighted": False,
            "hidden": (256,),
            "dropout": 0.2,
            "optimiser": "adam",
            "learning_rate": 1e-4,
            "weight_decay": 1e-4,
            "rounds": 10,
            "epochs": 200,
            "batch": 100,
            "validation": 0,
            "bfloat16": True,
        },
        "features": {
            "missing": "zero",
            "scaling": "across-platforms",
            "normalise": "none",
            "min_observed": 0,
        },
    },
    "hfdl": {
        "tasks": ("drug-sensitivity",),
        "training": {
            "algorithm": "fedavg",
            "per_drug": True,
            "hidden": (1000, 500, 200),
            "dropout": 0.3,
            "initial_deviation": 0.1,
            "optimiser": "sgd",
            "learning_rate": 0.01,
            "weight_decay": 1e-5,
            "halve_after": 2,
            "focal_gamma": 2,
            "rounds": 60,
            "epochs": 10,
            "batch": 64,
            "validation": 0.15,
        },
        "features": {"scaling": "standard", "normalise": "none"},
    },
    "ann": {
        "tasks": ("drug-response",),
        "training": _NOLTE
        | {
            "hidden": (1500, 1000, 600, 300, 100, 50),
            "dropout": 0.5,
            "dropout_after": "last",
            "learning_rate": 1e-3,
        },
        "new compounds": {
            "hidden": (1000, 800, 500, 200, 100),
            "dropout": 0,
            "learning_rate": 2.5e-4,
        },
        "features": _NOLTE_FEATURES,
    },
    "refined-cnn": {
        "tasks": ("drug-response", "classification"),
        "training": _NOLTE
        | {
            "network": "refined-cnn",
            "hidden": (128,),
            "dropout": 0.3,
            "learning_rate": 1e-4,
        },
        "new compounds": _NCI60_CNN,
        # Unpublished. A cohort gives far fewer steps than a screen, so each must count for more.
        "classes": _NCI60_CNN | {"batch": 32, "epochs": 2, "learning_rate": 1e-3},
        "features": _NOLTE_FEATURES,
    },
    "refined-drf": {
        "tasks": ("drug-response",),
        "training": _NOLTE
        | {"network": "refined-drf", "hidden": (4000, 1000), "dropout": 0.3, "learning_rate": 1e-3},
        # The paper does not give these dense widths.
        "new compounds": _NCI60_IMAGE
        | {"hidden": (1024, 512, 512), "routing": 256, "learning_rate": 2.5e-4},
        "features": _NOLTE_FEATURES,
    },
}


def defaults_of(name: str, study: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """A recipe's `[training]` and `[features]`, for a study with these top-level keys."""
    recipe = RECIPES[name]
    differences = {}
    if study.get("task") == "classification":
        differences = recipe.get("classes", {})
    elif study.get("hold_out") == "drugs":
        differences = recipe.get("new compounds", {})
    return {"training": recipe["training"] | differences, "features": recipe["features"]}
