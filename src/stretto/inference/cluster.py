"""The workers of a Dask scheduler."""

import threading
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from stretto.errors import StrettoError

from .tasks import Tasks, call

# PyTensor's compiler is not thread-safe, and the kernels hold the interpreter lock anyway.
_one_task_at_a_time = threading.Lock()


class DaskPool:
    def __init__(self, scheduler: Any) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise StrettoError("A scheduler needs Dask: install stretto's `dask` extra.") from None
        self._client, self._own_client = scheduler, isinstance(scheduler, str)
        if self._own_client:
            try:
                self._client = Client(scheduler, set_as_default=False)
            except (OSError, ValueError) as error:
                raise StrettoError(f"No Dask scheduler answers at {scheduler}: {error}") from None

    @contextmanager
    def serving(self, function: Callable[[Any], Any]) -> Iterator[Tasks]:
        from distributed import KilledWorker

        client, topic, inbox = self._client, f"stretto-{uuid.uuid4().hex}", deque[Any]()
        with ExitStack() as stack:
            client.subscribe_topic(topic, lambda event: inbox.append(event[1]))
            stack.callback(client.unsubscribe_topic, topic)
            # A task, not scattered data, so that the scheduler can restore it when its holder dies.
            payload = self._submit(bytes, cloudpickle.dumps(function))
            stack.callback(client.cancel, payload)
            try:
                yield Tasks(
                    lambda item: self._submit(_run, payload, cloudpickle.dumps(item), topic),
                    lambda: [inbox.popleft() for _ in range(len(inbox))],
                    lambda: max(1, len(client.nthreads())),
                )
            except KilledWorker:
                raise StrettoError(
                    "One task killed several Dask workers in turn, most often for want of memory: "
                    "give each worker more."
                ) from None

    def close(self, abruptly: bool) -> None:
        if self._own_client:
            self._client.close()

    def _submit(self, task: Callable[..., Any], *arguments: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(task, *arguments, pure=False)


def _run(payload: bytes, item: bytes, topic: str) -> Any:
    from distributed import get_worker

    with _one_task_at_a_time, threadpool_limits(1):
        listen = partial(get_worker().log_event, topic)
        return call(cloudpickle.loads(payload), cloudpickle.loads(item), listen)
