"""A site's own report: the consortium's model beside the site's, on its own test patients."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from oncofed.learning.assessment import Assessment, Estimate
from oncofed.report.page import Block, Folded, Intervals, Page, Paragraph, Section, Tone, Verdict
from oncofed.report.wording import compare, counted, measure, shown

_VERDICTS: dict[str | None, tuple[Tone, str]] = {
    "better": ("good", "Joining gave this site a better model."),
    "worse": ("caution", "On this site's patients, its own model does better."),
    "unclear": ("neutral", "On this site's test patients, the difference may be chance."),
    None: ("neutral", "The two models cannot be compared on this site's test patients."),
}


def write_own_gain(
    path: Path,
    site: str,
    headline: str,
    federated: Assessment,
    alone: Assessment | str,
    explanation: Section | None,
) -> None:
    """`alone` is the scores of the site's own model, or why it has none."""
    own = Assessment(metrics={}) if isinstance(alone, str) else alone
    new, old = federated.metrics.get(headline), own.metrics.get(headline)
    figures = f"{measure(headline).title}: {shown(new)} with the consortium, {shown(old)} alone."
    titles = {name: measure(name).title for name in federated.metrics}
    blocks: list[Block] = [
        Verdict("neutral", "This site could not train a model alone.", alone)
        if isinstance(alone, str)
        else Verdict(*_VERDICTS[compare(headline, new, old)], figures),
        Paragraph(
            "The site's own model follows the study's recipe, without any privacy noise. Both "
            f"models were scored here, on {counted(federated.examples, 'test example')} of this "
            "site. These show nothing of the cancers or drugs that only others have, which the "
            "consortium's model knows too. That model is in the folder 'model' beside this page."
        ),
        _beside("Metric", titles, federated.metrics, own.metrics),
    ]
    for name, estimates in federated.by_name.items():
        known = {key: key for key, one in estimates.items() if one.value is not None}
        table = _beside(measure(name).title, known, estimates, own.by_name.get(name, {}))
        blocks.append(Folded(f"{measure(name).title}, one by one", [table]))
    subtitle = "Computed at the site. This page is sent to no one."
    sections = [Section("What joining gained", blocks), *filter(None, [explanation])]
    Page(site, sections, subtitle, "Site's report").write(path, numbers="figures")


def _beside(
    what: str,
    titles: Mapping[str, str],
    federated: Mapping[str, Estimate],
    alone: Mapping[str, Estimate],
) -> Intervals:
    rows = [(title, federated[key], alone.get(key)) for key, title in titles.items()]
    frame = pd.DataFrame(rows, columns=[what, "With the consortium", "Alone"], dtype=object)
    return Intervals(what, "With 95% intervals.", frame)
