"""The dossier from which a data steward decides on a study. It is written at the site."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from rich.filesize import decimal

from oncofed.report.page import (
    Block,
    Cards,
    Code,
    Folded,
    Heading,
    Page,
    Paragraph,
    Section,
    Table,
    Verdict,
)
from oncofed.report.wording import capital, listed
from oncofed.site.noise import Spending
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
    """Bytes in the largest answer of the dry run; None if it gave none."""
    content: dict[str, tuple[int, ...]]
    """That answer's parts, with their shapes."""


@dataclass(frozen=True)
class Dossier:
    site: str
    proposal: Proposal
    patients: int
    knows_patients: bool
    """Whether the site's sheet says which samples are one patient's."""
    policy: Policy
    messages: list[MessageKind]
    names: dict[str, list[str]]
    """The names that would be disclosed, by kind."""
    earlier: dict[str, list[str]]
    """Studies that the site has answered, each with the sites in only one of it and this."""
    spending: Spending | None
    """With this study, if it is under differential privacy."""
    without_noise: list[str]
    """Studies that the site has answered without differential privacy."""

    def write(self, path: Path) -> None:
        proposal = self.proposal
        settings = json.dumps(proposal.settings, indent=2, ensure_ascii=False)
        sections = {
            "The decision": self._decision(),
            "Participants": self._participants(),
            "What could leave the site": self._releases(),
            "Sums with one contributor": self._one_contributor(),
            "What is not protected": self._limits(),
            "Settings": [Folded("Every setting of the study", [Code(settings)])],
        }
        Page(
            proposal.study.title or f"A study of {proposal.study.task}",
            [Section(title, list(blocks)) for title, blocks in sections.items()],
            f"For the data steward of {self.site}. Proposed on {proposal.created:%Y-%m-%d}.",
            "Dossier",
        ).write(path)

    def _decision(self) -> Iterator[Block]:
        proposal, study = self.proposal, self.proposal.study
        unit = "Patients" if study.hold_out == "samples" else capital(study.hold_out)
        yield Cards(
            {
                f"{unit} of this site": self.patients,
                "Sites": len(proposal.participants),
                "Requests, at most": sum(one.most for one in self.messages),
            }
        )
        columns = f" It uses the columns {listed(study.columns(), 99)}." if study.columns() else ""
        yield Paragraph(f"The task is {study.task}, by the recipe '{study.recipe}'.{columns}")
        if study.hold_out == "samples" and not self.knows_patients:
            yield Verdict(
                "caution",
                "Every sample counts as a patient of its own.",
                "If any patient has several, name their column as `patient` in site.toml before "
                "you approve. The test split, the floors and any privacy guarantee depend on it.",
            )
        if few := len(proposal.trainers) < 3:
            yield Verdict(
                "alarm",
                "Fewer than three sites train, so approval needs your explicit consent.",
                "Each of the two can subtract its own part from any sum that it learns, and is "
                "left with the other's."
                if len(proposal.trainers) == 2
                else "Every sum over training samples is one site's answer, in effect unmasked.",
            )
        if study.privacy:
            yield Paragraph(f"With this study the site would have spent {self.spending}.")
        if study.privacy and self.without_noise:
            yield Verdict(
                "caution",
                "This site has answered studies without noise, which no budget covers.",
                f"They are {listed([digest[:12] for digest in self.without_noise])}.",
            )
        for digest, differing in self.earlier.items():
            if differing:
                yield Verdict(
                    "caution",
                    f"This site has answered study {digest[:12]}, with other participants.",
                    "Where both studies ask the same of the same data, the coordinator can "
                    f"subtract one sum from the other and learn the part of {listed(differing)}. "
                    "Approve only if they accept that.",
                )
        yield Paragraph(
            "Compare this hash with every other steward's, by a route that the coordinator does "
            "not control. It covers the settings, the rules below and each site's public key: if "
            "all see the same hash, no key has been substituted."
        )
        yield Code(proposal.digest)
        yield Paragraph("To approve:")
        consent = " --few-sites" if few else ""
        yield Code(f"oncofed site approve FOLDER PROPOSAL.json {proposal.digest}{consent}")

    def _participants(self) -> Iterator[Block]:
        rows = [
            (one.name, "trains" if one.name in self.proposal.trainers else "tests", one.mask_key)
            for one in self.proposal.participants
        ]
        frame = pd.DataFrame(rows, columns=["Site", "Role", "Public key"])
        caption = f"The key listed for {self.site} was checked against the site's own."
        yield Table("participants", caption, frame, len(frame))
        yield Paragraph(
            "You approve exactly these participants. The same sums with one site fewer would "
            "expose that site, by subtraction, so any change needs new approval from every "
            "steward. For the same reason the approval is for this site's data as they are now."
        )

    def _releases(self) -> Iterator[Block]:
        yield Paragraph(
            "These tables are the rules that the site enforces: it refuses any other kind of "
            "request, and any beyond the number shown. It runs no code that it is sent, and sends "
            "no sample identifier, path, log or traceback. It takes part with at least "
            f"{self.policy.min_patients} patients, and withholds any unmasked count or statistic "
            f"with fewer than {self.policy.min_count} behind it."
        )
        traffic = decimal(sum(one.most * (one.size or 0) for one in self.messages))
        yield Paragraph(
            "Sizes and shapes come from a dry run on this site's data alone, which sent nothing. "
            f"At those sizes all requests come to {traffic}. Expect more if the consortium has "
            "more features, classes or drugs than this site: the limit that is enforced is 1 GiB "
            "an answer. The audit log records the true size of each."
        )
        yield Heading("Disclosures")
        yield self._table(Release.DISCLOSURE, "The coordinator sees this site's own answer.")
        yield from _listing(self.names, "that would be disclosed")
        yield Heading("Masked sums")
        yield self._table(Release.SUM, "The coordinator learns only the total over all sites.")
        yield Heading("Requests that release nothing")
        yield self._table(Release.STAYS, "The site only confirms that it has done these.")

    def _table(self, release: Release, caption: str) -> Table:
        rows = [
            (
                one.name,
                one.description,
                one.most,
                decimal(one.size) if one.size else "not measured",
                ", ".join(_part(name, shape) for name, shape in one.content.items()),
            )
            for one in self.messages
            if one.release == release
        ]
        frame = pd.DataFrame(rows, columns=["Request", "What it is", "At most", "Size", "Parts"])
        return Table(release, caption, frame.iloc[:, :3] if release == Release.STAYS else frame)

    def _one_contributor(self) -> Iterator[Block]:
        study = self.proposal.study
        if study.privacy:
            yield Paragraph("Every site adds noise to every sum, so none has one contributor.")
            return
        yield Paragraph(
            "Masks cannot hide a total to which only one site adds. For a platform, feature, "
            "class or drug that no other site has, its part of every masked sum above is a "
            f"disclosure. A feature or class with fewer than {study.policy.min_count} patients in "
            "all is counted, then dropped before its values are summed."
        )
        if self.proposal.alone is not None:
            alone = list(_listing(self.proposal.alone.get(self.site, {}), "only at this site"))
            yield Paragraph(
                "By the inventories that the sites gave the coordinator, this applies to "
                + ("the following." if alone else "nothing of this site's.")
            )
            yield from alone
        elif self.names:
            yield Verdict(
                "caution",
                "This may apply to any of the names that would be disclosed.",
                "The proposal does not say what the other sites hold. For the exact list, every "
                "site sends the coordinator the file inventory.json beside this page, which holds "
                "only those names, and the coordinator proposes again with --inventory.",
            )
        if columns := [*study.covariates, *study.evaluation.subgroups]:
            yield Paragraph(
                f"The same goes for any category of {listed(columns)} that is only here."
            )

    def _limits(self) -> Iterator[Block]:
        privacy = self.proposal.study.privacy
        yield Paragraph(
            "Masks assume a coordinator that is curious but follows the protocol, and that the "
            "other sites do not all collude with it. "
            + (
                "Every release carries noise, for patient-level differential privacy at epsilon "
                f"{privacy.epsilon:g} and delta {privacy.delta:g}."
                if privacy
                else "This study adds no noise, so summed gradients and the final model can still "
                "leak something of single patients."
            )
        )
        yield Paragraph(
            "The coordinator and every site receive the final model. You can withdraw at any "
            "time, but what has left cannot be recalled."
        )


def _part(name: str, shape: tuple[int, ...]) -> str:
    return f"{name} ({' x '.join(map(str, shape))})" if shape else name


def _listing(names: Mapping[str, list[str]], what: str) -> Iterator[Block]:
    for kind, some in names.items():
        title, text = f"{capital(kind)} {what}", "; ".join(some)
        if len(some) > 50:
            yield Folded(f"{title}: {len(some):,}", [Paragraph(text, small=True)])
        elif some:
            yield Paragraph(f"{title}: {text}.")
