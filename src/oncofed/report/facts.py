"""What several parts of a report say about a study."""

from collections.abc import Iterable, Mapping

import pandas as pd

from oncofed.data.names import label_key
from oncofed.learning.assessment import Assessment
from oncofed.learning.task import task_named
from oncofed.report.wording import model_name
from oncofed.training.results import Results


def title(results: Results) -> str:
    return str(results.study["title"] or f"Predicting {predicted(results)}")


def predicted(results: Results) -> str:
    if results.study["task"] == "classification":
        return str(results.study["label"]).replace("_", " ")
    return str(results.study["task"]).replace("-", " ")


def units(results: Results) -> str:
    """What is split into training and test, and what the intervals are over."""
    if not results.study["task"].startswith("drug"):
        return "patients"
    return {"samples": "donors", "drugs": "compounds", "pairs": "pairs"}[results.study["hold_out"]]


def examples(results: Results) -> str:
    return "responses" if results.study["task"].startswith("drug") else "samples"


def testing_sites(results: Results) -> list[str]:
    """The sites that trained nothing."""
    named = set(map(label_key, results.study["evaluation"]["test_only"]))
    return [site for site in results.sites if label_key(site) in named]


def naive_name(results: Results) -> str:
    return task_named(results.study["task"]).naive_name


def models(results: Results) -> dict[str, Assessment]:
    """The federated model and the baselines, the naive one last; not the sites' own models."""
    keys = sorted(results.baselines, key=lambda key: (key == naive_name(results), key != "pooled"))
    baselines = {model_name(key): results.baselines[key] for key in keys}
    return {model_name("federated"): results.federated} | baselines


def frame(rows: Iterable[Mapping[str, object]]) -> pd.DataFrame:
    """Counts stay whole numbers beside unknown ones, and a column with nothing in it is dropped."""
    return pd.DataFrame(list(rows), dtype=object).dropna(axis=1, how="all")
