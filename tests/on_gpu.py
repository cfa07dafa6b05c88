"""Run as a script by `test_devices.py`, in the one test process that sees the GPU."""

import pickle
import sys
from pathlib import Path

import published
import torch
from consortia import keys_of
from support import study_of, tables

import oncofed

DEFAULT = {
    "classification": lambda: study_of(*tables(300, 700, signal=0.15)),
    "survival": lambda: keys_of("survival"),
    "drug-response": lambda: keys_of("drug-response"),
    "drug-sensitivity": lambda: keys_of("drug-response") | {"task": "drug-sensitivity"},
}
STUDIES = DEFAULT | published.STUDIES


def train(name):
    return oncofed.run(STUDIES[name](), baselines=False).model


def answers(name, model):
    data = STUDIES[name]()["data"]
    table = "matrix" if "matrix" in data else "drug_features"
    return oncofed.predict(model, **{table: data[table]}).select_dtypes("floating")


if __name__ == "__main__" and torch.cuda.is_available():
    for name in STUDIES:
        folder, model = Path(sys.argv[1], name), train(name)
        model.save(folder / "first")
        train(name).save(folder / "second")
        (folder / "answers").write_bytes(pickle.dumps(answers(name, model)))
