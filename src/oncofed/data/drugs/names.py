"""Drug names, which every screen spells its own way."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed.data.names import distinct
from oncofed.data.tables import find_column
from oncofed.errors import InputError

_COLUMNS = ["drug", "drug name", "compound", "compound name", "cpd name", "inhibitor", "treatment"]
_COLUMNS += ["drug id", "compound id", "nsc"]
_PUNCTUATION = re.compile(r"[\W_]+")
_NUMBERED = re.compile(r"(.+)_\d{4}")


def drug_key(name: str) -> str:
    """Case and punctuation do not tell drugs apart, but the sign of an enantiomer does."""
    if name.isalnum():
        return name.casefold()
    signed = name.replace("\N{MINUS SIGN}", "-").replace("(+)", "plus").replace("(-)", "minus")
    return _PUNCTUATION.sub("", signed).casefold() or name


def drug_positions(drugs: Iterable[str], names: Iterable[str]) -> NDArray[np.int64]:
    """Each drug's position among `names`, or -1."""
    known = {drug_key(name): position for position, name in enumerate(names)}
    which, spellings = pd.factorize(np.fromiter(drugs, object))
    found = np.array([known.get(drug_key(name), -1) for name in spellings], np.int64)
    return np.asarray(found[which])


def distinct_drugs(drugs: Iterable[str]) -> list[str]:
    """One spelling of each drug, sorted. Which one does not depend on the order given."""
    return sorted({drug_key(name): name for name in reversed(distinct(drugs))}.values())


def drug_column(columns: Iterable[str]) -> str | None:
    names = list(columns)
    return next(filter(None, (find_column(names, wanted) for wanted in _COLUMNS)), None)


def tidy_drugs(drugs: Iterable[str], synonyms: Mapping[str, str], where: str) -> NDArray[Any]:
    """A table's drugs with one spelling each, and under the study's names for them."""
    which, spellings = pd.factorize(np.fromiter(drugs, object))
    preferred = {drug_key(other): name for other, name in synonyms.items()}
    names = [preferred.get(drug_key(name), name) for name in _without_numbers(list(spellings))]
    _refuse_look_alikes(names, where)
    chosen = distinct_drugs(names)
    return np.asarray(np.array(chosen, object)[drug_positions(names, chosen)][which])


def _without_numbers(names: list[str]) -> list[str]:
    """GDSC's drug number, which oncoPredict appends to every name: `Olaparib_1017`."""
    stems = [match[1] for name in names if (match := _NUMBERED.fullmatch(name))]
    numbered = len(stems) == len(names) and len(set(stems)) > max(1, len(names) / 2)
    return stems if numbered else names


def _refuse_look_alikes(names: list[str], where: str) -> None:
    """In a library's own codes, such as P1-23 and P12-3, punctuation does tell drugs apart."""
    seen: dict[str, tuple[str, list[str]]] = {}
    for name in names:
        if len(groups := re.findall(r"\d+", name)) > 1:
            other, others = seen.setdefault(drug_key(name), (name, groups))
            if others != groups:
                raise InputError(
                    f"{where}: the drugs '{other}' and '{name}' differ only in punctuation, which "
                    "drug names are matched without. Rename one, or spell both alike."
                )
