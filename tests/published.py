"""A small study for each published recipe."""

import numpy as np
import pandas as pd
from support import study_of, tables

NARROW = {
    "hidden": [16], "filters": [4], "kernel": 3, "stride": 1, "trunk": [], "dropout": 0,
    "trees": 2, "depth": 3, "routing": 8, "learning_rate": 0.02, "norm_momentum": 0.3,
    "batch": 50, "rounds": 5,
}  # fmt: skip


def screen(recipe, lines=60, drugs=6, **keys):
    """A response is the sum of one gene and one of the drug's descriptors."""
    matrix, sheet = tables(lines, features=9, signal=0)
    random = np.random.default_rng(0)
    names = pd.Index([f"drug {number}" for number in range(drugs)], name="drug")
    described = pd.DataFrame(random.uniform(1, 4, (drugs, 9)), names, list("abcdefghi"))
    values = matrix.to_numpy()[:, :1] + described["a"].to_numpy()
    values += random.normal(0, 0.1, values.shape)
    responses = pd.DataFrame(values, matrix.index, names).stack().rename("value").reset_index()
    data = {
        "matrix": matrix,
        "samples": sheet[["sample_id"]],
        "responses": responses,
        "response": {"metric": "activity area", "sensitive": "high"},
        "drug_features": described.reset_index(),
        "simulate_sites": 2,
    }
    task = {"task": "drug-response", "hold_out": "pairs"}
    return task | {"recipe": recipe, "data": data, "training": NARROW} | keys


def new_compounds(recipe):
    keys = screen(recipe, lines=1, drugs=300, hold_out="drugs")
    del keys["data"]["matrix"], keys["data"]["samples"]
    return keys


def sensitivity():
    training = {"hidden": [16], "rounds": 3, "epochs": 3, "learning_rate": 0.5}
    training |= {"algorithm": "scaffold"}
    return screen("hfdl", 150, 2, task="drug-sensitivity", hold_out="samples", training=training)


def subtyping(recipe, training):
    return study_of(*tables(150, 16, sites=2, signal=1.2), recipe=recipe, training=training)


STUDIES = {
    "procanfdl": lambda: subtyping("procanfdl", {"rounds": 3, "epochs": 15, "learning_rate": 0.01}),
    "cnn for subtypes": lambda: subtyping("refined-cnn", NARROW),
    "hfdl": sensitivity,
    "ann": lambda: screen("ann"),
    "two images": lambda: screen("refined-cnn", training=NARROW | {"trunk": [4]}),
    "one image": lambda: new_compounds("refined-cnn"),
    "forest": lambda: screen("refined-drf"),
    "exact leaves": lambda: screen("refined-drf", training=NARROW | {"leaves": "exact"}),
}
