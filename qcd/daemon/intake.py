"""One source's worker: waits for complete documents, and has them stored before it lets them go."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from qcd.daemon.waiting import Queue, Waiting
from qcd.drivers.base import Arrival, Health, Setup
from qcd.drivers.registry import open_driver
from qcd.errors import StoreUnavailable
from qcd.host.presence import SourceState
from qcd.ingest.documents import Document, Origin, parse, unreadable
from qcd.ingest.ordering import in_measuring_order
from qcd.ingest.pipeline import Pipeline
from qcd.ingest.timing import is_just_measured
from qcd.store import files
from qcd.terms import Unjudged, Verdict

log = logging.getLogger(__name__)

# How long a file must stay unchanged to be rejected as incomplete, or a table to be judged while it is open.
INCOMPLETE_SECONDS = 30.0
# The same for a closed table, which has no end mark, and for a file that makes no sense as it stands.
QUIET_SECONDS = 3.0
# How long a table stays out of the archive, in case more rows come: with no writer, and where one could not be seen.
GROWING_SECONDS, UNSEEN_GROWING_SECONDS = 30.0, 600.0
# Longer than the largest file takes, and than a wait for a locked database.
STUCK_SECONDS = 120.0

_POLL_SECONDS = 1.0
# How often a long queue lets live sheets in, and the most of its own that it takes in one turn.
_TURN_SECONDS, _TURN_SHEETS = 0.1, 25
_NAMES_SHOWN = 3
# The year 2242. A damaged file system gives times that are no date at all.
_LAST_FILE_TIME = 2**33
_ABANDONED = "a partial sheet: the file was saved again or deleted while it was still being written"

_Batch = list[tuple[Waiting, Document]]


class Intake(threading.Thread):
    def __init__(self, origin: Origin, pipeline: Pipeline, after_live: Callable[[], None]) -> None:
        """`after_live` is called whenever live sheets have been stored."""
        super().__init__(name=f"source {origin.name}", daemon=True)
        self.origin, self.pipeline, self._after_live = origin, pipeline, after_live
        self._path = None if origin.source.path is None else str(origin.source.path.resolve())
        with pipeline.station.reading() as connection:
            caught_up = files.caught_up(connection, origin.name)
            # Release 0.1 did not note the folder.
            is_known = caught_up is not None and caught_up.path in (None, self._path)
            stored = files.stored_stamps(connection, origin.name) if is_known or caught_up is None else {}
            last_sheet_at = files.last_sheet_at(connection, origin.name)
        self.last_sheet_at = last_sheet_at or (caught_up.caught_up_at if caught_up else datetime.now(UTC))
        spool = pipeline.config.state_dir / "spool" / origin.name
        self._driver = open_driver(Setup(origin.name, origin.source, spool, stored))
        # Until all that its folder held when qcd first saw it has been stored.
        self.has_backlog = not is_known
        self._is_noted = caught_up is not None and caught_up.path == self._path
        # When the worker last showed that it is not stuck, by the monotonic clock.
        self.progress_at = time.monotonic()
        self.store_fault: str | None = None
        # Whether it may have documents that are not stored yet.
        self.busy = True
        self._reached = self._overtaken = False
        self._served_at = 0.0
        self._queue = Queue(self._is_just_measured)
        # Stored tables, and when each may be released, for each of the two waits.
        self._growing = {seen: deque[tuple[float, Arrival]]() for seen in (True, False)}
        self._stopping = threading.Event()

    @property
    def stopping(self) -> bool:
        return self._stopping.is_set()

    def is_stuck(self) -> bool:
        """Not where the driver knows why, as with a share that does not answer: a restart would not help."""
        return time.monotonic() - self.progress_at > STUCK_SECONDS and not self._driver.health().fault

    def state(self) -> SourceState:
        health = self.health()
        if not (self.is_alive() or self.stopping) or self.is_stuck():
            return SourceState("down", "its worker has stopped")
        if fault := health.fault or self.store_fault:
            return SourceState("down", fault)
        if not health.listening:
            return SourceState("starting")
        now, behind = time.monotonic(), len(self._queue.behind)
        unfinished = [each.arrival.name for each in self._queue.front.entries.copy().values() if each.look_at > now]
        waiting_for = tuple(sorted({*health.waiting_for, *unfinished})[:_NAMES_SHOWN])
        detail = health.instrument_fault or (f"catching up, with {behind:,} files to go" if behind else None)
        return SourceState("up", detail, behind, waiting_for)

    def health(self) -> Health:
        """Listening only once the backlog is known, so that whatever arrives from then on is live."""
        health = self._driver.health()
        return replace(health, listening=health.listening and self._reached)

    def stop(self) -> None:
        self._stopping.set()
        self._driver.wake()

    def run(self) -> None:
        try:
            while not self._stopping.is_set():
                left = min(self._queue.front.soonest(), self._queue.behind.soonest()) - time.monotonic()
                starting = not (self._reached or self._driver.health().fault)
                self._serve_live(min(max(left, 0.0), 0.05 if starting else _POLL_SECONDS))
                self._catch_up()
                self.busy = False
        except Exception:
            log.exception("the worker of %s died", self.origin.name)
        finally:
            self.busy = False
            self._driver.close()

    def _serve_live(self, timeout: float) -> None:
        # The clock may have been put back, which must not put off the overdue alert.
        self.last_sheet_at = min(self.last_sheet_at, datetime.now(UTC))
        # A driver may archive while it polls.
        if not self._until_done(self.pipeline.station.database.check_file):
            return
        for growing in self._growing.values():
            for _ in range(_TURN_SHEETS):
                if growing and growing[0][0] <= time.monotonic():
                    self._driver.release(growing.popleft()[1])
                    timeout = 0.0
        self._queue.add(self._driver.poll(timeout), backlog=self.has_backlog and not self._reached)
        self._reached = self._reached or self._driver.health().listening
        self.busy = bool(self._queue)
        ready = self._queue.front.ready()
        groups = {backlog: [each for each in ready if each.backlog == backlog] for backlog in (True, False)}
        for backlog, group in groups.items():
            for batch in in_measuring_order(group, self._load):
                self._until_done(partial(self._store, batch, backlog))
                self._overtaken = bool(self._queue.behind)
                self._after_live()
        self._served_at = time.monotonic()

    def _catch_up(self) -> None:
        """Once a live sheet has gone ahead, the rest are old news, and are stored as quietly as a backlog."""

        def load(waiting: Waiting) -> Document | None:
            self._let_live_in()
            return self._load(waiting)

        count = 1
        for batch in in_measuring_order(self._queue.behind.ready(), load):
            while some := batch[:count]:
                del batch[:count]
                self._let_live_in()
                began = time.monotonic()
                self._until_done(partial(self._store, some, self._overtaken or some[-1][0].backlog))
                # A sheet that needs a model loaded takes a hundred times as long as the next.
                count = min(count + 1, _TURN_SHEETS) if time.monotonic() - began < _TURN_SECONDS else max(count // 2, 1)
            if self._stopping.is_set():
                return
        self._overtaken = self._overtaken and bool(self._queue.behind)
        if not self._is_noted and self._reached and not self._queue.has_backlog():
            self._until_done(self._note_caught_up)

    def _let_live_in(self) -> None:
        if time.monotonic() - self._served_at > _TURN_SECONDS and not self._stopping.is_set():
            self._serve_live(0.0)

    def _is_just_measured(self, arrival: Arrival) -> bool:
        self.progress_at = time.monotonic()
        try:
            document = parse(self.origin, arrival.name, self._driver.read(arrival))
        except OSError:
            return False
        return any(is_just_measured(reading, datetime.now(UTC)) for reading in document.readings.values())

    def _load(self, waiting: Waiting) -> Document | None:
        """The document, if there is no more to wait for."""
        arrival = waiting.arrival
        now = self.progress_at = time.monotonic()
        if self._stopping.is_set() or waiting not in self._queue:
            return None
        try:
            document = parse(self.origin, arrival.name, self._driver.read(arrival), arrival.partial)
        except FileNotFoundError:
            self._queue.remove(waiting)
            return None
        except OSError as error:
            # Locked by its writer, or on a share that stumbled: it is tried again, ever more slowly.
            waited, waiting.unreadable = now - waiting.since, True
            waiting.look_at = now + min(max(waited, 0.1), 10 * INCOMPLETE_SECONDS)
            return unreadable(self.origin, arrival.name, error) if waited >= INCOMPLETE_SECONDS else None
        waiting.unreadable = False
        if arrival.replaced and document.problem and document.may_grow:
            # A save that was broken off.
            self._queue.remove(waiting)
            self._driver.release(arrival)
            return None
        waiting.look_at = waiting.since + _patience(arrival, document)
        if now < waiting.look_at:
            return None
        if arrival.replaced and arrival.writing and document.may_grow:
            document = replace(document, partial=_ABANDONED)
        modified = datetime.fromtimestamp(arrival.modified, UTC) if 0 < arrival.modified < _LAST_FILE_TIME else None
        return replace(document, stamp=arrival.stamp, modified=modified)

    def _store(self, batch: _Batch, backlog: bool) -> None:
        for receipt in self.pipeline.store([document for _, document in batch], backlog):
            is_bad = receipt.result in (Verdict.FAIL, Verdict.HELD, Unjudged.REJECTED)
            log.log(logging.WARNING if is_bad else logging.INFO, "%s: %s", self.origin.name, receipt)
            if receipt.result not in (Unjudged.REJECTED, Unjudged.DUPLICATE, Unjudged.DELETED):
                self.last_sheet_at = datetime.now(UTC)
        for waiting, document in batch:
            waiting.backlog = False
            if not waiting.unreadable:
                self._queue.remove(waiting)
                self._release(waiting, document)

    def _release(self, waiting: Waiting, document: Document) -> None:
        arrival = waiting.arrival
        if arrival.final or self.origin.source.archive is None or not (document.problem or document.may_grow):
            self._driver.release(arrival)
        # A rejected export is not released: it stays where it is, to be mended.
        elif not document.problem:
            seen = arrival.writing is not None
            self._growing[seen].append((waiting.since + (GROWING_SECONDS if seen else UNSEEN_GROWING_SECONDS), arrival))

    def _note_caught_up(self) -> None:
        with self.pipeline.station.transaction() as tx:
            files.note_caught_up(tx.connection, self.origin.name, self._path, tx.now)
        self.has_backlog, self._is_noted = False, True

    def _until_done(self, work: Callable[[], None]) -> bool:
        """A full disk or a locked database is waited out. False if the daemon stops first."""
        while not self._stopping.is_set():
            self.progress_at = time.monotonic()
            try:
                work()
            except StoreUnavailable as error:
                if self.store_fault != str(error):
                    log.error("%s: %s; the sheets wait", self.origin.name, error)
                self.store_fault = str(error)
                self._stopping.wait(_POLL_SECONDS)
            else:
                self.store_fault = None
                return True
        return False


def _patience(arrival: Arrival, document: Document) -> float:
    if arrival.final or not (document.problem or document.may_grow):
        return 0.0
    return INCOMPLETE_SECONDS if arrival.writing or (document.problem and document.may_grow) else QUIET_SECONDS
