"""A task supplies targets, loss and metrics. Methods that take data run at a site."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import Tensor

from oncofed import plugins
from oncofed.data.cohort import Cohort
from oncofed.data.keys import keys_of, uniform
from oncofed.learning.examples import Examples, Scored
from oncofed.models.inputs import Inputs
from oncofed.models.model import Model, Outcome
from oncofed.models.network import Network
from oncofed.models.tensors import tensor
from oncofed.records import Arrays, Json, Record
from oncofed.study.schema import Study

type Prepare = Callable[[NDArray[Any]], Tensor]
"""Gives the network's inputs for the samples at these positions of the cohort."""


class Objective(Record):
    """Variations on a task's loss. Without them it is the loss that validation compares."""

    smoothing: float = 0
    focal_gamma: float | None = None


@dataclass(frozen=True)
class Metric:
    value: NDArray[Any] | float
    """One number, or one for each of `names`; NaN if it cannot be estimated."""
    names: list[str] | None = None
    support: NDArray[Any] | float | None = None
    """For a proportion, the count behind it, which bounds it even when it is 0 or 1."""
    bounds: tuple[float, float] = (-np.inf, np.inf)
    why_not: str = "too few test samples"


class Task(ABC):
    headline: ClassVar[str]
    """The metric that a report opens with."""
    naive_name: ClassVar[str]
    """What `results.json` calls the baseline that ignores the measurements."""
    surveys: ClassVar[int] = 1
    """Rounds of sums needed to settle the outcome."""
    rescales: ClassVar[bool] = False
    """Whether validation may rescale the outputs, as it does to calibrate probabilities."""
    default_trainer: ClassVar[str] = "summed_gradients"
    """The module of `oncofed.training` that trains this task by summed gradients."""
    smoothing: ClassVar[float] = 0
    """Label smoothing for the default recipe's hidden layer."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome

    # Agreeing on the outcome: names are disclosed, then sums settle it.

    @classmethod
    def disclose(cls, cohort: Cohort, study: Study) -> Json:
        """The names that a site's training data use."""
        return {}

    @classmethod
    def propose(cls, disclosed: Mapping[str, Json], study: Study) -> Outcome:
        """At the coordinator, from every site's disclosure."""
        return Outcome(task=study.task)

    @abstractmethod
    def survey(self, cohort: Cohort, study: Study, step: int) -> Arrays:
        """Sums over training samples."""

    @abstractmethod
    def settle(self, sums: Arrays, study: Study, step: int) -> Outcome:
        """At the coordinator: the outcome, given one survey's sums."""

    # Learning.

    @property
    @abstractmethod
    def width(self) -> int:
        """A network's outputs for one example."""

    @abstractmethod
    def training_weights(self, cohort: Cohort) -> NDArray[np.float64]:
        """How much each sample counts in feature statistics; zero if it trains nothing."""

    @abstractmethod
    def examples(self, cohort: Cohort, study: Study, prepare: Prepare, test: bool) -> Examples:
        """The training or the test examples."""

    @abstractmethod
    def loss(
        self, outputs: Tensor, examples: Examples, included: Tensor, objective: Objective
    ) -> Tensor:
        """Each member's loss, summed over the examples that it includes.

        `outputs` is members x examples x width; `included` is a mask of members x examples.
        """

    @abstractmethod
    def naive(self, inputs: int) -> Network:
        """The baseline that ignores the measurements, such as the majority class."""

    def strata(self, examples: Examples) -> tuple[NDArray[Any], int]:
        """Each example's stratum, which validation folds keep in balance, and their number."""
        return np.zeros(len(examples), np.int64), 1

    def composition(self, cohort: Cohort, study: Study) -> dict[str, int]:
        """Training patients by class, for the report; the site coarsens the counts."""
        return {}

    # Scoring. A tally is a sum over examples, from which every metric follows.

    def bins(self, previous: Arrays | None, tally: Arrays | None) -> Arrays | None:
        """The bins for the first tally, then finer ones, and None once a tally is fine enough."""
        return {} if previous is None else None

    @abstractmethod
    def tally(self, scored: Scored, bins: Arrays) -> Arrays: ...

    @abstractmethod
    def metrics(self, tally: Arrays) -> dict[str, Metric]: ...

    @abstractmethod
    def influence(self, scored: Scored, bins: Arrays, tally: Arrays) -> dict[str, Any]:
        """Each example's first-order effect on each metric, which gives the intervals.

        Per metric a vector, or for one with `names` a dense or sparse examples x names.
        """

    def details(self, tally: Arrays, bins: Arrays) -> Json:
        """Curves and tables for the report."""
        return {}

    # Predicting.

    @abstractmethod
    def answers(
        self, model: Model, cohort: Cohort, prepared: Tensor, compounds: Mapping[str, Any]
    ) -> pd.DataFrame:
        """What `predict` writes: `sample_id` first, and optionally a `reason` to abstain.

        `compounds` holds the tables `structures` or `drug_features`, if the user gave any.
        """


def sample_examples(
    cohort: Cohort, study: Study, prepare: Prepare, chosen: NDArray[np.bool_], targets: NDArray[Any]
) -> Examples:
    """Examples of a task that has one target a sample."""
    rows = np.flatnonzero(chosen)
    units = keys_of(cohort.patients[rows])
    return Examples(
        inputs=Inputs(prepare(rows)),
        targets=tensor(targets[rows]),
        keys=keys_of(cohort.sheet.index[rows]),
        units=units,
        places=tensor(uniform(units, study.seed, "validation")),
        samples=rows,
    )


def task_named(name: str) -> type[Task]:
    kind: type[Task] = plugins.load("oncofed.learning.tasks", name).TASK
    return kind


def task_of(outcome: Outcome) -> Task:
    return task_named(outcome.task)(outcome)
