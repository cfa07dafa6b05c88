"""The network from which local training starts."""

from oncofed.errors import InputError
from oncofed.models.architecture import architecture
from oncofed.models.network import Network
from oncofed.site.operations.local_training import MOST_DRUGS
from oncofed.study.recipes import Recipe
from oncofed.training.consortium import Consortium


def check_recipe(consortium: Consortium, recipe: Recipe) -> None:
    study, names = consortium.study, consortium.task.outcome.names
    if recipe.focal_gamma is not None and study.task not in ("classification", "drug-sensitivity"):
        raise InputError("training.focal_gamma is for tasks with classes. Remove it.")
    if recipe.network == "refined-drf" and study.task != "drug-response":
        raise InputError('A forest predicts a number: it needs task "drug-response".')
    if not recipe.per_drug:
        return
    if not names.get("drugs") or names.get("descriptors"):
        raise InputError(
            "One network a drug needs a drug study without `drug_features` or `structures`. "
            "Remove those, or set training.per_drug = false."
        )
    if not study.drugs and len(names["drugs"]) > MOST_DRUGS:
        raise InputError(
            f"The study has {len(names['drugs'])} drugs, and this recipe trains a network for "
            f"each. List the ones wanted in `drugs`, or use the default recipe."
        )


def starting_network(consortium: Consortium, recipe: Recipe) -> Network:
    kind, settings = architecture(recipe)
    names = {} if recipe.per_drug else consortium.task.outcome.names
    descriptors = len(names.get("descriptors", ()))
    sizes = {
        "inputs": len(consortium.preparation.inputs),
        "outputs": consortium.task.width,
        "descriptors": descriptors,
        "drugs": 0 if descriptors else len(names.get("drugs", ())),
    }
    return Network.new(kind, sizes | settings, consortium.study.seed)
