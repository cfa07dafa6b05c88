"""What the model relies on."""

from oncofed.report import facts
from oncofed.report.explanation import explanation_blocks, terms_of
from oncofed.report.page import Paragraph, Section
from oncofed.training.markers import Explanation
from oncofed.training.results import Results

ORDER = 60


def section(results: Results) -> Section | None:
    if "explanation" not in results.findings:
        return None
    found, task = Explanation.model_validate(results.findings["explanation"]), results.study["task"]
    if not found.topics:
        return None
    text = (
        "A SHAP value is a feature's part in one prediction. Each site computed them for its "
        f"training samples, and only totals left it. {terms_of(task).mean} Markers show what the "
        "model uses, not what causes the disease."
    )
    if found.explained < found.examples:
        text += (
            f" To bound the work, a random {found.explained:,} of {found.examples:,} "
            f"{facts.examples(results)} stand for all, after being moved to their mean."
        )
    if len(found.topics) < len(drugs := results.outcome.get("drugs", ())):
        text += f" Of {len(drugs):,} drugs, {len(found.topics)} are explained; see explain.drugs."
    return Section("What the model relies on", [Paragraph(text), *explanation_blocks(found, task)])
