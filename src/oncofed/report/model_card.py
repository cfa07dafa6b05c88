"""The model card (Mitchell et al. 2019): what must travel with a model's weights."""

from collections.abc import Sequence

from oncofed.report import facts
from oncofed.report.markdown import markdown
from oncofed.report.page import (
    Block,
    Bullets,
    Code,
    Intervals,
    Page,
    Paragraph,
    Section,
    Verdict,
    walk,
)
from oncofed.report.sections import answer, methods, performance, sites, subgroups, trust
from oncofed.report.wording import listed
from oncofed.training.results import Results


def model_card(results: Results, warnings: Sequence[Verdict]) -> str:
    """`warnings` are the alarms and cautions of the study's report."""
    opening = answer.verdict(results)
    parts: dict[str, list[Block | None]] = {
        "Intended use": [Paragraph(_use(results))],
        "Sites and data": [Paragraph(methods.design(results)), sites.sizes(results)],
        "Preparation and training": [
            Paragraph(methods.preparation(results)),
            Paragraph(methods.training(results)),
        ],
        "Performance": [
            opening,
            Paragraph(methods.evaluation(results)),
            performance.overall(results),
            performance.by_site(results),
            *_subgroups(results),
            trust.table(results),
        ],
        "Limits": [*(one for one in warnings if one != opening), Bullets(_limits(results))],
        "Privacy": [Bullets(_privacy(results))],
        "Versions": [Code(methods.identity(results))],
    }
    sections = [Section(title, list(filter(None, blocks))) for title, blocks in parts.items()]
    return markdown(Page(facts.title(results), sections, kind="Model card"))


def _use(results: Results) -> str:
    text = (
        "For research use only. This model is not a medical device, and must not guide a patient's "
        f"diagnosis or treatment. It predicts {facts.predicted(results)}."
    )
    for kind in ("classes", "drugs"):
        if names := results.outcome.get(kind):
            text += f" Its {kind} are {listed(names, 60)}."
    return text


def _subgroups(results: Results) -> list[Block]:
    """Their tables of every metric. A gap between subgroups is among the limits."""
    section = subgroups.section(results)
    blocks = walk(section.blocks if section else [])
    return [block for block in blocks if not isinstance(block, Intervals | Verdict)]


def _limits(results: Results) -> list[str]:
    limits = [
        "The test data come from this study's own sites. Expect lower performance at another "
        "site, on another platform, or in another population, and validate there first.",
        "New samples must be measured and processed as the training samples were.",
    ]
    if small := results.outcome.get("too_small"):
        limits.append(f"Left out for too little data, and never predicted: {listed(small, 40)}.")
    if not results.subgroups:
        limits.append("Performance was not examined by subgroup, such as sex or age.")
    return limits


def _privacy(results: Results) -> list[str]:
    policy, privacy = results.study["policy"], results.study["privacy"]
    return [
        "The model's files hold no training row and no sample identifier.",
        f"A site needed {policy['min_patients']} {facts.units(results)} to take part, and counts "
        f"under {policy['min_count']} were withheld.",
        f"Differential privacy: ε = {privacy['epsilon']:g}, δ = {privacy['delta']:g}."
        if privacy
        else "Differential privacy was not used: weights can still reveal something of the "
        "training data, such as whether a known sample was among them.",
    ]
