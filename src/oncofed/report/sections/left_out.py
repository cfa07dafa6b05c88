"""The samples, classes and features that the study did not use."""

from oncofed.report import facts
from oncofed.report.page import Block, Bullets, Paragraph, Section, Table
from oncofed.report.wording import capital, counted, listed
from oncofed.training.results import Results

ORDER = 25


def section(results: Results) -> Section | None:
    blocks: list[Block] = []
    if small := results.outcome.get("too_small"):
        blocks.append(
            Paragraph(
                f"Left out, for too few training {facts.units(results)} in the whole consortium: "
                f"{listed(small, 40)}. The model knows nothing of these."
            )
        )
    if results.left_out:
        items = [f"{capital(what)}: {count:,}" for what, count in results.left_out.items()]
        blocks += [Paragraph("While the files were read:"), Bullets(items)]
    if results.features.offered:
        blocks += [Paragraph(_features(results)), *_costs(results)]
    return Section("What was left out", blocks) if blocks else None


def _features(results: Results) -> str:
    account, settings = results.features, results.study["features"]
    if account.kept == account.offered:
        return f"All {account.offered:,} features were kept."
    screen = settings["most_variable"]
    return (
        f"Of {counted(account.offered, 'feature')}, {account.kept:,} were kept. A feature had to "
        f"be measured by sites holding {settings['min_measured']:.0%} of the training samples, and "
        f"to have a value in {settings['min_observed']:.0%} of the samples that measure it."
        + (f" Of those, at most the {screen:,} most variable were used." if screen else "")
    )


def _costs(results: Results) -> list[Block]:
    sites = results.features.by_site
    if not any(site["lacking"] or site["cost"] for site in sites.values()):
        lost = sites and results.features.kept < results.features.offered
        return (
            [Paragraph("No single site's feature list cost the study a feature.")] if lost else []
        )
    rows = [
        {
            "Site": name,
            "Features measured": site["measured"],
            "Model features it lacks": site["lacking"],
            "Cost to the study": site["cost"],
        }
        for name, site in sorted(sites.items(), key=lambda item: -item[1]["cost"])
    ]
    caption = (
        "What each site's feature list costs: the features that were left out, but would have "
        "been measured widely enough had this site measured them too."
    )
    return [Table("features-by-site", caption, facts.frame(rows), len(rows))]
