"""The consortium's certificate authority. A site's private key is made at the site and stays."""

import ipaddress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

AUTHORITY = "oncofed consortium"
COORDINATOR = "coordinator"
AUTHORITY_DAYS = 3650
MEMBER_DAYS = 730


def new_key() -> str:
    """RSA, because FLARE signs its challenges with nothing else."""
    return (
        rsa.generate_private_key(65537, 2048)
        .private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        .decode()
    )


def public_half(key: str) -> str:
    return _public_text(_private(key).public_key())


def certifies(authority: str, certificate: str, key: str) -> bool:
    """Whether `certificate` is the authority's, and for this private key."""
    try:
        issuer, issued = map(
            x509.load_pem_x509_certificate, map(str.encode, (authority, certificate))
        )
        issued.verify_directly_issued_by(issuer)
    except ValueError, TypeError, InvalidSignature:
        return False
    return _public_text(issued.public_key()) == public_half(key)


def expiry(certificate: str) -> datetime:
    return x509.load_pem_x509_certificate(certificate.encode()).not_valid_after_utc


def authority_certificate(key: str) -> str:
    uses = x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    draft = _draft(AUTHORITY, public_half(key), AUTHORITY_DAYS)
    draft = draft.add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
    return _sign(draft.add_extension(uses, critical=True), key)


def server_certificate(authority_key: str, public_key: str, host: str) -> str:
    name: x509.GeneralName
    try:
        name = x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        name = x509.DNSName(host)
    draft = _draft(COORDINATOR, public_key, AUTHORITY_DAYS)
    return _sign(_limit(draft, name, ExtendedKeyUsageOID.SERVER_AUTH), authority_key)


def site_certificate(authority_key: str, public_key: str, identity: str) -> str:
    """Valid for dialling out only, so that no site can pose as the coordinator."""
    draft = _draft(identity, public_key, MEMBER_DAYS)
    name = x509.DNSName(identity)
    return _sign(_limit(draft, name, ExtendedKeyUsageOID.CLIENT_AUTH), authority_key)


def _draft(subject: str, public_key: str, days: int) -> x509.CertificateBuilder:
    key = serialization.load_pem_public_key(public_key.encode())
    if not isinstance(key, rsa.RSAPublicKey) or key.key_size < 2048:
        raise ValueError("expected an RSA key of at least 2,048 bits")
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(_name(subject))
        .issuer_name(_name(AUTHORITY))
        .public_key(key)
        .serial_number(x509.random_serial_number())
        # Hospitals' clocks differ.
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=days))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
    )


def _limit(
    draft: x509.CertificateBuilder, name: x509.GeneralName, use: x509.ObjectIdentifier
) -> x509.CertificateBuilder:
    draft = draft.add_extension(x509.SubjectAlternativeName([name]), critical=False)
    return draft.add_extension(x509.ExtendedKeyUsage([use]), critical=False)


def _sign(draft: x509.CertificateBuilder, authority_key: str) -> str:
    key = _private(authority_key)
    issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key())
    certificate = draft.add_extension(issuer, critical=False).sign(key, hashes.SHA256())
    return certificate.public_bytes(serialization.Encoding.PEM).decode()


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _private(key: str) -> rsa.RSAPrivateKey:
    # Our own key, so the slow check of its primes has nothing to find.
    loaded = serialization.load_pem_private_key(
        key.encode(), None, unsafe_skip_rsa_key_validation=True
    )
    assert isinstance(loaded, rsa.RSAPrivateKey)
    return loaded


def _public_text(key: PublicKeyTypes) -> str:
    form = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    return key.public_bytes(*form).decode()
