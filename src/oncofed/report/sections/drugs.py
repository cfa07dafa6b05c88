"""Drug studies, drug by drug, always beside the baseline that ignores the sample."""

import pandas as pd

from oncofed.data.drugs.waterfall import CLASSES
from oncofed.report import facts
from oncofed.report.page import Block, Folded, Heading, HeatMap, Intervals, Paragraph, Section
from oncofed.report.wording import measure, shown
from oncofed.training.results import Results

ORDER = 32
_MOST_UNFOLDED = 30
_METRICS = {"drug-response": ("pearson", "nrmse"), "drug-sensitivity": ("macro_auroc", "accuracy")}
_BASELINES = {"drug-response": "Drug mean", "drug-sensitivity": "Commonest class"}


def section(results: Results) -> Section | None:
    task = results.study["task"]
    if task not in _METRICS or not results.outcome.get("drugs"):
        return None
    blocks = _pooled_correlation(results) if task == "drug-response" else _pooled_screens(results)
    blocks += [block for metric in _METRICS[task] for block in _by_drug(results, metric)]
    if "confusion" in results.federated.details:
        table = pd.DataFrame(
            results.federated.details["confusion"], pd.Index(CLASSES, name="True class"), CLASSES
        )
        caption = "Test responses to all drugs."
        blocks += [
            Heading("Confusion matrix"),
            HeatMap("confusion", caption, table, across="Predicted"),
        ]
    return Section("Drug by drug", blocks)


def _pooled_correlation(results: Results) -> list[Block]:
    model, naive = results.federated.metrics, results.baselines["drug_mean"].metrics
    text = (
        "Pooled correlation mostly measures differences between drugs: each drug's mean, which "
        f"ignores the sample, reaches Pearson r {shown(naive['pearson'].value)}, and the model "
        f"{shown(model['pearson'].value)}. Within a drug the mean ranks nothing, and the model "
        f"reaches {shown(model['pearson_per_drug'].value)} on average."
    )
    return [Paragraph(text)] if len(results.outcome["drugs"]) > 1 else []


def _pooled_screens(results: Results) -> list[Block]:
    area = results.baselines["majority"].metrics["macro_auroc"].value
    if area is None or shown(area) == shown(0.5):
        return []
    text = (
        "The screens' classes differ in size, so knowing only the screen gives a macro AUROC of "
        f"{shown(area)}. The scores of each site are free of that."
    )
    return [Paragraph(text)]


def _by_drug(results: Results, metric: str) -> list[Block]:
    key, about = f"drug_{metric}", measure(metric)
    naive = results.baselines[facts.naive_name(results)].by_name[key]
    scores = {
        drug: one for drug, one in results.federated.by_name[key].items() if one.value is not None
    }
    floor, units = results.study["policy"]["min_count"], facts.units(results)
    if not scores:
        return [Paragraph(f"No drug has enough test {units} for its own {about.name}.")]
    rows = [
        {
            "Drug": drug,
            "Test responses": results.federated.details["responses"][drug],
            "Federated": scores[drug],
            _BASELINES[results.study["task"]]: naive[drug],
        }
        for drug in sorted(scores, key=lambda drug: about.gain(0, scores[drug].value or 0))
    ]
    caption = f"With 95% intervals, the best first. A drug needs {floor} test {units} to be scored."
    table = Intervals(f"{metric}-by-drug", caption, facts.frame(rows), axis=about.title)
    if len(rows) <= _MOST_UNFOLDED:
        return [Heading(about.title), table]
    return [Folded(f"{about.title} of {len(rows):,} drugs", [table])]
