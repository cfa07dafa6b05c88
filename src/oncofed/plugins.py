"""Folders in which adding a module adds a feature: networks, tasks, operations, analyses."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType

from oncofed.errors import Refusal


@cache
def names_in(package: str) -> list[str]:
    modules = iter_modules(import_module(package).__path__)
    return sorted(module.name.replace("_", "-") for module in modules)


def load(package: str, name: str) -> ModuleType:
    """Only the package's own modules: a name may come from a message or a file."""
    if name not in (known := names_in(package)):
        raise Refusal(f"This oncofed knows no {name!r}, only {', '.join(known)}.")
    return import_module(f"{package}.{name.replace('-', '_')}")


def load_all(package: str) -> dict[str, ModuleType]:
    return {name: load(package, name) for name in names_in(package)}
