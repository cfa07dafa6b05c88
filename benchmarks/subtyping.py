"""Test accuracy of the default recipe on real tumours, and of the ProCanFDL experiment."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import oncofed
from benchmarks.harness import FULL, SHARED, Row, run_study
from oncofed.data import synthetic
from oncofed.data.cohort import pool
from oncofed.workflow.sites import load_rehearsal

NEEDS_SHARED = True
STUDIES = SHARED / "studies"


def accuracy(study, **overrides):
    results = oncofed.run(study, overrides=overrides, baselines=False).results
    return results.federated.metrics["accuracy"].value


def logistic_regression(study, overrides):
    """scikit-learn's defaults on the pooled z-scores, clipped to 5, and the same split."""
    study = oncofed.load_study(study, overrides)
    cohort = pool(list(load_rehearsal(study).sites.values()))
    values, labels = pd.DataFrame(cohort.values), cohort.sheet[study.label].to_numpy(str)
    train, test = ~cohort.test, cohort.test
    z = ((values - values[train].mean()) / values[train].std()).fillna(0).clip(-5, 5)
    return (
        LogisticRegression(max_iter=1000).fit(z[train], labels[train]).score(z[test], labels[test])
    )


def measure():
    hospitals = STUDIES / "tcga-hospitals.toml"
    results, finished = run_study(hospitals)
    federated, pooled = (results[name]["accuracy"]["value"] for name in ("federated", "pooled"))
    alone = np.mean([site["accuracy"]["value"] for site in results["local"].values()])
    yield Row("tcga-hospitals", federated, "", alone, "a hospital alone", "0.978")
    yield Row(
        "the same, with all baselines and the report",
        finished.seconds,
        target="60 s",
        megabytes=finished.megabytes,
    )
    by_cancer = {"data.site": "cancer_type"}
    yield Row(
        "one cancer a site", accuracy(hospitals, **by_cancer), "", pooled, "pooled", "within 0.005"
    )

    arrays = STUDIES / "tcga-protein-arrays.toml"
    yield Row("tcga-protein-arrays, by hospital", accuracy(arrays), "", target="0.86")
    yield Row("tcga-protein-arrays, by cancer", accuracy(arrays, **by_cancer), "", target="0.86")

    for name, seeds in ("breast-subtypes", 1), ("breast-subtypes", 20), ("cptac-breast", 20):
        study, split = STUDIES / f"{name}.toml", {"data.split": ""} if seeds > 1 else {}
        splits = [split | {"seed": seed} for seed in range(seeds)]
        ours = np.mean([accuracy(study, **keys) for keys in splits])
        theirs = np.mean([logistic_regression(study, keys) for keys in splits])
        what = name if seeds == 1 else f"{name}, mean of {seeds} splits"
        yield Row(what, ours, "", theirs, "pooled logistic regression", "no worse")

    yield Row(
        "five laboratories, each left out in turn", left_out_laboratories(), "", target="0.98"
    )
    if FULL:
        yield from procanfdl_experiment()


def left_out_laboratories():
    folder = SHARED / "data" / "ecoli_five_labs_dia"
    data = {"matrix": folder / "proteome.parquet", "samples": folder / "samples.csv", "site": "lab"}
    study = {"task": "classification", "label": "condition", "data": data}
    sizes = pd.read_csv(data["samples"]).lab.value_counts()
    scores = [
        accuracy(study, **{"evaluation.test_only": [lab], "evaluation.test_fraction": 1e-9})
        for lab in sizes.index
    ]
    return np.average(scores, weights=sizes)


def procanfdl_experiment():
    def laboratory(samples, cohorts, name, platform):
        matrix, sheet = synthetic.consortium(
            samples, cohorts=cohorts, laboratory=name, platform=platform
        )
        return {"matrix": matrix, "samples": sheet, "platform": platform}

    dealing = {"simulate_sites": 4, "cohort": "cohort", "fixed_cohort": "cohort-01"}
    four = {"main": laboratory(1200, 13, "cohort", "DIA") | dealing}
    six = four | {"dia": laboratory(100, 3, "dia", "DIA"), "tmt": laboratory(400, 9, "tmt", "TMT")}
    for name, sites in {"four sites": four, "six sites on two platforms": six}.items():
        study = {
            "task": "classification",
            "label": "cancer_type",
            "data": {"patient": "patient_id"},
            "sites": sites,
            "evaluation": {"repeats": 10, "one_sample_per_patient": True},
        }
        scores = {
            model: one["accuracy"] for model, one in oncofed.run(study).results.repeats.items()
        }
        alone = np.mean([one.value for model, one in scores.items() if model.startswith("local")])
        federated = scores["federated"]
        what = f"synthetic, {name}, 10 deals ({federated.low:.3f} to {federated.high:.3f})"
        peers = f"a site alone; pooled {scores['pooled'].value:.4f}"
        yield Row(what, federated.value, "", alone, peers)
