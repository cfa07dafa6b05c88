"""A site's data, and what the study has set up there so far. Only operations see it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oncofed.data.cohort import Cohort
from oncofed.errors import Refusal
from oncofed.learning.examples import Examples, Scored
from oncofed.learning.task import Task
from oncofed.models.model import Model
from oncofed.models.preparation import Preparation
from oncofed.site.memory import Memory
from oncofed.study.privacy import Policy
from oncofed.study.schema import Study


@dataclass
class Workspace:
    name: str
    cohort: Cohort
    study: Study
    policy: Policy
    memory: Memory
    agreed: Task | None = None
    preparation: Preparation | None = None
    model: Model | None = None
    """The study's final model, once it is installed."""
    kept: dict[str, Any] = field(default_factory=dict)
    """What operations derive from the prepared data. A new preparation clears it."""

    @property
    def task(self) -> Task:
        if self.agreed is None:
            raise Refusal("The request came before the outcome was agreed.")
        return self.agreed

    def need(self, name: str) -> Any:
        if name not in self.kept:
            raise Refusal(f"The request came before the one that sets up '{name}'.")
        return self.kept[name]

    def training_rows(self) -> tuple[NDArray[Any], NDArray[np.float64]]:
        """The training samples' positions in the cohort, and their weights in statistics."""
        weights = self.task.training_weights(self.cohort)
        return np.flatnonzero(weights), weights[weights > 0]

    def training(self) -> Examples:
        if "training" not in self.kept:
            if self.preparation is None:
                raise Refusal("The request came before the preparation was agreed.")
            self.kept["training"] = self.examples(self.preparation, test=False)
        examples: Examples = self.kept["training"]
        return examples

    def examples(self, preparation: Preparation, test: bool) -> Examples:
        def prepare(rows: NDArray[Any]) -> Any:
            return preparation.apply(self.cohort, rows, self.name)

        return self.task.examples(self.cohort, self.study, prepare, test)

    def scored(self, name: str) -> Scored:
        """`validation` or `test`: the outputs that were last computed for those examples."""
        scored: Scored = self.need(f"{name} scores")
        return scored
