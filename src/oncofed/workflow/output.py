"""A study's output folder, which appears whole or not at all."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from oncofed.errors import InputError, Refusal
from oncofed.files import refuse_existing
from oncofed.models.model import Model
from oncofed.training.results import Results

_MARK = "results.json"


def check_destination(out: Path, overwrite: bool) -> None:
    refuse_existing(out, overwrite)
    if out.exists() and not (out.is_dir() and ((out / _MARK).exists() or not any(out.iterdir()))):
        raise InputError(f"{out} holds something other than a result. Choose another folder.")


@contextmanager
def work_in_progress(out: Path) -> Iterator[Path]:
    """A hidden folder beside `out`. It outlives an interruption, so that the study can resume."""
    out = out.resolve()
    folder = out.with_name(f".{out.name}.partial")
    try:
        yield folder
    except InputError, Refusal:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    shutil.rmtree(folder, ignore_errors=True)


def write_output(out: Path, model: Model, results: Results) -> None:
    """Replaces an earlier result in `out`, and leaves any other file there alone."""
    from oncofed.report.study import write_report

    out = out.resolve()
    draft = out.with_name(f".{out.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        model.save(draft / "model")
        write_report(draft, results)
        text = json.dumps(results.document(), indent=1, ensure_ascii=False)
        (draft / _MARK).write_text(text, encoding="utf-8")
        if not out.exists():
            draft.rename(out)
            return
        for part in list(draft.iterdir()):
            if (out / part.name).is_dir():
                shutil.rmtree(out / part.name)
            part.replace(out / part.name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
