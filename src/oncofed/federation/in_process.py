"""The rehearsal's federation: every site in this process."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from oncofed.data.cohort import Cohort
from oncofed.errors import OncofedError
from oncofed.federation.interface import Federation
from oncofed.federation.journal import Journal
from oncofed.site.answer import Answer
from oncofed.site.gate import Gate
from oncofed.site.memory import Memory
from oncofed.site.request import Request
from oncofed.site.site import Site
from oncofed.study.schema import Study


class InProcess(Federation):
    """Masks are skipped: they cancel exactly, and here they would hide nothing."""

    def __init__(
        self,
        cohorts: Mapping[str, Cohort],
        study: Study,
        folder: Path | None = None,
        gate: type[Gate] = Gate,
    ) -> None:
        """With a `folder` the study can resume."""
        # A round can take less time than its checkpoint. It may be done twice unless the sites
        # remember it or add fresh noise.
        repeatable = not study.privacy and not any(one.local for one in study.candidates())
        super().__init__(list(cohorts), Journal(folder, 2 * repeatable) if folder else None)
        self._sites = {}
        for number, (name, cohort) in enumerate(cohorts.items()):
            memory = Memory(folder / f"site-{number}" if folder else None)
            with _naming(name):
                self._sites[name] = Site(
                    name, cohort, study, gate(study, sites=len(cohorts)), memory
                )

    def exchange(self, number: int, request: Request) -> Iterator[tuple[str, Answer]]:
        for name, site in self._sites.items():
            with _naming(name):
                answer = site.answer(number, request)
            yield name, answer


@contextmanager
def _naming(site: str) -> Iterator[None]:
    try:
        yield
    except OncofedError as error:
        raise type(error)(f"Site '{site}': {error}") from None
