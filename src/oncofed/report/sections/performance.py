"""Every overall metric: by model, by site, and over repeats."""

from collections.abc import Mapping

from oncofed.report import facts
from oncofed.report.page import (
    Block,
    Bullets,
    Folded,
    Heading,
    Intervals,
    Paragraph,
    Section,
    Table,
)
from oncofed.report.wording import capital, measure, model_name
from oncofed.training.results import Metrics, Results

ORDER = 30


def section(results: Results) -> Section:
    measures = map(measure, results.federated.metrics)
    blocks: list[Block] = [
        overall(results),
        Bullets([f"{one.title}: {one.meaning}." for one in measures if one.meaning]),
        *(
            Paragraph(f"{measure(metric).title} is {estimate.note}.", small=True)
            for metric, estimate in results.federated.metrics.items()
            if estimate.value is None
        ),
    ]
    if table := by_site(results):
        blocks.append(Folded("Every metric of the federated model, by site", [table]))
    if results.local:
        scores = {site: own.metrics for site, own in results.local.items()}
        caption = f"Each site's own model, on all the test {facts.examples(results)}."
        table = _table("metrics-of-sites-alone", caption, "Site", scores)
        blocks.append(Folded("Every metric of each site's own model", [table]))
    return Section("How well the model predicts", blocks + _repeats(results))


def overall(results: Results) -> Table:
    models, tested = facts.models(results), results.federated
    rows = [
        {"Metric": measure(metric).title}
        | {name: model.metrics.get(metric) for name, model in models.items()}
        for metric in tested.metrics
    ]
    caption = (
        f"On {tested.examples:,} test {facts.examples(results)}, with 95% intervals over "
        f"{tested.units:,} {facts.units(results)}."
    )
    return Table("metrics", caption, facts.frame(rows))


def by_site(results: Results) -> Table | None:
    scores = {name: site.federated for name, site in results.sites.items() if site.federated}
    caption = f"The federated model on each site's own test {facts.units(results)}."
    return _table("metrics-by-site", caption, "Site", scores) if scores else None


def _table(name: str, caption: str, what: str, scores: Mapping[str, Metrics]) -> Table:
    rows = [
        {what: label} | {measure(metric).title: estimate for metric, estimate in metrics.items()}
        for label, metrics in scores.items()
    ]
    return Table(name, caption, facts.frame(rows), len(rows))


def _repeats(results: Results) -> list[Block]:
    if not results.repeats:
        return []
    count, headline = results.study["evaluation"]["repeats"], measure(results.headline)
    scores = {model_name(key): metrics for key, metrics in results.repeats.items()}
    rows = [{"Model": name, "Mean": metrics[results.headline]} for name, metrics in scores.items()]
    caption = (
        f"Means of {count} repeats. These 95% intervals cover the luck of deals, splits and "
        f"seeds, not that of which {facts.units(results)} were in the study."
    )
    return [
        Heading(f"Over {count} repeats"),
        Paragraph(
            "The study was repeated with new seeds. The saved model, and the rest of this report, "
            "are those of the first repeat: none was picked for its score."
        ),
        Intervals("repeats", caption, facts.frame(rows), len(rows), axis=capital(headline.name)),
        Folded("Every metric", [_table("repeats-all-metrics", caption, "Model", scores)]),
    ]
