import numpy as np
import pytest
import torch

from oncofed.learning.explanation.gradients import Explainer
from oncofed.learning.explanation.topics import all_topics
from oncofed.models.inputs import Inputs
from oncofed.models.model import Model, Outcome
from oncofed.models.network import Network
from oncofed.models.preparation import Preparation

FEATURES = 40
# A narrow first layer is explained among its hidden units, a wide one among the features.
SHAPES = {
    "shallow, narrow": ("shallow", {"hidden": 8}),
    "shallow, wide": ("shallow", {"hidden": 64}),
    "mlp, narrow": ("mlp", {"hidden": [12, 6]}),
    "mlp, wide": ("mlp", {"hidden": [48]}),
}
each_network = pytest.mark.parametrize("kind", SHAPES.values(), ids=SHAPES)


def model_of(kind, shape):
    network = Network.new(kind, {"inputs": FEATURES, "outputs": 3, **shape}, seed=0)
    random = np.random.default_rng(0)
    weights = {
        name: random.normal(0, 0.1 if name == "linear" else 0.4, value.shape).astype("f4")
        for name, value in network.weights.items()
    }
    return Model(
        outcome=Outcome(task="classification", names={"classes": ["a", "b", "c"]}),
        preparation=Preparation.unscaled([f"P{at}" for at in range(FEATURES)], [""]),
        network=network.replace(weights=weights),
    )


def rows(count, seed):
    return torch.randn(count, FEATURES, generator=torch.Generator().manual_seed(seed))


class Plain(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.module = network.build()

    def forward(self, x):
        return self.module(Inputs(x)).reshape(len(x), -1)[:, 1:2]


@each_network
def test_values_agree_with_the_shap_package_within_its_sampling_error(kind):
    shap = pytest.importorskip("shap")
    model, background, x = model_of(*kind), rows(32, 1), rows(2, 2)
    ours = Explainer(model, background).values(all_topics(model.outcome)[1], x, 4096).numpy()
    peer = shap.GradientExplainer(Plain(model.network), background, batch_size=2000)
    first, second = (peer.shap_values(x, nsamples=2000, rseed=seed)[..., 0] for seed in (0, 1))
    # Two of its runs differ by √2 times its error, and their mean has 1/√2 of it.
    error = np.linalg.norm(first - second) / 2
    assert error < 0.1 * np.linalg.norm(ours)
    assert np.linalg.norm(ours - (first + second) / 2) < 1.5 * error


@each_network
def test_values_add_up_to_the_change_in_output(kind):
    model, background, x = model_of(*kind), rows(32, 1), rows(8, 2)
    model = model.replace(network=model.network.replace(scale=0.7))
    values = Explainer(model, background).values(all_topics(model.outcome)[1], x, 2048)
    outputs, usual = (model.network.outputs(Inputs(one))[:, 1] for one in (x, background))
    change = outputs - usual.mean()
    assert (values.sum(1) - change).abs().max() < 0.02 * change.std()


def test_a_linear_models_values_are_weight_times_distance_from_the_mean():
    model, background, x = model_of("shallow", {}), rows(32, 1), rows(3, 2)
    values = Explainer(model, background).values(all_topics(model.outcome)[2], x)
    expected = model.network.weights["linear"][0, 2] * (x - background.mean(0)).numpy()
    np.testing.assert_allclose(values, expected, atol=1e-5)


@each_network
def test_a_total_from_few_draws_is_the_sum_of_its_rows_values(kind):
    model, x = model_of(*kind), rows(200, 2) + 0.5
    explainer, topic = Explainer(model, rows(32, 1)), all_topics(model.outcome)[0]
    exact = explainer.values(topic, x).sum(0)
    for draws, tolerance in {4: 0.2, 64: 0.04}.items():
        assert (explainer.total(topic, x, draws)[0] - exact).norm() < tolerance * exact.norm()
