"""The one local loop and the published networks, against the plain PyTorch of the benchmarks."""

import numpy as np
import pytest
import torch
from torch import nn

from benchmarks import plain
from oncofed.learning import leaves
from oncofed.learning.examples import Examples
from oncofed.learning.local import LocalTraining
from oncofed.learning.task import task_of
from oncofed.models import layers
from oncofed.models.architecture import architecture
from oncofed.models.inputs import Inputs
from oncofed.models.model import Outcome
from oncofed.models.network import Network
from oncofed.models.packing import Packing
from oncofed.study.loading import load_study


def ours(recipe, task, inputs, targets, **training):
    """The module that the recipe starts from, and a function that trains it for a round."""
    training |= {"bfloat16": False}
    settings = load_study(
        {"task": task, "recipe": recipe, "label": "x", "training": training}
    ).training
    task = task_of(Outcome(task=task, names={"classes": list("abc")}))
    kind, shape = architecture(settings)
    shape |= {"inputs": inputs.samples.shape[1], "outputs": task.width}
    shape["descriptors"] = 0 if inputs.descriptors is None else inputs.descriptors.shape[1]
    module, numbers = Network.new(kind, shape, seed=0).build(), np.arange(len(targets))
    examples = Examples(inputs, targets, numbers, numbers, torch.ones(len(targets)), numbers)

    def train():
        x = Packing.parameters(module).pack(module.state_dict())
        local = LocalTraining(task, settings, settings.learning_rate, seed=1)
        return local.descend(module, examples, x)[1]

    return module, train


def flat(module):
    return nn.utils.parameters_to_vector(module.parameters()).detach()


def test_procanfdl_is_the_plain_loop(monkeypatch):
    torch.manual_seed(0)
    x, y = torch.randn(230, 30), torch.randint(3, (230,))
    module, train = ours("procanfdl", "classification", Inputs(x), y, epochs=10)
    train()
    # The plain loop copies the model just before it trains, which is where ours sets its seed.
    copy = plain.copy.deepcopy
    seeding = type("copy", (), {"deepcopy": lambda model: torch.manual_seed(1) and copy(model)})
    monkeypatch.setattr(plain, "copy", seeding)
    expected = plain.procanfdl([(x, y)], 3, rounds=1, epochs=10)
    torch.testing.assert_close(flat(module), flat(expected), atol=1e-6, rtol=0)


def test_hfdl_is_the_plain_loop_with_its_focal_loss_and_halved_rate():
    torch.manual_seed(0)
    x, y = torch.randn(150, 40), torch.randint(5, (150,)).clamp_max(2)
    inputs = Inputs(x, torch.arange(150), torch.zeros(150, dtype=torch.int64))
    module, train = ours("hfdl", "drug-sensitivity", inputs, y[:, None].float(), hidden=[30, 20])
    expected = plain.hfdl_network(40, (30, 20))
    nn.utils.vector_to_parameters(flat(module), expected.parameters())
    assert train() < 30  # steps of the first rate
    torch.manual_seed(1)
    plain.hfdl_round(expected, x, y)
    torch.testing.assert_close(flat(module), flat(expected), atol=1e-6, rtol=0)


@pytest.mark.parametrize("recipe", ["refined-cnn", "refined-drf"])
def test_the_two_image_networks_are_the_plain_ones(recipe):
    torch.manual_seed(0)
    # Six drugs, so that each is convolved once for many pairs.
    cells, drugs, y = torch.randn(200, 196), torch.rand(6, 225), torch.randn(140)
    inputs = Inputs(cells, torch.randint(200, (140,)), torch.randint(6, (140,)), drugs)
    settings = {"hidden": [12], "dropout": 0, "optimiser": "sgd", "learning_rate": 0.01}
    settings |= {"trees": 3, "depth": 3, "routing": 9}
    module, train = ours(recipe, "drug-response", inputs, y[:, None], **settings)
    if recipe == "refined-cnn":
        expected = plain.TwoImages((15, 14), (12,), dropout=0)
    else:
        network = plain.TwoImages((15, 14), (12,), 9, dropout=0, eps=1e-5)
        expected = plain.Forest(network, module.splits, module.mean)
    weighted = (nn.Conv1d, nn.Conv2d, nn.Linear)
    paired = [[one for one in m.modules() if isinstance(one, weighted)] for m in (module, expected)]
    for own, other in zip(*paired, strict=True):
        other.weight.data = own.weight.data.clone().view(other.weight.shape)
        other.bias.data = 0 * other.bias.data if own.bias is None else own.bias.data.clone()
    for norm in module.modules():
        if isinstance(norm, layers.Norm):
            norm.learnt.fill_(1)  # as in PyTorch, whose moments keep a trace of their start
    images = [drugs[inputs.drugs].view(-1, 1, 15, 15), cells[inputs.rows].view(-1, 1, 14, 14)]

    before = module(inputs).detach()
    train()
    torch.manual_seed(1)
    plain.regression_epoch(expected, torch.optim.SGD(expected.parameters(), 0.01), images, y)
    torch.testing.assert_close(module(inputs), expected.eval()(*images), atol=2e-5, rtol=0)
    assert (module(inputs) - before).abs().mean() > 1e-3


def test_running_moments_are_those_of_the_batches_alone():
    torch.manual_seed(0)
    norm, batches = layers.Norm(3, momentum=0.1, eps=1e-5), 5 + 0.1 * torch.randn(4, 20, 3)
    for batch in batches:
        norm(batch)
    shares = 0.9 ** torch.tensor([3.0, 2, 1, 0])
    shares /= shares.sum()
    torch.testing.assert_close(norm.mean, shares @ batches.mean(1))
    torch.testing.assert_close(norm.variance, shares @ batches.var(1))


def test_leaf_sums_over_sites_give_the_pooled_update():
    torch.manual_seed(0)
    reach, y = torch.randn(50, 2, 4).log_softmax(2), torch.randn(50)
    reach[:, 0, 0] = -60  # a leaf that nothing reaches
    mean, variance = torch.randn(2, 4), torch.rand(2, 4) + 0.5
    parts = zip(reach.split(20), y.split(20), strict=True)
    sums = sum(leaves.leaf_sums(*part, mean, variance) for part in parts)
    new_mean, new_variance = leaves.refitted(sums, mean, variance)

    y = y[:, None, None]
    zeta = (reach + torch.distributions.Normal(mean, variance.sqrt()).log_prob(y)).softmax(2)
    centre = (zeta * y).sum(0) / zeta.sum(0)
    spread = (zeta * (y - centre) ** 2).sum(0) / zeta.sum(0)
    centre[0, 0], spread[0, 0] = mean[0, 0], variance[0, 0]
    torch.testing.assert_close((new_mean, new_variance), (centre, spread))


@pytest.mark.parametrize("bfloat16", [False, True])
def test_a_large_layer_in_blocks_has_the_gradients_of_the_whole(bfloat16, monkeypatch):
    monkeypatch.setattr(layers, "BLOCK", 100)
    torch.manual_seed(0)
    layer, tolerance = layers.Dense(30, 10), 0.05 if bfloat16 else 1e-5
    layer.initialise()
    for x in torch.randn(2, 7, 30, requires_grad=True):
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            in_blocks = layer(x).float()
        found, expected = (
            (y, *torch.autograd.grad(y.sin().sum(), [x, *layer.parameters()]))
            for y in (in_blocks, x @ layer.weight.T + layer.bias)
        )
        torch.testing.assert_close(found, expected, atol=tolerance, rtol=0)
