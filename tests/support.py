"""Small studies for tests."""

import numpy as np
import pandas as pd

from oncofed.federation.in_process import InProcess
from oncofed.study.loading import load_study
from oncofed.workflow.sites import load_rehearsal


def tables(samples=180, features=20, classes=3, sites=3, signal=0.7, seed=0):
    """A matrix and a sheet. Classes differ in their means; every fifth sample is for testing."""
    random = np.random.default_rng(seed)
    truth = random.integers(classes, size=samples)
    means = signal * random.normal(size=(classes, features))
    values = 10 + means[truth] + random.normal(size=(samples, features))
    names = [f"sample-{number:04d}" for number in range(samples)]
    matrix = pd.DataFrame(
        values.astype("f4"),
        pd.Index(names, name="sample_id"),
        [f"P{number:04d}" for number in range(features)],
    )
    sheet = pd.DataFrame(
        {
            "sample_id": names,
            "patient": [f"patient-{number:04d}" for number in range(samples)],
            "type": [f"type {number}" for number in truth],
            "hospital": [f"hospital {number % sites}" for number in range(samples)],
            "split": np.where(np.arange(samples) % 5 == 0, "test", "train"),
        }
    )
    return matrix, sheet


def study_of(matrix, sheet, data=None, **keys):
    """A classification study as a dictionary; `keys` add to it or replace its keys."""
    columns = {"site": "hospital", "patient": "patient", "split": "split"} | (data or {})
    columns = {key: value for key, value in columns.items() if value is not None}
    return {
        "task": "classification",
        "label": "type",
        "data": {"matrix": matrix, "samples": sheet, **columns},
        "training": {"rounds": 20},
        **keys,
    }


def federation_of(keys, kind=InProcess, **options):
    """The loaded study, and a federation of its sites."""
    study = load_study(keys)
    return study, kind(load_rehearsal(study).sites, study, **options)
