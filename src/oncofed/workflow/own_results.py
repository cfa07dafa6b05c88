"""What a site keeps of a finished study: the model, and what joining gained on its own patients."""

import json
import shutil
from pathlib import Path

from oncofed.errors import InputError, OncofedError
from oncofed.files import write_bytes
from oncofed.learning.assessment import Assessment
from oncofed.report.own_gain import write_own_gain
from oncofed.site.workspace import Workspace
from oncofed.training.results import FORMAT
from oncofed.workflow.baselines import score_on, train_on
from oncofed.workflow.markers import site_explanation


def write_own_results(site: Workspace, folder: Path) -> None:
    """Nothing here passes the gate, for nothing leaves the site."""
    assert site.model is not None
    shutil.rmtree(folder / "model", ignore_errors=True)
    site.model.save(folder / "model")
    here, study = {site.name: site.cohort}, site.study.model_copy(update={"privacy": None})
    federated = score_on(here, study, site.model)
    document = {"format": FORMAT, "federated": federated.model_dump(mode="json")["metrics"]}
    alone: Assessment | str
    own = None
    try:
        if site.cohort.test.all():
            raise InputError("It took part for testing only.")
        own = train_on(here, study, site.model.outcome, folder / "state" / "alone")
        alone = score_on(here, study, own)
        document["local"] = {site.name: alone.model_dump(mode="json")["metrics"]}
    except OncofedError as error:
        alone = str(error)
    text = json.dumps(document, indent=1, ensure_ascii=False)
    write_bytes(folder / "results.json", text.encode())
    reasons = site_explanation(site.name, site.cohort, study, site.model, own)
    write_own_gain(folder / "report.html", site.name, site.task.headline, federated, alone, reasons)
