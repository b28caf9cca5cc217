"""The kinds of fit. Each is listed in the `KINDS` of its package, which imports nothing heavy."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

_PACKAGES = ("stretto.motifs", "stretto.influence")


@dataclass(frozen=True)
class Kind:
    """All that shared code knows of one kind of fit.

    name: in `stretto model NAME`, in stretto.json, and of its folder in models/, with model.py.
    function: what a model file must define.
    fit: its subclass of `Fit`, as "module:class".
    files: its own result files, which a command checks for before it starts.
    captions: for the report, by the name of a table or picture. Backticks mark code.
    """

    name: str
    title: str
    function: str
    fit: str
    files: tuple[str, ...]
    captions: Mapping[str, str] = field(default_factory=dict)

    @property
    def fit_class(self) -> Any:
        return resolve_name(self.fit)


@cache
def kinds() -> dict[str, Kind]:
    return {kind.name: kind for package in _PACKAGES for kind in import_module(package).KINDS}
