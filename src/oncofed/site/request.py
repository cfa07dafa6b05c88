"""A typed request: the only thing that a coordinator can ask of a site."""

import inspect
from abc import abstractmethod
from enum import StrEnum
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import ValidationError
from safetensors import SafetensorError

from oncofed import __version__, plugins
from oncofed.errors import Refusal
from oncofed.records import Arrays, Record
from oncofed.study.schema import Study

if TYPE_CHECKING:
    from oncofed.site.workspace import Workspace


class Release(StrEnum):
    SUM = "masked sum"
    DISCLOSURE = "disclosure"
    STAYS = "stays at the site"


class Request(Record):
    """A subclass is one operation. Its docstring's first paragraph tells a steward what it does."""

    release: ClassVar[Release]
    accounted: ClassVar[bool] = False
    """Whether it may release anything in a study under differential privacy."""

    @classmethod
    @abstractmethod
    def allowance(cls, study: Study) -> int:
        """The most requests of this kind that the study needs; zero forbids them."""

    @abstractmethod
    def perform(self, site: Workspace) -> dict[str, Any] | None:
        """Arrays or tensors for a masked sum, JSON for a disclosure, otherwise nothing."""

    @classmethod
    def share(cls, study: Study) -> float:
        """The share of the privacy budget that one accounted request spends."""
        raise NotImplementedError

    @classmethod
    def permitted(cls, study: Study) -> int:
        unaccounted = study.privacy and cls.release != Release.STAYS and not cls.accounted
        return 0 if unaccounted else cls.allowance(study)

    @classmethod
    def description(cls) -> str:
        return " ".join(inspect.cleandoc(cls.__doc__ or "").split("\n\n")[0].split())


@cache
def operations() -> dict[str, type[Request]]:
    return {
        name: kind
        for module in plugins.load_all("oncofed.site.operations").values()
        for name, kind in vars(module).items()
        if inspect.isclass(kind) and issubclass(kind, Request) and not inspect.isabstract(kind)
    }


class _Envelope(Record):
    version: str
    number: int
    operation: str
    body: str
    tensors: Arrays


def pack_request(number: int, request: Request) -> bytes:
    body, tensors = request.split()
    operation = type(request).__name__
    return _Envelope(
        version=__version__, number=number, operation=operation, body=body, tensors=tensors
    ).pack()


def unpack_request(packed: bytes) -> tuple[int, Request]:
    try:
        envelope = _Envelope.unpack(packed)
        if envelope.version != __version__:
            raise Refusal(
                f"The coordinator runs oncofed {envelope.version} and this site {__version__}. "
                "Install the same version at both."
            )
        return envelope.number, operations()[envelope.operation].join(
            envelope.body, envelope.tensors
        )
    except SafetensorError, KeyError, ValidationError:
        raise Refusal("The request is malformed, or names no operation of this site.") from None
