"""Modules of release 0.1 that have moved to a floor. Their old names still import them."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_FLOORS = {
    "data": ("durations", "events", "reading", "tables"),
    "inference": ("archive", "chains", "checkpoint", "model_file", "progress", "workers"),
    "results": (
        *("checks", "comparison", "diagnostics", "fit"),
        *("output", "plotting", "storage", "verdict"),
    ),
}
MOVED = {name: f"{floor}.{name}" for floor, names in _FLOORS.items() for name in names} | {
    "sampling": "inference.runner",
    "influence.fit": "influence.topics.fit",
    "motifs.applying": "motifs.apply",
}


class MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        package, _dot, rest = name.partition(".")
        return ModuleSpec(name, self) if package == "stretto" and rest in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        home = MOVED[module.__name__.removeprefix("stretto.")]
        sys.modules[module.__name__] = import_module(f"stretto.{home}")
