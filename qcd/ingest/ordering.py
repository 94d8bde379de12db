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
    waiting: Iterable[Waiting], load: Callable[[Waiting], Document | None]
) -> Iterator[list[tuple[Waiting, Document]]]:
    """Ties keep the given order. `load` gives None to leave one out, and is called twice past what may be kept."""
    queue: list[tuple[float, Waiting, Document | None]] = []
    room = _KEPT_BYTES
    for item in waiting:
        if (document := load(item)) is not None:
            room -= len(document.data)
            queue.append((place_in_time(document.measured_at), item, document if room > 0 else None))
    queue.sort(key=lambda entry: entry[0])
    loaded = ((item, document) for _, item, kept in queue if (document := kept or load(item)) is not None)
    return in_batches((pair, len(pair[1].data)) for pair in loaded)


def place_in_time(measured_at: datetime | None) -> float:
    """A sheet with no time gets its arrival time, which is the latest."""
    return measured_at.timestamp() if measured_at else float("inf")


def in_batches(sized: Iterable[tuple[Waiting, int]]) -> Iterator[list[Waiting]]:
    """Each comes with its size in bytes."""
    batch, total = [], 0
    for item, size in sized:
        batch.append(item)
        total += size
        if len(batch) >= BATCH or total >= _BATCH_BYTES:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
