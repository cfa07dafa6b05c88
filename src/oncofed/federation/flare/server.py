"""What runs inside the coordinator's FLARE processes: our controller, and what submits its job."""

import gc
import io
import json
import threading
import time
import zipfile
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from nvflare.apis.event_type import EventType
from nvflare.apis.fl_component import FLComponent
from nvflare.apis.impl import controller
from nvflare.fuel.f3.cellnet.defs import MessageHeaderKey, ReturnCode
from nvflare.fuel.f3.message import Message
from nvflare.fuel.f3.streaming.stream_types import BlobSizeError

from oncofed.allocator import reuse_memory
from oncofed.federation.flare import settings
from oncofed.federation.flare.certificates import COORDINATOR
from oncofed.federation.flare.local import Buffer, Pipe, listen
from oncofed.files import write_bytes

# FLARE imports this module in each server process, before that starts its threads.
reuse_memory()


class Dispatcher(FLComponent):  # type: ignore[misc]
    """Takes the place of FLARE's administrator, on a socket that only this account can open."""

    def handle_event(self, event_type: str, fl_ctx: Any) -> None:
        if event_type == EventType.SYSTEM_START:
            self._engine = fl_ctx.get_engine()
            self._last_absent: dict[str, float] = {}
            threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with listen() as door:
            write_bytes(Path(settings.SERVER_SOCKET), door.getsockname().encode())
            while True:
                coordinator = Pipe(door.accept()[0])
                threading.Thread(target=self._serve, args=[coordinator], daemon=True).start()

    def _serve(self, coordinator: Pipe) -> None:
        calls: dict[str, Callable[..., Any]] = {
            "connections": self._connections,
            "submit": self._submit,
            "outcome": self._outcome,
        }
        with closing(coordinator), suppress(OSError):
            while True:
                name, *arguments = json.loads(coordinator.receive())
                coordinator.send(json.dumps(calls[name](*arguments)).encode())

    def _connections(self) -> dict[str, list[str]]:
        """The open connections of each registered site and of its jobs. Names are never reused."""
        now, ready = time.time(), set()
        endpoints = self._engine.get_cell().core_cell.communicator.conn_manager.sfm_endpoints
        connections = {
            cell: [one.conn.name for one in endpoint.connections]
            for cell, endpoint in list(endpoints.items())
            if endpoint.connections
        }
        # A killed site stays registered, and its successor connects before it can take a job.
        for client in self._engine.get_clients():
            if client.name not in connections:
                self._last_absent[client.name] = now
            elif client.last_connect_time > self._last_absent.get(client.name, 0):
                ready.add(client.name)
        return {cell: names for cell, names in connections.items() if cell.split(".")[0] in ready}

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
        cell = engine.get_cell()
        sites = {f"{client.name}.{job}": client.name for client in engine.get_clients()}
        sending = threading.Lock()

        def hand_back(target: str, reply: Buffer) -> None:
            with sending, suppress(OSError):
                coordinator.send(sites[target].encode())
                coordinator.send(reply)

        def greet(target: str) -> None:
            """An executor that is still starting would drop a message unseen."""
            while not abort_signal.triggered:
                reply = cell.send_request(
                    channel=settings.CHANNEL,
                    topic="ready",
                    target=target,
                    request=Message(),
                    timeout=1,
                    optional=True,
                )
                if reply.get_header(MessageHeaderKey.RETURN_CODE) == ReturnCode.OK:
                    hand_back(target, b"ready")
                    return
                time.sleep(0.1)

        def on_reply(blob: Any) -> None:
            origin = blob.headers[MessageHeaderKey.ORIGIN]
            if error := blob.exception():
                hand_back(origin, b"oversized" if isinstance(error, BlobSizeError) else b"")
            else:
                hand_back(origin, blob.result())

        def on_sent(target: str, blob: Any) -> None:
            if blob.exception():
                hand_back(target, b"")

        # One-way blobs, since FLARE keeps each reply to a request in memory for a minute or more.
        cell.register_blob_cb(settings.CHANNEL, "reply", on_reply)
        gc.freeze()
        # The job lasts as long as the coordinator keeps its end of the socket open.
        with suppress(OSError), closing(Pipe.to(self.socket)) as coordinator:
            for target in sites:
                threading.Thread(target=greet, args=[target], daemon=True).start()
            while True:
                message = memoryview(coordinator.receive())
                for target in sites:
                    blob = cell.send_blob(settings.CHANNEL, "message", target, Message({}, message))
                    blob.add_done_callback(on_sent, target, blob)
                gc.collect()  # FLARE leaves each message in a reference cycle
        abort_signal.trigger(True)
