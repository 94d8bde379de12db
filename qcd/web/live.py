"""The parts of pages that every open screen polls."""

import threading
import time
from collections.abc import Callable

FRESH_SECONDS = 0.4


class Fresh:
    """Made at most once in FRESH_SECONDS, however many screens ask, and never while none does."""

    def __init__(self, make: Callable[[], str]) -> None:
        self._make = make
        self._turn = threading.Lock()
        self._html, self._stale_at = "", float("-inf")

    def html(self) -> str:
        with self._turn:
            if time.monotonic() >= self._stale_at:
                self._html = self._make()
                self._stale_at = time.monotonic() + FRESH_SECONDS
            return self._html
