"""Descriptors from SMILES: fingerprints, which count what a compound is made of, and a few
properties of the whole, which say whether it reaches a cell."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oncofed import extras

BITS = 2048
FINGERPRINTS = ("morgan", "roles", "pairs")
"""Atoms' surroundings by element; the same by role, such as donor; and atom pairs by distance."""
PROPERTIES = ["heavy_atoms", "weight", "logp", "polar_area", "donors", "acceptors", "rings", "sp3"]

_RADIUS, _FARTHEST_PAIR = 2, 10
_WORTH_PROCESSES, _AT_ONCE = 3000, 500

type Described = tuple[NDArray[np.uint8], NDArray[np.float32]]


def columns_of(fingerprints: Sequence[str]) -> list[str]:
    return [f"{name}_{bit}" for name in fingerprints for bit in range(BITS)]


def describe(smiles: Iterable[str], fingerprints: Sequence[str] = FINGERPRINTS) -> Described:
    """Compounds x counts, and compounds x `PROPERTIES`: NaN where RDKit cannot parse."""
    extras.require("rdkit.Chem", "chemistry")
    texts = list(smiles)
    if len(texts) < _WORTH_PROCESSES:
        return _describe(texts, fingerprints)
    # RDKit holds Python's lock, so threads would not help.
    from joblib import Parallel, delayed

    parts = Parallel(n_jobs=-1)(
        delayed(_describe)(texts[start : start + _AT_ONCE], fingerprints)
        for start in range(0, len(texts), _AT_ONCE)
    )
    counts, properties = zip(*parts, strict=True)
    return np.concatenate(counts), np.concatenate(properties)


def _describe(texts: list[str], fingerprints: Sequence[str]) -> Described:
    from rdkit import Chem, rdBase

    generators = [_generator(name) for name in fingerprints]
    counts = np.zeros((len(texts), len(generators), BITS), np.uint8)
    properties = np.full((len(texts), len(PROPERTIES)), np.nan, np.float32)
    # RDKit would print every structure that it rejects.
    with rdBase.BlockLogs():
        for row, text in enumerate(texts):
            if (molecule := Chem.MolFromSmiles(text)) and molecule.GetNumHeavyAtoms():
                own = [one.GetCountFingerprintAsNumPy(molecule) for one in generators]
                counts[row], properties[row] = np.minimum(own, 255), _properties(molecule)
    return counts.reshape(len(texts), len(generators) * BITS), properties


def _generator(name: str) -> Any:
    from rdkit.Chem import rdFingerprintGenerator as generators

    if name == "pairs":
        return generators.GetAtomPairGenerator(maxDistance=_FARTHEST_PAIR, fpSize=BITS)
    atoms = generators.GetMorganFeatureAtomInvGen() if name == "roles" else None
    return generators.GetMorganGenerator(_RADIUS, fpSize=BITS, atomInvariantsGenerator=atoms)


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
