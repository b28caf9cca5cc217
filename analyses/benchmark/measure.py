"""Time and memory of one call, in a process of its own."""

import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits


class Measured(NamedTuple):
    value: Any
    cpu_seconds: float  # of the call and the processes it starts
    wall_seconds: float
    peak_mb: float  # of the largest process, imports included


def measure(function: Callable[..., Any], *args: Any) -> Measured:
    """Call an importable function in a fresh process with one thread. Linux only."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call, function, args).result()


def _call(function: Callable[..., Any], args: tuple[Any, ...]) -> Measured:
    with threadpool_limits(1):
        cpu, wall = _cpu_seconds(), time.perf_counter()
        value = function(*args)
        return Measured(value, _cpu_seconds() - cpu, time.perf_counter() - wall, _peak_mb())


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _peak_mb() -> float:
    # getrusage would report the parent's peak, which survives exec; VmHWM does not.
    own = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return max(int(own), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) / 1024
