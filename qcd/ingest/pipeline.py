"""A sheet's way: prepare and judge it with no lock held, then record it and alert in one transaction."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.exc import DatabaseError

from qcd.errors import InputError, StoreUnavailable
from qcd.ingest import alerting, matching, recording
from qcd.ingest.documents import Document, new_sheet, own_fault
from qcd.ingest.judging import Judged, judge_readings, read_basis
from qcd.ingest.preparing import Outcome, fullness, held
from qcd.ingest.routing import destination
from qcd.ingest.standards import Standards
from qcd.station import Station, Transaction
from qcd.store import files, layouts, sheets
from qcd.store.records import StoredSheet
from qcd.terms import Hold, Unjudged, Verdict

# How long a file in another mode waits for the file in the condition's mode.
MODE_GRACE = timedelta(seconds=10)
# A rejected file is copied into the database up to this size. A larger one is some other kind of file.
KEPT_REJECTION_BYTES = 4_000_000


@dataclass(frozen=True)
class Receipt:
    file_name: str
    result: Verdict | Unjudged
    sheet_id: int | None = None
    mean_de00: float | None = None
    reason: str | None = None

    def __str__(self) -> str:
        sheet = f" (sheet {self.sheet_id})" if self.sheet_id else ""
        figure = f", mean ΔE00 {self.mean_de00:.2f}" if self.mean_de00 is not None else ""
        return f"{self.file_name}: {self.result}{sheet}{figure}" + (f": {self.reason}" if self.reason else "")


@dataclass
class _Pending:
    """A document, and what was worked out for it before the lock was taken."""

    document: Document
    packed: bytes | None
    judged: Judged | None = None


class Pipeline:
    def __init__(self, station: Station) -> None:
        self.station, self.config = station, station.config
        self.standards = Standards(station)

    def store(self, documents: Sequence[Document], backlog: bool) -> list[Receipt]:
        """In the given order, and in as few transactions as may be. Each is stored whole or not at all."""
        receipts: list[Receipt] = []
        try:
            pending = [self._judge_ahead(document, backlog) for document in documents]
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
        due = [record for record in waiting if record.id in at_once or abs(now - record.received_at) >= MODE_GRACE]
        return [receipt for record in due if (receipt := self._judge_stored(record))]

    def rejudge(
        self,
        sheet_ids: Sequence[int],
        condition: str | None = None,
        layout: Path | None = None,
    ) -> list[Receipt]:
        """Adds a judgement to each sheet. Only its first verdict under a condition reaches the alerts and trends."""
        with self.station.reading() as connection:
            records = [sheets.get_sheet(connection, sheet_id) for sheet_id in sheet_ids]
        return [receipt for record in records if (receipt := self._judge_stored(_moved(record, condition), layout))]

    def judge_waiting_for_model(self) -> list[Receipt]:
        """Judges the sheets that came before their condition had a model."""
        with self.station.reading() as connection:
            waiting = sheets.held_before_model(connection)
        return [receipt for record in waiting if (receipt := self._judge_stored(record))]

    def _judge_ahead(self, document: Document, backlog: bool) -> _Pending:
        """As a new sheet, which nearly every document is."""
        too_large = document.problem and len(document.data) > KEPT_REJECTION_BYTES
        pending = _Pending(document, None if too_large else files.pack(document.data))
        if document.readings:
            pending.judged = judge_document(self.standards, document, new_sheet(document, datetime.now(UTC), backlog))
        return pending

    def _store_some(self, queue: list[_Pending], backlog: bool) -> list[Receipt]:
        """Stops at a document whose judgement no longer holds, and judges that again once the lock is free."""
        receipts = []
        with self.station.transaction(quiet=backlog) as tx:
            for pending in queue:
                if pending.judged is None:
                    receipts.append(_reject(tx, pending, backlog))
                    continue
                record = matching.find_sheet(tx.connection, self.config, pending.document, tx.now, backlog)
                fuller = record.verdict is not None and _is_fuller(tx.connection, pending.document, record)
                wanted = fuller or not record.is_judged
                if not record.is_judged:
                    record = _moved(record, pending.document.destination.condition)
                if wanted and not pending.judged.still_holds(tx.connection, record):
                    break
                receipts.append(self._add(tx, pending, record, pending.judged if wanted else None, fuller))
            else:
                return receipts
        pending.judged = judge_document(self.standards, pending.document, record)
        return receipts

    def _add(
        self, tx: Transaction, pending: _Pending, record: StoredSheet, judged: Judged | None, fuller: bool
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
                probes = matching.probes(reading)
                ids[position] = sheets.add_reading(connection, record.id, file_id, position, reading, probes)
        adds_a_mode = any(reading.mode not in modes for reading in document.readings.values())
        unchanged = Receipt(document.name, Unjudged.KEPT if adds_a_mode else Unjudged.DUPLICATE, record.id)
        if judged is None:
            return unchanged
        outcome = judged.outcome
        if outcome.hold == Hold.MODE and record.verdict is None:
            return Receipt(document.name, Unjudged.WAITING, record.id, reason=outcome.judgement.reasons[0])
        # One hold replaces another only when the right mode has come, and shows what else is wrong.
        if outcome.hold and record.verdict and (record.hold != Hold.MODE or outcome.hold == Hold.MODE):
            return unchanged
        position = next(place for place, reading in document.readings.items() if reading is outcome.reading)
        return self._record_and_alert(tx, record, ids[position], document.name, judged, fuller)

    def _record_and_alert(
        self, tx: Transaction, record: StoredSheet, reading_id: int, name: str, judged: Judged, fuller: bool = False
    ) -> Receipt:
        counted = recording.counts(tx.connection, record, judged.outcome, fuller)
        record, outcome = recording.record_judgement(tx, record, reading_id, judged, counted)
        if counted:
            alerting.watch_sheet(tx, self.config, record, name, outcome.judgement)
        return _receipt(name, record.id, outcome)

    def _judge_stored(self, record: StoredSheet, layout: Path | None = None) -> Receipt | None:
        """None where another process has judged it meanwhile."""
        with self.station.reading() as connection:
            rows = sheets.readings_of(connection, record.id)
            stored = {matching.stored_reading(connection, row): row for row in rows}
            kept = None if record.layout_id is None else layouts.get_layout(connection, record.layout_id)
        # A sheet keeps the layout that it was given, unless it was held for that.
        keeps_layout = kept is not None and record.hold in (None, Hold.MODEL)
        if layout is None and not keeps_layout and (source := self.config.sources.get(record.source)):
            layout = destination(source, rows[0].file_name, next(iter(stored)).header).layout
        if layout is None and kept is not None:
            stored = {r if r.tones is not None else r.laid_out(kept): row for r, row in stored.items()}
        while True:
            try:
                judged = judge_readings(self.standards, record, list(stored), layout)
            except (InputError, StoreUnavailable, DatabaseError):
                raise
            except Exception as error:
                # Or it would be first in the queue for ever.
                outcome = held(next(iter(stored)), Hold.SCREENING, own_fault(rows[0].file_name, error))
                with self.station.reading() as connection:
                    judged = Judged(outcome, read_basis(connection, record, outcome.sheet))
            with self.station.transaction() as tx:
                if sheets.get_sheet(tx.connection, record.id).judgement_id != record.judgement_id:
                    return None
                if judged.still_holds(tx.connection, record):
                    row = stored[judged.outcome.reading]
                    return self._record_and_alert(tx, record, row.id, row.file_name, judged)


def judge_document(standards: Standards, document: Document, record: StoredSheet | None = None) -> Judged:
    """With nothing stored. By default as a new sheet."""
    record = record or new_sheet(document, datetime.now(UTC), backlog=False)
    return judge_readings(standards, record, list(document.readings.values()), document.destination.layout)


def _receipt(file_name: str, sheet_id: int, outcome: Outcome) -> Receipt:
    judgement = outcome.judgement
    reason = "; ".join((*judgement.reasons, *judgement.findings.notices)) or None
    return Receipt(file_name, judgement.verdict, sheet_id, judgement.mean_de00, reason)


def _reject(tx: Transaction, pending: _Pending, backlog: bool) -> Receipt:
    document = pending.document
    _, is_new = _add_file(tx, pending, None)
    if is_new and not backlog:
        alerting.watch_rejections(tx, document.origin.name, document.name, document.problem)
    return Receipt(document.name, Unjudged.REJECTED, reason=document.problem)


def _add_file(tx: Transaction, pending: _Pending, sheet_id: int | None) -> tuple[int, bool]:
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


def _moved(record: StoredSheet, condition: str | None) -> StoredSheet:
    """The sheet under another condition, which mends a lack of one."""
    if condition in (None, record.condition):
        return record
    return record.with_changes(condition=condition, defect=record.defect if record.condition else None)
