"""The network from which local training starts, with its REFINED maps."""

import numpy as np

from oncofed.errors import InputError
from oncofed.learning.refined import neighbour_distances, refined_map
from oncofed.models.architecture import architecture
from oncofed.models.network import Network
from oncofed.records import Json
from oncofed.site.operations.local_training import MOST_DRUGS
from oncofed.site.operations.refined import FeatureDistances
from oncofed.study.recipes import Recipe
from oncofed.training.consortium import Consortium

MOST_MAPPED, _FEWEST_FOR_MAPS = 4096, 20


def check_recipe(consortium: Consortium, recipe: Recipe) -> None:
    study, names = consortium.study, consortium.task.outcome.names
    if recipe.focal_gamma is not None and study.task not in ("classification", "drug-sensitivity"):
        raise InputError("training.focal_gamma is for tasks with classes. Remove it.")
    if recipe.network == "refined-drf" and study.task != "drug-response":
        raise InputError('A forest predicts a number: it needs task "drug-response".')
    if not recipe.per_drug:
        return
    if not names.get("drugs"):
        raise InputError(
            "One network a drug needs a drug study that holds out samples or pairs. Change "
            "`hold_out`, or set training.per_drug = false."
        )
    if not study.drugs and len(names["drugs"]) > MOST_DRUGS:
        raise InputError(
            f"The study has {len(names['drugs'])} drugs, and this recipe trains a network for "
            f"each. List the ones wanted in `drugs`, or use the default recipe."
        )


def starting_network(consortium: Consortium, recipe: Recipe) -> tuple[Network, Json]:
    """Also its maps as the report draws them, if it has any."""
    kind, settings = architecture(recipe)
    names = {} if recipe.per_drug else consortium.task.outcome.names
    features, descriptors = consortium.preparation.inputs, names.get("descriptors", [])
    sizes = {
        "inputs": len(features),
        "outputs": consortium.task.width,
        "descriptors": len(descriptors),
        "drugs": 0 if descriptors else len(names.get("drugs", ())),
    }
    images = {"samples": features, "descriptors": descriptors} if recipe.images else {}
    if images and not 0 < (most := max(map(len, images.values()))) <= MOST_MAPPED:
        raise InputError(
            f"A REFINED image holds 1 to {MOST_MAPPED:,} features, and this study has {most:,}. "
            "Set features.most_variable, or give fewer drug descriptors."
        )
    maps = {of: _map(consortium, of, named) for of, named in images.items() if named}
    pixels = {f"arms.{of}.pixels": np.array(one["pixels"]) for of, one in maps.items()}
    network = Network.new(kind, sizes | settings, consortium.study.seed)
    return network.replace(weights=network.weights | pixels), maps


def _map(consortium: Consortium, of: str, names: list[str]) -> Json:
    """From the coordinator's own share, as published, unless that is next to nothing."""
    request = FeatureDistances.model_validate({"of": of})
    sums = consortium.own.sum(request) if consortium.own else None
    if from_sites := sums is None or bool(sums["count"] < _FEWEST_FOR_MAPS):
        sums = consortium.federation.sum(request)
    assert sums is not None
    squares = sums["squares"].astype(float).clip(0)
    distances = np.sqrt((squares + squares.T) / 2)
    pixels = refined_map(distances)
    return {
        "features": names,
        "pixels": pixels.tolist(),
        "neighbour_distances": neighbour_distances(pixels, distances).round(3).tolist(),
        "from_sites": from_sites,
    }
