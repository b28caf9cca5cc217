"""Where independent tasks run: in this process, in local processes, or on Dask workers."""

import multiprocessing
import os
import signal
import sys
import threading
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import wait
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from stretto.errors import StrettoError
from stretto.inference.progress import announce_compilation

Listener = Callable[[Any], None]

# Forked workers inherit data and compiled kernels, and need no __main__ guard in the user's script.
FORKS = sys.platform == "linux"
_POLL_SECONDS = 0.2
_DEAD_WORKER = (
    "A worker process died, most often for want of memory: use fewer --cores. "
    "--resume continues a fit from its last checkpoint."
)

_listener: ContextVar[Listener] = ContextVar("listener")
_local_function: Callable[[Any], Any]
# PyTensor's compiler is not thread-safe, and the kernels hold the interpreter lock anyway.
_one_task_at_a_time = threading.Lock()


def report(message: Any) -> None:
    """From inside a task, send a small tuple of numbers to the `listen` of its `map`."""
    _listener.get(_ignore)(message)


def _ignore(message: Any) -> None:
    pass


@dataclass(frozen=True)
class Workers:
    """`cores` local processes (default: all), or a Dask client or scheduler address."""

    cores: int | None = None
    scheduler: Any = None
    quiet: bool = False

    def __post_init__(self) -> None:
        if self.cores is not None and self.cores < 1:
            raise StrettoError(f"cores must be at least 1, not {self.cores}.")

    def processes(self, tasks: int | None = None) -> int:
        """How many local processes would share that many tasks."""
        available = len(os.sched_getaffinity(0)) if FORKS else os.cpu_count() or 1
        cores = self.cores or available
        return cores if tasks is None else max(1, min(cores, tasks))

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item], listen: Listener = _ignore
    ) -> Iterator[Result]:
        """Yield `function(item)` in order, reading only a few items ahead, with one BLAS thread.

        `function` may be a closure or a partial and may hold large arrays: it travels once, and
        not at all to forked workers. Items and results are pickled. Give each item its own seed.
        Each call starts its own processes (some 30 ms), so batch tiny tasks, and call a Numba
        kernel once beforehand or every process loads it anew.
        """
        processes = self.processes(len(items) if isinstance(items, Sized) else None)
        with threadpool_limits(1), announce_compilation(self.quiet):
            if self.scheduler is not None:
                with _dask(self.scheduler, function) as pool:
                    yield from _in_order(pool, items, listen)
            elif processes > 1:
                with _local(processes, function) as pool:
                    yield from _in_order(pool, items, listen)
            else:
                yield from (_call(function, item, listen) for item in items)


@dataclass(frozen=True)
class _Pool:
    submit: Callable[[Any], Any]
    messages: Callable[[], Iterable[Any]]
    size: int


def _in_order(pool: _Pool, items: Iterable[Any], listen: Listener) -> Iterator[Any]:
    def result_of(future: Any) -> Any:
        while True:
            for message in pool.messages():
                listen(message)
            try:
                return future.result(_POLL_SECONDS)
            except TimeoutError:
                if future.done():
                    return future.result()

    in_flight: deque[Any] = deque()
    for item in items:
        in_flight.append(pool.submit(item))
        if len(in_flight) >= 2 * pool.size:
            yield result_of(in_flight.popleft())
    while in_flight:
        yield result_of(in_flight.popleft())


def _call(function: Callable[[Any], Any], item: Any, listen: Listener) -> Any:
    token = _listener.set(listen)
    try:
        return function(item)
    finally:
        _listener.reset(token)


@contextmanager
def _local(processes: int, function: Callable[[Any], Any]) -> Iterator[_Pool]:
    context: Any = multiprocessing.get_context("fork" if FORKS else "spawn")
    queue = context.SimpleQueue()
    stopped, stop = context.Pipe(duplex=False)
    payload = function if FORKS else cloudpickle.dumps(function)
    executor = ProcessPoolExecutor(processes, context, _start_local, (payload, queue, stopped))

    def messages() -> Iterator[Any]:
        while not queue.empty():
            yield queue.get()

    try:
        yield _Pool(lambda item: executor.submit(_run_local, item), messages, processes)
    except BaseException as error:
        stop.send(True)
        if isinstance(error, BrokenProcessPool):
            raise StrettoError(_DEAD_WORKER) from None
        raise
    finally:
        executor.shutdown(cancel_futures=True)


def _start_local(payload: Any, queue: Any, stopped: Any) -> None:
    global _local_function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C, then stops us.
    if not FORKS:
        payload = cloudpickle.loads(payload)
        threadpool_limits(1)
    _local_function = partial(_call, payload, listen=queue.put)
    parent: Any = multiprocessing.parent_process()

    def end_with_parent() -> None:
        wait([stopped, parent.sentinel])
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _run_local(item: Any) -> Any:
    return _local_function(item)


@contextmanager
def _dask(scheduler: Any, function: Callable[[Any], Any]) -> Iterator[_Pool]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise StrettoError("A scheduler needs Dask: install stretto's `dask` extra.") from None

    with ExitStack() as stack:
        client: Any = scheduler
        if isinstance(scheduler, str):
            try:
                client = stack.enter_context(Client(scheduler, set_as_default=False))
            except (OSError, ValueError) as error:
                raise StrettoError(f"No Dask scheduler answers at {scheduler}: {error}") from None
        topic = f"stretto-{uuid.uuid4().hex}"
        inbox: deque[Any] = deque()
        client.subscribe_topic(topic, lambda event: inbox.append(event[1]))
        stack.callback(client.unsubscribe_topic, topic)

        def submit(task: Callable[..., Any], *arguments: Any) -> Any:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                return client.submit(task, *arguments, pure=False)

        # A task, not scattered data, so that the scheduler can restore it when its holder dies.
        payload = submit(bytes, cloudpickle.dumps(function))
        stack.callback(client.cancel, payload)
        try:
            yield _Pool(
                lambda item: submit(_run_on_dask, payload, cloudpickle.dumps(item), topic),
                lambda: [inbox.popleft() for _ in range(len(inbox))],
                max(1, len(client.nthreads())),
            )
        except KilledWorker:
            raise StrettoError(
                "One task killed several Dask workers in turn, most often for want of memory: "
                "give each worker more."
            ) from None


def _run_on_dask(payload: bytes, item: bytes, topic: str) -> Any:
    from distributed import get_worker

    with _one_task_at_a_time, threadpool_limits(1):
        listen = partial(get_worker().log_event, topic)
        return _call(cloudpickle.loads(payload), cloudpickle.loads(item), listen)
