"""The names of samples and features: one spelling for each, and repairs that cannot mislead."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

RUN_SUFFIX = r"(?:\.(?:raw|mzml|mzxml|wiff2?|dia|htrms|(?-i:d)))+"
ACCESSION = r"[OPQ]\d[A-Z\d]{3}\d|[A-NR-Z]\d(?:[A-Z][A-Z\d]{2}\d){1,2}"
ENSEMBL_OR_REFSEQ = r"ENS[A-Z]*[GTP]\d{6,}|[NXY][MPR]_\d+"
MARKED = {
    "decoys dropped": re.compile(r"(?:^|[;|])\s*(?:REV__|rev_|DECOY_|XXX_)"),
    "contaminants dropped": re.compile(r"(?:^|[;|])\s*(?:CON__|contam_|Cont_|cRAP-)"),
}

_RUN = re.compile(rf"(?i)(?:.*[\\/])?(.+?){RUN_SUFFIX}[\\/]?|(?:[a-z]:[\\/]|[\\/])(?:.*[\\/])?(.+)")
# Each holds the identifier as its only group, and drops what is around it.
_DECORATED = [
    re.compile(pattern)
    for pattern in (
        r"(?:sp|tr)\|([^|]+)(?:\|.*)?",
        rf"({ACCESSION})-\d+",
        rf"({ENSEMBL_OR_REFSEQ})\.\d+",
        r"([A-Z][\w.@-]*)(?: \(\d+\)|\|\d+|\.\.\d+\.)",
    )
]
# Families in which a dot can only be R's doing.
_HYPHENATED = re.compile(r"(?:HLA|MT|NKX\d|KRTAP\d+|hsa)\.[\w.]+|[A-Z\d]+\.(?:AS|IT)\d")
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATE = re.compile(
    rf"(?i)X?(?P<day>\d\d?)[-. ]+(?P<month>{_MONTH})(?:[-. ]\d+)?"
    rf"|(?P<month2>{_MONTH})[-. ](?P<day2>\d\d?)"
    r"|\d{4}-(?P<month3>\d\d)-(?P<day3>\d\d)|\d\d?([/.])\d\d?[/.]\d{2,4}"
)
# Only dates that one approved symbol alone turns into: 1-Mar was MARC1 or MARCH1.
_WAS_SYMBOL = {("sep", day): f"SEPT{day}" for day in (*range(1, 13), 14)}
_WAS_SYMBOL |= {("mar", day): f"MARCH{day}" for day in range(3, 12)}
_WAS_SYMBOL |= {("sep", 15): "SEP15", ("dec", 1): "DEC1"}


def run_name(name: str) -> str:
    """A run without its folder and extension, which differ between versions and computers."""
    match = _RUN.fullmatch(name)
    return (match[1] or match[2]) if match else name


def feature_name(name: str) -> str:
    """A group as a sorted set, without isoform numbers, versions and database prefixes."""
    if name.isalnum():
        return name
    return ";".join(sorted({_member(part.strip()) for part in name.split(";")} - {""}))


def _member(name: str) -> str:
    for pattern in _DECORATED:
        if match := pattern.fullmatch(name):
            name = match[1]
    return name.replace(".", "-") if _HYPHENATED.fullmatch(name) else name


def is_date(name: str) -> bool:
    return _DATE.fullmatch(name) is not None


def symbol_before_date(name: str) -> str:
    """The gene symbol that a spreadsheet turned into this date; empty if that is not certain."""
    date = _DATE.fullmatch(name)
    assert date is not None
    if date["month3"]:
        # Some locales read SEPT2 as the first of September 2002.
        month = {"03": "mar", "09": "sep"}.get(date["month3"], "") if date["day3"] != "01" else ""
    else:
        month = (date["month"] or date["month2"] or "").lower()
    return _WAS_SYMBOL.get((month, int(date["day"] or date["day2"] or date["day3"] or 0)), "")


def repair(names: Sequence[str], known: Collection[str]) -> list[str]:
    """Give names their known spelling, where exactly one on each side can be meant."""
    known = set(known)
    if known.issuperset(names) or known.issubset(names):
        return list(names)
    ours, theirs = _unambiguous(set(names)), _unambiguous(known)
    mended = {name: theirs[key] for key, name in ours.items() if key in theirs}
    return [mended.get(name, name) for name in names]


def overlap(names: Iterable[str], known: Collection[str]) -> int:
    return len(set(repair(list(names), known)).intersection(known))


def _unambiguous(names: Iterable[str]) -> dict[str, str]:
    keys = {name: _loose(name) for name in names}
    counts = Counter(keys.values())
    return {key: name for name, key in keys.items() if counts[key] == 1}


def _loose(name: str) -> str:
    """What survives R's make.names, a change of case, and a spreadsheet's loss of leading zeros."""
    key = re.sub(r"[\W_]", ".", name.lstrip("'")).casefold()
    if key[:1] == "x" and not key[1:2].isalpha():
        key = key[1:]
    return key.lstrip("0") if key.isdigit() else "na" if key == "na." else key
