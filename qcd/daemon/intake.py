"""One source's worker: waits for complete documents, orders them, and has them stored before it lets them go."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from qcd.drivers.base import Arrival, Health, Setup
from qcd.drivers.registry import open_driver
from qcd.errors import StoreUnavailable
from qcd.host.presence import SourceState
from qcd.ingest.documents import Document, Origin, parse, unreadable
from qcd.ingest.ordering import in_measuring_order
from qcd.ingest.pipeline import Pipeline
from qcd.store import files, retention
from qcd.terms import Unjudged, Verdict

log = logging.getLogger(__name__)

# How long a file must stay unchanged to be rejected as incomplete.
INCOMPLETE_SECONDS = 30.0
# The same for a table, which has no end mark, and for a file that makes no sense as it stands.
QUIET_SECONDS = 3.0
# Longer than the largest file takes, and than a wait for a locked database.
STUCK_SECONDS = 120.0

_POLL_SECONDS = 1.0


@dataclass(slots=True)
class _Waiting:
    arrival: Arrival
    # There at the source's first start.
    backlog: bool
    # By the monotonic clock, as a share's file times follow another machine's.
    since: float
    look_at: float = 0.0
    unreadable: bool = False


class Intake(threading.Thread):
    def __init__(self, origin: Origin, pipeline: Pipeline) -> None:
        super().__init__(name=f"source {origin.name}", daemon=True)
        self.origin, self.pipeline = origin, pipeline
        with pipeline.station.reading() as connection:
            stored = files.stored_stamps(connection, origin.name)
            caught_up_at = files.caught_up_at(connection, origin.name)
            self.last_sheet_at = files.last_sheet_at(connection, origin.name) or caught_up_at or datetime.now(UTC)
        spool = pipeline.config.state_dir / "spool" / origin.name
        self._driver = open_driver(Setup(origin.name, origin.source, spool, stored))
        self.catching_up = caught_up_at is None
        # When the worker last showed that it is not stuck, by the monotonic clock.
        self.progress_at = time.monotonic()
        self.store_fault: str | None = None
        # Whether it may have documents that are not stored yet.
        self.busy = True
        self._reached = False
        self._waiting: dict[str, _Waiting] = {}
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
        return SourceState("up", health.instrument_fault) if health.listening else SourceState("starting")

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
                self._gather()
                self.busy = bool(self._waiting)
                self._store_ready()
                self.busy = False
        except Exception:
            log.exception("the worker of %s died", self.origin.name)
        finally:
            self.busy = False
            self._driver.close()

    def _gather(self) -> None:
        self.progress_at = time.monotonic()
        # The clock may have been put back, which must not put off the overdue alert.
        self.last_sheet_at = min(self.last_sheet_at, datetime.now(UTC))
        soonest = min((waiting.look_at for waiting in self._waiting.values()), default=float("inf"))
        starting = not (self._reached or self._driver.health().fault)
        timeout = min(max(soonest - self.progress_at, 0.0), 0.05 if starting else _POLL_SECONDS)
        for arrival in self._driver.poll(timeout):
            earlier = self._waiting.get(arrival.name)
            if earlier and earlier.arrival == arrival:
                continue
            backlog = earlier.backlog if earlier else self.catching_up and not self._reached and not arrival.final
            self._waiting[arrival.name] = _Waiting(arrival, backlog, time.monotonic())
        self._reached = self._reached or self._driver.health().listening

    def _store_ready(self) -> None:
        now = time.monotonic()
        ready = [waiting for waiting in self._waiting.values() if waiting.look_at <= now]
        ready.sort(key=lambda waiting: (waiting.arrival.modified, waiting.arrival.name))
        for backlog, group in {flag: [w for w in ready if w.backlog == flag] for flag in (True, False)}.items():
            for batch in in_measuring_order(group, self._load):
                if not self._until_stored(partial(self._store, batch, backlog)):
                    return
        if self.catching_up and self._reached and not any(waiting.backlog for waiting in self._waiting.values()):
            self._until_stored(self._note_caught_up)

    def _load(self, waiting: _Waiting) -> Document | None:
        """The document, if there is no more to wait for."""
        arrival = waiting.arrival
        now = self.progress_at = time.monotonic()
        if self._stopping.is_set():
            return None
        try:
            document = parse(self.origin, arrival.name, self._driver.read(arrival), arrival.partial)
        except FileNotFoundError:
            del self._waiting[arrival.name]
            return None
        except OSError as error:
            # Locked by its writer, or on a share that stumbled: it is tried again, ever more slowly.
            waited, waiting.unreadable = now - waiting.since, True
            waiting.look_at = now + min(max(waited, 0.1), 10 * INCOMPLETE_SECONDS)
            return unreadable(self.origin, arrival.name, error) if waited >= INCOMPLETE_SECONDS else None
        waiting.unreadable = False
        waiting.look_at = waiting.since + (0.0 if arrival.final else _patience(document))
        if now < waiting.look_at:
            return None
        # With a stamp it would be archived, and a rejected export stays where it is, to be mended.
        return document if document.problem and self.origin.source.archive else replace(document, stamp=arrival.stamp)

    def _store(self, batch: list[tuple[_Waiting, Document]], backlog: bool) -> None:
        documents = self._not_deleted([document for _, document in batch])
        for receipt in self.pipeline.store(documents, backlog):
            level = (
                logging.WARNING if receipt.result in (Verdict.FAIL, Verdict.HELD, Unjudged.REJECTED) else logging.INFO
            )
            log.log(level, "%s: %s", self.origin.name, receipt)
            if receipt.result not in (Unjudged.REJECTED, Unjudged.DUPLICATE):
                self.last_sheet_at = datetime.now(UTC)
        for waiting, document in batch:
            waiting.backlog = False
            if not waiting.unreadable:
                del self._waiting[waiting.arrival.name]
            if document.stamp is not None:
                self._driver.release(waiting.arrival)

    def _not_deleted(self, documents: list[Document]) -> list[Document]:
        """An export whose sheet retention has deleted looks new after a copy or a chmod. It is only noted as seen."""
        station, digests = self.pipeline.station, [document.sha256 for document in documents]
        with station.reading() as connection:
            deleted = retention.deleted_among(connection, digests)
        if deleted:
            with station.transaction() as tx:
                for document, digest in zip(documents, digests, strict=True):
                    if digest in deleted and document.stamp is not None:
                        files.note_arrival(tx.connection, self.origin.name, document.name, document.stamp)
        return [document for document, digest in zip(documents, digests, strict=True) if digest not in deleted]

    def _note_caught_up(self) -> None:
        with self.pipeline.station.transaction() as tx:
            files.note_caught_up(tx.connection, self.origin.name, tx.now)
        self.catching_up = False

    def _until_stored(self, store: Callable[[], None]) -> bool:
        """A full disk or a locked database is waited out. False if the daemon stops first."""
        while not self._stopping.is_set():
            self.progress_at = time.monotonic()
            try:
                store()
            except StoreUnavailable as error:
                if self.store_fault != str(error):
                    log.error("%s: %s; the sheets wait", self.origin.name, error)
                self.store_fault = str(error)
                self._stopping.wait(_POLL_SECONDS)
            else:
                self.store_fault = None
                return True
        return False


def _patience(document: Document) -> float:
    if document.problem and document.may_grow:
        return INCOMPLETE_SECONDS
    return QUIET_SECONDS if document.problem or document.may_grow else 0.0
