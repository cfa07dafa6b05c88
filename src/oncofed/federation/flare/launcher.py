"""Start FLARE's processes so that they address nothing but their coordinator, and end with us.

`python -m oncofed.federation.flare.launcher MODULE ...` is `python -m MODULE ...`, confined.
"""

import os
import runpy
import shlex
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

LAUNCHER = "oncofed.federation.flare.launcher"
LOOPBACK = "127.0.0.1"
SERVER = "nvflare.private.fed.app.server.server_train"
CLIENT = "nvflare.private.fed.app.client.client_train"
# Environment variable of a site's processes: the local socket on which its own process listens.
SITE_SOCKET = "ONCOFED_SITE_SOCKET"


@contextmanager
def launch(
    module: str, arguments: Sequence[str], folder: Path, **environment: str
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a module in `folder`, which gets its log. It ends with the block or with this process."""
    # A proxy is used only where the caller names one.
    inherited = {key: value for key, value in os.environ.items() if key[-6:].lower() != "_proxy"}
    # gRPC's own resolver would ask name servers directly, and for more than an address.
    fixed = {"GRPC_DNS_RESOLVER": "native", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with (
        # The process will have no chance to tidy up.
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        (folder / "flare.log").open("ab") as log,
        subprocess.Popen(
            [sys.executable, "-m", LAUNCHER, module, *arguments],
            cwd=folder,
            env=inherited | fixed | {"TMPDIR": scratch} | environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            process_group=0,
        ) as process,
    ):
        yield process


def free_ports(number: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(number)]
        return [probe.getsockname()[1] for probe in held]


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True


def confine() -> None:
    """Stock FLARE learns its address by aiming a socket at 10.255.255.255, and probes for free
    ports on every interface. It has no setting for either, so the functions are replaced, here
    and, by sending them through this launcher, in the job processes that it starts.
    """
    from nvflare.app_common.job_launcher import client_process_launcher, server_process_launcher
    from nvflare.fuel.f3.drivers import net_utils
    from nvflare.fuel.utils import network_utils
    from nvflare.private.fed import authenticator
    from nvflare.utils.job_launcher_utils import get_client_job_args, get_server_job_args

    replace(authenticator, "_get_client_ip", lambda: LOOPBACK)
    replace(net_utils, "check_tcp_port", _is_free)
    replace(network_utils, "get_open_ports", free_ports)
    client, server = get_client_job_args(), get_server_job_args()
    replace(client_process_launcher, "generate_client_command", partial(_job_command, client))
    replace(server_process_launcher, "generate_server_command", partial(_job_command, server))


def _job_command(names: list[str], context: Any) -> str:
    """FLARE's own command for a job process, through this launcher and with paths quoted."""
    from nvflare.apis.fl_constant import FLContextKey

    known = context.get_prop(FLContextKey.JOB_PROCESS_ARGS)
    (_, module), *options = (known[name] for name in names if name in known)
    words = [sys.executable, "-m", LAUNCHER, module]
    for flag, value in options:
        words += [flag, *(value.split() if flag == "--set" else [str(value)])]
    return shlex.join(words)


def replace(owner: object, name: str, replacement: object) -> None:
    """Fail, rather than run unconfined, if a release of FLARE has moved what we replace."""
    getattr(owner, name)
    setattr(owner, name, replacement)


def end_with_owner() -> None:
    """Exit when standard input, a pipe that only the owner can write to, closes.

    Job processes inherit the pipe, so even a killed owner leaves nothing running.
    """

    def watch() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    end_with_owner()
    confine()
    if SITE_SOCKET in os.environ:
        import_module("oncofed.federation.flare.client").strip()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
