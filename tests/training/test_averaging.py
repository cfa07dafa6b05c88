"""Local training and the four algorithms, against their equations written out in NumPy."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support import federation_of, study_of, tables

from oncofed.errors import InputError, Interrupted, Refusal
from oncofed.federation.in_process import InProcess
from oncofed.learning import row_span
from oncofed.models.network import Network
from oncofed.site.operations.local_training import TrainLocally
from oncofed.site.request import pack_request, unpack_request
from oncofed.study.loading import load_study
from oncofed.training.conduct import conduct

ETA, DECAY, MU, ROUNDS, EPOCHS, BATCH = 0.1, 0.01, 0.5, 3, 2, 5


def fitted(keys, kind=InProcess, **options):
    study, federation = federation_of(keys, kind, **options)
    return *conduct(federation, study), federation


def small(features=20, **training):
    settings = {"algorithm": "fedavg", "rounds": 4, "hidden": [8]} | training
    return study_of(*tables(90, features), training=settings, explain={"enabled": False})


def workspaces(federation):
    return [site.workspace for site in federation._sites.values()]


def by_the_equations(algorithm, weighted, x, sites):
    """Softmax regression. A site's samples are all alike, so every batch has the same gradient."""
    sizes = np.array([n for _, _, n in sites])
    p = sizes / sizes.sum() if weighted else np.full(len(sites), 1 / len(sites))
    c, c_i = np.zeros_like(x), [np.zeros_like(x) for _ in sites]
    for _ in range(ROUNDS):
        ys, taus = [], EPOCHS * np.ceil(sizes / BATCH).astype(int)
        for i, (row, label, _) in enumerate(sites):
            y = x.copy()
            for _ in range(taus[i]):
                error = np.exp(y @ row) / np.exp(y @ row).sum() - np.eye(len(x))[label]
                g = np.outer(error, row) + DECAY * y
                g += {"fedprox": MU * (y - x), "scaffold": c - c_i[i]}.get(algorithm, 0)
                y -= ETA * g
            ys.append(y)
        new = [c_i[i] - c + (x - y) / (taus[i] * ETA) for i, y in enumerate(ys)]
        c, c_i = c + np.tensordot(p, np.array(new) - c_i, 1), new
        if algorithm == "fednova":
            x = x - (p @ taus) * np.tensordot(p / taus, x - np.array(ys), 1)
        else:
            x = np.tensordot(p, ys, 1)
    return x


@pytest.mark.parametrize(
    ("algorithm", "weighted"),
    [("fedavg", True), ("fedavg", False), ("fedprox", True), ("fednova", True), ("scaffold", True)],
)
def test_each_algorithm_follows_its_equations(algorithm, weighted):
    matrix, sheet = tables(60, features=3)
    site = np.repeat([0, 1, 2], [15, 15, 30])
    matrix[:] = np.array([[1, 0, 2], [0, 3, 1], [2, 2, 0]], "f4")[site]
    sheet["hospital"], sheet["type"] = site.astype(str), np.array(["a", "b", "c"])[site]
    training = {
        "algorithm": algorithm, "weighted": weighted, "network": "linear", "validation": 0,
        "learning_rate": ETA, "weight_decay": DECAY, "proximal": MU,
        "rounds": ROUNDS, "epochs": EPOCHS, "batch": BATCH,
    }  # fmt: skip
    model, _, federation = fitted(study_of(matrix, sheet, training=training))

    def with_bias(network):
        return np.column_stack([network.weights[f"layers.0.{part}"] for part in ("weight", "bias")])

    sites = [
        (np.append(examples.inputs.samples[0].numpy(), 1), int(examples.targets[0]), len(examples))
        for examples in (workspace.training() for workspace in workspaces(federation))
    ]
    start = with_bias(Network.new("mlp", model.network.shape, seed=0)).astype(float)
    expected = by_the_equations(algorithm, weighted, start, sites)
    np.testing.assert_allclose(with_bias(model.network), expected, atol=1e-5)


@pytest.mark.parametrize("algorithm", ["fedavg", "fedprox", "fednova", "scaffold"])
def test_the_row_span_gives_the_model_of_full_width(algorithm, monkeypatch):
    keys = small(150, algorithm=algorithm, weight_decay=0.05, proximal=1, halve_after=1, epochs=3)
    in_span, _, federation = fitted(keys)
    assert all("row span" in workspace.kept for workspace in workspaces(federation))
    monkeypatch.setattr(row_span, "pays", lambda *_: False)
    for name, value in fitted(keys)[0].network.weights.items():
        np.testing.assert_allclose(in_span.network.weights[name], value, atol=2e-6)


class OverTheWire(InProcess):
    """Requests are serialised, and the link fails once a site has trained in a given round."""

    fails_in = None

    def exchange(self, number, request):
        for answer in super().exchange(*unpack_request(pack_request(number, request))):
            if isinstance(request, TrainLocally) and request.round == self.fails_in:
                raise Interrupted("The link is down.")
            yield answer


@pytest.mark.parametrize(
    "training", [{"algorithm": "scaffold"}, {"optimiser": "adam", "keep_optimiser": True}]
)
def test_a_resumed_study_gives_the_same_model(training, tmp_path):
    keys = small(**training)
    with pytest.raises(Interrupted):
        fitted(keys, type("Failing", (OverTheWire,), {"fails_in": 2}), folder=tmp_path)
    resumed = fitted(keys, OverTheWire, folder=tmp_path)[0]
    assert resumed.network.pack() == fitted(keys)[0].network.pack()


def test_a_site_that_lost_its_state_refuses(tmp_path):
    keys = small(algorithm="scaffold")
    with pytest.raises(Interrupted):
        fitted(keys, type("Failing", (OverTheWire,), {"fails_in": 2}), folder=tmp_path)
    for path in (tmp_path / "site-0").iterdir():
        path.unlink()
    with pytest.raises(Refusal, match="is gone"):
        fitted(keys, folder=tmp_path)


def test_the_best_round_is_kept_and_a_plateau_cuts_the_rate_then_stops():
    matrix, sheet = tables(90, signal=0.2)
    training = {"algorithm": "fedavg", "learning_rate": 0.3, "plateau": 2, "patience": 4}
    cuts = []

    class Watched(InProcess):
        def exchange(self, number, request):
            if isinstance(request, TrainLocally):
                cuts.append(request.cuts)
            return super().exchange(number, request)

    model, results, _ = fitted(study_of(matrix, sheet, training=training), Watched)
    losses = [point.validation for point in results.curve]
    best = int(np.argmin(losses)) + 1
    assert results.chosen["round kept"] == best == len(losses) - 4
    assert cuts[-4:] == [cuts[-4]] * 2 + [cuts[-4] + 1] * 2
    shorter = fitted(study_of(matrix, sheet, training=training | {"rounds": best}))[0]
    assert shorter.network.pack() == model.network.pack()


def test_a_site_refuses_settings_that_are_not_the_studys():
    model, _, federation = fitted(small())
    site = workspaces(federation)[0]
    request = TrainLocally(recipe=site.study.training, network=model.network, loop=0, round=0)
    one_sample = site.study.training.model_copy(update={"batch": 1})
    with pytest.raises(Refusal, match="settings are not those of the study"):
        request.replace(recipe=one_sample).perform(site)
    wider = Network.new("mlp", model.network.shape | {"hidden": [500]}, seed=0)
    with pytest.raises(Refusal, match="network is not that of the study"):
        request.replace(network=wider).perform(site)
    site.kept["training"] = replace(site.training(), places=torch.zeros(len(site.training())))
    idle = request.perform(site)
    assert idle["weight"] == 0 and not idle["change"].any()


def test_a_grid_over_gamma_and_algorithm_keeps_the_least_validation_loss():
    grid = {"algorithm": ["fedavg", "scaffold"], "focal_gamma": [0, 3]}
    results = fitted(small() | {"grid": grid})[1]
    best = min(results.grid, key=lambda row: row["validation_loss"])
    assert len({row["validation_loss"] for row in results.grid}) == 4
    assert best["settings"].items() <= results.chosen.items()


@pytest.mark.parametrize(
    ("validation", "grid", "message"),
    [(0.2, {"coordinator_share": [0, 0.3]}, "cannot vary"), (1e-9, {"epochs": [1, 2]}, "held out")],
)
def test_a_grid_whose_points_cannot_be_compared_is_refused(validation, grid, message):
    with pytest.raises(InputError, match=message):
        fitted(small(validation=validation) | {"grid": grid})


def test_fednova_and_scaffold_refuse_adam():
    with pytest.raises(InputError, match="plain SGD only"):
        load_study(small(algorithm="scaffold", optimiser="adam"))


def test_a_diverging_loss_names_the_remedy():
    with pytest.raises(Refusal, match="learning_rate"):
        fitted(small(learning_rate=1e4))


def test_procanfdl_learns_with_and_without_bfloat16():
    keys = study_of(*tables(), recipe="procanfdl")
    for bfloat16 in (True, False):
        training = {"rounds": 3, "epochs": 60, "bfloat16": bfloat16}
        results = fitted(keys | {"training": training})[1]
        assert results.federated.metrics["accuracy"].value > 0.8
