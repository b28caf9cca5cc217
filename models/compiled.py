"""Numba's `njit`, with a cache that an upgrade cannot leave stale.

Numba stamps a cached kernel by its own file, though it holds the code of all that it calls.
"""

import ast
import hashlib
import sys
import warnings
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from numba import config, njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator like `njit(cache=True, **options)`."""

    def decorate(function: Callable[..., Any]) -> Any:
        kernel = njit(no_cfunc_wrapper=True, **options)(function)
        if config.DISABLE_JIT:
            return kernel
        try:
            kernel.enable_caching()
        except RuntimeError:
            _say_uncached()
        else:
            kernel._cache._cache_file._source_stamp = _stamp(function.__module__)
        return kernel

    return decorate


@cache
def _say_uncached() -> None:
    warnings.warn(
        "No folder can be written for the compiled samplers, so every run compiles them again. "
        "Set NUMBA_CACHE_DIR to one that can.",
        stacklevel=1,
    )


@cache
def _stamp(module: str) -> bytes:
    """A digest of a module's source, and of all that it imports from its own package."""
    reached, newest = {module}, {module}
    while newest := set().union(*map(_imports, newest)) - reached:
        reached |= newest
    return hashlib.sha256(b"".join(map(_source, sorted(reached)))).digest()


@cache
def _source(module: str) -> bytes:
    return Path(_spec(module).origin).read_bytes()


def _spec(module: str) -> Any:
    return find_spec(module)


@cache
def _imports(module: str) -> set[str]:
    names = set()
    for node in ast.parse(_source(module)).body:
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), _spec(module).parent)
            for alias in node.names:
                names.add(inner if (inner := f"{base}.{alias.name}") in sys.modules else base)
    return {name for name in names if name.partition(".")[0] == module.partition(".")[0]}
