"""Every FLARE file. They are written afresh at each start, so there is none to edit."""

import json
import shutil
from pathlib import Path
from typing import Any

from oncofed.federation.flare.certificates import COORDINATOR
from oncofed.federation.flare.launcher import LOOPBACK

PROJECT = "oncofed"
CHANNEL = "oncofed"
# File in the server's workspace: the local socket on which it takes jobs.
SERVER_SOCKET = "socket.txt"
# What a site's process is told, for its audit log, when its client has refused a job.
FOREIGN_JOB = b"foreign job"
# A little over `answer.LARGEST`, which FLARE's processes would need PyTorch to import.
_LARGEST_BLOB = 2**30 + 2**20

CONTROLLER = "oncofed.federation.flare.server.Controller"
EXECUTOR = "oncofed.federation.flare.client.Executor"

# Requests are pushed, so FLARE's polling for tasks is only idle traffic.
_POLL_SECONDS = 5

# The one app that a site accepts. It says nothing of any study.
SITE_APP = {
    "config/config_fed_client.json": json.dumps(
        {
            "format_version": 2,
            "default_task_fetch_interval": _POLL_SECONDS,
            "executors": [{"tasks": [PROJECT], "executor": {"path": EXECUTOR}}],
        }
    )
}

_TRANSPORT = {
    "allow_adhoc_conns": False,
    "internal": {"scheme": "tcp", "resources": {"host": LOOPBACK}},
    "streaming_max_blob_size": _LARGEST_BLOB,
    "grpc": {
        "max_workers": 1000,
        "options": [
            ["grpc.max_send_message_length", 2**26],
            ["grpc.max_receive_message_length", 2**26],
            ["grpc.keepalive_time_ms", 10_000],
            ["grpc.keepalive_timeout_ms", 20_000],
            ["grpc.http2.ping_timeout_ms", 20_000],
            ["grpc.http2.max_pings_without_data", 0],
            ["grpc.http2.min_ping_interval_without_data_ms", 5_000],
            # FLARE retries by itself, and must not inherit a failed channel's back-off.
            ["grpc.use_local_subchannel_pool", 1],
        ],
    },
}

_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(process)d %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"level": "ERROR", "handlers": ["stderr"]},
}


def server_app(socket: str) -> dict[str, str]:
    config = {
        "format_version": 2,
        "server": {"task_request_interval": _POLL_SECONDS},
        "workflows": [{"id": PROJECT, "path": CONTROLLER, "args": {"socket": socket}}],
    }
    return {"config/config_fed_server.json": json.dumps(config)}


def write_server(folder: Path, address: str, key: str, certificate: str, authority: str) -> None:
    server = {"name": PROJECT, "service": _service(address), **_credentials("server")}
    storage = "nvflare.app_common.storages.filesystem_storage.FilesystemStorage"
    resources = {
        "class_allow_list": [CONTROLLER],
        "servers": [{"admin_storage": "transfer", "max_num_clients": 500}],
        "snapshot_persistor": _component(
            "nvflare.app_common.state_persistors.storage_state_persistor.StorageStatePersistor",
            uri_root="/",
            storage=_component(storage, root_dir=str(folder.resolve() / "snapshots"), uri_root="/"),
        ),
        "components": _identify(
            job_scheduler=_component(
                "nvflare.app_common.job_schedulers.job_scheduler.DefaultJobScheduler",
                # A job that cannot start at once is replaced, and must not block the next.
                max_jobs=1000,
                max_schedule_count=1,
            ),
            job_manager=_component(
                "nvflare.apis.impl.job_def_manager.SimpleJobDefManager",
                uri_root=str(folder.resolve() / "jobs"),
                job_store_id="job_store",
            ),
            job_store=_component(storage),
            process_launcher=_component(
                "nvflare.app_common.job_launcher.server_process_launcher.ServerProcessJobLauncher"
            ),
            dispatcher=_component("oncofed.federation.flare.server.Dispatcher"),
        ),
    }
    _write(folder, "server", {"servers": [server]}, resources, key, certificate, authority)


def write_client(folder: Path, address: str, key: str, certificate: str, authority: str) -> None:
    startup = {
        "servers": [{"name": PROJECT, "service": _service(address), "identity": COORDINATOR}],
        # An empty `site_config` keeps FLARE from describing this machine to the server.
        "client": {**_credentials("client"), "is_leaf": True, "site_config": {}},
    }
    resources = {
        "class_allow_list": [EXECUTOR],
        "allow_log_streaming": False,
        "components": _identify(
            resource_manager=_component(
                "nvflare.app_common.resource_managers.passthrough_resource_manager"
                ".PassthroughResourceManager"
            ),
            process_launcher=_component(
                "nvflare.app_common.job_launcher.client_process_launcher.ClientProcessJobLauncher"
            ),
            app_deployer=_component("oncofed.federation.flare.client.Deployer"),
        ),
    }
    _write(folder, "client", startup, resources, key, certificate, authority)


def arguments(role: str, *settings: str) -> list[str]:
    """The command line of a FLARE process that is started in its workspace."""
    common = ["secure_train=true", f"org={PROJECT}", "config_folder=config"]
    return ["-m", ".", "-s", f"fed_{role}.json", "--set", *common, *settings]


def _service(address: str) -> dict[str, str]:
    # Of FLARE's schemes only gRPC passes through an HTTPS proxy.
    return {"target": address, "scheme": "grpc"}


def _credentials(role: str) -> dict[str, str]:
    return {
        "ssl_private_key": f"{role}.key",
        "ssl_cert": f"{role}.crt",
        "ssl_root_cert": "rootCA.pem",
        "connection_security": "mtls",
    }


def _component(path: str, **args: Any) -> dict[str, Any]:
    return {"path": path, "args": args}


def _identify(**components: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"id": name, **component} for name, component in components.items()]


def _write(
    folder: Path,
    role: str,
    startup: dict[str, Any],
    resources: dict[str, Any],
    key: str,
    certificate: str,
    authority: str,
) -> None:
    # A signature would only show that a job is the coordinator's, and a site takes `SITE_APP`
    # alone. No administrator's certificate exists. Whatever is not granted here is denied.
    rights = {COORDINATOR: {"submit_job": "any", "byoc": "none"}}
    documents = {
        f"startup/fed_{role}.json": {"format_version": 2, "require_signed_jobs": False, **startup},
        "local/resources.json": {"format_version": 2, **resources},
        "local/authorization.json": {"format_version": "1.0", "permissions": rights},
        "local/comm_config.json": _TRANSPORT,
        "local/log_config.json": _LOGGING,
    }
    texts = {name: json.dumps(document, indent=1) for name, document in documents.items()} | {
        f"startup/{role}.key": key,
        f"startup/{role}.crt": certificate,
        "startup/rootCA.pem": authority,
    }
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700, parents=True)
    for name, text in texts.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
