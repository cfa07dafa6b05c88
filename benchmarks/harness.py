"""What benchmarks share: rows, clocks and the command line with its peak memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import oncofed

SHARED = Path(__file__).resolve().parents[2] / "shared"
FULL = bool(os.environ.get("FULL"))
"""Whether to run what takes many minutes, such as the published recipes at full length."""


@dataclass(frozen=True)
class Row:
    what: str
    ours: float
    unit: str = "s"
    peer: float | None = None
    peer_name: str = ""
    target: str = ""
    megabytes: float | None = None


@dataclass(frozen=True)
class Finished:
    seconds: float
    megabytes: float


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The fastest of a few runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def python(*arguments: object) -> Finished:
    """A new Python process, timed from start to exit."""
    # A child inherits its parent's peak memory, so a small process in between starts it.
    measure = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    words = [sys.executable, "-c", measure, sys.executable, *map(str, arguments)]
    elapsed, kilobytes = subprocess.check_output(words).split()
    return Finished(float(elapsed), int(kilobytes) / 1000)


def command(*arguments: object) -> Finished:
    """A whole `oncofed` command."""
    return python("-m", "oncofed", *arguments)


def run_study(study: Path, *arguments: object) -> tuple[dict, Finished]:
    """`oncofed run`, and its `results.json`."""
    with scratch() as folder:
        finished = command("run", study, "--out", folder / "out", *arguments)
        return json.loads((folder / "out" / "results.json").read_text()), finished


def rehearse(study: str, overrides: dict | None = None):
    """One of the studies on real data, through the API, without baselines or explanation."""
    overrides = {"explain.enabled": False} | (overrides or {})
    return oncofed.run(SHARED / "studies" / f"{study}.toml", overrides=overrides, baselines=False)


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)
