"""The dossier from which a data steward decides on a study."""

import json
from dataclasses import dataclass
from pathlib import Path

from oncofed.report.site.pages import write_page
from oncofed.site.proposal import Proposal
from oncofed.site.request import Release
from oncofed.study.privacy import Policy


@dataclass(frozen=True)
class MessageKind:
    name: str
    release: Release
    description: str
    most: int
    size: int | None
    """Bytes in the largest answer of the dry run; None if it sent none."""
    content: dict[str, tuple[int, ...]]
    """That answer's parts, with their shapes."""


@dataclass(frozen=True)
class Dossier:
    site: str
    proposal: Proposal
    patients: int
    policy: Policy
    messages: list[MessageKind]
    names: dict[str, list[str]]
    """The names that would be disclosed, by kind."""
    earlier: dict[str, list[str]]
    """Studies that the site has answered, each with the sites in only one of it and this."""


def write_dossier_page(path: Path, dossier: Dossier) -> None:
    proposal = dossier.proposal
    write_page(
        path,
        "dossier.html",
        **vars(dossier),
        study=proposal.study,
        settings=json.dumps(proposal.settings, indent=2, ensure_ascii=False),
        alone=None if proposal.alone is None else proposal.alone.get(dossier.site, {}),
        by_release={
            release.name: [one for one in dossier.messages if one.release == release]
            for release in Release
        },
        traffic=sum(one.most * (one.size or 0) for one in dossier.messages),
    )
