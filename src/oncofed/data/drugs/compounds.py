"""Drugs' descriptors, from a table of them or from structures."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from oncofed.data.drugs import chemistry
from oncofed.data.drugs.names import drug_column, drug_positions, tidy_drugs
from oncofed.data.formats.opening import opened
from oncofed.data.keys import Keys
from oncofed.data.tables import find_column, name_of, read_table
from oncofed.errors import InputError

_SMILES_COLUMNS = ("smiles", "canonical smiles", "isomeric smiles", "cpd smiles", "structure")
_MOST_COMPOUNDS = 1_000_000
# PaDEL writes overflows as values near the largest double.
_LARGEST = 1e10


class Compounds(NamedTuple):
    table: pd.DataFrame
    """Drugs x descriptors, indexed by drug."""
    unparsable: list[str]


def read_compounds(
    structures: Any,
    drug_features: Any,
    synonyms: Mapping[str, str],
    wanted: Collection[str] | None = None,
    fingerprints: Sequence[str] = chemistry.FINGERPRINTS,
) -> Compounds:
    """From either table: the `wanted` drugs under that spelling, or else every row as it is."""
    if structures is not None and drug_features is not None:
        raise InputError("Both `structures` and `drug_features` are given. Keep one.")
    if structures is None:
        table = _read_descriptors(drug_features)
        return Compounds(_by_drug(table, synonyms, wanted, name_of(drug_features)), [])
    smiles = _by_drug(_read_smiles(structures), synonyms, wanted, name_of(structures))["smiles"]
    smiles = smiles.fillna("")
    counts, properties = chemistry.describe(smiles, fingerprints)
    parsed = ~np.isnan(properties[:, 0])
    if len(smiles) and not parsed.any():
        raise InputError(
            f"{name_of(structures)}: RDKit can parse none of the structures, such as "
            f"'{smiles.iloc[0][:60]}'. Check that the column holds SMILES."
        )
    parts = (counts, chemistry.columns_of(fingerprints)), (properties, chemistry.PROPERTIES)
    frames = [
        pd.DataFrame(values[parsed], smiles.index[parsed], columns, copy=False)
        for values, columns in parts
    ]
    return Compounds(pd.concat(frames, axis=1), list(smiles.index[~parsed]))


def structure_keys(table: pd.DataFrame) -> Keys:
    """Compounds with the same Morgan counts or descriptors, such as stereoisomers, share a key."""
    morgan = chemistry.columns_of(["morgan"])
    columns = morgan if morgan[0] in table else sorted(table.columns)
    rows = np.ascontiguousarray(table[columns].to_numpy())
    digests = b"".join(hashlib.blake2b(row, digest_size=8).digest() for row in rows)
    return np.frombuffer(digests, "<u8").copy()


def _name_column(columns: Sequence[str]) -> str | None:
    return drug_column(columns) or find_column(columns, "name")


def _read_smiles(table: Any) -> pd.DataFrame:
    cells = read_table(table)
    columns = list(cells.columns)
    smiles = next(filter(None, (find_column(columns, name) for name in _SMILES_COLUMNS)), None)
    if smiles is None:
        raise InputError(
            f"{name_of(table)} has no column 'smiles'. Name the structures' column so."
        )
    others = [name for name in columns if name != smiles]
    drug = _name_column(others) or (others or [smiles])[0]
    names = cells[drug].fillna(cells[smiles]).dropna()
    return pd.DataFrame(
        {"smiles": cells[smiles][names.index].to_numpy(object, na_value=None)},
        names.to_numpy(object),
    )


def _read_descriptors(table: Any) -> pd.DataFrame:
    with opened(table) as grid:
        named = _name_column(grid.names)
        drug = grid.names.index(named) if named else grid.index or 0
        columns = [
            at
            for at, name in enumerate(grid.names)
            if name and at != drug and not grid.holds_words(at)
        ]
        cells = grid.read([drug], columns, _MOST_COMPOUNDS)
    if not columns:
        raise InputError(
            f"{grid.where} has no column of numbers. If it holds SMILES, give it as `structures`."
        )
    values = np.where(np.abs(cells.numbers) < _LARGEST, cells.numbers, np.nan)
    frame = pd.DataFrame(
        values, np.array(cells.text[0], object), [grid.names[at] for at in columns]
    )
    return frame.loc[frame.index != "", ~frame.columns.duplicated()].dropna(how="all")


def _by_drug(
    table: pd.DataFrame, synonyms: Mapping[str, str], wanted: Collection[str] | None, where: str
) -> pd.DataFrame:
    """One row a drug: the first, where a table lists a drug's salts or batches under one name."""
    if wanted is None:
        return table
    table = table.dropna(how="all")
    position = drug_positions(tidy_drugs(table.index, synonyms, where), wanted)
    names = np.array(list(wanted), object)[position[position >= 0]]
    table = table[position >= 0].set_axis(pd.Index(names, object, name="drug"))
    return table[~table.index.duplicated()]
