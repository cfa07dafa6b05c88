"""The sites as the coordinator knows them once outcome and preparation are agreed."""

from dataclasses import dataclass

from oncofed.federation.interface import Federation
from oncofed.learning.optimisers import AdamW
from oncofed.learning.task import Task
from oncofed.models.network import Network
from oncofed.models.preparation import Preparation
from oncofed.records import Json, Record
from oncofed.site.operations.gradients import ScoreValidation
from oncofed.study.schema import Study


@dataclass(frozen=True)
class Consortium:
    federation: Federation
    study: Study
    task: Task
    preparation: Preparation
    samples: int
    """Training samples in all; in drug studies, responses."""
    own: Federation | None = None
    """The coordinator's own share of the data, where it has one, set up like the sites."""


class Progress(Record):
    """One point of a learning curve. Losses are means over examples."""

    round: int
    training: float | None = None
    validation: float | None = None


class Descent(Record):
    """What a checkpoint holds between rounds of summed gradients."""

    optimiser: AdamW
    curve: list[Progress] = []


class Fit(Record):
    """What a trainer, `train(consortium, recipe)`, returns."""

    network: Network
    curve: list[Progress] = []
    validation_loss: float | None = None
    """The task's plain loss, so that any two recipes can be compared by it."""
    validation: ScoreValidation | None = None
    """Has the sites score their validation samples, for calibration and abstention."""
    chosen: Json = {}
    """What validation chose, under names that a reader of the report understands."""
    baselines: dict[str, Network] = {}
    """Further networks to score on the test samples, such as a warm start."""
    findings: dict[str, Json] = {}
    """For the report, beside what the analyses find, such as REFINED's maps."""
