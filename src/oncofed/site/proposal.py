"""What a steward approves: a study, its participants with their keys, and the rules to enforce."""

import hashlib
import json
import secrets
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, ValidationError, model_validator

from oncofed import __version__
from oncofed.data.names import label_key
from oncofed.errors import Refusal
from oncofed.records import Json, Record
from oncofed.site.documents import Document
from oncofed.site.request import Release, operations
from oncofed.study.schema import Study

MaskKey = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Alone = dict[str, dict[str, list[str]]]


class Participant(Record):
    name: str = Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f\x7f]+$")
    mask_key: MaskKey
    """The public half of the site's X25519 key."""

    @property
    def identity(self) -> str:
        """The site's name in its certificate, where free text has no place."""
        return f"site-{self.mask_key[:24]}"


class Rule(Record):
    release: Release
    most: int


class Proposal(Document):
    """`oncofed coordinator propose` writes one."""

    version: str = __version__
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    nonce: str = Field(default_factory=lambda: secrets.token_hex(16))
    """Makes each run a study of its own, with its own approval, allowances and masks."""
    participants: list[Participant] = Field(min_length=2)
    rules: dict[str, Rule]
    settings: Json
    alone: Alone | None = None
    """By site: the platforms, features and classes or drugs that no other site has, if known."""

    @classmethod
    def of(cls, study: Study, participants: list[Participant], alone: Alone | None = None) -> Self:
        rules, settings = rules_of(study), study.shared()
        return cls(participants=participants, rules=rules, settings=settings, alone=alone)

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        for values in self.names, [one.identity for one in self.participants]:
            if len(set(values)) < len(values):
                raise ValueError("two participants have the same name or key")
        return self

    @cached_property
    def digest(self) -> str:
        text = json.dumps(self.model_dump(mode="json"), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    @property
    def names(self) -> list[str]:
        return [one.name for one in self.participants]

    @property
    def trainers(self) -> list[str]:
        """The sites that add anything to sums over training samples."""
        test_only = set(map(label_key, self.study.evaluation.test_only))
        return [name for name in self.names if label_key(name) not in test_only]

    @cached_property
    def study(self) -> Study:
        """The study, provided that this installation would enforce exactly these rules."""
        try:
            study = Study.model_validate(self.settings)
        except ValidationError:
            study = None
        if self.version != __version__:
            raise Refusal(
                f"The study was proposed with oncofed {self.version}, and this is {__version__}. "
                "Everyone must install the same version."
            )
        if study is None or study.shared() != self.settings or rules_of(study) != self.rules:
            raise Refusal(
                "The proposal was altered, or made with another build of oncofed: its settings "
                "or rules are not those that this installation would enforce."
            )
        return study


def rules_of(study: Study) -> dict[str, Rule]:
    return {
        name: Rule(release=kind.release, most=most)
        for name, kind in sorted(operations().items())
        if (most := int(kind.permitted(study)))
    }


def study_folder(root: Path, digest: str) -> Path:
    """Where a site or a coordinator keeps what belongs to one proposal."""
    return root / "studies" / digest[:12]
