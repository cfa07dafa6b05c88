"""What runs inside a site's FLARE processes: our executor, and the removal of everything else.

FLARE checks a command's authorisation only if the server's message asks it to, so a site cannot
rely on that. Here the commands that a study does not need cease to exist.
"""

import io
import os
import threading
import uuid
import zipfile
from multiprocessing.connection import Client
from types import SimpleNamespace
from typing import Any

from nvflare.apis import executor
from nvflare.apis.event_type import EventType
from nvflare.apis.fl_constant import AdminCommandNames
from nvflare.apis.fl_constant import ReturnCode as TaskCode
from nvflare.apis.shareable import make_reply
from nvflare.fuel.f3.cellnet import utils
from nvflare.fuel.f3.cellnet.defs import MessageHeaderKey, ReturnCode
from nvflare.private.defs import TrainingTopic
from nvflare.private.fed.client import fed_client_base
from nvflare.private.fed.client.admin_commands import AdminCommands
from nvflare.private.fed.client.client_req_processors import ClientRequestProcessors
from nvflare.private.fed.utils.app_deployer import AppDeployer

from oncofed.federation.flare import settings
from oncofed.federation.flare.launcher import SITE_SOCKET, replace

_NEEDED = {
    TrainingTopic.CHECK_RESOURCE,
    TrainingTopic.CANCEL_RESOURCE,
    TrainingTopic.DEPLOY,
    TrainingTopic.START_JOB,
    TrainingTopic.NOTIFY_JOB_STATUS,
    TrainingTopic.ABORT,
}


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
        with Client(os.environ[SITE_SOCKET]) as site:
            site.send_bytes(settings.FOREIGN_JOB)
            site.recv_bytes()
        return "this site runs no shipped code or settings"


class Executor(executor.Executor):  # type: ignore[misc]
    """Hands each of the coordinator's messages to the site's own process, and returns its reply."""

    def handle_event(self, event_type: str, fl_ctx: Any) -> None:
        if event_type == EventType.START_RUN:
            self._controller = f"server.{fl_ctx.get_job_id()}"
            self._site = Client(os.environ[SITE_SOCKET])
            self._turn = threading.Lock()
            cell = fl_ctx.get_engine().get_cell()
            for topic, handler in ("message", self._relay), ("ready", lambda _: _reply(b"ready")):
                cell.register_request_cb(channel=settings.CHANNEL, topic=topic, cb=handler)

    def _relay(self, request: Any) -> Any:
        # FLARE would also route a message from one site to another.
        if request.get_header(MessageHeaderKey.ORIGIN) != self._controller:
            return utils.make_reply(ReturnCode.UNAUTHENTICATED)
        with self._turn:
            self._site.send_bytes(request.payload)
            return _reply(self._site.recv_bytes())

    def execute(self, task_name: str, shareable: Any, fl_ctx: Any, abort_signal: Any) -> Any:
        """FLARE's tasks are polled for, which costs latency; our messages are pushed."""
        return make_reply(TaskCode.TASK_UNKNOWN)


def _reply(payload: bytes) -> Any:
    return utils.make_reply(ReturnCode.OK, body=memoryview(payload))


def _files(archive: bytes) -> dict[str, str]:
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        names = [name for name in opened.namelist() if not name.endswith("/")]
        return {name: opened.read(name).decode(errors="replace") for name in names}
