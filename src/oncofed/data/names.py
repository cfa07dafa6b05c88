"""Names that people spell in several ways."""

from collections.abc import Iterable, Mapping
from unicodedata import normalize


def label_key(label: str) -> str:
    """Labels that differ only in case, spacing, Unicode form or a full stop are one label."""
    return "".join(normalize("NFKC", label).split()).casefold().rstrip(".\0") or label.strip()


def apply_synonyms(labels: Iterable[str], synonyms: Mapping[str, str]) -> list[str]:
    preferred = {label_key(other): name for other, name in synonyms.items()}
    return [preferred.get(label_key(label), label) for label in labels]


def distinct(labels: Iterable[str]) -> list[str]:
    """One spelling of each label, sorted. Which one does not depend on the order given."""
    spellings: dict[str, str] = {}
    for label in sorted(set(labels), key=lambda label: (label.islower(), label.isupper(), label)):
        spellings.setdefault(label_key(label), label)
    return sorted(spellings.values())


def positions(labels: Iterable[str], names: Iterable[str]) -> list[int]:
    """Each label's position among `names`, or -1."""
    known = {label_key(name): position for position, name in enumerate(names)}
    return [known.get(label_key(label), -1) for label in labels]


def column_key(name: str) -> str:
    """Column names that differ only in case, spacing or punctuation are one name."""
    bare = name if name.isalnum() else "".join(filter(str.isalnum, name))
    return bare.casefold() or name.strip()
