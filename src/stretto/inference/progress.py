"""What a waiting user sees, on standard error: a progress bar and a word about compilation."""

import multiprocessing
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn


@contextmanager
def progress_bar(description: str, total: int, quiet: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function that is told how much of `total` is done."""
    # No refreshing thread and no redirected streams: the process forks while the bar is up.
    bar = Progress(
        "{task.description}",
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=quiet,
    )
    with bar:
        task = bar.add_task(description, total=total)
        yield lambda done: bar.update(task, completed=done, refresh=True)


class _CompilationNotice(event.Listener):
    said = False

    def on_start(self, compilation: Any) -> None:
        ours = compilation.data["dispatcher"].py_func.__module__.startswith("stretto.")
        if ours and not self.said and multiprocessing.parent_process() is None:
            _CompilationNotice.said = True
            print("Compiling the samplers. This happens once; later runs skip it.", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


@contextmanager
def announce_compilation(quiet: bool = False) -> Iterator[None]:
    """Say so, once, if a kernel called inside is missing from Numba's cache."""
    if quiet:
        yield
    else:
        with event.install_listener("numba:compile", _CompilationNotice()):
            yield
