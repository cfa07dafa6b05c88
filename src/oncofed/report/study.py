"""A study's report, the numbers behind it, and the model card."""

from dataclasses import replace
from pathlib import Path

from oncofed import plugins
from oncofed.files import write_bytes
from oncofed.report import facts
from oncofed.report.model_card import model_card
from oncofed.report.page import Page, Section, Verdict, walk
from oncofed.report.wording import counted, measure
from oncofed.training.results import Results


def write_report(folder: Path, results: Results) -> None:
    """Write `report.html`, `figures/*.csv` and `model/MODEL_CARD.md` into a study's folder."""
    opening, *rest = sections = sections_of(results)
    verdicts = [block for block in walk(sections) if isinstance(block, Verdict)]
    card = model_card(results, [one for one in verdicts if one.tone in ("alarm", "caution")])
    write_bytes(folder / "model" / "MODEL_CARD.md", card.encode())

    # Nobody should read the answer without what puts it in doubt.
    alarms = [
        Verdict("alarm", block.title, f"See “{section.title}”, below.")
        for section in rest
        for block in walk(section.blocks)
        if isinstance(block, Verdict) and block.tone == "alarm"
    ]
    opening = replace(opening, blocks=[opening.blocks[0], *alarms, *opening.blocks[1:]])
    headline = measure(results.headline)
    subtitle = (
        f"{counted(len(results.sites), 'site')}, {results.features.samples:,} training "
        f"{facts.examples(results)}. Scores are {headline.name}: {headline.meaning}."
    )
    page = Page(facts.title(results), [opening, *rest], subtitle, "Federated study")
    page.write(folder / "report.html", numbers="figures")


def sections_of(results: Results) -> list[Section]:
    modules = plugins.load_all("oncofed.report.sections").values()
    in_order = sorted(modules, key=lambda module: module.ORDER)
    return [section for module in in_order if (section := module.section(results))]
