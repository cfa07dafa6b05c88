"""The coordinator's end of the transport: its server, and one job that reaches every site."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from select import select
from subprocess import Popen
from typing import Any

from oncofed.allocator import reuse_memory
from oncofed.errors import Interrupted, OncofedError, Refusal
from oncofed.federation.flare import launcher, settings
from oncofed.federation.flare.local import Pipe, listen
from oncofed.site.answer import LARGEST

_START_SECONDS = 120


class Missing(Interrupted):
    def __init__(self, sites: list[str]) -> None:
        super().__init__(f"Waiting for {', '.join(sites)}.")
        self.sites = sites


@contextmanager
def run_server(workspace: Path) -> Iterator[Popen[bytes]]:
    with launcher.launch(launcher.SERVER, settings.arguments("server"), workspace) as process:
        while not (workspace / settings.SERVER_SOCKET).exists():
            if process.poll() is not None:
                raise OncofedError(f"The server did not start. See {workspace / 'flare.log'}.")
            time.sleep(0.05)
        yield process


class Server:
    """Calls to the `Dispatcher` inside a running server."""

    def __init__(self, workspace: Path) -> None:
        with _as_interruption():
            self._connection = Pipe.to((workspace / settings.SERVER_SOCKET).read_text())

    def call(self, name: str, *arguments: Any) -> Any:
        with _as_interruption():
            return json.loads(self._connection.ask(json.dumps([name, *arguments]).encode()))

    def close(self) -> None:
        self._connection.close()


class Link:
    """One FLARE job. After any fault it is useless, and another is opened.

    Bytes are lost only with a connection, so faults are found by watching connections, and a
    slow site is never mistaken for a dead one.
    """

    _controller: Pipe

    def __init__(self, server: Server, names: Mapping[str, str]) -> None:
        self._server, self._names = server, names
        self._connections: dict[str, list[str]] = {}
        self._job = ""
        self._deadline: float | None = time.monotonic() + _START_SECONDS
        self.awaited = set(names.values())

    @classmethod
    @contextmanager
    def open(cls, workspace: Path, names: Mapping[str, str]) -> Iterator[Link]:
        """`names` maps each site's identity in FLARE to its name. All must be connected."""
        reuse_memory()
        with ExitStack() as stack:
            link = cls(stack.enter_context(closing(Server(workspace))), names)
            link._check()
            with listen() as door:
                apps = {
                    "server": settings.server_app(door.getsockname()),
                    "site": settings.SITE_APP,
                }
                link._job = link._server.call("submit", list(names), apps)
                link._wait_for(door)
                link._controller = stack.enter_context(closing(Pipe(door.accept()[0])))
            list(link._replies())
            link._deadline = None
            link._check()
            yield link

    def broadcast(self, message: bytes) -> Iterator[tuple[str, bytes]]:
        """Each site's name and reply, as they arrive."""
        if len(message) > LARGEST:
            raise Refusal("A request is over 1 GiB. Choose fewer features or a smaller model.")
        with _as_interruption():
            self._controller.send(message)
        return self._replies()

    def _replies(self) -> Iterator[tuple[str, bytes]]:
        self.awaited = set(self._names.values())
        while self.awaited:
            self._wait_for(self._controller)
            with _as_interruption():
                name = self._names[self._controller.receive().decode()]
                reply = self._controller.receive()
            if not reply:
                raise Missing([name])
            self.awaited.remove(name)
            yield name, reply

    def _wait_for(self, readable: Any) -> None:
        while not select([readable], [], [], 0.5)[0]:
            self._check()
            if self._deadline is None:
                continue
            if outcome := self._server.call("outcome", self._job):
                raise Interrupted(f"The job did not start ({outcome}).")
            if time.monotonic() > self._deadline:
                raise Missing(sorted(self.awaited))

    def _check(self) -> None:
        """Raise if a site is absent, or a connection that we saw has since been replaced."""
        current = self._server.call("connections")
        missing = set()
        for identity, name in self._names.items():
            for cell in (identity, f"{identity}.{self._job}"):
                if cell in current:
                    self._connections.setdefault(cell, current[cell])
                elif cell != identity and cell not in self._connections:
                    continue
                if cell not in current or current[cell] != self._connections[cell]:
                    missing.add(name)
        if missing:
            raise Missing(sorted(missing))


@contextmanager
def _as_interruption() -> Iterator[None]:
    try:
        yield
    except OSError:
        raise Interrupted("Waiting for the server (`oncofed coordinator start`).") from None
