"""A limit on the whole of a request. A socket's timeout is for each read, so an answer that trickles never meets it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

_Result = TypeVar("_Result")

# A thread cannot be ended from outside, so one that is given up on runs until its server lets go.
_MOST_THREADS = 200
_threads = threading.Semaphore(_MOST_THREADS)


def within(seconds: float, request: Callable[[], _Result]) -> _Result:
    """Raises TimeoutError after that long."""
    result: Future[_Result] = Future()

    def run() -> None:
        try:
            result.set_result(request())
        except Exception as error:
            result.set_exception(error)
        finally:
            _threads.release()

    if not _threads.acquire(timeout=seconds):
        raise TimeoutError
    threading.Thread(target=run, name="request", daemon=True).start()
    return result.result(seconds)
