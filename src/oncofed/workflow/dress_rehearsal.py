"""`--engine flare`: a whole consortium on this machine, with keys, approvals and real processes.

Run as a module, this is one site. Its cohort is in a nameless file that it inherits.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from oncofed import extras
from oncofed.data.cohort import Cohort
from oncofed.data.names import distinct
from oncofed.errors import InputError, OncofedError
from oncofed.federation.flare import launcher
from oncofed.models.model import Model
from oncofed.site.workspace import Workspace
from oncofed.study.schema import Study
from oncofed.training.results import Results
from oncofed.workflow.coordinator import Coordinator
from oncofed.workflow.member import Member


class StandIn(Member):
    """A site whose data are in memory. The rehearsal itself compares it with training alone."""

    def __init__(self, folder: Path, cohort: Cohort) -> None:
        super().__init__(folder)
        self._cohort = cohort

    def load(self, study: Study) -> Cohort:
        return self._cohort

    def finish(self, workspace: Workspace, folder: Path) -> None:
        pass

    def proxy(self, address: str) -> None:
        pass


def conduct_over_flare(
    study: Study, cohorts: Mapping[str, Cohort], folder: Path | None = None
) -> tuple[Model, Results]:
    """With a `folder`, the study can resume."""
    extras.require("nvflare", "flare")
    if len(cohorts) < 2:
        raise InputError("--engine flare needs at least two sites. Set data.site, or add a site.")
    if len(distinct(cohorts)) < len(cohorts):
        raise InputError("Two sites' names differ only in case or spacing. Rename one.")
    with ExitStack() as stack:
        folder = folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        coordinator = found_consortium(study, cohorts, folder)
        processes = {
            f"site '{name}'": stack.enter_context(
                site_process(folder / f"site-{at}", cohort, len(cohorts))
            )
            for at, (name, cohort) in enumerate(cohorts.items())
        }
        processes["the server"] = stack.enter_context(coordinator.server())

        def watch(_: str) -> None:
            """No one is there to start a rehearsal's process again, so it cannot be waited for."""
            for name, process in processes.items():
                if process.poll() is not None:
                    raise OncofedError(f"The process of {name} has ended. Run again to resume.")

        done = coordinator.submit(study, watch=watch)
    return done.model, done.results


def found_consortium(study: Study, cohorts: Mapping[str, Cohort], folder: Path) -> Coordinator:
    """Do what people would, skipping what an interrupted run has done: the coordinator is in
    `folder`/coordinator and the sites in `folder`/site-0 and so on, each with its approval."""
    address = f"{launcher.LOOPBACK}:{launcher.free_ports(1)[0]}"
    home, proposal = folder / "coordinator", folder / "proposal.json"
    if not (home / "consortium.json").exists():
        Coordinator.create(home, address)
    coordinator = Coordinator(home)
    coordinator.move(address)
    sites = []
    for at, (name, cohort) in enumerate(cohorts.items()):
        own = folder / f"site-{at}"
        if not (own / "keys.json").exists():
            Member.create(own, name)
        coordinator.admit(own / "application.json", own / "kit.json", overwrite=True)
        sites.append(StandIn(own, cohort))
    if not proposal.exists():
        coordinator.propose(study, proposal)
    for site in sites:
        try:
            site.approve(proposal, coordinator.proposals()[-1].digest, few_sites=True)
        except OncofedError as error:
            raise type(error)(f"Site '{site.name}': {error}") from None
    return coordinator


@contextmanager
def site_process(folder: Path, cohort: Cohort, sites: int) -> Iterator[subprocess.Popen[bytes]]:
    threads = str(max(1, (os.process_cpu_count() or 1) // sites))
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        tempfile.TemporaryFile() as data,
    ):
        pickle.dump(cohort, data)
        data.seek(0)
        with subprocess.Popen(
            [sys.executable, "-m", __name__, str(folder), str(data.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[data.fileno()],
            env={"OMP_NUM_THREADS": threads, **os.environ, "TMPDIR": scratch},
            process_group=0,
        ) as process:
            yield process


if __name__ == "__main__":
    launcher.end_with_owner()
    with os.fdopen(int(sys.argv[2]), "rb") as inherited:
        dealt = pickle.load(inherited)
    StandIn(Path(sys.argv[1]), dealt).start()
