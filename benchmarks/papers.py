"""The published recipes on the real data, beside the papers' figures: one seed each.

These are the runs of docs/published-recipes.md. They take over an hour, so need FULL=1.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from benchmarks.harness import FULL, Row, rehearse

NEEDS_SHARED = True
_METRICS = {"procanfdl": "accuracy", "hfdl": "macro_auroc"}


@dataclass(frozen=True)
class Case:
    study: str
    recipe: str
    published: float | None = None
    sites: int | None = None
    training: dict[str, object] = field(default_factory=dict)
    """Departures from the recipe, which keep the run affordable."""
    other: dict[str, object] = field(default_factory=dict)

    def row(self) -> Row:
        overrides = {"recipe": self.recipe} | self.other
        overrides |= {f"training.{key}": value for key, value in self.training.items()}
        settings = (f"{key}={value}" for key, value in self.other.items())
        name = ", ".join([f"{self.recipe} on {self.study}", *settings])
        if self.sites:
            overrides |= {"data.simulate_sites": self.sites, "evaluation.test_fraction": 0.1}
            name += f", {self.sites} sites"
        done = rehearse(self.study, overrides)
        metric = _METRICS.get(self.recipe, "nrmse")
        value = done.results.federated.metrics[metric].value
        return Row(f"{name}: {metric}", value, "", self.published, "the paper")


BY_CANCER, SCALED = {"data.site": "cancer_type"}, {"features.scaling": "standard"}
NARROW_FOREST, FEW_DRUGS = {"rounds": 12, "hidden": [256, 256]}, {"data.drugs_per_site": 4}
WITHIN = {
    "task": "drug-sensitivity",
    "drugs": ["AZD7762", "PLX4720", "Olaparib", "Linsitinib", "Fluorouracil"],
    "synonyms": {"5-Fluorouracil": "Fluorouracil"},
    "data.simulate_sites": 2,
}
GRID = {"grid.focal_gamma": [1, 2, 3], "grid.algorithm": ["fedavg", "fednova", "scaffold"]}
CASES = [
    Case("tcga-hospitals", "procanfdl"),
    Case("tcga-hospitals", "procanfdl", other=BY_CANCER),
    Case("tcga-hospitals", "procanfdl", other=BY_CANCER | SCALED),
    Case("tcga-protein-arrays", "procanfdl"),
    Case("tcga-protein-arrays", "procanfdl", other=SCALED),
    Case("gdsc-ctrp", "hfdl", 0.695, training={"rounds": 20}),
    Case("gdsc-ctrp", "hfdl", 0.695, training={"rounds": 20}, other=GRID),
    Case("gdsc-all-drugs", "hfdl", training={"rounds": 20}, other=WITHIN),
    Case("ccle", "ann", 0.4021, 3, {"rounds": 25}),
    Case("ccle", "ann", 0.4523, 20, {"rounds": 25}),
    Case("ccle", "refined-cnn", 0.3885, 3, {"rounds": 15}),
    Case("ccle", "refined-drf", 0.3708, 3, NARROW_FOREST),
    Case("ccle", "refined-drf", 0.392, 20, NARROW_FOREST),
    Case("ccle", "refined-drf", None, 3, NARROW_FOREST, {"training.leaves": "exact"}),
    Case("ccle", "ann", None, 12, {"rounds": 25}, FEW_DRUGS),
    Case("ccle", "default", None, 12, other=FEW_DRUGS),
    Case("nci60", "ann", 0.8450, 5, {"rounds": 10}),
    Case("nci60", "refined-cnn", 0.7844, 5, {"rounds": 6}),
    Case("nci60", "refined-drf", 0.7399, 5, {"rounds": 6}),
]


def measure() -> Iterable[Row]:
    for case in CASES if FULL else ():
        yield case.row()
