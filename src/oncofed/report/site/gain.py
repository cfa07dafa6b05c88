"""A site's own report: the consortium's model beside the site's, on its own test patients."""

from pathlib import Path

from oncofed.learning.assessment import Assessment
from oncofed.report.site.pages import write_page


def write_gain_page(
    path: Path,
    site: str,
    title: str | None,
    federated: Assessment,
    alone: Assessment | str,
) -> None:
    """`alone` is the site's own model's scores, or why it has no model."""
    write_page(
        path,
        "gain.html",
        site=site,
        title=title,
        federated=federated,
        alone=None if isinstance(alone, str) else alone,
        not_trained=alone if isinstance(alone, str) else None,
    )
