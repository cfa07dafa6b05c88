"""What runs inside a site's FLARE processes: our executor, and the removal of everything else.

FLARE checks a command's authorisation only if the server's message asks it to, so a site cannot
rely on that. Here the commands that a study does not need cease to exist.
"""

import gc
import io
import os
import threading
import uuid
import zipfile
from contextlib import closing
from types import SimpleNamespace
from typing import Any

from nvflare.apis import executor
from nvflare.apis.event_type import EventType
from nvflare.apis.fl_constant import AdminCommandNames
from nvflare.apis.fl_constant import ReturnCode as TaskCode
from nvflare.apis.shareable import make_reply
from nvflare.fuel.f3.cellnet import utils
from nvflare.fuel.f3.cellnet.defs import MessageHeaderKey, ReturnCode
from nvflare.fuel.f3.message import Message
from nvflare.private.defs import TrainingTopic
from nvflare.private.fed.client import fed_client_base
from nvflare.private.fed.client.admin_commands import AdminCommands
from nvflare.private.fed.client.client_req_processors import ClientRequestProcessors
from nvflare.private.fed.utils.app_deployer import AppDeployer

from oncofed.allocator import reuse_memory
from oncofed.federation.flare import settings
from oncofed.federation.flare.launcher import SITE_SOCKET, replace
from oncofed.federation.flare.local import Pipe

_NEEDED = {
    TrainingTopic.CHECK_RESOURCE,
    TrainingTopic.CANCEL_RESOURCE,
    TrainingTopic.DEPLOY,
    TrainingTopic.START_JOB,
    TrainingTopic.NOTIFY_JOB_STATUS,
    TrainingTopic.ABORT,
}

# The launcher imports this module in each client process, before that starts its threads.
reuse_memory()


def strip() -> None:
    """Remove the shell, the reports on logs, errors and the machine, and the network agent."""
    processors = ClientRequestProcessors.request_processors
    processors[:] = [one for one in processors if set(one.get_topics()) <= _NEEDED]
    replace(AdminCommands, "commands", [AdminCommands.get_command(AdminCommandNames.ABORT)])
    replace(fed_client_base, "NetAgent", lambda cell: SimpleNamespace(close=lambda: None))


class Deployer(AppDeployer):  # type: ignore[misc]
    """Refuses any job but the fixed one, byte for byte: so no code, and no settings either."""

    def deploy(self, *, job_id: str, app_data: bytes, **rest: Any) -> Any:
        # The identifier becomes a folder's name and part of a command line.
        if _files(app_data) == settings.SITE_APP and str(uuid.UUID(job_id)) == job_id:
            return super().deploy(job_id=job_id, app_data=app_data, **rest)
        with closing(Pipe.to(os.environ[SITE_SOCKET])) as site:
            site.send(settings.FOREIGN_JOB)
        return "this site runs no shipped code or settings"


class Executor(executor.Executor):  # type: ignore[misc]
    """Hands each of the coordinator's messages to the site's own process, and returns its reply."""

    def handle_event(self, event_type: str, fl_ctx: Any) -> None:
        if event_type == EventType.START_RUN:
            self._controller = f"server.{fl_ctx.get_job_id()}"
            self._site = Pipe.to(os.environ[SITE_SOCKET])
            self._turn = threading.Lock()
            gc.freeze()
            self._cell = cell = fl_ctx.get_engine().get_cell()
            cell.register_blob_cb(settings.CHANNEL, "message", self._relay)
            cell.register_request_cb(
                channel=settings.CHANNEL,
                topic="ready",
                cb=lambda _: utils.make_reply(ReturnCode.OK),
            )

    def _relay(self, blob: Any) -> None:
        # FLARE would also route a message from one site to another.
        if blob.headers.get(MessageHeaderKey.ORIGIN) != self._controller:
            return
        with self._turn:
            reply = b"" if blob.exception() else self._site.ask(blob.result())
        message = Message({}, memoryview(reply))
        self._cell.send_blob(settings.CHANNEL, "reply", self._controller, message)
        gc.collect()  # FLARE leaves each message in a reference cycle

    def execute(self, task_name: str, shareable: Any, fl_ctx: Any, abort_signal: Any) -> Any:
        """FLARE's tasks are polled for, which costs latency; our messages are pushed."""
        return make_reply(TaskCode.TASK_UNKNOWN)


def _files(archive: bytes) -> dict[str, str]:
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        names = [name for name in opened.namelist() if not name.endswith("/")]
        return {name: opened.read(name).decode(errors="replace") for name in names}
