"""The drug papers' recipes on the real screens, beside the papers' figures: one seed each.

These are the runs of docs/published-recipes.md. They take over half an hour, so they need FULL=1.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from benchmarks.harness import FULL, SHARED, Row
from oncofed.training.results import Results
from oncofed.workflow.running import run

NEEDS_SHARED = True


@dataclass(frozen=True)
class Case:
    study: str
    recipe: str
    published: float
    sites: int | None = None
    training: dict[str, object] = field(default_factory=dict)
    """Departures from the recipe, which keep the run affordable."""

    @property
    def name(self) -> str:
        return f"{self.recipe} on {self.study}" + (f", {self.sites} sites" if self.sites else "")

    def results(self) -> Results:
        overrides = {"recipe": self.recipe, "explain.enabled": False}
        overrides |= {f"training.{key}": value for key, value in self.training.items()}
        if self.sites:
            overrides |= {"data.simulate_sites": self.sites, "evaluation.test_fraction": 0.1}
        study = SHARED / "studies" / f"{self.study}.toml"
        return run(study, overrides=overrides, baselines=False).results


_NARROW_FOREST = {"hidden": [512, 256], "rounds": 25}
CASES = [
    Case("gdsc-ctrp", "hfdl", 0.695),
    Case("ccle", "ann", 0.4021, 3, {"rounds": 60}),
    Case("ccle", "ann", 0.4523, 20, {"rounds": 60}),
    Case("ccle", "refined-cnn", 0.3885, 3, {"rounds": 30}),
    Case("ccle", "refined-cnn", 0.4144, 20, {"rounds": 30}),
    Case("ccle", "refined-drf", 0.3708, 3, _NARROW_FOREST),
    Case("ccle", "refined-drf", 0.3920, 20, _NARROW_FOREST),
    Case("nci60", "ann", 0.8450, 5, {"rounds": 30}),
    Case("nci60", "refined-cnn", 0.7844, 5, {"rounds": 20}),
    Case("nci60", "refined-drf", 0.7399, 5, {"rounds": 15}),
]


def measure() -> Iterable[Row]:
    for case in CASES if FULL else ():
        results = case.results()
        value = results.federated.metrics[results.headline].value
        yield Row(case.name, value, results.headline, case.published, "the paper")
