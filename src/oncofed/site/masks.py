"""Pairwise masks that cancel in the sum over all sites (Bonawitz et al. 2017, without dropouts).

Each pair of sites agrees a secret by X25519. For every request it keys AES-256-CTR afresh; one
site of the pair adds the stream and the other subtracts it, modulo 2^64. There is no recovery of
a missing site's masks, so no sum over fewer sites can ever be opened.
"""

import hmac
from collections.abc import Iterable

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from numpy.typing import NDArray

# Values masked at a time: the stream then stays in the processor's cache.
_BLOCK = 2**14


def new_key() -> str:
    return X25519PrivateKey.generate().private_bytes_raw().hex()


def public_half(key: str) -> str:
    private = X25519PrivateKey.from_private_bytes(bytes.fromhex(key))
    return private.public_key().public_bytes_raw().hex()


class Masks:
    def __init__(self, key: str, public_keys: Iterable[str], study: str) -> None:
        """`public_keys` are all participants', as pinned in the approved `study` (its hash)."""
        private, own = X25519PrivateKey.from_private_bytes(bytes.fromhex(key)), public_half(key)
        self._pairs = []
        for other in set(public_keys) - {own}:
            shared = private.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(other)))
            purpose = " ".join(["oncofed masks 1", study, *sorted([own, other])]).encode()
            secret = HKDF(SHA256(), 32, salt=None, info=purpose).derive(shared)
            self._pairs.append((secret, np.add if own < other else np.subtract))

    def apply(self, vector: NDArray[np.int64], request: str) -> int:
        """Mask `vector` in place, for the request with this hash, which covers its number.

        Returns a masked zero: all sites' add up to 0 modulo 2^64 only if the masks cancel.
        """
        streams = []
        for secret, combine in self._pairs:
            key = hmac.digest(secret, request.encode(), "sha256")
            streams.append((Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor(), combine))
        zeros, buffer = memoryview(bytes(8 * _BLOCK)), bytearray(8 * _BLOCK + 16)
        mask, check = np.frombuffer(buffer, "<i8"), np.zeros(1, np.int64)
        for block in check, *(vector[at : at + _BLOCK] for at in range(0, len(vector), _BLOCK)):
            for stream, combine in streams:
                stream.update_into(zeros[: block.nbytes], buffer)
                combine(block, mask[: len(block)], out=block)
        return int(check[0])
