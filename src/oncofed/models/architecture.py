"""From a recipe's settings to a network's kind and shape."""

from oncofed.models.network import Network
from oncofed.records import Json
from oncofed.study.recipes import Recipe

_DENSE = {"hidden", "dropout", "dropout_after"}
_IMAGES = _DENSE | {"filters", "kernel", "stride", "trunk", "norm_momentum"}
_SETTINGS = {
    "mlp": _DENSE | {"initial_deviation"},
    "refined-cnn": _IMAGES,
    "refined-drf": _IMAGES | {"trees", "depth", "routing"},
}


def architecture(recipe: Recipe) -> tuple[str, Json]:
    """The kind, and the part of the shape that does not depend on the data."""
    if recipe.network == "linear":
        return "mlp", {"hidden": []}
    return recipe.network, recipe.model_dump(mode="json", include=_SETTINGS[recipe.network])


def follows(network: Network, recipe: Recipe) -> bool:
    kind, settings = architecture(recipe)
    return network.kind == kind and network.shape | settings == network.shape
