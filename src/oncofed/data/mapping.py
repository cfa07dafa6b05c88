"""Rename features through a table, so that accessions and gene symbols meet."""

from collections.abc import Sequence
from typing import Any

from oncofed.data.identifiers import feature_name
from oncofed.data.names import column_key
from oncofed.data.tables import name_of, read_table
from oncofed.errors import InputError

TARGETS = (
    "to",
    "genesymbol",
    "symbol",
    "hgncsymbol",
    "approvedsymbol",
    "genenamesprimary",
    "genename",
    "gene",
    "genes",
)


def translate(features: Sequence[str], table: Any) -> tuple[list[str], int]:
    """The new names, and how many features the table does not know. Those keep their names."""
    frame = read_table(table)
    if frame.shape[1] < 2:
        raise InputError(f"{name_of(table)} needs two columns: an identifier and its new name.")
    keys = {column_key(name): name for name in frame.columns}
    target = next((keys[key] for key in TARGETS if key in keys), frame.columns[1])
    frame = frame.dropna(subset=target)
    members = {member for name in features for member in name.split(";")}
    already = members.intersection(frame[target].tolist())
    best: dict[str, set[str]] = {}
    # The column that knows most of these features is the one to translate from.
    for column in frame.columns.drop(target):
        pairs = frame[[column, target]].dropna().to_numpy(object)
        found: dict[str, set[str]] = {}
        for old, new in pairs:
            if (old := feature_name(old)) in members and old not in already:
                found.setdefault(old, set()).update(feature_name(new).split(";"))
        best = max(best, found, key=len)
        if len(best) + len(already) > len(members) / 2:
            break
    if not best and not already:
        raise InputError(
            f"{name_of(table)} knows none of the features, such as '{features[0]}'. "
            "Give a mapping table for this kind of identifier and this species."
        )
    best |= {name: {name} for name in already}
    renamed = [
        ";".join(sorted(set().union(*(best.get(member, ()) for member in name.split(";")))))
        for name in features
    ]
    return [new or old for new, old in zip(renamed, features, strict=True)], renamed.count("")
