"""The peer: FLARE as provisioned, broadcasting an array and averaging the unmasked replies.

It runs through our launcher, which only keeps its sockets on loopback.
"""

import json
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from nvflare.apis.controller_spec import Task
from nvflare.apis.executor import Executor
from nvflare.apis.impl.controller import Controller
from nvflare.apis.shareable import Shareable

from benchmarks.flare import ROUNDS, SITES, VALUES, wait_until
from oncofed.federation.flare import launcher
from oncofed.files import write_bytes

HERE, ADMIN = "benchmarks.flare.stock", "admin@example.org"
NAMES = [f"site-{number}" for number in range(SITES)]
CLASSES = [f"{HERE}.Averaging", f"{HERE}.Shifting"]
PERIODS = {"defaults": None, "polling at 0.05 s": 0.05}
ROOT = str(Path(__file__).resolve().parents[2])


class Averaging(Controller):
    def __init__(self, out, period):
        super().__init__(**({"task_check_period": period} if period else {}))
        self.out = out

    def start_controller(self, fl_ctx):
        pass

    def stop_controller(self, fl_ctx):
        pass

    def control_flow(self, abort_signal, fl_ctx):
        weights, times = np.zeros(VALUES, np.float32), []
        for _ in range(ROUNDS + 1):
            start = time.perf_counter()
            task = Task("shift", Shareable({"weights": weights}))
            self.broadcast_and_wait(task, fl_ctx, min_responses=SITES, abort_signal=abort_signal)
            weights = sum(one.result["weights"] for one in task.client_tasks) / SITES
            times.append(time.perf_counter() - start)
        assert np.allclose(weights, ROUNDS + 1)
        write_bytes(Path(self.out), json.dumps(times[1:]).encode())


class Shifting(Executor):
    def execute(self, task_name, shareable, fl_ctx, abort_signal):
        return Shareable({"weights": shareable["weights"] + 1})


def rounds(folder: Path) -> dict[str, float]:
    """The median seconds of a round, for each of `PERIODS`."""
    kits, found = _provision(folder), {}
    with ExitStack() as stack:

        def start(module, kit, *arguments):
            # FLARE's command line keeps its settings in the home folder.
            process = launcher.launch(module, arguments, kit, PYTHONPATH=ROOT, HOME=str(folder))
            return stack.enter_context(process)

        def command(*words):
            return start("nvflare.cli", kits / ADMIN, *words, "--startup-kit", ".").wait(120)

        common = "--set", "secure_train=true", "org=org", "config_folder=config"
        start(launcher.SERVER, kits / "localhost", "-m", ".", "-s", "fed_server.json", *common)
        for name in NAMES:
            own = "-m", ".", "-s", "fed_client.json", *common, f"uid={name}"
            start(launcher.CLIENT, kits / name, *own)
        wait_until(lambda: command("system", "status") == 0)
        for name, period in PERIODS.items():
            out = folder / f"{name}.json"
            write_job(folder / name, out, period)
            assert command("job", "submit", "-j", str(folder / name)) == 0
            wait_until(out.exists)
            found[name] = float(np.median(json.loads(out.read_text())))
    return found


def _provision(folder: Path) -> Path:
    builders = [
        {"path": "nvflare.lighter.impl.workspace.WorkspaceBuilder"},
        {"path": "nvflare.lighter.impl.static_file.StaticFileBuilder"},
        {"path": "nvflare.lighter.impl.cert.CertBuilder"},
        {"path": "nvflare.lighter.impl.signature.SignatureBuilder"},
    ]
    participants = [
        {"name": "localhost", "type": "server", "fed_learn_port": launcher.free_ports(1)[0]},
        {"name": ADMIN, "type": "admin", "role": "project_admin"},
        *({"name": name, "type": "client"} for name in NAMES),
    ]
    project = {
        "api_version": 3,
        "name": "stock",
        "participants": [one | {"org": "org"} for one in participants],
        "builders": builders,
    }
    (folder / "project.yml").write_text(json.dumps(project))
    arguments = ["-p", "project.yml", "-w", "kits"]
    with launcher.launch("nvflare.lighter.provision", arguments, folder) as process:
        process.wait()
    kits = folder / "kits" / "stock" / "prod_00"
    for name in "localhost", *NAMES:
        text = (kits / name / "local" / "resources.json.default").read_text()
        resources = json.loads(text.replace("/tmp/nvflare", str(folder)))
        resources["class_allow_list"] += CLASSES
        (kits / name / "local" / "resources.json").write_text(json.dumps(resources))
    return kits


def write_job(job: Path, out: Path, period: float | None) -> None:
    arguments = {"out": str(out), "period": period}
    server = {"workflows": [{"id": "averaging", "path": f"{HERE}.Averaging", "args": arguments}]}
    client = {"executors": [{"tasks": ["shift"], "executor": {"path": f"{HERE}.Shifting"}}]}
    if period:
        server["server"] = {"task_request_interval": period}
        client["default_task_fetch_interval"] = period
    (job / "app" / "config").mkdir(parents=True)
    for role, config in {"server": server, "client": client}.items():
        path = job / "app" / "config" / f"config_fed_{role}.json"
        path.write_text(json.dumps({"format_version": 2, **config}))
    meta = {"name": job.name, "deploy_map": {"app": ["@ALL"]}, "min_clients": SITES}
    (job / "meta.json").write_text(json.dumps(meta))
