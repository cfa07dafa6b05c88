"""The opening: what federation gained, for each site."""

from collections import Counter
from statistics import median

from oncofed.learning.assessment import Estimate
from oncofed.report import facts
from oncofed.report.page import Block, Cards, Heading, Intervals, Paragraph, Section, Tone, Verdict
from oncofed.report.wording import (
    Signed,
    capital,
    compare,
    counted,
    listed,
    measure,
    model_name,
    shown,
)
from oncofed.training.results import Results

ORDER = 0
_READINGS = {"better": "clear gain", "unclear": "unclear", "worse": "clear loss", None: None}
_CLEAR = "A difference is called clear only if the two 95% intervals do not overlap."


def section(results: Results) -> Section:
    blocks = [verdict(results), _cards(results)]
    if unscored := results.findings.get("trust", {}).get("unscored"):
        text = "Not in these scores: {} of a class with too few training patients, or none."
        blocks.append(Paragraph(text.format(counted(unscored, "test sample"))))
    blocks += [*_at_home(results), *_everywhere(results)]
    return Section("What federation gained" if results.local else "The result", blocks)


def verdict(results: Results) -> Verdict:
    metric, name = results.headline, measure(results.headline).name
    score = results.federated.metrics[metric]
    if score.value is None:
        return Verdict("caution", f"The model's {name} is {score.note}.")
    tested = f"On {results.federated.units:,} test {facts.units(results)} from all sites"
    naive = results.baselines.get(facts.naive_name(results))
    against_naive = compare(metric, score, naive.metrics[metric] if naive else None)
    if naive and against_naive in ("unclear", "worse"):
        return Verdict(
            "caution",
            "The federated model is not clearly better than a guess that ignores the measurements.",
            f"{tested} its {name} is {shown(score)}, and that of the guess "
            f"{shown(naive.metrics[metric])}.",
        )
    alone = _alone(results)
    if not alone:
        title = f"The federated model's {name} is {shown(score)}."
        if against_naive:
            assert naive
            text = (
                f"{tested}, that is clearly better than a guess that ignores the measurements, "
                f"which scores {shown(naive.metrics[metric])}."
            )
            return Verdict("good", title, text)
        return Verdict("neutral", title, f"{tested}.")
    readings = Counter(compare(metric, score, one) for one in alone.values())
    tone, title = _against_sites(readings)
    values = sorted(one.value or 0 for one in alone.values())
    span = " to ".join(dict.fromkeys(map(shown, (values[0], values[-1]))))
    text = f"{tested} its {name} is {shown(score.value)}, against {span} for a site alone."
    return Verdict(tone, title, text + _against_pooled(results, score) + _at_home_in_words(results))


def site_table(results: Results) -> Intervals | None:
    """Each site's own test samples. None if no site has enough of them."""
    metric, rows = results.headline, []
    for name, site in results.sites.items():
        federated, alone = site.federated.get(metric), site.alone.get(metric)
        rows.append(
            {
                "Site": name,
                f"Test {facts.units(results)}": site.test,
                "Federated": federated,
                "Alone": alone,
                **_judged(metric, federated, alone),
            }
        )
    table = facts.frame(rows)
    if "Federated" not in table:
        return None
    floor = results.study["policy"]["min_count"]
    caption = (
        f"Estimates with 95% intervals. {_CLEAR if 'Alone' in table else ''} A site with fewer "
        f"than {floor} test {facts.units(results)} gives no score of its own."
    )
    notes = (one.note for one in table["Federated"] if isinstance(one, Estimate) and one.note)
    caption = " ".join([caption, *(f"{capital(note)}." for note in dict.fromkeys(notes))])
    return Intervals("gain-at-each-site", caption, table, len(table), axis=_axis(metric))


def _alone(results: Results) -> dict[str, Estimate]:
    scores = {site: one.metrics[results.headline] for site, one in results.local.items()}
    return {site: score for site, score in scores.items() if score.value is not None}


def _against_sites(readings: Counter[str | None]) -> tuple[Tone, str]:
    total, model = readings.total(), "Across the consortium, the federated model is"
    if readings["worse"]:
        worse = f"{readings['worse']} of {counted(total, 'site')}"
        return "caution", f"{model} clearly worse than the own model of {worse}."
    if readings["better"] == total:
        return "good", f"{model} clearly better than every site's own model."
    if readings["better"]:
        better = f"{readings['better']} of {total} sites"
        return "good", f"{model} clearly better than the own model of {better}."
    return "neutral", f"{model} neither clearly better nor worse than the sites' own models."


def _against_pooled(results: Results, score: Estimate) -> str:
    pooled = results.baselines["pooled"].metrics if "pooled" in results.baselines else {}
    reading = compare(results.headline, pooled.get(results.headline), score)
    if reading is None:
        return ""
    value = shown(pooled[results.headline].value)
    if value == shown(score.value):
        return " Pooling all the data in one place scores the same."
    how = "no clear difference" if reading == "unclear" else f"clearly {reading}"
    return f" Pooling all the data in one place scores {value}: {how}."


def _at_home_in_words(results: Results) -> str:
    metric = results.headline
    pairs = [
        (site.federated.get(metric), site.alone.get(metric)) for site in results.sites.values()
    ]
    gains = [gain for pair in pairs if (gain := _gain(metric, *pair)) is not None]
    if not gains:
        return ""
    readings = Counter(compare(metric, *pair) for pair in pairs)
    clear = [
        f"a {_READINGS[reading]} at {counted(readings[reading], 'site')}"
        for reading in ("better", "worse")
        if readings[reading]
    ]
    return (
        f" On a site's own {facts.units(results)} the federated model is ahead at "
        f"{sum(gain > 0 for gain in gains)} of {counted(len(gains), 'site')} and behind at "
        f"{sum(gain < 0 for gain in gains) or 'none'}, "
        + (f"with {listed(clear)}." if clear else "but at every site the intervals overlap.")
    )


def _cards(results: Results) -> Cards:
    cards: dict[str, object] = {
        name: assessment.metrics[results.headline]
        for name, assessment in facts.models(results).items()
    }
    if alone := _alone(results):
        cards["A site alone (median)"] = median(one.value or 0 for one in alone.values())
    naive = model_name(facts.naive_name(results))
    return Cards(dict(sorted(cards.items(), key=lambda card: card[0] == naive)))


def _at_home(results: Results) -> list[Block]:
    table, blocks = site_table(results), list[Block]()
    if table:
        blocks += [Heading(f"On each site's own {facts.units(results)}"), table]
    if not results.local:
        text = (
            "The sites' own models are not compared here. In a rehearsal, run with baselines; in a "
            "deployment, each site finds that comparison in its own report, which stays with it."
        )
        blocks.append(Paragraph(text, small=True))
    return blocks


def _everywhere(results: Results) -> list[Block]:
    if not results.local:
        return []
    metric = results.headline
    score = results.federated.metrics[metric]
    rows = [
        {
            "Site": site,
            f"Training {facts.units(results)}": results.sites[site].training,
            "Alone": own.metrics[metric],
            **_judged(metric, score, own.metrics[metric]),
        }
        for site, own in results.local.items()
    ]
    caption = f"The dashed line is the federated model, at {shown(score)}. {_CLEAR}"
    untrained: dict[str, list[str]] = {}
    for name, site in results.sites.items():
        if site.not_trained:
            untrained.setdefault(site.not_trained, []).append(name)
    return [
        Heading(f"On the {facts.units(results)} of all sites"),
        Paragraph(
            "A model that is good at home can fail on cases that its site seldom sees. Here each "
            f"site's own model is scored on all the test {facts.examples(results)}."
        ),
        Intervals(
            "gain-on-all-sites",
            caption,
            facts.frame(rows),
            len(rows),
            axis=_axis(metric),
            reference=score.value,
            first_colour=1,
        ),
        *(
            Paragraph(f"{listed(sites)} could not train a model alone. {why}", small=True)
            for why, sites in list(untrained.items())[:5]
        ),
    ]


def _gain(metric: str, federated: Estimate | None, alone: Estimate | None) -> Signed | None:
    if not federated or not alone or federated.value is None or alone.value is None:
        return None
    return Signed(round(measure(metric).gain(federated.value, alone.value), 9))


def _judged(metric: str, federated: Estimate | None, alone: Estimate | None) -> dict[str, object]:
    reading = _READINGS[compare(metric, federated, alone)]
    return {"Gain": _gain(metric, federated, alone), "Reading": reading}


def _axis(metric: str) -> str:
    return measure(metric).title + (", lower is better" if measure(metric).lower_is_better else "")
