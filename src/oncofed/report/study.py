"""A study's report."""

from pathlib import Path

from oncofed.training.results import Results


def write_report(folder: Path, results: Results) -> None:
    """Write `report.html` and what belongs with it into a study's output folder."""
    (folder / "report.html").write_text("<!doctype html>", encoding="utf-8")
