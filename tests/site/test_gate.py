import numpy as np
import pytest
from support import federation_of, study_of, tables

from oncofed.errors import InputError, Refusal
from oncofed.federation.in_process import InProcess
from oncofed.site.answer import Answer, decode, encode
from oncofed.site.operations.outcome import Names
from oncofed.site.request import Release, operations, pack_request, unpack_request
from oncofed.training.conduct import conduct


class OverTheWire(InProcess):
    def exchange(self, number, request):
        packed = pack_request(number, request)
        self.traffic = getattr(self, "traffic", b"") + packed
        for site, answer in super().exchange(*unpack_request(packed)):
            self.traffic += answer.pack()
            yield site, Answer.unpack(answer.pack())


def test_every_request_and_answer_survives_serialisation_and_names_no_sample():
    matrix, sheet = tables(features=650)
    matrix = matrix.mask(np.random.default_rng(0).random(matrix.shape) < 0.1)
    sheet["age"], sheet["sex"] = 30 + sheet.index % 50, np.where(sheet.index % 2, "f", "m")
    keys = study_of(
        matrix,
        sheet,
        covariates=["age", "sex"],
        features={"correct_sites": True},
        evaluation={"subgroups": ["sex"]},
        training={"rounds": 3},
    )
    study, direct = federation_of(keys)
    _, wired = federation_of(keys, OverTheWire)
    (model, results), (wired_model, wired_results) = conduct(direct, study), conduct(wired, study)
    for name, weights in model.network.weights.items():
        np.testing.assert_allclose(wired_model.network.weights[name], weights, atol=1e-4)
    assert wired_results.federated.metrics == results.federated.metrics
    assert b"sample-0" not in wired.traffic
    assert b"patient-0" not in wired.traffic


def test_every_operation_declares_itself():
    for kind in operations().values():
        assert kind.release in Release
        assert len(kind.description()) > 20, kind


def test_sums_are_exact_from_the_tiny_to_the_huge():
    sums = {
        "counts": np.array([0, 2**50, -3]),
        "gradient": np.array([[0.25, -1e6]], "f4"),
        "squares": np.array([1e25, 1.5e-9, -7.0]),
        "one": 3,
    }
    answer = encode(sums)
    for name, total in decode(answer.layout, answer.vector * 3).items():
        np.testing.assert_allclose(total, 3 * np.asarray(sums[name]), rtol=1e-5)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e9])
def test_overflow_is_an_error(value):
    with pytest.raises(Refusal, match="too large or not finite"):
        encode({"gradient": np.array([1, value], "f4")})


def test_a_site_answers_only_as_often_as_the_study_allows():
    _, federation = federation_of(study_of(*tables()))
    federation.disclose(Names())
    with pytest.raises(Refusal, match="allows 1 requests of kind Names"):
        federation.disclose(Names())


def test_a_small_site_is_named_and_refused():
    matrix, sheet = tables()
    sheet.loc[:8, "hospital"] = "clinic"
    with pytest.raises(Refusal, match="Site 'clinic': A site needs at least 10 patients"):
        federation_of(study_of(matrix, sheet))


def test_identifiers_named_as_the_label_do_not_leave():
    _, federation = federation_of(study_of(*tables(), label="patient"))
    with pytest.raises(InputError, match="does not hold classes"):
        federation.disclose(Names())


def test_a_malformed_request_is_refused():
    with pytest.raises(Refusal, match="malformed"):
        unpack_request(pack_request(1, Names())[:-3])
