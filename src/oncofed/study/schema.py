"""A study: everything that its participants agree on, and where a rehearsal finds the data."""

import hashlib
import json
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from oncofed.study.differential_privacy import DifferentialPrivacy
from oncofed.study.drugs import DrugChoices
from oncofed.study.explanation import Explain
from oncofed.study.features import Features
from oncofed.study.privacy import Policy
from oncofed.study.recipes import RECIPES, Recipe, defaults_of
from oncofed.study.section import Section
from oncofed.study.sources import Source


class Evaluation(Section):
    test_fraction: float = Field(0.2, gt=0, lt=1)
    """The share of patients held out for testing, where there is no `split` column."""
    one_sample_per_patient: bool = False
    """Score one random sample of each test patient."""
    subgroups: tuple[str, ...] = ()
    """Sheet columns, such as `sex`, by which the metrics are also given."""
    test_only: tuple[str, ...] = ()
    """Sites that train nothing: all their samples are test samples."""
    repeats: int = Field(1, ge=1, le=100)
    """Rehearsal: repeat the study with further seeds, and so new deals and splits."""
    leave_one_site_out: bool = False
    """Rehearsal: also score each site with a model trained on all the others."""


class Study(DrugChoices):
    task: Literal["classification", "drug-sensitivity", "drug-response", "survival"]
    """What is predicted."""
    title: str | None = None
    """The report's heading."""
    label: str | None = None
    """Classification: the sheet column that holds the class."""
    min_class_size: int = Field(5, ge=5)
    """Classes with fewer training patients in the whole consortium are left out."""
    time: str | None = None
    """Survival: the column of follow-up times."""
    event: str | None = None
    """Survival: the column that says whether the event was seen."""
    covariates: tuple[str, ...] = ()
    """Sheet columns, such as age or sex, that join the measured features."""
    synonyms: dict[str, str] = Field(default_factory=dict)
    """Other spellings of classes or drugs, each mapped to the name to use."""
    recipe: str = "default"
    """How the model is trained."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Decides splits, deals and initial weights. The same seed gives the same model."""

    data: Source = Field(default_factory=Source)
    sites: dict[str, Source] = Field(default_factory=dict)
    features: Features = Field(default_factory=Features)
    training: Recipe = Field(default_factory=Recipe)
    grid: dict[str, list[Any]] = Field(default_factory=dict)
    """Keys of `[training]`, each with values to try. The best on validation data is kept."""
    evaluation: Evaluation = Field(default_factory=Evaluation)
    explain: Explain = Field(default_factory=Explain)
    policy: Policy = Field(default_factory=Policy)
    privacy: DifferentialPrivacy | None = None

    @model_validator(mode="before")
    @classmethod
    def _apply_recipe(cls, keys: Any) -> Any:
        name = keys.get("recipe", "default")
        if not isinstance(name, str) or name not in RECIPES:
            raise ValueError(f"recipe: {name!r} is unknown; choose from {', '.join(RECIPES)}")
        defaults = {
            table: defaults_of(name, keys)[table] | keys.get(table, {})
            for table in ("training", "features")
            if isinstance(keys.get(table, {}), dict)
        }
        return keys | defaults

    @model_validator(mode="after")
    def _check(self) -> Self:
        needed = {"classification": ["label"], "survival": ["time", "event"]}.get(self.task, [])
        for key in needed:
            if getattr(self, key) is None:
                raise ValueError(f'task "{self.task}" needs `{key}`, the name of a sheet column')
        if self.task not in RECIPES[self.recipe]["tasks"]:
            raise ValueError(f'recipe "{self.recipe}" does not serve task "{self.task}"')
        if self.features.correct_sites and self.task != "classification":
            raise ValueError("features.correct_sites needs classes; declare each site's `platform`")
        if leaked := set(self.covariates) & {self.label, self.time, self.event}:
            raise ValueError(f"covariates: {leaked.pop()!r} is what the study predicts")
        if self.grid and not all(recipe.validation for recipe in self.candidates()):
            raise ValueError("a grid is chosen on validation data: set training.validation")
        if dealing := {"validation", "folds", "coordinator_share"} & set(self.grid):
            raise ValueError(
                f"grid: points are compared on one deal of the samples, so `{min(dealing)}` cannot "
                "vary; set it under [training]"
            )
        if not self.candidates():
            raise ValueError("grid: every key needs at least one value")
        if self.privacy:
            self._check_privacy()
        return self

    def _check_privacy(self) -> None:
        if self.task != "classification" or self.training.local:
            raise ValueError("[privacy] serves classification with the default recipe only")
        unaccounted = {
            "grid": self.grid,
            "covariates": self.covariates,
            "evaluation.subgroups": self.evaluation.subgroups,
            "evaluation.leave_one_site_out": self.evaluation.leave_one_site_out,
            "features.correct_sites": self.features.correct_sites,
            "features.most_variable": self.features.most_variable,
            "features.normalise": self.features.normalise == "median",
        }
        for key, used in unaccounted.items():
            if used:
                raise ValueError(f"[privacy] has no budget for `{key}`: remove it")

    def candidates(self) -> list[Recipe]:
        """`[training]` at every point of the grid."""
        points: list[dict[str, Any]] = [{}]
        for key, values in self.grid.items():
            points = [point | {key: value} for point in points for value in values]
        return [self.training.varied(point) for point in points]

    def columns(self) -> list[str]:
        """The sheet columns that every site needs."""
        named = (self.label, self.time, self.event, *self.covariates, *self.evaluation.subgroups)
        return [column for column in named if column]

    def sources(self) -> dict[str, Source]:
        """Each `[sites.NAME]` laid over `[data]`; or `[data]` alone, under the empty name."""
        return {
            name: self.data.model_copy(
                update={key: getattr(own, key) for key in own.model_fields_set}
            )
            for name, own in self.sites.items()
        } or {"": self.data}

    def shared(self) -> dict[str, Any]:
        """The study without anyone's files: what participants see and approve."""
        files = {"data": True, "sites": True, "explain": Explain.FILES}
        return self.model_dump(mode="json", exclude=files)  # type: ignore[arg-type]

    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.shared(), sort_keys=True).encode()).hexdigest()
