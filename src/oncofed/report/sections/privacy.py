"""What a study under differential privacy released, and at what cost."""

import pandas as pd

from oncofed.report.page import Paragraph, Section, Table
from oncofed.training.results import Results

ORDER = 70


def section(results: Results) -> Section | None:
    if "privacy" not in results.findings:
        return None
    budget = results.study["privacy"]
    releases = pd.DataFrame(results.findings["privacy"]["releases"])
    releases.columns = ["Release", "Requests", "Share of the budget", "Noise (standard deviation)"]
    return Section(
        "Differential privacy",
        [
            Paragraph(
                f"The federated model and its figures are differentially private for each patient, "
                f"at epsilon {budget['epsilon']:g} and delta {budget['delta']:g}. Their counts and "
                "metrics carry noise, which the intervals include. What a rehearsal adds, such as "
                "each site alone and the pooled model, is not private."
            ),
            Table(
                "privacy-releases",
                "Everything that left the sites. One patient changes a release by at most 1. "
                "Training and test patients are different people, so each have a whole budget.",
                releases,
            ),
        ],
    )
