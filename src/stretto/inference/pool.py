"""Worker processes on this machine, run by loky."""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import cloudpickle
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.backend import get_context
from threadpoolctl import threadpool_limits

from stretto.errors import StrettoError

from .tasks import Tasks, call

# Forked workers inherit the imports and the loaded kernels. Spawned ones spend seconds on them.
FORKS = sys.platform == "linux"

_queue: Any  # in a worker: where its messages go


class LocalPool:
    def __init__(self, size: int) -> None:
        context: Any = multiprocessing.get_context("fork") if FORKS else get_context("loky")
        self._size, self._queue = size, context.SimpleQueue()
        self._executor = ProcessPoolExecutor(
            size, context=context, initializer=_start, initargs=(self._queue, os.getpid())
        )

    @contextmanager
    def serving(self, function: Callable[[Any], Any]) -> Iterator[Tasks]:
        # By way of a file, so that each worker reads it once and not with every task.
        with tempfile.TemporaryDirectory(prefix="stretto-") as folder:
            path = Path(folder, uuid.uuid4().hex)
            path.write_bytes(cloudpickle.dumps(function))
            try:
                yield Tasks(
                    lambda item: self._executor.submit(_run, path, item),
                    self._messages,
                    lambda: self._size,
                )
            except BrokenProcessPool:
                raise StrettoError(
                    "A worker process died, most often for want of memory: use fewer --cores. "
                    "--resume continues a fit from its last checkpoint."
                ) from None

    def close(self, abruptly: bool) -> None:
        self._executor.shutdown(kill_workers=abruptly)

    def _messages(self) -> Iterator[Any]:
        while not self._queue.empty():
            yield self._queue.get()


def _start(queue: Any, parent: int) -> None:
    global _queue
    _queue = queue
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C, then stops us.

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


@lru_cache(maxsize=1)
def _function_in(path: Path) -> Callable[[Any], Any]:
    function = cloudpickle.loads(path.read_bytes())
    threadpool_limits(1)  # Only now, since unpickling may load a BLAS.
    return function


def _run(path: Path, item: Any) -> Any:
    return call(_function_in(path), item, _queue.put)
