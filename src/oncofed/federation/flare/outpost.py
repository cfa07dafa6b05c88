"""A site's end of the transport: it dials out, keeps FLARE's client alive, and serves messages."""

import base64
import http.client
import logging
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from select import select
from urllib.parse import unquote, urlsplit

from oncofed.allocator import reuse_memory
from oncofed.errors import Refusal
from oncofed.federation.flare import launcher, settings
from oncofed.federation.flare.local import Pipe, listen

type Handler = Callable[[bytes], bytes]

logger = logging.getLogger(__name__)


def serve(
    workspace: Path,
    address: str,
    identity: str,
    proxy: str | None,
    new_handler: Callable[[], Handler],
    on_foreign_job: Callable[[], object],
) -> None:
    """Runs until interrupted. Each FLARE job gets a handler, and messages are served in turn."""
    arguments = settings.arguments("client", f"uid={identity}", "heart_beat_interval=2")
    handlers: dict[Pipe, Handler] = {}

    def serve_one(job: Pipe) -> None:
        try:
            message = job.receive()
            if message == settings.FOREIGN_JOB:
                on_foreign_job()
            else:
                job.send(handlers[job](message))
        except OSError:
            job.close()
            del handlers[job]

    reuse_memory()
    with listen() as door:
        environment = {launcher.SITE_SOCKET: door.getsockname()}
        environment |= {"grpc_proxy": proxy} if proxy else {}
        while True:
            _wait_for_coordinator(workspace, address, proxy)
            with launcher.launch(launcher.CLIENT, arguments, workspace, **environment) as client:
                while client.poll() is None:
                    watched: list[socket.socket | Pipe] = [door, *handlers]
                    for ready in select(watched, [], [], 1)[0]:
                        if isinstance(ready, Pipe):
                            serve_one(ready)
                        else:
                            handlers[Pipe(door.accept()[0])] = new_handler()
            logger.info("FLARE's client stopped (see %s); starting it again.", workspace)
            time.sleep(1)


def _wait_for_coordinator(workspace: Path, address: str, proxy: str | None) -> None:
    said, pause = "", 0.2
    while problem := probe(workspace, address, proxy):
        if problem != said:
            logger.info("Waiting for the coordinator at %s: %s.", address, said := problem)
        time.sleep(pause := min(2 * pause, 5))
    logger.info("Connected to the coordinator at %s.", address)


def probe(workspace: Path, address: str, proxy: str | None) -> str | None:
    """Why the coordinator cannot be reached, if it cannot. gRPC would only retry, in silence."""
    startup = workspace / "startup"
    context = ssl.create_default_context(cafile=startup / "rootCA.pem")
    context.load_cert_chain(startup / "client.crt", startup / "client.key")
    context.set_alpn_protocols(["h2"])
    via = urlsplit(proxy or f"//{address}")
    connection = http.client.HTTPSConnection(
        via.hostname or "", via.port or 80, timeout=10, context=context
    )
    if proxy:
        login = base64.b64encode(unquote(f"{via.username}:{via.password}").encode()).decode()
        headers = {"Proxy-Authorization": f"Basic {login}"} if via.username else {}
        connection.set_tunnel(address, headers=headers)
    with closing(connection):
        try:
            connection.connect()
            # Under TLS 1.3 the server judges our certificate after the handshake.
            with suppress(ConnectionResetError, ssl.SSLError):
                if connection.sock.recv(1):
                    return None
        except ssl.SSLCertVerificationError as error:
            raise Refusal(
                f"The server at {address} has the wrong certificate ({error.verify_message}). "
                "Either the kit is another consortium's, or a proxy opens TLS on the way."
            ) from None
        except (OSError, http.client.HTTPException) as error:
            return str(error)
    return "the server hung up, as it does on a certificate that it did not issue"
