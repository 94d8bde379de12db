"""A sheet's way: prepare and judge it with no lock held, then record it and alert in one transaction."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

from qcd.config import Config
from qcd.errors import StoreUnavailable
from qcd.ingest import alerting, jobs, matching, rejudging
from qcd.ingest.documents import Document, new_sheet
from qcd.ingest.judging import Judged, judge_readings
from qcd.ingest.preparing import fullness
from qcd.ingest.recording import Receipt, record_and_alert
from qcd.ingest.standards import Standards
from qcd.ingest.timing import timing
from qcd.station import Station, Transaction
from qcd.store import files, sheets
from qcd.store.jobs import deleted_by_person, deleted_through
from qcd.store.records import StoredSheet
from qcd.terms import Hold, Unjudged

__all__ = ["Pending", "Pipeline", "Receipt", "judge_ahead", "judge_document"]

# How long a file in another mode waits for the file in the condition's mode.
MODE_GRACE = timedelta(seconds=10)
# A rejected file is copied into the database up to this size. A larger one is some other kind of file.
KEPT_REJECTION_BYTES = 4_000_000


@dataclass
class Pending:
    """A document, and what was worked out for it before the lock was taken."""

    document: Document
    packed: bytes | None
    judged: Judged | None = None


class Pipeline:
    def __init__(self, station: Station) -> None:
        self.station, self.config = station, station.config
        self.standards = Standards(station)

    def store(self, documents: Sequence[Document], backlog: bool, ahead: list[Pending] | None = None) -> list[Receipt]:
        """In the given order, and in as few transactions as may be. Each is stored whole or not at all."""
        receipts: list[Receipt] = []
        try:
            pending = ahead or [judge_ahead(self.standards, document, backlog) for document in documents]
            while left := pending[len(receipts) :]:
                receipts += self._store_some(left, backlog)
            return receipts
        except StoreUnavailable:
            raise
        except Exception as error:
            documents = documents[len(receipts) :]
            if len(documents) > 1:
                return receipts + [receipt for document in documents for receipt in self.store([document], backlog)]
            if documents[0].problem:
                raise
            return receipts + self.store([documents[0].set_aside(error)], backlog)

    def settle(self, at_once: Collection[int | None] = ()) -> list[Receipt]:
        """Holds the sheets whose file in the condition's mode has not come in time, and those given."""
        with self.station.reading() as connection:
            waiting, now = sheets.unjudged(connection), datetime.now(UTC)
        # abs(), in case the clock was put back.
        due = [record.id for record in waiting if record.id in at_once or abs(now - record.received_at) >= MODE_GRACE]
        return rejudging.rejudge(self.standards, due, lambda record: record.verdict is None)

    def judge_waiting_for_model(self) -> list[Receipt]:
        """Judges the sheets that came before their condition had a model."""
        with self.station.reading() as connection:
            waiting = sheets.held_before_model(connection)
        return rejudging.rejudge(self.standards, waiting, lambda record: record.hold == Hold.MODEL)

    def end_quiet_jobs(self) -> None:
        """A job in make-ready that sends no more pulls never came in."""
        with self.station.reading() as connection:
            if not jobs.quiet_jobs(connection, datetime.now(UTC)):
                return
        # Quietly, since many old ones may end at once. The next reminder tells of those whose alerts stay open.
        with self.station.transaction(quiet=True) as tx:
            for job in jobs.quiet_jobs(tx.connection, tx.now):
                jobs.restage(tx, job, has_ended=True)

    def _store_some(self, queue: list[Pending], backlog: bool) -> list[Receipt]:
        """Stops at a document whose judgement no longer holds, and judges that again once the lock is free."""
        receipts, follow_ups, stale = [], [], None
        with self.station.transaction(quiet=backlog) as tx:
            for pending in queue:
                document = pending.document
                # A deleted sheet's export looks new after a copy. Only `qcd ingest` brings back what retention deleted.
                by_person = deleted_by_person(tx.connection, document.sha256)
                if by_person or (by_person is not None and document.stamp):
                    receipts.append(_pass_over(tx, document, by_person))
                    continue
                if pending.judged is None:
                    receipts.append(_reject(tx, pending, backlog))
                    continue
                found = matching.find_sheet(tx.connection, self.config, document, tx.now, backlog)
                if _was_deleted_with_its_job(tx.connection, found):
                    receipts.append(_pass_over(tx, document, by_person=True))
                    continue
                record = _rerouted(tx.connection, self.config, found, document)
                fuller = record.verdict is not None and _is_fuller(tx.connection, document, record)
                wanted = fuller or not record.is_judged or record is not found
                if wanted and not pending.judged.still_holds(tx.connection, record):
                    stale = pending
                    break
                receipts.append(self._add(tx, pending, record, pending.judged if wanted else None, fuller))
                follow_ups += [] if record is found else rejudging.note_move(tx, found, record)
        for follow_up in follow_ups:
            rejudging.follow(self.standards, follow_up)
        if stale:
            stale.judged = judge_document(self.standards, stale.document, record)
        return receipts

    def _add(
        self, tx: Transaction, pending: Pending, record: StoredSheet, judged: Judged | None, fuller: bool
    ) -> Receipt:
        """Keeps the file and the readings that its sheet lacks, and the judgement if it is a better one."""
        connection, document = tx.connection, pending.document
        alerting.watch_rejections(tx, document.origin.name, document.name, None)
        stored = sheets.readings_of(connection, record.id) if record.id else []
        record = record if record.id else sheets.add_sheet(connection, record)
        file_id, _ = _add_file(tx, pending, record.id)
        ids = {row.position: row.id for row in stored if row.file_id == file_id}
        modes = {None, *(row.mode for row in stored)}
        for position, reading in document.readings.items():
            if position not in ids and (judged or reading.mode not in modes):
                probes = document.probes[position]
                ids[position] = sheets.add_reading(connection, record.id, file_id, position, reading, probes)
        adds_a_mode = any(reading.mode not in modes for reading in document.readings.values())
        unchanged = Receipt(document.name, Unjudged.KEPT if adds_a_mode else Unjudged.DUPLICATE, record.id)
        if judged is None:
            return unchanged
        outcome = judged.outcome
        if outcome.hold == Hold.MODE and record.verdict is None:
            return Receipt(document.name, Unjudged.WAITING, record.id, reason=outcome.judgement.reasons[0])
        # One hold replaces another only when the right mode has come, and shows what else is wrong.
        same_hold = record.verdict and (record.hold != Hold.MODE or outcome.hold == Hold.MODE)
        if outcome.hold and same_hold and sheets.get_sheet(connection, record.id).condition == record.condition:
            return unchanged
        position = next(place for place, reading in document.readings.items() if reading is outcome.reading)
        if notice := timing(outcome.reading, document.modified, tx.now, record.backlog).notice:
            judged = replace(judged, outcome=outcome.noting(notice))
        return record_and_alert(tx, self.config, record, ids[position], document.name, judged, fuller)


def judge_ahead(standards: Standards, document: Document, backlog: bool) -> Pending:
    """As a new sheet, which nearly every document is."""
    too_large = document.problem and len(document.data) > KEPT_REJECTION_BYTES
    pending = Pending(document, None if too_large else files.pack(document.data))
    if document.readings:
        pending.judged = judge_document(standards, document, new_sheet(document, datetime.now(UTC), backlog))
    return pending


def judge_document(standards: Standards, document: Document, record: StoredSheet | None = None) -> Judged:
    """With nothing stored. By default as a new sheet."""
    record = record or new_sheet(document, datetime.now(UTC), backlog=False)
    return judge_readings(standards, record, list(document.readings.values()), document.destination)


def _rerouted(connection: Connection, config: Config, record: StoredSheet, document: Document) -> StoredSheet:
    """A sheet that comes again for another condition was in the wrong folder."""
    condition = document.destination.condition
    if condition in (None, record.condition):
        return record
    copies = {copy.id: copy for copy in files.copies(connection, document.sha256)}
    if record.is_judged and (document.origin.name, document.name) in {(c.source, c.name) for c in copies.values()}:
        # This copy is known. It takes the sheet back only if the file that was judged has left its folder.
        judged = copies.get(matching.judged_reading(connection, record).file_id)
        source = config.sources.get(judged.source) if judged else None
        if judged is None or source is None or source.path is None or os.path.lexists(source.path / judged.name):
            return record
    return rejudging.under_condition(record, condition)


def _was_deleted_with_its_job(connection: Connection, record: StoredSheet) -> bool:
    """As with an export that was saved again, in other bytes. A sheet that was measured later is a reprint."""
    last = deleted_through(connection, record.condition, record.job) if record.job and not record.id else None
    return last is not None and record.measured_at <= last + matching.ONE_SAVE


def _pass_over(tx: Transaction, document: Document, by_person: bool) -> Receipt:
    if document.stamp is not None:
        files.note_arrival(tx.connection, document.origin.name, document.name, document.stamp)
    return Receipt(
        document.name,
        Unjudged.DELETED,
        reason=f"{'its job was deleted' if by_person else 'retention has deleted its sheet'}",
    )


def _reject(tx: Transaction, pending: Pending, backlog: bool) -> Receipt:
    document = pending.document
    _, is_new = _add_file(tx, pending, None)
    if is_new and not backlog:
        alerting.watch_rejections(tx, document.origin.name, document.name, document.problem)
    return Receipt(document.name, Unjudged.REJECTED, reason=document.problem)


def _add_file(tx: Transaction, pending: Pending, sheet_id: int | None) -> tuple[int, bool]:
    """Its id, and whether it is new."""
    document, source = pending.document, pending.document.origin.name
    if document.stamp is not None:
        files.note_arrival(tx.connection, source, document.name, document.stamp)
    copies = [copy for copy in files.copies(tx.connection, document.sha256) if bool(copy.sheet_id) == bool(sheet_id)]
    if known := next((copy for copy in copies if (copy.source, copy.name) == (source, document.name)), None):
        return known.id, False
    values = {"source": source, "name": document.name, "received_at": tx.now, "sha256": document.sha256}
    packed = None if copies else pending.packed
    return files.add_file(tx.connection, packed, sheet_id=sheet_id, rejection=document.problem, **values), True


def _is_fuller(connection: Connection, document: Document, record: StoredSheet) -> bool:
    """Whether it has spectra where the judged reading had only Lab, or the rest of a table."""
    row = matching.judged_reading(connection, record)
    in_mode = (reading for reading in document.readings.values() if reading.mode in (row.mode, None))
    return any(fullness(reading) > (row.patches, row.has_spectra) for reading in in_mode)
