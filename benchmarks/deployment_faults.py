"""Three sites in network namespaces of their own, through a partition and two kills.

Everything happens inside new user and network namespaces, which needs Linux, `unshare`,
`nsenter`, `ip` and `nft`, but no privilege. The machine's own network is never touched.
"""

import json
import subprocess
import sys
from collections.abc import Iterable

from benchmarks import harness
from benchmarks.harness import Row


def measure() -> Iterable[Row]:
    isolated = ["unshare", "--user", "--map-root-user", "--net", sys.executable, "-m"]
    with harness.scratch() as folder:
        found = json.loads(subprocess.check_output([*isolated, "benchmarks.flare.faults", folder]))
    for what, seconds in found["seconds"].items():
        yield Row(f"Namespaces: {what}", seconds)
    what = "Namespaces: largest change in a probability, after all faults"
    yield Row(what, found["difference"], "", target="at most 0.01")
    what = "Namespaces: packets from a site to anything but the coordinator"
    yield Row(what, found["stray"], "", target="0")
