"""Randomness as a function of identifiers, so that sites agree without exchanging any.

A patient known to two sites gets the same key, and so the same side of every split, at both.
"""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

type Keys = NDArray[np.uint64]


def keys_of(names: Iterable[str]) -> Keys:
    digests = (
        hashlib.blake2b(name.strip().casefold().encode(), digest_size=8).digest() for name in names
    )
    return np.frombuffer(b"".join(digests), "<u8").copy()


def mix(keys: Keys, salt: Keys | int) -> Keys:
    """New keys, independent for each salt (the SplitMix64 finaliser)."""
    mixed = keys + np.multiply(np.asarray(salt, np.uint64), np.uint64(0x9E3779B97F4A7C15))
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(mixed ^ (mixed >> np.uint64(31)), np.uint64)


def uniform(keys: Keys, seed: int, purpose: str) -> NDArray[np.float64]:
    """A number in [0, 1) for each key, independent between seeds and between purposes."""
    return (mix(keys, keys_of([f"{purpose} {seed}"])) >> np.uint64(11)) / 2.0**53
