"""Calibration, prediction sets, abstention, the confounding alarm and survival, on real data.

FULL=1 adds abstention on training classes that are left out, and leave-one-site-out validation.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv

import oncofed
from benchmarks.harness import FULL, SHARED, Row, rehearse

NEEDS_SHARED = True
MIRNA, RNA = SHARED / "data" / "tcga_mirna", SHARED / "data" / "tcga_rnaseq"


def measure() -> Iterable[Row]:
    yield from _answers()
    found = rehearse("tcga-protein-arrays", {"features.min_observed": 0}).results.findings[
        "confounding"
    ]
    missingness = found["scores"]["missingness"]["value"]
    yield Row("All antibodies: accuracy from missingness alone", missingness, "")
    yield Row("All antibodies: alarm raised", float(found["verdict"] == "alarm"), "", target="1")
    yield from _survival("Glioma", "gbmlgg", "0.785")
    yield from _survival("Breast", "brca", "")
    if FULL:
        yield from _classes_left_out()
        results = rehearse("tcga-hospitals", {"evaluation.leave_one_site_out": True}).results
        mean = results.findings["leave-one-site-out"]["mean"]["accuracy"]["value"]
        yield Row("tcga-hospitals: mean accuracy at a hospital that was left out", mean, "")


def _answers() -> Iterable[Row]:
    done = rehearse("tcga-hospitals")
    found = done.results.findings["trust"]
    unfamiliar = oncofed.predict(done.model, MIRNA / "unfamiliar.parquet")["abstain"].mean()
    for what, value, target in [
        ("expected calibration error", found["expected_calibration_error"], "0.03 or less"),
        ("coverage of 95% sets", found["coverage"]["value"], "0.94"),
        ("mean size of a set", found["mean_set_size"], "1.1 or less"),
        ("abstention on test tumours", found["abstention"]["value"], "0.05 or less"),
        ("abstention on unfamiliar tumours", unfamiliar, "0.70"),
    ]:
        yield Row(f"tcga-hospitals: {what}", value, "", target=target)


def _classes_left_out() -> Iterable[Row]:
    """Five studies, each without a fifth of the classes."""
    matrix = pd.read_parquet(MIRNA / "mirna.parquet").set_index("sample_id")
    types = pd.read_csv(MIRNA / "samples.csv", index_col="sample_id")["cancer_type"]
    classes, unknown, known = np.random.default_rng(0).permutation(sorted(set(types))), [], []
    for group in (classes[start::5] for start in range(5)):
        keep = {"cancer_type": sorted(set(classes) - set(group))}
        done = rehearse("tcga-hospitals", {"data.keep": keep})
        known.append(done.results.findings["trust"]["abstention"]["value"])
        for name in group:
            answers = oncofed.predict(done.model, matrix.loc[types.index[types == name]])
            unknown.append(answers["abstain"].mean())
    yield Row("Classes left out: mean abstention on them", np.mean(unknown), "")
    yield Row("Classes left out: abstention on the others' test tumours", np.mean(known), "")


def _survival(cancer: str, stem: str, target: str) -> Iterable[Row]:
    files = {"data.matrix": RNA / f"{stem}.parquet", "data.samples": RNA / f"{stem}_samples.csv"}
    done = rehearse("glioma-survival", files)
    sheet = pd.read_csv(files["data.samples"], index_col="sample_id")
    sheet = sheet.dropna(subset=["os_days", "os_event"])
    matrix = pd.read_parquet(files["data.matrix"]).set_index("sample_id").loc[sheet.index]
    test = (sheet["split"] == "test").to_numpy()
    outcome = Surv.from_arrays(sheet["os_event"] == 1, sheet["os_days"])

    def exact(risk) -> float:
        return concordance_index_censored(outcome["event"][test], outcome["time"][test], risk)[0]

    # Ridge regression lies in the span of the training rows, where the peer is much quicker.
    values = matrix.clip(-5, 5).fillna(0).to_numpy(float)
    values = values @ np.linalg.svd(values[~test], full_matrices=False)[2].T
    alpha = done.results.chosen["L2 penalty of the linear model"] * (~test).sum()
    peer = CoxPHSurvivalAnalysis(alpha).fit(values[~test], outcome[~test])
    ours = exact(oncofed.predict(done.model, matrix[test])["prediction"].to_numpy())
    name = "pooled ridge Cox, scikit-survival, same penalty"
    yield Row(f"{cancer}: exact C-index", ours, "", exact(peer.predict(values[test])), name, target)
    reported = done.results.federated.metrics["c_index"].value
    yield Row(f"{cancer}: C-index from the histogram", reported, "", ours, "exact", target)
