"""Very many files: a second process reads and judges each batch while this one stores the batch before."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from functools import cache
from pathlib import Path

from qcd.config import Config
from qcd.errors import StoreUnavailable
from qcd.ingest.documents import Origin, load
from qcd.ingest.ordering import in_batches
from qcd.ingest.pipeline import Pending, Pipeline, Receipt, judge_ahead
from qcd.ingest.standards import Standards
from qcd.station import Station
from qcd.store.opening import open_database

Found = tuple[Origin, str, Path]

# Below both of these, the second process takes longer to start than it saves.
_MANY_FILES, _MANY_BYTES = 500, 50_000_000
_BATCHES_AHEAD = 2

_config: Config


def is_bulk(sizes: Sequence[int]) -> bool:
    return (len(sizes) >= _MANY_FILES or sum(sizes) >= _MANY_BYTES) and (os.cpu_count() or 1) > 1


def store_in_bulk(pipeline: Pipeline, ordered: Iterator[tuple[Found, int]]) -> Iterator[Receipt]:
    """`ordered` gives each file with its size. It is not asked until the second process is on its way."""
    # Spawned, since an SQLite connection must not be carried across a fork.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start, (pipeline.config,)) as second:
        second.submit(_judge, [])
        ahead: deque[tuple[list[Found], Future[list[Pending]]]] = deque()
        for batch in in_batches(ordered):
            ahead.append((batch, second.submit(_judge, batch)))
            if len(ahead) > _BATCHES_AHEAD:
                yield from _store(pipeline, *ahead.popleft())
        while ahead:
            yield from _store(pipeline, *ahead.popleft())


def _store(pipeline: Pipeline, batch: list[Found], judging: Future[list[Pending]]) -> list[Receipt]:
    if isinstance(error := judging.exception(), StoreUnavailable):
        raise error
    if error is not None:
        # The pipeline then finds the file that is at fault, and sets it aside.
        return pipeline.store([load(*file) for file in batch], backlog=True)
    return pipeline.store([pending.document for pending in judging.result()], backlog=True, ahead=judging.result())


def _start(config: Config) -> None:
    global _config
    _config = config
    # The first process answers Ctrl-C for both.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_first_process, daemon=True).start()


def _end_with_first_process() -> None:
    """Even if that is killed."""
    if first := multiprocessing.parent_process():
        first.join()
        os._exit(1)


@cache
def _standards() -> Standards:
    return Standards(Station(_config, open_database(_config.state_dir, writable=False)))


def _judge(batch: list[Found]) -> list[Pending]:
    standards = _standards()
    return [judge_ahead(standards, load(*file), backlog=True) for file in batch]
