"""Puts waiting documents in order of measurement, in batches, without holding them all in memory."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import TypeVar

from qcd.ingest.documents import Document

Waiting = TypeVar("Waiting")

# Sheets in one transaction: enough to share the cost of a commit, and few enough to keep no one waiting.
BATCH = 50
_BATCH_BYTES = 4_000_000
_KEPT_BYTES = 8_000_000


def in_measuring_order(
    waiting: Iterable[Waiting],
    load: Callable[[Waiting], Document | None],
    peek: Callable[[Waiting], datetime | None] = lambda _: None,
) -> Iterator[list[tuple[Waiting, Document]]]:
    """Ties keep the given order. `load` gives None to leave one out.

    Past what may be kept in memory, `load` is called twice, unless `peek` can tell the time more cheaply.
    """
    queue: list[tuple[float, Waiting, Document | None]] = []
    room = _KEPT_BYTES
    for item in waiting:
        if room <= 0 and (time := peek(item)):
            queue.append((time.timestamp(), item, None))
        elif (document := load(item)) is not None:
            time = document.measured_at
            room -= len(document.data)
            # A sheet with no time gets its arrival time, which is the latest.
            queue.append((time.timestamp() if time else float("inf"), item, document if room > 0 else None))
    queue.sort(key=lambda entry: entry[0])
    queue.reverse()
    batch, size = [], 0
    while queue:
        _, item, kept = queue.pop()
        if (document := kept or load(item)) is not None:
            batch.append((item, document))
            size += len(document.data)
        if batch and (not queue or len(batch) >= BATCH or size >= _BATCH_BYTES):
            yield batch
            batch, size = [], 0
