"""A site's folder, and all that a site and its steward do."""

import json
import urllib.request
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationError

from oncofed import extras
from oncofed.data.cohort import Cohort
from oncofed.errors import InputError, Refusal
from oncofed.federation.flare import certificates, outpost, settings
from oncofed.files import Place, write_bytes
from oncofed.site import masks
from oncofed.site.audit import AuditLog
from oncofed.site.deployment import Conversation, Deployment
from oncofed.site.documents import Document, sole_user
from oncofed.site.noise import Spending
from oncofed.site.proposal import Participant, Proposal
from oncofed.site.workspace import Workspace
from oncofed.study.differential_privacy import Budget
from oncofed.study.loading import read_toml, validate
from oncofed.study.privacy import Policy
from oncofed.study.schema import Study
from oncofed.study.section import Section
from oncofed.study.sources import Source
from oncofed.workflow.membership import Application, Kit
from oncofed.workflow.sites import as_site, load_source

_SITE_FILE = """\
# This file stays at the site. Paths are relative to it.
format = 1

# proxy = "http://proxy.hospital.example:3128"

[data]
{data}
# patient = "patient_id"
# scale = "log2"

# A site may raise these floors.
[policy]
min_patients = 10
min_count = 5

# With a budget the site joins only studies under differential privacy, up to this total.
# [budget]
# epsilon = 6
# delta = 1e-5
"""


class SiteFile(Section):
    format: Literal[1] = 1
    proxy: str | None = Field(None, pattern=r"^(http://[^/\s]+/?)?$")
    """An HTTPS proxy, as http://HOST:PORT. Without it, HTTPS_PROXY and NO_PROXY apply."""
    data: Source = Source()
    policy: Policy = Policy()
    budget: Budget | None = None


class Keys(Document):
    """`oncofed site init` writes one."""

    name: str
    tls_key: str
    mask_key: str


class Member:
    def __init__(self, folder: Place) -> None:
        self.folder = Path(folder)
        self._keys = Keys.read(self.folder / "keys.json")
        self.name = self._keys.name

    @classmethod
    def create(
        cls, folder: Place, name: str, matrix: Place | None = None, samples: Place | None = None
    ) -> Self:
        """Make the site's keys, its `site.toml`, and `application.json` for the coordinator."""
        folder = Path(folder)
        if (folder / "keys.json").exists() or (folder / "site.toml").exists():
            raise InputError(f"{folder} already holds a site. Choose another folder.")
        keys = Keys(name=name, tls_key=certificates.new_key(), mask_key=masks.new_key())
        try:
            application = _application(keys)
        except ValidationError:
            raise InputError("A site's name is one line of 1 to 100 characters.") from None
        data = [
            f"{key} = {json.dumps(str(Path(path).resolve()), ensure_ascii=False)}"
            if path
            else f'# {key} = "{key}.csv"'
            for key, path in {"matrix": matrix, "samples": samples}.items()
        ]
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_bytes(folder / "site.toml", _SITE_FILE.format(data="\n".join(data)).encode())
        application.write(folder / "application.json")
        keys.write(folder / "keys.json", private=True)
        return cls(folder)

    def join(self, kit: Place) -> str:
        """Install the coordinator's kit, and return the address that the site will dial."""
        checked = self._checked_kit(Path(kit))
        checked.write(self.folder / "kit.json")
        return checked.address

    def review(self, proposal: Place) -> Path:
        """Write the steward's dossier, and return its path. Nothing leaves the site."""
        from oncofed.workflow.dossier import write_dossier

        return write_dossier(self.deployment(), Proposal.read(Path(proposal)))

    def approve(self, proposal: Place, digest: str, *, few_sites: bool = False) -> None:
        """`digest` is the proposal's hash, as the dossier gives it to every steward."""
        proposed = Proposal.read(Path(proposal))
        if digest.strip().lower() != proposed.digest:
            raise Refusal(
                f"{proposal} does not have that hash, so it is not the proposal that you mean to "
                "approve. Give all 64 digits; if they differ, it was altered: review it again."
            )
        self.deployment().approve(proposed, few_sites)

    def withdraw(self, digest: str) -> None:
        """Answer nothing more of a study, even if it is running. Its hash may be shortened."""
        deployment = self.deployment()
        approved = [key for key, one in deployment.log.studies.items() if one.data]
        matching = [key for key in approved if digest and key.startswith(digest.lower())]
        if len(matching) != 1:
            known = ", ".join(key[:12] for key in approved) or "none"
            raise InputError(
                f"'{digest}' is not the hash of one approved study. Those are: {known}."
            )
        deployment.withdraw(matching[0])

    def audit(self) -> AuditLog:
        """The audit log, verified."""
        return AuditLog(self.folder / "audit.jsonl")

    def spent(self) -> Spending | None:
        """The privacy budget that the approved studies spend together, if there is any."""
        return self.deployment().spent()

    def start(self) -> None:
        """Connect to the coordinator and answer approved studies, until interrupted."""
        extras.require("nvflare", "flare")
        kit, workspace = self._checked_kit(self.folder / "kit.json"), self.folder / "flare"
        identity = _application(self._keys).participant.identity
        first = self.deployment()
        with sole_user(self.folder, "This site is running already."):
            credentials = self._keys.tls_key, kit.certificate, kit.authority
            settings.write_client(workspace, kit.address, *credentials)
            outpost.serve(
                workspace,
                kit.address,
                identity,
                self.proxy(kit.address),
                # Afresh for each job, so that a tightened policy needs no restart.
                lambda: Conversation(self.deployment()),
                lambda: first.refuse("", "The server sent a job with code or settings."),
            )

    def load(self, study: Study) -> Cohort:
        source = self._settings().data
        if source.site or source.simulate_sites:
            raise InputError(
                f"{self.folder / 'site.toml'}: `site` and `simulate_sites` deal a table into "
                "sites, which only a rehearsal does. Remove them."
            )
        if not source.model_fields_set:
            raise InputError(f"{self.folder / 'site.toml'} names no files. Fill in its [data].")
        return as_site(self.name, load_source(source, study), study)

    def finish(self, workspace: Workspace, folder: Path) -> None:
        from oncofed.workflow.own_results import write_own_results

        write_own_results(workspace, folder)

    def proxy(self, address: str) -> str | None:
        if (chosen := self._settings().proxy) is not None:
            return chosen or None
        proxy = urllib.request.getproxies().get("https")
        if not proxy or urllib.request.proxy_bypass(address):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"

    def _settings(self) -> SiteFile:
        path = self.folder / "site.toml"
        return validate(SiteFile, read_toml(path), str(path), self.folder)

    def deployment(self) -> Deployment:
        own, key = self._settings(), self._keys.mask_key
        return Deployment(
            self.name, self.folder, key, own.policy, own.budget, self.load, self.finish
        )

    def _checked_kit(self, path: Path) -> Kit:
        kit = Kit.read(path)
        if not certificates.certifies(kit.authority, kit.certificate, self._keys.tls_key):
            raise Refusal(
                f"{path} holds the wrong certificate: it is damaged, or another site's. Send "
                f"{self.folder / 'application.json'} to the coordinator for this site's kit."
            )
        if (expiry := certificates.expiry(kit.certificate)) < datetime.now(UTC):
            raise Refusal(
                f"The site's certificate expired on {expiry:%F}. Ask the coordinator to admit "
                "the site again, and join with the new kit."
            )
        return kit


def _application(keys: Keys) -> Application:
    participant = Participant(name=keys.name, mask_key=masks.public_half(keys.mask_key))
    return Application(participant=participant, tls_key=certificates.public_half(keys.tls_key))
