"""Small drug screens for tests, with responses that follow a known rule."""

from itertools import product

import numpy as np
import pandas as pd
from support import tables

LN_IC50 = {"metric": "ln IC50", "sensitive": "low"}
QUICK = {"explain": {"enabled": False}}


def screen(lines=150, drugs=4, genes=12, gaps=0.1, seed=0):
    """A matrix, a sheet and long responses. Drug k has mean 3k and follows genes k and the last."""
    matrix, sheet = tables(lines, genes, signal=0, seed=seed)
    random, z = np.random.default_rng(seed + 1), matrix.to_numpy() - 10
    values = 3 * np.arange(drugs) + z[:, :drugs] + z[:, -1:] + random.normal(0, 0.3, (lines, drugs))
    names = pd.Index([f"Drug-{letter}" for letter in "ABCDEFGHIJKL"[:drugs]], name="drug")
    long = pd.DataFrame(values, matrix.index, names).stack().rename("value").reset_index()
    return matrix, sheet, long[random.random(len(long)) >= gaps].reset_index(drop=True)


def files_of(matrix, sheet, responses, **more):
    tables = {"matrix": matrix, "samples": sheet, "responses": responses}
    return tables | {"response": LN_IC50, "patient": "patient", "split": "split"} | more


def study_of(matrix, sheet, responses, sites=3, **keys):
    data = files_of(matrix, sheet, responses, simulate_sites=sites)
    return {"task": "drug-response", "data": data, **QUICK, **keys}


def library():
    """256 structures and responses, in which a nitro group adds 2 and a chlorine 1."""
    heads = ["C", "CC", "CCC", "CC(C)", "OCC", "NCC", "COC", "FC"]
    rings = ["c1ccc({})cc1", "c1ccc({})nc1", "C1CCC({})CC1", "c1cc({})sc1"]
    groups = ["[N+](=O)[O-]", "Cl", "O", "N", "C#N", "CCl", "C(=O)O", "C[N+](=O)[O-]"]
    smiles = pd.Series([a + b.format(c) for a, b, c in product(heads, rings, groups)])
    names = [f"compound {number:03d}" for number in range(len(smiles))]
    values = 4 + 2 * smiles.str.contains("N+", regex=False) + smiles.str.contains("Cl")
    values += np.random.default_rng(0).normal(0, 0.1, len(smiles))
    structures = pd.DataFrame({"drug": names, "smiles": smiles})
    return structures, pd.DataFrame({"sample_id": "line", "drug": names, "value": values})


def library_study(structures, responses, sites=3, **keys):
    response = {"metric": "-log10 GI50", "sensitive": "high"}
    data = {"responses": responses, "response": response, "structures": structures}
    task = {"task": "drug-response", "hold_out": "drugs", "training": {"rounds": 40}}
    return task | {"data": data | {"simulate_sites": sites}, **QUICK, **keys}
