"""A linear-plus-quadratic kernel without training rows.

Samples are expanded into explicit features, and sums of products give a basis in which those are
uncorrelated. With up to `WIDEST` training samples the basis loses nothing, and the kernel matrix is
known up to a rotation, which is all that a kernel model needs.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from oncofed.errors import InputError
from oncofed.models.network import Network
from oncofed.models.products import row_products
from oncofed.models.tensors import DEVICE, array, tensor
from oncofed.site.operations.responses import SampleProducts, Transform
from oncofed.training.consortium import Consortium

WIDEST = 1024
_SPARE, _MULTIPLIED, _PAIRS = 32, 256, 4096
_NEGLIGIBLE = 1e-5  # of the largest eigenvalue; float32 cannot tell much less from zero


@dataclass(frozen=True)
class Kernel:
    """The sites hold their samples' features along `axes`, each divided by its root `variance`."""

    directions: Tensor
    """Rows: the inputs' principal directions. The first features are coordinates along them."""
    pairs: Tensor
    """The directions whose products are the other features."""
    axes: Tensor
    """Rows: the features' principal directions."""
    variances: Tensor
    """Along `axes`, summed over samples."""

    @cached_property
    def loadings(self) -> tuple[Tensor, Tensor]:
        """The samples' inputs, and their products, as rows along `axes`."""
        scaled = self.axes * self.variances.sqrt()[:, None]
        linear, quadratic = scaled.tensor_split([len(self.directions)], dim=1)
        return row_products(linear, self.directions.T), quadratic.contiguous()

    def unwhitened(self, coefficients: Tensor) -> tuple[Tensor, Tensor]:
        """The weights of inputs and of products that give the sites' features these weights."""
        linear, quadratic = (
            row_products(coefficients / self.variances, x.T) for x in self.loadings
        )
        return linear, quadratic

    def network(self, linear: Tensor, quadratic: Tensor, head: Tensor) -> Network:
        """From drugs x inputs, drugs x products, and scales x drugs x outputs x (bias, slope)."""
        multiplied = self.directions[: len(np.unique(array(self.pairs)))]
        tensors = {
            "linear": linear,
            "directions": multiplied,
            "pairs": self.pairs,
            "quadratic": quadratic,
            "bias": head[..., 0].float(),
            "slope": head[..., 1].float(),
        }
        shape = dict(zip(("scales", "drugs", "outputs"), head.shape, strict=False)) | {
            "inputs": self.directions.shape[1],
            "directions": len(multiplied),
            "pairs": self.pairs.shape[1],
        }
        arrays = {name: array(value.contiguous()) for name, value in tensors.items()}
        return Network(kind="multitask", shape=shape, weights=arrays)


def find_kernel(consortium: Consortium, samples: int, quadratic: bool) -> Kernel:
    """`samples` may count one sample at each site that has responses of it."""
    variances, directions = _principal(consortium, len(consortium.preparation.inputs), samples)
    # Never all of the directions: the model keeps these, and all would span the training rows.
    spanning = len(directions) < directions.shape[1]
    multiplied = min(_MULTIPLIED, len(directions) // (1 + spanning)) if quadratic else 0
    pairs = _strongest_pairs(variances[:multiplied])
    consortium.federation.tell(Transform(directions=array(directions), pairs=array(pairs)))
    variances, axes = _principal(consortium, len(directions) + pairs.shape[1], samples)
    whitening = axes / variances.sqrt()[:, None]
    consortium.federation.tell(Transform(directions=array(whitening), pairs=array(pairs[:, :0])))
    return Kernel(directions, pairs, axes, variances)


def _strongest_pairs(variances: Tensor) -> Tensor:
    pairs = torch.triu_indices(len(variances), len(variances), device=DEVICE)
    strongest = variances[pairs].prod(0).argsort(descending=True, stable=True)[:_PAIRS]
    return pairs[:, strongest.sort().values]


def _principal(consortium: Consortium, width: int, samples: int) -> tuple[Tensor, Tensor]:
    """The variances and directions of the features that the sites hold, by subspace iteration."""

    def products(vectors: Tensor) -> Tensor:
        return tensor(consortium.federation.sum(SampleProducts(vectors=array(vectors)))["products"])

    count = min(WIDEST, samples + _SPARE)
    if width <= count:
        vectors = torch.eye(width, device=DEVICE)
    else:
        random = np.random.default_rng(consortium.study.seed)
        # Drawn at full size, so that the start does not depend on how samples were counted.
        start = tensor(random.standard_normal((WIDEST, width), np.float32)[:count])
        vectors = torch.linalg.qr(products(start / width**0.5).T).Q.T.contiguous()
    variances, turn = spectrum(row_products(products(vectors), vectors))
    if not len(variances):
        raise InputError("No feature varies among the training samples. Check the `matrix`.")
    return variances, row_products(turn, vectors.T)


def spectrum(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Eigenvalues that are not negligible, the largest first, and their vectors as rows."""
    values, vectors = torch.linalg.eigh(matrix)
    kept = values > (_NEGLIGIBLE * values[-1]).clamp_min(1e-6)
    return values[kept].flip(0), vectors.T[kept].flip(0)
