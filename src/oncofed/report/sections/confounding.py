"""The confounding verdict, and scores at sites that trained nothing."""

from oncofed.learning.assessment import Estimate
from oncofed.records import Json
from oncofed.report import facts
from oncofed.report.page import Block, Bullets, Heading, Intervals, Paragraph, Section, Verdict
from oncofed.report.wording import counted, listed, measure, shown
from oncofed.training.analyses.confounding import Confounding
from oncofed.training.results import Results

ORDER = 10

_MODELS = {
    "model": "The model",
    "within_sites": "The model, within sites",
    "site": "Site alone",
    "missingness": "Missingness alone",
    "chance": "Chance",
}
_DOUBTS = {
    "site": "the site alone predicts much of the outcome",
    "missingness": "missing values alone predict much of the outcome",
    "classes": "some classes come from one site",
}


def section(results: Results) -> Section:
    blocks: list[Block] = [
        Verdict("neutral", "Confounding was not checked", "Differential privacy leaves no room.")
    ]
    if entry := results.findings.get("confounding"):
        found = Confounding(**{key: entry[key] for key in Confounding.model_fields})
        blocks = [_verdict(found), Bullets(_findings(found, results))]
        if found.scores:
            axis = measure(results.headline).title
            rows = (
                {"Predictor": name, axis: found.scores[key]}
                for key, name in _MODELS.items()
                if key in found.scores and not (key == "site" and found.one_site)
            )
            caption = "The model beside its possible shortcuts, on the same test samples."
            blocks.append(Intervals("confounding", caption, facts.frame(rows), axis=axis))
    if facts.testing_sites(results):
        blocks += _testing_sites(results)
    if left_out := results.findings.get("leave-one-site-out"):
        blocks += _left_out(left_out, results)
    return Section("Did it learn the cancer or the hospital?", blocks)


def _verdict(found: Confounding) -> Verdict:
    if found.verdict is None:
        return Verdict("neutral", "Confounding was not checked", "The test samples are too few.")
    if found.verdict == "clear":
        text = "These checks cannot rule it out: only samples from a new site can."
        return Verdict("good", "No sign of confounding", text)
    doubts = _DOUBTS | ({"site": "all samples come from one site"} if found.one_site else {})
    why = listed([doubts[check] for check, level in found.checks.items() if level == found.verdict])
    if found.verdict == "alarm":
        text = (
            "The scores may reflect where and how samples were measured. Do not read them as "
            "biology until the model has been tested at a site that trained nothing."
        )
        return Verdict("alarm", f"Confounding alarm: {why}", text)
    text = "Test at a site that trained nothing before relying on the scores."
    return Verdict("caution", f"Confounding cannot be ruled out: {why}", text)


def _findings(found: Confounding, results: Results) -> list[str]:
    metric = measure(results.headline).name
    score = {name: shown(estimate.value) for name, estimate in found.scores.items()}
    lines = []
    if found.one_site:
        lines.append("With one site, its own effects cannot be told from the biology.")
    elif "site" in score:
        lines.append(
            f"Guessing each site's commonest class gives {metric} {score['site']}. The commonest "
            f"class overall gives {score['chance']}, and the model {score['model']}."
        )
    elif "within_sites" in score:
        lines.append(
            f"The {metric} is {score['model']} over all pairs of patients, and "
            f"{score['within_sites']} over pairs from one site, where the site cannot help."
        )
    elif found.variance_between_sites is not None:
        lines.append(
            f"Knowing the site explains {found.variance_between_sites:.0%} of the variance in the "
            "test responses to a drug."
        )
    if results.features.kept:
        lines.append(_about_missingness(found, metric))
    if names := found.single_site_classes:
        lines.append(
            f"{counted(len(names), 'class comes', 'classes come')} almost wholly from one site, "
            f"and so cannot be verified: {listed(names, most=len(names))}."
        )
    elif "classes" in found.checks:
        lines.append("Every class is found at more than one site.")
    return lines


def _about_missingness(found: Confounding, metric: str) -> str:
    if not found.anything_missing:
        return "No value of the model's features is missing, so missingness can tell it nothing."
    if "missingness" not in found.scores:
        return "Some values are missing; what they predict was not checked."
    text = f"Which values are missing gives {metric} {shown(found.scores['missingness'].value)}."
    if found.checks["missingness"] == "clear":
        return text
    if found.missingness_follows_abundance:
        return f"{text} Values go missing where they are low, so this may be biology."
    return (
        f"{text} That is not because they are low, so panels or batches differ with the outcome. "
        "Raise features.min_observed, to keep only what was measured everywhere."
    )


def _testing_sites(results: Results) -> list[Block]:
    title = measure(results.headline).title
    rows = [
        {
            "Site": name,
            f"Test {facts.units(results)}": results.sites[name].test,
            title: results.sites[name].federated.get(results.headline),
        }
        for name in facts.testing_sites(results)
    ]
    caption = (
        "These sites took part for testing only, so their scores are the best guide to a new "
        "site's. The dashed line is the score on the test samples of all sites."
    )
    overall = results.federated.metrics[results.headline].value
    table = Intervals("testing-sites", caption, facts.frame(rows), axis=title, reference=overall)
    return [Heading("Sites that trained nothing"), table]


def _left_out(found: Json, results: Results) -> list[Block]:
    headline, title = results.headline, measure(results.headline).title

    def estimate(entry: Json) -> Estimate | None:
        return Estimate(**entry["metrics"][headline]) if entry.get("metrics") else None

    sites = found["sites"]
    rows = [
        {
            "Site": name,
            "Scored": entry.get("examples"),
            "Of classes unknown elsewhere": entry.get("unknown_class") or None,
            "Left out of training": estimate(entry),
            "Part of training": results.sites[name].federated.get(headline),
        }
        for name, entry in sites.items()
    ]
    blocks: list[Block] = [Heading("Leaving one site out")]
    if mean := found["mean"].get(headline):
        text = (
            f"At a site that trained nothing, mean {measure(headline).name} is "
            f"{shown(Estimate(**mean))}. The interval is over sites."
        )
        blocks.append(Paragraph(text))
    caption = (
        "Left out: all of a site's samples, scored by a model of the other sites. Part of "
        "training: its test samples, scored by the federated model."
    )
    blocks.append(Intervals("leave-one-site-out", caption, facts.frame(rows), axis=title))
    skipped = [f"{name}: {entry['note']}" for name, entry in sites.items() if "note" in entry]
    return [*blocks, Bullets(skipped)] if skipped else blocks
