"""Writes `study-file.md` from the schema: `make docs`."""

import json
from annotationlib import get_annotations
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel

from oncofed.study.schema import Study

PAGE = Path(__file__).with_name("study-file.md")
OPENING = """\
<!-- Written by `make docs` from the schema in src/oncofed/study. Edit the docstrings there. -->

# The study file

A study is one TOML file. Paths in it are relative to the file, and an unknown key is an error.

```toml
task = "classification"
label = "cancer_type"

[data]                        # what all sites have in common
patient = "patient_id"

[sites.north]                 # a site's own files, laid over [data]
matrix = "north/report.parquet"
samples = "north/samples.xlsx"
platform = "DIA"

[sites.south]
matrix = "south/abundance_protein_MD.tsv"
samples = "south/samples.csv"
platform = "TMT"
```

With one table instead, `[data]` names the files, and `site` or `simulate_sites` deals them to
sites. `--set KEY=VALUE` overrides a key by its dotted name, as in `--set data.site=cancer_type`;
an empty value removes it. An optional top-level `format = 1` states the version of this layout.

Defaults below are those of the default recipe. [Other recipes](published-recipes.md) bring their
own for `[training]` and `[features]`.
"""


def parts_of(annotation):
    yield annotation
    if get_origin(annotation) is not Literal:
        for inner in get_args(annotation):
            yield from parts_of(inner)


def is_table(part):
    return get_origin(part) is None and isinstance(part, type) and issubclass(part, BaseModel)


def default_of(field):
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    return "" if value in (None, (), {}) or isinstance(value, BaseModel) else code(value)


def code(value):
    return f"`{json.dumps(value)}`"


def meaning_of(field):
    literals = (part for part in parts_of(field.annotation) if get_origin(part) is Literal)
    choices = [code(one) for part in literals for one in get_args(part)]
    text = " ".join(field.description.split())
    return f"{text} One of {', '.join(choices)}." if choices else text


def sections(schema, path, seen):
    own = get_annotations(schema)
    rows, below = [], []
    for key in sorted(schema.model_fields, key=lambda key: key not in own):
        field = schema.model_fields[key]
        table = next(filter(is_table, parts_of(field.annotation)), None)
        if table and table not in seen:
            seen.add(table)
            named = [key, "NAME"] if get_origin(field.annotation) is dict else [key]
            below.append((table, [*path, *named]))
        if path or not table:
            rows.append(f"| `{key}` | {default_of(field)} | {meaning_of(field)} |\n")
    heading = f"`[{'.'.join(path)}]`" if path else "Top level"
    heading += " and `[sites.NAME]`" if path == ["data"] else ""
    yield f"## {heading}\n\n| Key | Default | Meaning |\n|---|---|---|\n{''.join(rows)}"
    for table, place in below:
        yield from sections(table, place, seen)


def page():
    return "\n".join([OPENING, *sections(Study, [], set())])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
