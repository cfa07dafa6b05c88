"""What runs inside the coordinator's FLARE processes: our controller, and what submits its job."""

import io
import json
import threading
import time
import zipfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from typing import Any

from nvflare.apis.event_type import EventType
from nvflare.apis.fl_component import FLComponent
from nvflare.apis.impl import controller
from nvflare.fuel.f3.cellnet.defs import MessageHeaderKey, ReturnCode
from nvflare.fuel.f3.message import Message

from oncofed.federation.flare import settings
from oncofed.federation.flare.certificates import COORDINATOR

# A site may compute for as long as it needs. The coordinator watches its connection instead.
_NO_LIMIT = 365 * 86400.0


class Dispatcher(FLComponent):  # type: ignore[misc]
    """Takes the place of FLARE's administrator, on a socket that only this account can open."""

    def handle_event(self, event_type: str, fl_ctx: Any) -> None:
        if event_type == EventType.SYSTEM_START:
            self._engine = fl_ctx.get_engine()
            threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with Listener(family="AF_UNIX") as listener:
            Path(settings.SERVER_SOCKET).write_text(str(listener.address))
            while True:
                threading.Thread(target=self._serve, args=[listener.accept()], daemon=True).start()

    def _serve(self, coordinator: Connection) -> None:
        calls: dict[str, Callable[..., Any]] = {
            "connections": self._connections,
            "submit": self._submit,
            "outcome": self._outcome,
        }
        with coordinator, suppress(EOFError, OSError):
            while True:
                name, *arguments = json.loads(coordinator.recv_bytes())
                coordinator.send_bytes(json.dumps(calls[name](*arguments)).encode())

    def _connections(self) -> dict[str, list[str]]:
        """The open connections of each registered site and of its jobs. Names are never reused."""
        registered = {client.name for client in self._engine.get_clients()}
        endpoints = self._engine.get_cell().core_cell.communicator.conn_manager.sfm_endpoints
        return {
            cell: [one.conn.name for one in endpoint.connections]
            for cell, endpoint in list(endpoints.items())
            if cell.split(".")[0] in registered and endpoint.connections
        }

    def _submit(self, sites: list[str], apps: dict[str, dict[str, str]]) -> str:
        meta = {
            "name": settings.PROJECT,
            "job_folder_name": settings.PROJECT,
            "submitter_name": COORDINATOR,
            "submitter_org": settings.PROJECT,
            "submitter_role": COORDINATOR,
            "deploy_map": {"server": ["server"], "site": sites},
            "min_clients": len(sites),
            "mandatory_clients": sites,
        }
        job = io.BytesIO()
        with zipfile.ZipFile(job, "w") as archive:
            for app, files in apps.items():
                for name, text in files.items():
                    archive.writestr(f"{settings.PROJECT}/{app}/{name}", text)
        with self._engine.new_context() as context:
            return str(self._engine.job_def_manager.create(meta, job.getvalue(), context)["job_id"])

    def _outcome(self, job: str) -> str | None:
        """Why the job is over, or None while it is not."""
        with self._engine.new_context() as context:
            meta = self._engine.job_def_manager.get_job(job, context).meta
        if not meta["status"].startswith(("FINISHED", "FAILED")):
            return None
        return "; ".join([meta["status"], *meta.get("job_deploy_detail", [])])


class Controller(controller.Controller):  # type: ignore[misc]
    """Sends each of the coordinator's messages to every site, and hands back the replies.

    A reply is two frames: the site's name, then its bytes, which are empty if none came.
    """

    def __init__(self, socket: str) -> None:
        super().__init__()
        self.socket = socket

    def start_controller(self, fl_ctx: Any) -> None:
        pass

    def stop_controller(self, fl_ctx: Any) -> None:
        pass

    def control_flow(self, abort_signal: Any, fl_ctx: Any) -> None:
        engine, job = fl_ctx.get_engine(), fl_ctx.get_job_id()
        sites = [client.name for client in engine.get_clients()]
        sending = threading.Lock()

        def ask(site: str, topic: str, payload: bytes, seconds: float) -> Any:
            reply = engine.get_cell().send_request(
                channel=settings.CHANNEL,
                topic=topic,
                target=f"{site}.{job}",
                request=Message(payload=memoryview(payload)),
                timeout=seconds,
                optional=True,
                abort_signal=abort_signal,
            )
            code = reply.get_header(MessageHeaderKey.RETURN_CODE, ReturnCode.OK)
            if "blob size" in reply.get_header(MessageHeaderKey.ERROR, "").lower():
                return b"oversized"
            return reply.payload if code == ReturnCode.OK else None

        def greet(site: str) -> None:
            while not abort_signal.triggered and ask(site, "ready", b"?", 0.5) is None:
                time.sleep(0.1)
            hand_back(site, b"ready")

        def relay(site: str, message: bytes) -> None:
            reply = ask(site, "message", message, _NO_LIMIT)
            hand_back(site, reply if isinstance(reply, bytes | bytearray | memoryview) else b"")

        def hand_back(site: str, reply: bytes | bytearray | memoryview) -> None:
            with sending:
                coordinator.send_bytes(site.encode())
                coordinator.send_bytes(reply)

        # The job lasts as long as the coordinator keeps its end of the socket open.
        with ThreadPoolExecutor(len(sites)) as threads:
            with suppress(EOFError, OSError), Client(self.socket) as coordinator:
                for site in sites:
                    threads.submit(greet, site)
                while True:
                    message = coordinator.recv_bytes()
                    for site in sites:
                        threads.submit(relay, site, message)
            abort_signal.trigger(True)
