"""Draft a study file from a matrix and its sample sheet."""

import os
import re
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from oncofed.data.loading import load_cohort
from oncofed.data.names import column_key, distinct, label_key
from oncofed.data.scale import looks_linear
from oncofed.data.tables import read_table
from oncofed.errors import InputError
from oncofed.files import Place, refuse_existing, write_bytes
from oncofed.study.loading import FORMAT, load_study

# How people name the columns, without case or punctuation; the likeliest first.
USUAL = {
    "label": (
        r"label|class|cancertype\d?|tumou?rtype|pam50",
        r".*subtype|diagnosis|histology|condition|disease|cancer|group|type|response",
    ),
    "patient": (r".*(patient|subject|donor|participant)(id|barcode|number)?|case(id)?",),
    "site": (r"hospital|institut(e|ion)|cent(re|er)|lab|laboratory", r"site"),
    "platform": (r"platform",),
}
MOST_GROUPS = 100
SIMULATED_SITES = 3
HINTS = {
    "label": "the column to predict",
    "patient": "a patient's samples stay on one side of every split",
    "site": "each of its values is a site in the rehearsal",
    "simulate_sites": 'no column names a site; if one does, write site = "COLUMN" instead',
    "scale": "the values look like intensities, so they will be logged",
    "platform": "each platform is scaled by itself",
}


def init(
    matrix: Place,
    samples: Place | None = None,
    out: Place = "study.toml",
    *,
    label: str | None = None,
    time: str | None = None,
    event: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a study that has been tried against the files: survival if `time` is given."""
    out = Path(out)
    refuse_existing(out, overwrite)
    table = Path(samples or matrix)
    sheet = read_table(table, [name for name in (label, time, event) if name])
    if time or event:
        top = {"task": "survival", "time": time, "event": event}
    else:
        top = {"task": "classification", "label": label or _label(sheet, table)}
    files = {"matrix": matrix} | ({"samples": samples} if samples else {})
    data = _columns(sheet.drop(columns=[name for name in top.values() if name in sheet]))

    study = load_study({**top, "data": files | data})
    cohort = load_cohort(study.data, study)
    if looks_linear(cohort.values):
        data["scale"] = "linear"

    paths = {key: _relative(Path(file), out.parent) for key, file in files.items()}
    lines = [
        f"# A draft: {len(cohort):,} samples and {len(cohort.features):,} features. Check it.",
        *_lines({"format": FORMAT, **top}),
        "",
        "[data]",
        *_lines(paths | data),
    ]
    if "patient" not in data:
        lines.append('# patient = "COLUMN"  # needed if a patient has several samples')
    write_bytes(out, "\n".join([*lines, ""]).encode())
    return out


def _label(sheet: pd.DataFrame, table: Path) -> str:
    candidates = _groupings(sheet)
    if found := _usual("label", candidates):
        return found
    if not candidates:
        raise InputError(
            f"{table} has no column of classes. Give a sample sheet that has one, or name "
            "--time and --event for a survival study."
        )
    raise InputError(
        f"{table}: which column is to be predicted? Pass --label with one of: "
        f"{', '.join(candidates)}."
    )


def _groupings(sheet: pd.DataFrame) -> list[str]:
    """Columns that put the samples into a few groups."""
    most = min(MOST_GROUPS, len(sheet) // 2)
    return [name for name in sheet if 2 <= len(distinct(sheet[name].dropna())) <= most]


def _usual(role: str, names: list[str]) -> str | None:
    matching = (
        name for pattern in USUAL[role] for name in names if re.fullmatch(pattern, column_key(name))
    )
    return next(matching, None)


def _columns(sheet: pd.DataFrame) -> dict[str, Any]:
    complete = [name for name in _groupings(sheet) if sheet[name].notna().all()]
    splits = (name for name in complete if set(map(label_key, sheet[name])) == {"train", "test"})
    site = _usual("site", complete)
    found = {
        "patient": _usual("patient", list(sheet.columns)),
        "split": next(splits, None),
        "platform": _usual("platform", complete),
        "site": site,
        "simulate_sites": None if site else SIMULATED_SITES,
    }
    return {key: value for key, value in found.items() if value}


def _relative(file: Path, folder: Path) -> str:
    file, folder = file.expanduser().resolve(), folder.resolve()
    return Path(os.path.relpath(file, folder) if file.drive == folder.drive else file).as_posix()


def _lines(keys: dict[str, Any]) -> list[str]:
    return [
        tomli_w.dumps({key: value}).rstrip() + (f"  # {HINTS[key]}" if key in HINTS else "")
        for key, value in keys.items()
    ]
