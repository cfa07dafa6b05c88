"""Descriptors from SMILES: Morgan counts, which say what a compound is made of, and a few
properties of the whole, which say whether it reaches a cell."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oncofed import extras

BITS, RADIUS = 2048, 2
FINGERPRINT = [f"morgan_{bit}" for bit in range(BITS)]
PROPERTIES = ["heavy_atoms", "weight", "logp", "polar_area", "donors", "acceptors", "rings", "sp3"]


def describe(smiles: Iterable[str]) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Compounds x `FINGERPRINT`, and compounds x `PROPERTIES`: NaN where RDKit cannot parse."""
    chem = extras.require("rdkit.Chem", "chemistry")
    from rdkit import rdBase
    from rdkit.Chem import rdFingerprintGenerator

    texts = list(smiles)
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=RADIUS, fpSize=BITS)
    counts = np.zeros((len(texts), BITS), np.uint8)
    properties = np.full((len(texts), len(PROPERTIES)), np.nan, np.float32)
    # RDKit would print every structure that it rejects.
    with rdBase.BlockLogs():
        for row, text in enumerate(texts):
            if (molecule := chem.MolFromSmiles(text)) and molecule.GetNumHeavyAtoms():
                counts[row] = generator.GetCountFingerprintAsNumPy(molecule).clip(max=255)
                properties[row] = _properties(molecule)
    return counts, properties


def _properties(molecule: Any) -> list[float]:
    from rdkit.Chem import rdMolDescriptors as descriptors

    return [
        molecule.GetNumHeavyAtoms(),
        descriptors.CalcExactMolWt(molecule),
        descriptors.CalcCrippenDescriptors(molecule)[0],
        descriptors.CalcTPSA(molecule),
        descriptors.CalcNumLipinskiHBD(molecule),
        descriptors.CalcNumLipinskiHBA(molecule),
        descriptors.CalcNumRings(molecule),
        descriptors.CalcFractionCSP3(molecule),
    ]
