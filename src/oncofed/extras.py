"""Optional dependencies, and the command that installs a missing one."""

import json
import shlex
import sys
from importlib import import_module, metadata
from types import ModuleType

from oncofed.errors import OncofedError


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, which the named extra provides."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise OncofedError(
            f"This needs the '{extra}' extra ({error.name} is missing). "
            f"Install it with: {install_command(extra)}"
        ) from None


def install_command(extra: str) -> str:
    """Point at wherever this copy came from: oncofed is on no package index."""
    origin = json.loads(metadata.distribution("oncofed").read_text("direct_url.json") or "{}")
    target = f"oncofed[{extra}]"
    if "vcs_info" in origin:
        target += f" @ git+{origin['url']}@{origin['vcs_info']['commit_id']}"
    elif origin:
        target += f" @ {origin['url']}"
    return shlex.join([sys.executable, "-m", "pip", "install", target])
