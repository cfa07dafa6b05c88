"""Each published recipe at its paper's size, step for step beside a plain PyTorch loop.

Our side is a site's whole answer to a round's request, from its weights to the encoded sum. The
plain side starts from a copy of the global model. The data are random numbers. Both sides have the
allocator's settings of `oncofed run`, which spare the plain loop many page faults; ProCanFDL's loop
is also timed without them.
"""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import SimpleNamespace

import numpy as np
import torch
from scipy.spatial.distance import pdist, squareform
from torch import Tensor, nn

from benchmarks import plain
from benchmarks.harness import FULL, Row, seconds
from oncofed.allocator import reuse_memory
from oncofed.learning.examples import Examples
from oncofed.learning.local import has_bfloat16
from oncofed.learning.refined import refined_map
from oncofed.learning.task import task_of
from oncofed.models.architecture import architecture
from oncofed.models.images import side_for
from oncofed.models.inputs import Inputs
from oncofed.models.model import Outcome
from oncofed.models.network import Network
from oncofed.site.answer import encode
from oncofed.site.memory import Memory
from oncofed.site.operations.local_training import TrainLocally, round_seed
from oncofed.site.workspace import Workspace
from oncofed.study.loading import load_study

PEER = "plain PyTorch loop"
GENES, DESCRIPTORS = 1101, 1072


def measure() -> Iterable[Row]:
    torch.manual_seed(0)
    yield from procanfdl()
    yield from hfdl()
    for recipe in ("ann", "refined-cnn", "refined-drf"):
        yield from nolte(recipe)
    yield maps()


def procanfdl() -> Iterator[Row]:
    epochs = 200 if FULL else 20
    x, y = torch.randn(1000, 9102), torch.randint(14, (1000,))
    plain.procanfdl([(x, y)], 14, rounds=1, epochs=0)  # leaves its imports out of the timing
    loop = partial(plain.procanfdl, [(x, y)], 14, rounds=1, epochs=epochs)
    peers = {PEER: seconds(loop)}
    reuse_memory()
    peers["that loop with our allocator settings"] = seconds(loop)
    for bfloat16, label in _precisions():
        site = _Site("procanfdl", "classification", Inputs(x), y, epochs=epochs, bfloat16=bfloat16)
        what = f"procanfdl, {10 * epochs} steps of 100 x 9,102, {label}"
        target = "3x" if bfloat16 else "never slower"
        ours = seconds(site.round)
        for name, peer in peers.items():
            yield Row(what, ours, peer=peer, peer_name=name, target=target)


def hfdl() -> Iterator[Row]:
    """The row span is found in the first of 60 rounds, so each round bears a sixtieth of that."""
    x, y = torch.randn(660, 17_180), torch.randint(3, (660,))
    inputs = Inputs(x, torch.arange(660), torch.zeros(660, dtype=torch.int64))
    site = _Site("hfdl", "drug-sensitivity", inputs, y[:, None].float())
    start = torch.cat([torch.from_numpy(w).flatten() for w in site.network.weights.values()])
    sums, updates = {}, []
    first, later = seconds(lambda: sums.update(site.round()), 1), seconds(site.round, 2)

    def plain_round(genes: Tensor) -> float:
        """The order of the genes changes nothing but the rounding of the first layer's sums."""
        model, ordered = plain.hfdl_network(len(genes)), x[:, genes]
        nn.utils.vector_to_parameters(start.clone(), model.parameters())
        model[0].weight.data = model[0].weight.data[:, genes].contiguous()
        torch.optim.SGD(model.parameters())  # leaves its imports out of the timing
        torch.manual_seed(round_seed(0, "site", 0, 0))
        elapsed = seconds(lambda: plain.hfdl_round(model, ordered, y), 1)
        model[0].weight.data = model[0].weight.data[:, genes.argsort()].contiguous()
        updates.append(nn.utils.parameters_to_vector(model.parameters()).detach() - start)
        return elapsed

    peer = min(plain_round(torch.arange(17_180)), plain_round(torch.randperm(17_180)))
    what = "hfdl, a round of 660 x 17,180, float32"
    yield Row(what, (first + 59 * later) / 60, peer=peer, peer_name=PEER, target="8x")
    ours, rounding = (
        100 * float((update - updates[0]).norm() / updates[0].norm())
        for update in (sums["change"] / 660, updates[1])
    )
    what = "hfdl, that round's update: distance from the plain loop's"
    yield Row(what, ours, "%", rounding, "that loop with the genes reordered", "rounding only")


def nolte(recipe: str) -> Iterator[Row]:
    """A CCLE site of five holds some 1,700 pairs."""
    pairs = 1700 if FULL or recipe != "refined-drf" else 800
    cells, drugs = torch.randn(504, GENES), torch.rand(24, DESCRIPTORS)
    inputs = Inputs(cells, torch.randint(504, (pairs,)), torch.randint(24, (pairs,)), drugs)
    y, peer = torch.randn(pairs), None
    for bfloat16, label in _precisions():
        site = _Site(recipe, "drug-response", inputs, y[:, None], bfloat16=bfloat16)
        peer = peer or _after_warming(_plain_round(recipe, site.network, inputs, y))
        target = "2x" if bfloat16 and recipe != "ann" else ""
        what = f"{recipe}, an epoch of {pairs:,} CCLE pairs, {label}"
        yield Row(what, _after_warming(site.round), peer=peer, peer_name=PEER, target=target)


def maps() -> Row:
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 10)) @ random.normal(size=(10, GENES))
    distances = squareform(pdist((x + 3 * random.normal(size=x.shape)).T))
    elapsed = seconds(lambda: refined_map(distances), 1)
    return Row(f"REFINED map of {GENES:,} features, imports included", elapsed, target="under 5 s")


class _Site:
    """A site that holds prepared examples, and the network that its recipe starts from."""

    def __init__(self, recipe: str, task: str, inputs: Inputs, targets: Tensor, **training: object):
        keys = {"task": task, "recipe": recipe, "label": "class", "training": training}
        study, numbers = load_study(keys), np.arange(len(targets))
        outcome = Outcome(task=task, names={"classes": list("abcdefghijklmn")})
        examples = Examples(inputs, targets, numbers, numbers, torch.ones(len(targets)), numbers)
        self.workspace = Workspace(
            "site", SimpleNamespace(), study, study.policy, Memory(), task_of(outcome),
            kept={"training": examples},
        )  # fmt: skip
        kind, settings = architecture(study.training)
        sizes = {"inputs": inputs.samples.shape[1], "outputs": self.workspace.task.width}
        sizes["descriptors"] = 0 if inputs.descriptors is None else DESCRIPTORS
        self.network, self.rounds = Network.new(kind, sizes | settings, 0), itertools.count()

    def round(self) -> dict:
        recipe = self.workspace.study.training
        drug, number = 0 if recipe.per_drug else None, next(self.rounds)
        request = TrainLocally(recipe=recipe, drug=drug, network=self.network, loop=0, round=number)
        sums = request.perform(self.workspace)
        encode(sums)
        return sums


def _plain_round(recipe: str, ours: Network, inputs: Inputs, y: Tensor) -> Callable[[], None]:
    tables = [inputs.descriptors[inputs.drugs], inputs.samples[inputs.rows]]
    sides = side_for(DESCRIPTORS), side_for(GENES)
    given = [
        nn.functional.pad(table, (0, side**2 - table.shape[1])).view(-1, 1, side, side)
        for table, side in zip(tables, sides, strict=True)
    ]
    if recipe == "ann":
        model, given = plain.ann_network(GENES + DESCRIPTORS), [torch.cat(tables, dim=1)]
    elif recipe == "refined-cnn":
        model = plain.TwoImages(sides)
    else:
        network = plain.TwoImages(sides, (4000, 1000), 150, eps=1e-5)
        model = plain.Forest(network, *(torch.tensor(ours.weights[n]) for n in ("splits", "mean")))
    optimiser = torch.optim.Adam(model.parameters(), 1e-4 if recipe == "refined-cnn" else 1e-3)
    received = copy.deepcopy(model.state_dict())

    def round() -> None:
        model.load_state_dict(received)
        plain.regression_epoch(model, optimiser, given, y)

    return round


def _after_warming(work: Callable[[], object]) -> float:
    """The first round also makes Adam's moments and the kernels' plans."""
    work()
    return seconds(work, 1)


def _precisions() -> list[tuple[bool, str]]:
    return [(True, "bfloat16")] * has_bfloat16() + [(False, "float32")]
