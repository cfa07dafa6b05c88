"""A study's report."""

from pathlib import Path

from oncofed import plugins
from oncofed.report.page import Page, Section
from oncofed.training.results import Results


def write_report(folder: Path, results: Results) -> None:
    """Write `report.html` and what belongs with it into a study's output folder."""
    page = Page(results.study["title"] or "Federated study", sections_of(results))
    page.write(folder / "report.html", numbers="figures")


def sections_of(results: Results) -> list[Section]:
    modules = sorted(plugins.load_all("oncofed.report.sections").values(), key=lambda m: m.ORDER)
    return [section for module in modules if (section := module.section(results))]
