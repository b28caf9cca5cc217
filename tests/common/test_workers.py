import itertools
import os
import signal
import time

import pytest
from threadpoolctl import threadpool_info

from stretto.errors import StrettoError
from stretto.inference.workers import Workers, report


@pytest.mark.parametrize("cores", [1, 2])
def test_results_come_in_order_with_their_messages(cores):
    def slow_first(item):
        time.sleep(0.1 * (item == 0))
        report((item,))
        time.sleep(0.3 * (item == 5))
        return item**2

    heard = []
    assert list(Workers(cores).map(slow_first, range(6), heard.append)) == [0, 1, 4, 9, 16, 25]
    assert sorted(heard) == [(item,) for item in range(6)]


def test_an_endless_source_is_read_only_a_little_ahead():
    source = itertools.count()
    results = Workers(2).map(lambda item: item, source)
    assert [next(results) for _ in range(3)] == [0, 1, 2]
    results.close()
    assert next(source) <= 8


def test_tasks_run_elsewhere_on_one_blas_thread():
    def where(item):
        return os.getpid(), {library["num_threads"] for library in threadpool_info()}

    for pid, threads in Workers(2).map(where, range(2)):
        assert pid != os.getpid()
        assert threads <= {1}


def test_an_error_arrives_and_stops_the_other_workers():
    def fail_or_hang(item):
        if item:
            time.sleep(3600)
        raise StrettoError("no good")

    with pytest.raises(StrettoError, match="no good"):
        list(Workers(2).map(fail_or_hang, range(2)))


def test_a_dead_worker_gets_a_clear_message():
    with pytest.raises(StrettoError, match=r"worker process died.*--resume"):
        list(Workers(2).map(lambda item: os.kill(os.getpid(), signal.SIGKILL), range(2)))
