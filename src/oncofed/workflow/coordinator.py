"""The coordinator's folder, and all that a coordinator does."""

import logging
import re
import socket
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen
from typing import Any, Self

from oncofed import extras
from oncofed.data.names import label_key
from oncofed.errors import InputError, Interrupted, OncofedError
from oncofed.federation.flare import certificates, link, settings
from oncofed.federation.flare.federation import Deployed, persevere
from oncofed.federation.journal import Journal
from oncofed.files import Place, refuse_existing, write_bytes
from oncofed.site.documents import Document, sole_user
from oncofed.site.proposal import Alone, Participant, Proposal, study_folder
from oncofed.study.loading import StudyLike, load_study
from oncofed.study.schema import Study
from oncofed.training.conduct import conduct
from oncofed.workflow.membership import Application, Inventory, Kit
from oncofed.workflow.output import check_destination, write_output
from oncofed.workflow.running import Run

logger = logging.getLogger(__name__)


class Consortium(Document):
    """`oncofed coordinator init` writes one."""

    address: str
    authority: str
    authority_key: str
    server_key: str
    members: dict[str, Participant] = {}


@dataclass(frozen=True)
class Status:
    running: bool
    connected: dict[str, bool]
    studies: dict[str, str]
    """By the hash of each proposal, the last thing that happened."""


class Coordinator:
    def __init__(self, folder: Place) -> None:
        self.folder = Path(folder)
        self._file, self._workspace = self.folder / "consortium.json", self.folder / "flare"
        self.consortium = Consortium.read(self._file)

    @classmethod
    def create(cls, folder: Place, address: str) -> Self:
        """`address` is HOST:PORT as sites will dial it."""
        if (Path(folder) / "consortium.json").exists():
            raise InputError(f"{folder} already holds a consortium. Choose another folder.")
        key = certificates.new_key()
        Consortium(
            address=_checked(address),
            authority=certificates.authority_certificate(key),
            authority_key=key,
            server_key=certificates.new_key(),
        ).write(Path(folder) / "consortium.json", private=True)
        return cls(folder)

    def move(self, address: str) -> None:
        """Change the address. Every site then needs a new kit."""
        self._change(address=_checked(address))

    def admit(self, application: Place, out: Place, *, overwrite: bool = False) -> str:
        """Write a site's kit, and return the site's name. Admitting again renews a certificate;
        new keys under a member's name need `overwrite`."""
        refuse_existing(Path(out), overwrite)
        applied, consortium = Application.read(Path(application)), self.consortium
        site = applied.participant
        known = consortium.members.get(label_key(site.name), site)
        if known != site and not overwrite:
            raise InputError(
                f"'{known.name}' is a member already, with other keys. If that site has made new "
                "keys, pass --overwrite."
            )
        try:
            certificate = certificates.site_certificate(
                consortium.authority_key, applied.tls_key, site.identity
            )
        except ValueError:
            raise InputError(f"{application} holds no usable key. Ask for it again.") from None
        self._change(members=consortium.members | {label_key(site.name): site})
        kit = Kit(
            address=consortium.address, authority=consortium.authority, certificate=certificate
        )
        kit.write(Path(out))
        return site.name

    def propose(
        self,
        study: StudyLike,
        out: Place,
        *,
        without: Iterable[str] = (),
        inventories: Iterable[Place] = (),
        overrides: Mapping[str, Any] | None = None,
        overwrite: bool = False,
    ) -> Proposal:
        """Write the proposal that every steward must approve. All members take part in it,
        but for those named in `without`."""
        refuse_existing(Path(out), overwrite)
        study, members = load_study(study, overrides), self.consortium.members
        left_out = list(map(label_key, without := list(without)))
        for name in *without, *study.evaluation.test_only:
            if label_key(name) not in members:
                names = ", ".join(one.name for one in members.values()) or "none yet"
                raise InputError(f"There is no site '{name}'. The members are: {names}.")
        sites = [one for key, one in members.items() if key not in left_out]
        if len(sites) < 2:
            raise InputError("A study needs at least two sites. Admit more, or leave out fewer.")
        alone = _held_alone([Inventory.read(Path(path)) for path in inventories], sites, study)
        proposal = Proposal.of(study, sites, alone)
        proposal.write(study_folder(self.folder, proposal.digest) / "proposal.json")
        proposal.write(Path(out))
        return proposal

    @contextmanager
    def server(self) -> Iterator[Popen[bytes]]:
        """Run the server during the block."""
        extras.require("nvflare", "flare")
        consortium = self.consortium
        host, port = consortium.address.split(":")
        public = certificates.public_half(consortium.server_key)
        certificate = certificates.server_certificate(consortium.authority_key, public, host)
        with sole_user(self.folder, "The server is running already."):
            _check_port(int(port))
            credentials = consortium.server_key, certificate, consortium.authority
            settings.write_server(self._workspace, consortium.address, *credentials)
            with link.run_server(self._workspace) as process:
                yield process

    def submit(
        self,
        study: StudyLike,
        out: Place | None = None,
        *,
        overrides: Mapping[str, Any] | None = None,
        overwrite: bool = False,
        watch: Callable[[str], None] = lambda _: None,
    ) -> Run:
        """Conduct the latest proposal of `study`, from wherever it has got to, waiting for any
        site that is missing. `watch` hears of each step and wait, and may raise to give up."""
        study = load_study(study, overrides)
        if out is not None:
            check_destination(Path(out), overwrite)
        matching = [one for one in self.proposals() if one.settings == study.shared()]
        if not matching:
            raise InputError(
                "The study has not been proposed as it now stands. Run `oncofed coordinator "
                "propose`, and have every steward approve the result."
            )
        proposal = matching[-1]
        # The coordinator's own study also knows its files, such as gene sets.
        assert proposal.study.digest() == study.digest()
        folder = study_folder(self.folder, proposal.digest)
        journal = Journal(folder / "journal")

        def report(text: str) -> None:
            write_bytes(folder / "status.txt", f"{time.strftime('%F %T')}  {text}".encode())
            watch(text)

        def to_the_end(federation: Deployed) -> Run:
            done = Run(*conduct(federation, study))
            federation.finish()
            return done

        with sole_user(folder, "This study is being conducted already."):
            logger.info("Study %s, with %s.", proposal.digest[:12], ", ".join(proposal.names))
            try:
                done = persevere(self._workspace, proposal, journal, to_the_end, report)
            except OncofedError as error:
                write_bytes(folder / "status.txt", f"Stopped. {error}".encode())
                raise
            if out is not None:
                write_output(Path(out), done.model, done.results)
            report("Finished.")
        return done

    def proposals(self) -> list[Proposal]:
        """Oldest first."""
        found = map(Proposal.read, self.folder.glob("studies/*/proposal.json"))
        return sorted(found, key=lambda proposal: proposal.created)

    def status(self) -> Status:
        connections = None
        with suppress(Interrupted), closing(link.Server(self._workspace)) as server:
            connections = server.call("connections")
        digests = [proposal.digest for proposal in self.proposals()]
        studies = {digest: _progress(study_folder(self.folder, digest)) for digest in digests}
        members = self.consortium.members.values()
        connected = {one.name: one.identity in (connections or {}) for one in members}
        return Status(connections is not None, connected, studies)

    def _change(self, **changes: Any) -> None:
        self.consortium = self.consortium.replace(**changes)
        self.consortium.write(self._file, private=True)


def _progress(folder: Path) -> str:
    if not (folder / "status.txt").exists():
        return "Proposed."
    with suppress(InputError), sole_user(folder, ""):
        last = (folder / "status.txt").read_text("utf-8")
        ended = last.startswith("Stopped.") or last.endswith("Finished.")
        return last if ended else f"{last} Interrupted: submit again to go on."
    return (folder / "status.txt").read_text("utf-8")


def _checked(address: str) -> str:
    match = re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.-]*:([1-9][0-9]{0,4})", address)
    if not match or int(match[1]) >= 2**16:
        raise InputError(f"'{address}' is no address. Write HOST:PORT, as in hub.example:8443.")
    return address


def _check_port(port: int) -> None:
    """FLARE's gRPC server keeps quiet when it cannot listen."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise InputError(f"The server cannot listen on port {port}: {error.strerror}.") from None


def _held_alone(
    inventories: list[Inventory], sites: list[Participant], study: Study
) -> Alone | None:
    if not inventories:
        return None
    held = {one.site: one.names for one in inventories if one.study == study.digest()}
    if lacking := [site.name for site in sites if site.name not in held]:
        raise InputError(
            f"There is no inventory of this study from {', '.join(lacking)}. "
            "Give one for every participant, or none."
        )
    held = {site.name: held[site.name] for site in sites}
    holders = Counter(
        (kind, key)
        for own in held.values()
        for kind, names in own.items()
        for key in set(map(label_key, names))
    )
    return {
        site: {
            kind: [name for name in names if holders[kind, label_key(name)] == 1]
            for kind, names in own.items()
        }
        for site, own in held.items()
    }
