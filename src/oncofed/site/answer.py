"""What leaves a site. Sums are one vector of integers, so that adding them is exact.

The rehearsal keeps this encoding, and so takes the same decisions as a deployment.
"""

import json
from collections.abc import Mapping
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from oncofed.errors import Refusal
from oncofed.models.tensors import array
from oncofed.records import Array, Arrays, Json, Record

# The value of one unit in each of a number's limbs. Double precision takes three limbs, because
# squared raw intensities and small variances both have to fit.
_UNITS = {"int64": (1.0,), "float32": (2.0**-26,), "float64": (2.0**48, 1.0, 2.0**-48)}
_LIMIT = 2.0**53  # leaves room in 64 bits for a thousand sites
LARGEST = 2**30  # bytes in any one message

Kind = Literal["int64", "float32", "float64"]


class Entry(Record):
    name: str
    kind: Kind
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return prod(self.shape) * len(_UNITS[self.kind])


class Answer(Record):
    layout: list[Entry] = []
    vector: Array | None = None
    disclosed: Json | None = None
    check: int = 0
    """In a deployment: zero, masked like the vector."""
    refusal: str | None = None


def is_finite(disclosed: Json | None) -> bool:
    try:
        json.dumps(disclosed, allow_nan=False)
    except ValueError:
        return False
    return True


def encode(sums: Mapping[str, Any]) -> Answer:
    arrays = {name: array(value) for name, value in sums.items()}
    layout = [
        Entry(name=name, kind=_kind(value), shape=value.shape) for name, value in arrays.items()
    ]
    vector = np.empty(sum(entry.size for entry in layout), np.int64)
    for entry, limbs in _limbs(layout, vector):
        rest, units = arrays[entry.name], _UNITS[entry.kind]
        bound = _LIMIT * units[0]
        if not -bound < rest.min(initial=0) <= rest.max(initial=0) < bound:
            raise Refusal(
                f"The sum '{entry.name}' is too large or not finite. In training this means that "
                "the loss diverged: lower training.learning_rate, or check the matrix's `scale`."
            )
        for at, unit in enumerate(units):
            np.multiply(rest, 1 / unit, out=limbs[at, ...], casting="unsafe")
            if at + 1 < len(units):
                rest = rest - limbs[at] * unit
    return Answer(layout=layout, vector=vector)


def decode(layout: list[Entry], vector: NDArray[np.int64]) -> Arrays:
    sums = {}
    for entry, limbs in _limbs(layout, vector):
        if entry.kind == "int64":
            sums[entry.name] = limbs[0, ...].copy()
        else:
            first, *rest = (
                np.multiply(limb, unit, dtype=entry.kind)
                for limb, unit in zip(limbs, _UNITS[entry.kind], strict=True)
            )
            sums[entry.name] = np.asarray(sum(rest, first))
    return sums


def _kind(value: NDArray[Any]) -> Kind:
    if value.dtype.kind != "f":
        return "int64"
    return "float64" if value.dtype == np.float64 else "float32"


def _limbs(layout: list[Entry], vector: NDArray[np.int64]) -> list[tuple[Entry, NDArray[Any]]]:
    parts = np.split(vector, np.cumsum([entry.size for entry in layout])[:-1])
    return [
        (entry, part.reshape(len(_UNITS[entry.kind]), *entry.shape))
        for entry, part in zip(layout, parts, strict=False)
    ]
