"""The two files by which a site joins a consortium. Neither holds a secret."""

from oncofed.site.documents import Document
from oncofed.site.proposal import Participant


class Application(Document):
    """`oncofed site init` writes one."""

    participant: Participant
    tls_key: str


class Kit(Document):
    """`oncofed coordinator admit` writes one, and `oncofed site join` installs it."""

    address: str
    authority: str
    certificate: str


class Inventory(Document):
    """`oncofed site review` writes one."""

    site: str
    study: str
    names: dict[str, list[str]]
