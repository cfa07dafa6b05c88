import dp_accounting
import numpy as np
import pandas as pd
import pytest
from support import federation_of, study_of, tables

import oncofed
from oncofed.errors import InputError, Refusal
from oncofed.federation.in_process import InProcess
from oncofed.site import noise
from oncofed.site.operations.outcome import Names
from oncofed.site.request import Release
from oncofed.study.differential_privacy import Budget
from oncofed.training.conduct import conduct

PRIVACY = {
    "epsilon": 3,
    "classes": ["type 0", "type 1", "type 2"],
    "features": [f"P{number:04d}" for number in range(20)],
}


class Recording(InProcess):
    def exchange(self, number, request):
        self.requests = [*getattr(self, "requests", []), request]
        return super().exchange(number, request)


@pytest.fixture(scope="module")
def finished():
    study, federation = federation_of(study_of(*tables(3000), privacy=PRIVACY), Recording)
    return study, federation, *conduct(federation, study)


def test_it_learns_and_its_noisy_accuracy_is_near_the_true_one(finished):
    *_, model, results = finished
    matrix, sheet = tables(3000)
    right = oncofed.predict(model, matrix).prediction == sheet.type
    assert right[::5].mean() > 0.85
    assert results.federated.metrics["accuracy"].value == pytest.approx(right[::5].mean(), abs=0.05)


def test_an_independent_accountant_finds_every_release_within_the_budget(finished):
    study, federation, *_ = finished
    released = [request for request in federation.requests if request.release != Release.STAYS]
    for side in False, True:
        accountant = dp_accounting.pld.PLDAccountant(value_discretization_interval=1e-3)
        for request in released:
            if request.of_test_patients == side:
                # What is left of the sum's noise once one of the three sites subtracts its own.
                deviation = noise.site_deviation(study.privacy, request.share(study), 3) * 2**0.5
                accountant.compose(dp_accounting.GaussianDpEvent(deviation))
        assert accountant.get_epsilon(1e-5) == pytest.approx(3, abs=0.02)


def test_no_patient_moves_any_release_by_more_than_one(finished):
    federation = finished[1]
    matrix, sheet = tables(60, sites=1)
    wild = pd.DataFrame(1e4, [f"wild-{number}" for number in range(6)], matrix.columns)
    rows = {
        "sample_id": wild.index,
        "patient": ["A"] * 3 + ["B"] * 3,
        "split": ["train"] * 3 + ["test"] * 3,
        "type": "type 1",
        "hospital": "hospital 0",
    }
    neighbour = pd.concat([matrix, wild]), pd.concat([sheet, pd.DataFrame(rows)])
    sites = [
        federation_of(study_of(*data, privacy=PRIVACY))[1]._sites["hospital 0"].workspace
        for data in ((matrix, sheet), neighbour)
    ]
    for request in federation.requests:
        without, with_ = (request.perform(site) for site in sites)
        if without is not None:
            change = sum(np.square(np.asarray(with_[key] - without[key])).sum() for key in without)
            assert 0 < change**0.5 <= 1.0001, type(request)


def test_noise_is_gaussian_and_not_from_the_seed():
    first, second = (noise.with_noise({"x": np.full(40_000, 5.0)}, 2)["x"] for _ in range(2))
    assert (first.mean(), first.std()) == pytest.approx((5, 2), abs=0.06)
    assert np.mean(abs(first - 5) > 3.92) == pytest.approx(0.05, abs=0.008)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03


def test_the_gate_adds_the_noise(finished):
    study, _, model, _ = finished
    again, _ = conduct(federation_of(study_of(*tables(3000), privacy=PRIVACY))[1], study)
    assert not np.allclose(again.preparation.centre, model.preparation.centre, atol=1e-3, rtol=0)


def test_an_operation_without_noise_is_refused():
    _, federation = federation_of(study_of(*tables(), privacy=PRIVACY))
    with pytest.raises(Refusal, match="allows 0 requests"):
        federation.disclose(Names())


def test_studies_add_up_against_a_sites_budget():
    one = Budget(epsilon=3)
    assert noise.spent([one], 1e-5) == pytest.approx(3)
    noise.check_budget(Budget(epsilon=5), [one], one)
    with pytest.raises(Refusal, match="its budget is 5"):
        noise.check_budget(Budget(epsilon=5), [one, one], one)


def test_a_whole_run_reports_its_releases(tmp_path):
    (tmp_path / "features.txt").write_text("\n".join(PRIVACY["features"]))
    privacy = PRIVACY | {"features": tmp_path / "features.txt"}
    oncofed.run(study_of(*tables(1500), privacy=privacy), tmp_path / "out")
    assert "at epsilon 3" in (tmp_path / "out" / "report.html").read_text()


def test_too_few_patients_for_the_budget_is_an_error():
    with pytest.raises(InputError, match="noise would drown"):
        oncofed.run(study_of(*tables(30, sites=1), privacy=PRIVACY))
