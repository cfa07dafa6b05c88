"""`python -m benchmarks [NAME...]` prints a Markdown table for each benchmark."""

import pkgutil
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


every = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
for name in sys.argv[1:] or [name for name in every if not name.startswith("_")]:
    module = import_module(f"benchmarks.{name}")
    if not hasattr(module, "measure"):
        continue
    print(f"\n## {name}\n")
    if getattr(module, "NEEDS_SHARED", False) and not SHARED.exists():
        print("Skipped: the real data in ../shared are absent.")
        continue
    print("| What | oncofed | Peer | Ratio | Peak memory | Target |\n|---|---|---|---|---|---|")
    for row in module.measure():
        print("| " + " | ".join(cells(row)) + " |", flush=True)
