"""The headline metric by sex, or by any other column of the sample sheet."""

from oncofed.learning.assessment import Assessment
from oncofed.report import facts
from oncofed.report.page import (
    Block,
    Folded,
    Heading,
    Intervals,
    Paragraph,
    Section,
    Table,
    Verdict,
)
from oncofed.report.wording import compare, listed, measure
from oncofed.training.results import Results

ORDER = 45


def section(results: Results) -> Section | None:
    blocks: list[Block] = []
    for number, (column, levels) in enumerate(results.subgroups.items(), 1):
        blocks.append(Heading(f"By {column}"))
        scored = {level: scores for level, scores in levels.items() if scores}
        if scored:
            blocks += _scores(results, f"subgroups-{number}-{column}", scored)
        if withheld := [level for level in levels if level not in scored]:
            text = (
                f"Not scored: {listed(withheld)}. A subgroup is withheld if it is small, or if its "
                "score would give a small one's away."
            )
            blocks.append(Paragraph(text, small=True))
    return Section("Subgroups", blocks) if blocks else None


def _scores(results: Results, name: str, scored: dict[str, Assessment]) -> list[Block]:
    metric, headline = results.headline, measure(results.headline)
    table = facts.frame(
        {"Subgroup": level, f"Test {facts.units(results)}": scores.units}
        | {measure(key).title: estimate for key, estimate in scores.metrics.items()}
        for level, scores in scored.items()
    )
    estimates = {level: scores.metrics[metric] for level, scores in scored.items()}
    behind = [
        level
        for level, own in estimates.items()
        if any(compare(metric, own, other) == "worse" for other in estimates.values())
    ]
    gap = Verdict(
        "caution",
        f"{headline.title} is clearly worse for {listed(behind)} than for another subgroup.",
        "Subgroups can differ in their mix of cases, so look for the cause before relying on the "
        "model there.",
    )
    return [
        *([gap] if behind else []),
        Intervals(
            name,
            "The dashed line is the federated model's score on everyone.",
            table[[*table.columns[:2], headline.title]],
            axis=headline.title,
            reference=results.federated.metrics[metric].value,
        ),
        Folded("Every metric", [Table(f"all-metrics-{name}", "With 95% intervals.", table)]),
    ]
