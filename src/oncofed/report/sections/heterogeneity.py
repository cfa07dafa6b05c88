"""Whether the sites differ more than a random partition would."""

from oncofed.report import facts
from oncofed.report.page import Section, Table, Verdict
from oncofed.report.wording import capital, listed
from oncofed.training.results import Results

ORDER = 25
_ASPECTS = {"measurements": "measurements", "outcomes": "outcomes", "drugs": "drugs tested"}


def section(results: Results) -> Section | None:
    if not (found := results.findings.get("heterogeneity")):
        return None
    table = facts.frame(
        {
            "Aspect": capital(_ASPECTS[aspect]),
            "Between sites": one["between_sites"],
            "Dealt at random": one["by_chance"],
            "Dealt at random, at most": one["by_chance_at_most"],
            "p": "< 0.001" if one["p_value"] < 0.001 else f"{one['p_value']:.3f}",
            "Differs": one["differ"],
        }
        for aspect, one in found.items()
    )
    caption = (
        f"The share of the variance among training {facts.units(results)} that lies between "
        "sites, after preprocessing. Beside it is the share if they were dealt at random: on "
        "average, and at most in 95% of deals."
    )
    differing = [_ASPECTS[aspect] for aspect, one in found.items() if one["differ"]]
    blocks = [_verdict(results, differing), Table("heterogeneity", caption, table)]
    return Section("Do the sites differ?", blocks)


def _verdict(results: Results, differing: list[str]) -> Verdict:
    if not differing:
        return Verdict("neutral", "The sites differ no more than a random partition would.")
    title = f"The sites differ more than a random partition would, in their {listed(differing)}."
    if results.study["task"] == "survival":
        text = "The Cox model compares patients only within a site, so each keeps its own baseline."
        return Verdict("neutral", title, text)
    if (results.study["training"] | results.chosen)["algorithm"] == "summed-gradients":
        text = "Summed gradients give the same model however the samples are spread over sites."
        return Verdict("neutral", title, text)
    text = (
        "Averaging models trained at the sites loses accuracy when sites differ. Compare it with "
        "the default recipe, whose model does not depend on the partition."
    )
    return Verdict("caution", title, text)
