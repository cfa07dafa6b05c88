"""One class a sample, such as a cancer type."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import Tensor

from oncofed.data.cohort import Cohort
from oncofed.data.keys import keys_of
from oncofed.data.names import apply_synonyms, distinct, positions
from oncofed.errors import InputError
from oncofed.learning import class_metrics
from oncofed.learning.examples import Examples, Scored
from oncofed.learning.losses import class_loss
from oncofed.learning.task import Metric, Objective, Prepare, Task, sample_examples
from oncofed.models.inputs import Inputs
from oncofed.models.model import Model, Outcome
from oncofed.models.network import Network
from oncofed.models.tensors import array
from oncofed.records import Arrays, Json
from oncofed.study.schema import Study

MOST_CLASSES = 500


class Classification(Task):
    headline = "accuracy"
    naive_name = "majority"
    rescales = True
    smoothing = 0.05

    @property
    def classes(self) -> list[str]:
        return self.outcome.names["classes"]

    @property
    def width(self) -> int:
        return len(self.classes)

    @classmethod
    def disclose(cls, cohort: Cohort, study: Study) -> Json:
        labels = cohort.sheet[study.label][~cohort.test]
        names = distinct(apply_synonyms(labels, study.synonyms))
        # A column of identifiers, named by mistake, must not leave the site as class names.
        if len(names) > min(MOST_CLASSES, max(5, 0.8 * len(set(cohort.patients[~cohort.test])))):
            raise InputError(
                f"Column '{study.label}' has {len(names)} different values in {len(labels)} "
                "training samples, so it does not hold classes. Check `label`."
            )
        return {"classes": names}

    @classmethod
    def propose(cls, disclosed: Mapping[str, Json], study: Study) -> Outcome:
        classes = distinct(name for site in disclosed.values() for name in site["classes"])
        notes = {"label": study.label, "synonyms": study.synonyms}
        return Outcome(task=study.task, names={"classes": classes}, notes=notes)

    def survey(self, cohort: Cohort, study: Study, step: int) -> Arrays:
        truth, rows = self.truth(cohort), self.training_weights(cohort) > 0
        patients = pd.Series(keys_of(cohort.patients[rows])).groupby(truth[rows]).nunique()
        return {
            "patients": patients.reindex(range(self.width), fill_value=0).to_numpy(np.int64),
            "samples": np.bincount(truth[rows], minlength=self.width),
        }

    def settle(self, sums: Arrays, study: Study, step: int) -> Outcome:
        floor = max(study.min_class_size, study.policy.min_count)
        kept, names = sums["patients"] >= floor, np.array(self.classes, object)
        if kept.sum() < 2:
            found = f"only one class, '{names[kept][0]}'," if kept.any() else "no class"
            raise InputError(
                f"Column '{study.label}' has {found} with at least {floor} training patients. "
                "A classifier needs two: check `label`, or add samples."
            )
        return self.outcome.replace(
            names={"classes": list(names[kept]), "too_small": list(names[~kept])},
            values={key: counts[kept] for key, counts in sums.items()},
        )

    def truth(self, cohort: Cohort) -> NDArray[np.int64]:
        """Each sample's class, or -1 if the study left its class out."""
        notes = self.outcome.notes
        which, labels = pd.factorize(cohort.sheet[notes["label"]])
        known = positions(apply_synonyms(labels, notes["synonyms"]), self.classes)
        return np.asarray(np.array(known, np.int64)[which])

    def training_weights(self, cohort: Cohort) -> NDArray[np.float64]:
        return np.asarray(~cohort.test & (self.truth(cohort) >= 0), float)

    def examples(self, cohort: Cohort, study: Study, prepare: Prepare, test: bool) -> Examples:
        truth = self.truth(cohort)
        return sample_examples(cohort, study, prepare, (cohort.test == test) & (truth >= 0), truth)

    def loss(
        self, outputs: Tensor, examples: Examples, included: Tensor, objective: Objective
    ) -> Tensor:
        return (class_loss(outputs, examples.targets, objective) * included).sum(1)

    def strata(self, examples: Examples) -> tuple[NDArray[Any], int]:
        return array(examples.targets), self.width

    def naive(self, inputs: int) -> Network:
        counts = self.outcome.values["samples"]
        bias = np.log(counts / counts.sum()).astype(np.float32)[None, None]
        shape = {"inputs": inputs, "outputs": self.width, "linear": False}
        return Network(kind="shallow", shape=shape, weights={"bias": bias})

    def composition(self, cohort: Cohort, study: Study) -> dict[str, int]:
        counts = self.survey(cohort, study, 0)["patients"].tolist()
        return {name: count for name, count in zip(self.classes, counts, strict=True) if count}

    def bins(self, previous: Arrays | None, tally: Arrays | None) -> Arrays | None:
        return class_metrics.finer_bins(1, self.width, previous, tally)

    def tally(self, scored: Scored, bins: Arrays) -> Arrays:
        return class_metrics.tally(*_one_group(scored), bins["edges"])

    def metrics(self, tally: Arrays) -> dict[str, Metric]:
        value = {name: numbers[0] for name, numbers in class_metrics.values(tally).items()}
        counts = tally["confusion"][0].sum(1)
        total, rarer = counts.sum(), np.minimum(counts, counts.sum() - counts)
        no_test, one_class = "no test samples", "the test samples are all of one class, or lack it"
        return {
            "accuracy": Metric(value["accuracy"], support=total, why_not=no_test),
            "balanced_accuracy": Metric(value["balanced_accuracy"], support=total, why_not=no_test),
            "macro_auroc": Metric(value["macro_auroc"], support=total, why_not=one_class),
            "micro_auroc": Metric(value["micro_auroc"], support=total, why_not=no_test),
            "sensitivity": Metric(value["sensitivity"], self.classes, counts, why_not=no_test),
            "auroc": Metric(value["auroc"], self.classes, rarer, why_not=one_class),
        }

    def influence(self, scored: Scored, bins: Arrays, tally: Arrays) -> dict[str, Any]:
        return class_metrics.influence(*_one_group(scored), bins["edges"], tally)

    def details(self, tally: Arrays, bins: Arrays) -> Json:
        histograms = zip(tally["positive"][0], tally["negative"][0], strict=True)
        *curves, micro = (class_metrics.roc_curve(*pair) for pair in histograms)
        return {
            "confusion": tally["confusion"][0].tolist(),
            "roc": dict(zip(self.classes, curves, strict=True)),
            "micro_roc": micro,
        }

    def answers(
        self, model: Model, cohort: Cohort, prepared: Tensor, compounds: Mapping[str, Any]
    ) -> pd.DataFrame:
        outputs = model.network.outputs(Inputs(prepared))
        probabilities = array(outputs.double().softmax(1))
        return pd.DataFrame(
            {
                "sample_id": cohort.sheet.index,
                "prediction": np.array(self.classes, object)[probabilities.argmax(1)],
                **{f"p_{name}": probabilities[:, c] for c, name in enumerate(self.classes)},
                **(model.trust.columns(prepared, outputs, self.classes) if model.trust else {}),
            }
        )


def _one_group(scored: Scored) -> tuple[Tensor, NDArray[Any], NDArray[Any]]:
    truth = array(scored.examples.targets)
    return scored.outputs, truth, np.zeros_like(truth)


TASK = Classification
