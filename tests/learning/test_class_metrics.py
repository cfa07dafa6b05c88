import numpy as np
import pytest
import torch
from scipy.stats import binomtest
from sklearn import metrics

from oncofed.learning import assessment
from oncofed.learning.examples import Examples, Scored
from oncofed.learning.tasks.classification import Classification
from oncofed.models.inputs import Inputs
from oncofed.models.model import Outcome

TASK = Classification(Outcome(task="classification", names={"classes": list("abcd")}))


def scored(logits, truth, patients=None):
    keys = np.arange(len(truth), dtype=np.uint64)
    outputs = torch.tensor(logits, dtype=torch.float32)
    units = keys if patients is None else patients.astype(np.uint64)
    examples = Examples(
        Inputs(outputs), torch.tensor(truth), keys, units, torch.zeros(len(keys)), keys
    )
    return Scored(outputs, examples)


def draw(count, seed=0, signal=1.5, sharpness=1.0):
    random = np.random.default_rng(seed)
    truth = np.r_[0:4, random.choice(4, count - 4, p=[0.5, 0.3, 0.15, 0.05])]
    return sharpness * (random.normal(size=(count, 4)) + signal * np.eye(4)[truth]), truth


def from_three_sites(whole):
    parts = [whole.take(torch.arange(at, len(whole.outputs), 3)) for at in range(3)]

    def added(sums):
        return {name: sum(one[name] for one in sums) for name in sums[0]}

    return assessment.assess(
        TASK,
        lambda bins: added([assessment.tally(TASK, part, bins) for part in parts]),
        lambda bins, total: added([assessment.spread(TASK, part, bins, total) for part in parts]),
    )


@pytest.mark.parametrize("count", [25, 150, 3000])
@pytest.mark.parametrize("sharpness", [0.01, 1, 6])
def test_metrics_from_sums_match_scikit_learn(count, sharpness):
    logits, truth = draw(count, count, sharpness=sharpness)
    p, result = torch.tensor(logits).softmax(1).numpy(), from_three_sites(scored(logits, truth))
    expected = {
        "accuracy": metrics.accuracy_score(truth, p.argmax(1)),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, p.argmax(1)),
        "macro_auroc": metrics.roc_auc_score(truth, p, multi_class="ovr"),
        "micro_auroc": metrics.roc_auc_score(truth, p, multi_class="ovr", average="micro"),
    }
    assert {name: one.value for name, one in result.metrics.items()} == pytest.approx(
        expected, abs=1e-3
    )
    by_class = {name: [one.value for one in each.values()] for name, each in result.by_name.items()}
    aurocs = metrics.roc_auc_score(truth, p, multi_class="ovr", average=None)
    assert by_class["auroc"] == pytest.approx(aurocs, abs=1e-3)
    assert by_class["sensitivity"] == pytest.approx(
        metrics.recall_score(truth, p.argmax(1), average=None)
    )
    assert result.details["confusion"] == metrics.confusion_matrix(truth, p.argmax(1)).tolist()
    curve = result.details["roc"]["a"]
    area = metrics.auc(curve["false_positive_rate"], curve["true_positive_rate"])
    assert area == pytest.approx(aurocs[0], abs=1e-3)


@pytest.mark.parametrize("signal", [1.5, 50])
def test_accuracy_has_wilsons_interval(signal):
    logits, truth = draw(80, signal=signal)
    accuracy = assessment.assess_here(TASK, scored(logits, truth)).metrics["accuracy"]
    expected = binomtest(int((logits.argmax(1) == truth).sum()), 80).proportion_ci(method="wilson")
    assert (accuracy.low, accuracy.high) == pytest.approx(expected, abs=1e-5)


def test_intervals_are_as_wide_as_the_spread_between_samples():
    results = [
        assessment.assess_here(TASK, scored(*draw(400, seed))).metrics for seed in range(150)
    ]
    for name in results[0]:
        spread = np.std([result[name].value for result in results])
        width = np.mean([result[name].high - result[name].low for result in results])
        assert width == pytest.approx(2 * 1.96 * spread, rel=0.15), name


def test_copies_of_a_patient_do_not_narrow_the_intervals():
    logits, truth = draw(100)
    once = assessment.assess_here(TASK, scored(logits, truth)).metrics
    thrice = assessment.assess_here(
        TASK, scored(logits.repeat(3, 0), truth.repeat(3), np.arange(100).repeat(3))
    ).metrics
    for name in once:
        assert thrice[name].low == pytest.approx(once[name].low, abs=1e-3)


def test_what_cannot_be_estimated_says_so():
    result = assessment.assess_here(TASK, scored(draw(20)[0], np.zeros(20, int)))
    assert result.metrics["accuracy"].value is not None
    for estimate in result.metrics["macro_auroc"], result.by_name["sensitivity"]["b"]:
        assert estimate.value is None
        assert estimate.note.startswith("not estimable")
