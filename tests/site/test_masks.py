import hmac

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from oncofed.errors import Refusal
from oncofed.site import masks
from oncofed.site.answer import decode, encode

KEYS = [f"{number:02x}" * 32 for number in (11, 22, 33, 44)]
PUBLIC = [masks.public_half(key) for key in KEYS]


def masked(site, vector, request="request", study="study", public=PUBLIC):
    vector = vector.copy()
    return vector, masks.Masks(KEYS[site], public, study).apply(vector, request)


@pytest.mark.parametrize("length", [0, 1, 2**14, 40_001])
def test_masks_cancel_exactly(length):
    values = np.random.default_rng(0).integers(-(2**53), 2**53, (4, length))
    vectors, checks = zip(*(masked(site, values[site]) for site in range(4)), strict=True)
    assert np.array_equal(np.sum(vectors, 0), values.sum(0))
    assert sum(checks) % 2**64 == 0
    assert not (np.array(vectors) == values).any()


def test_a_mask_is_one_aes_stream_keyed_by_the_pair_the_study_and_the_request():
    low, high = sorted(range(2), key=PUBLIC.__getitem__)
    private = X25519PrivateKey.from_private_bytes(bytes.fromhex(KEYS[high]))
    shared = private.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(PUBLIC[low])))
    # HKDF, written out from RFC 5869.
    info = f"oncofed masks 1 study {PUBLIC[low]} {PUBLIC[high]}".encode()
    secret = hmac.digest(hmac.digest(bytes(32), shared, "sha256"), info + b"\x01", "sha256")
    cipher = Cipher(algorithms.AES(hmac.digest(secret, b"request", "sha256")), modes.CTR(bytes(16)))
    stream = np.frombuffer(cipher.encryptor().update(bytes(8 * 40_001)), "<i8")

    vector, check = masked(low, np.zeros(40_000, np.int64), public=PUBLIC[:2])
    assert np.array_equal([check, *vector], stream)


@pytest.mark.parametrize("change", [{"request": "another"}, {"study": "another"}])
def test_masks_are_fresh(change):
    zeros = np.zeros(1000, np.int64)
    assert not (masked(0, zeros)[0] == masked(0, zeros, **change)[0]).any()


def test_a_sum_without_one_site_is_noise():
    total = sum(masked(site, np.zeros(4000, np.int64))[0] for site in range(3))
    assert abs(np.unpackbits(total.view(np.uint8)).mean() - 0.5) < 0.01


def test_sums_keep_large_and_small_values():
    parts = [
        {"count": np.array([123_456, 2**50]), "moment": np.array([1e24, 1e-9]) * scale}
        for scale in (1, 2)
    ]
    first, second = map(encode, parts)
    total = decode(first.layout, first.vector + second.vector)
    assert total["count"].tolist() == [246_912, 2**51]
    assert total["moment"] == pytest.approx([3e24, 3e-9], rel=1e-5, abs=0)


@pytest.mark.parametrize("value", [np.float32(2e8), np.float64(-1e31), 2**53, np.nan, np.inf])
def test_overflow_is_an_error_and_never_clipped(value):
    with pytest.raises(Refusal, match="too large or not finite"):
        encode({"value": np.array([value])})
