"""Hospitals and laboratories train cancer models together while their samples stay put."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that `oncofed --help` does not wait for PyTorch.
_API = {
    "OncofedError": "errors",
    "Study": "study.schema",
    "load_study": "study.loading",
    "run": "workflow.running",
    "demo": "workflow.demonstration",
    "predict": "workflow.prediction",
    "explain": "workflow.explanation",
    "convert": "workflow.conversion",
    "check": "workflow.checking",
    "init": "workflow.drafting",
    "fetch": "workflow.fetching",
    "Coordinator": "workflow.coordinator",
    "Member": "workflow.member",
}
__all__ = sorted(_API)


def __getattr__(name: str) -> Any:
    if name not in _API:
        raise AttributeError(f"module 'oncofed' has no attribute {name!r}")
    return getattr(import_module(f"oncofed.{_API[name]}"), name)
