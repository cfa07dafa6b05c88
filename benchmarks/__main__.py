"""`python -m benchmarks [NAME...]` prints a Markdown table for each benchmark."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.harness import SHARED, Row


def cells(row: Row) -> list[str]:
    ours, peer, ratio = f"{row.ours:.4g} {row.unit}".strip(), "", ""
    if row.peer is not None:
        peer = f"{row.peer:.4g} {row.unit}".strip() + f" ({row.peer_name})"
        ratio = f"{row.peer / row.ours:.1f}x" if row.unit in ("s", "ms") else ""
    memory = f"{row.megabytes:.0f} MB" if row.megabytes else ""
    return [row.what, ours, peer, ratio, memory, row.target]


def show(name: str) -> None:
    module = import_module(f"benchmarks.{name}")
    print(f"\n## {name}\n")
    if getattr(module, "NEEDS_SHARED", False) and not SHARED.exists():
        print("Skipped: the real data in ../shared are absent.")
        return
    print("| What | oncofed | Peer | Ratio | Peak memory | Target |\n|---|---|---|---|---|---|")
    for row in module.measure():
        print("| " + " | ".join(cells(row)) + " |", flush=True)


sources = sorted(Path(__file__).parent.glob("[a-z]*.py"))
names = sys.argv[1:] or [path.stem for path in sources if "\ndef measure(" in path.read_text()]
if len(names) == 1:
    show(names[0])
else:
    # A process each, so that none inherits another's caches or allocator settings.
    runs = [subprocess.run([sys.executable, "-m", "benchmarks", name]) for name in names]
    sys.exit(any(run.returncode for run in runs))
