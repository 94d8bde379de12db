"""Very many files, on two cores: both processes read and judge, and the first also stores, in order of measurement."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import cache
from pathlib import Path

from qcd.config import Config
from qcd.errors import StoreUnavailable
from qcd.ingest.documents import Origin, load, parse
from qcd.ingest.ordering import in_batches, place_in_time
from qcd.ingest.pipeline import Pending, Pipeline, Receipt, judge_ahead
from qcd.ingest.standards import Standards
from qcd.station import Station
from qcd.store.opening import open_database

Found = tuple[Origin, str, Path]

# A fork need not import everything again, but only Linux does it safely.
_START = "fork" if sys.platform == "linux" else "spawn"
# Below both of these, the second process takes longer to start than it saves.
_MANY_FILES, _MANY_BYTES = (150, 10_000_000) if _START == "fork" else (500, 50_000_000)
# Batches that the second process has in hand, and that may be judged but not yet stored.
_IN_HAND, _MOST_AHEAD = 3, 6
# Enough for a usual header and a row or two.
_HEAD_BYTES = 3_000

_config: Config


def is_bulk(sizes: Sequence[int]) -> bool:
    return (len(sizes) >= _MANY_FILES or sum(sizes) >= _MANY_BYTES) and (os.cpu_count() or 1) > 1


def store_in_bulk(pipeline: Pipeline, found: list[Found], sizes: list[int]) -> Iterator[Receipt]:
    # An SQLite connection must not be carried across a fork. It opens again when it is next needed.
    pipeline.station.database.close()
    with ProcessPoolExecutor(1, multiprocessing.get_context(_START), _start, (pipeline.config,)) as second:
        half = len(found) // 2
        later_half = second.submit(_places_in_time, found[half:])
        places = _places_in_time(found[:half])
        places += _places_in_time(found[half:]) if later_half.exception() else later_half.result()
        order = sorted(range(len(found)), key=places.__getitem__)
        ahead: deque[tuple[list[Found], Future[list[Pending]]]] = deque()
        for batch in in_batches((found[number], sizes[number]) for number in order):
            second_is_busy = sum(not earlier.done() for _, earlier in ahead) >= _IN_HAND
            judging = None if second_is_busy else _judge_there(second, batch)
            ahead.append((batch, judging or _judge_here(pipeline, batch)))
            if ahead[0][1].done() or len(ahead) > _MOST_AHEAD:
                yield from _store(pipeline, *ahead.popleft())
        while ahead:
            yield from _store(pipeline, *ahead.popleft())


def _places_in_time(found: list[Found]) -> list[float]:
    return [_place_in_time(*file) for file in found]


def _place_in_time(origin: Origin, name: str, path: Path) -> float:
    """From the file's header alone, where its first rows can be read without the rest."""
    with suppress(OSError), path.open("rb") as file:
        head = parse(origin, name, file.read(_HEAD_BYTES), partial="only its start was read")
        if head.readings and head.first.measured_at:
            return place_in_time(head.measured_at)
    return place_in_time(load(origin, name, path).measured_at)


def _store(pipeline: Pipeline, batch: list[Found], judging: Future[list[Pending]]) -> list[Receipt]:
    if isinstance(error := judging.exception(), StoreUnavailable):
        raise error
    if error is not None:
        # The pipeline then finds the file that is at fault, and sets it aside.
        return pipeline.store([load(*file) for file in batch], backlog=True)
    return pipeline.store([pending.document for pending in judging.result()], backlog=True, ahead=judging.result())


def _judge_there(second: ProcessPoolExecutor, batch: list[Found]) -> Future[list[Pending]] | None:
    """None if the second process has been killed, as for want of memory. The first then goes on alone."""
    try:
        return second.submit(_judge, batch)
    except BrokenProcessPool:
        return None


def _judge_here(pipeline: Pipeline, batch: list[Found]) -> Future[list[Pending]]:
    judging: Future[list[Pending]] = Future()
    try:
        judging.set_result(_judge(batch, pipeline.standards))
    except Exception as error:
        judging.set_exception(error)
    return judging


def _judge(batch: list[Found], standards: Standards | None = None) -> list[Pending]:
    documents = [load(*file) for file in batch]
    return [judge_ahead(standards or _second_standards(), document, backlog=True) for document in documents]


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
def _second_standards() -> Standards:
    return Standards(Station(_config, open_database(_config.state_dir, writable=False)))
