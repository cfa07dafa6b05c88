import numpy as np
import torch

from oncofed.learning.optimisers import AdamW, Lbfgs
from oncofed.models.products import row_products


def test_adamw_matches_pytorch():
    random = np.random.default_rng(0)
    start = random.normal(size=5).astype("f4")
    theirs = torch.tensor(start, requires_grad=True)
    reference = torch.optim.AdamW([theirs], 0.05, (0.9, 0.95), 1e-6, 0.3)
    ours = AdamW.start({"w": start})
    for gradient in random.normal(size=(10, 5)).astype("f4"):
        theirs.grad = torch.tensor(gradient)
        reference.step()
        ours = ours.step({"w": gradient}, 0.05, 0.3)
    np.testing.assert_allclose(ours.weights["w"], theirs.detach(), atol=1e-6)


def test_lbfgs_solves_each_members_own_quadratic():
    torch.manual_seed(0)
    roots = torch.randn(2, 6, 6)
    hessians = (roots @ roots.mT + torch.eye(6)) * torch.tensor([0.1, 30])[:, None, None]
    targets, optimiser = torch.randn(2, 6), Lbfgs.start(np.zeros((2, 6), "f4"))
    for _ in range(40):
        error = torch.tensor(optimiser.trial) - targets
        gradient = torch.einsum("mij,mj->mi", hessians, error)
        optimiser = optimiser.step((gradient * error).sum(1).double() / 2, gradient, lambda g: g)
    np.testing.assert_allclose(optimiser.best, targets, atol=1e-3)


def test_row_products_and_their_gradients_match_plain_products():
    torch.manual_seed(0)
    a, b = torch.randn(300, 201, requires_grad=True), torch.randn(150, 202, requires_grad=True)
    results = [product(a, b[:, :-1]) for product in (row_products, lambda a, b: a @ b.T)]
    ours, plain = ((result, *torch.autograd.grad(result.sin().sum(), [a, b])) for result in results)
    torch.testing.assert_close(ours, plain, atol=2e-3, rtol=1e-4)
