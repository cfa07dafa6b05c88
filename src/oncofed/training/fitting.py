"""Choose the trainer, and the best point of a grid."""

from importlib import import_module

from oncofed.errors import InputError
from oncofed.records import Json
from oncofed.study.recipes import Recipe
from oncofed.training.consortium import Consortium, Fit


def fit(consortium: Consortium) -> tuple[Fit, list[Json]]:
    """The fit of least validation loss, and a row for each point of the grid."""
    study, best, rows = consortium.study, None, []
    # Summed gradients deal the validation folds, so they go first and all points share them.
    for recipe in sorted(study.candidates(), key=lambda recipe: recipe.local):
        fitted = _train(consortium, recipe)
        if study.grid and fitted.validation_loss is None:
            raise InputError(
                "No sample is held out to compare the grid's points. Raise training.validation, "
                "or remove [grid]."
            )
        settings = recipe.model_dump(mode="json", include=set(study.grid))
        rows.append({"settings": settings, "validation_loss": fitted.validation_loss})
        if best is None or (fitted.validation_loss or 0) < (best.validation_loss or 0):
            best = fitted.replace(chosen=settings | fitted.chosen)
    assert best is not None
    return best, rows if study.grid else []


def _train(consortium: Consortium, recipe: Recipe) -> Fit:
    if not recipe.local and (recipe.network not in ("mlp", "linear") or len(recipe.hidden) != 1):
        raise InputError(
            'Summed gradients train network "linear", or "mlp" with one hidden layer. For any '
            "other, choose a training.algorithm such as fedavg."
        )
    trainer = "averaging" if recipe.local else consortium.task.default_trainer
    fitted: Fit = import_module(f"oncofed.training.{trainer}").train(consortium, recipe)
    return fitted
