"""The same unmasked job in FLARE's own simulator, which has no TLS and no provisioning.

Run through our launcher, this module is the simulator.
"""

import json
import multiprocessing
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from benchmarks.flare import SITES, stock
from oncofed.federation.flare import launcher
from oncofed.files import write_bytes


def rounds(folder: Path) -> dict[str, float]:
    """The median seconds of a round, for each of `stock.PERIODS`."""
    found, resources = {}, {"format_version": 2, "class_allow_list": stock.CLASSES}
    write_bytes(folder / "workspace" / "local" / "resources.json", json.dumps(resources).encode())
    for name, period in stock.PERIODS.items():
        job, out = folder / f"job-{period}", folder / f"{period}.json"
        stock.write_job(job, out, period)
        with launcher.launch(__name__, [str(job)], folder, PYTHONPATH=stock.ROOT) as process:
            process.wait(600)
        found[name] = float(np.median(json.loads(out.read_text())))
    return found


def _through_launcher(command: str, comments: bool) -> list[str]:
    python, flag, *rest = shlex.split(command, comments)
    assert flag == "-m"
    return [python, flag, launcher.LAUNCHER, *rest]


if __name__ == "__main__":
    from nvflare.private.fed.app.deployer import simulator_deployer
    from nvflare.private.fed.app.simulator import simulator_runner

    # The simulator holds its own references to the port probe, and starts its own workers.
    for module in simulator_deployer, simulator_runner:
        launcher.replace(module, "get_open_ports", launcher.free_ports)
    launcher.replace(simulator_runner, "shlex", SimpleNamespace(split=_through_launcher))
    # Only a forked child keeps these replacements.
    multiprocessing.set_start_method("fork")
    simulator_runner.SimulatorRunner(sys.argv[1], "workspace", n_clients=SITES, threads=SITES).run()
