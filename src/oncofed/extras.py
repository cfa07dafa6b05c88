"""Optional dependencies, and the command that installs a missing one."""

import json
import shlex
import sys
from importlib import import_module, metadata
from types import ModuleType

from oncofed.errors import OncofedError

# h5py and dm-tree have no later build. FLARE installs on a later Python, but refuses to start.
_UP_TO_PYTHON_3_14 = ("anndata", "privacy", "flare")


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, which the named extra provides."""
    too_new = sys.version_info >= (3, 15) and extra in _UP_TO_PYTHON_3_14
    downgrade = "Its libraries do not support this Python yet: install oncofed under Python 3.14."
    if too_new and extra == "flare":
        raise OncofedError(f"This needs the 'flare' extra. {downgrade}")
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        remedy = downgrade if too_new else f"Install it with: {install_command(extra)}"
        raise OncofedError(
            f"This needs the '{extra}' extra ({error.name} is missing). {remedy}"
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
