"""Stores documents: a file's bytes, its sheet, its figures and its alert changes in one transaction."""

from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.exc import DatabaseError

from qcd.alerts.book import AlertBook
from qcd.errors import InputError, StoreUnavailable
from qcd.ingest import scans
from qcd.ingest.alerting import watch_rejections
from qcd.ingest.documents import Document, measuring_time, own_fault
from qcd.ingest.judging import Judge, Outcome, fullness, held
from qcd.ingest.ledger import Ledger
from qcd.ingest.routing import Destination, destination, job_name
from qcd.ingest.verdicts import give_verdict, record_verdict
from qcd.store import files, judgements, schema, sheets
from qcd.store.database import Row, insert

# Sheets in one transaction: enough to share the cost of a commit, and few enough to keep no one waiting.
BATCH = 50
# How long a file in another mode waits for the file in the condition's mode.
MODE_GRACE = timedelta(seconds=10)
# A rejected file is copied into the database up to this size. A larger one is some other kind of file.
KEPT_REJECTION_BYTES = 4_000_000


@dataclass(frozen=True)
class Receipt:
    file_name: str
    # A verdict; or rejected, duplicate, waiting (for the condition's mode) or kept (another mode of a sheet).
    result: str
    sheet_id: int | None = None
    mean_de00: float | None = None
    reason: str | None = None

    @classmethod
    def of(cls, file_name: str, sheet_id: int, outcome: Outcome) -> "Receipt":
        judgement = outcome.judgement
        reason = "; ".join((*judgement.reasons, *judgement.findings.notices)) or None
        return cls(file_name, judgement.verdict, sheet_id, judgement.mean_de00, reason)

    def __str__(self) -> str:
        sheet = f" (sheet {self.sheet_id})" if self.sheet_id else ""
        figure = f", mean ΔE00 {self.mean_de00:.2f}" if self.mean_de00 is not None else ""
        return f"{self.file_name}: {self.result}{sheet}{figure}" + (f": {self.reason}" if self.reason else "")


class Pipeline:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.config = ledger, ledger.config
        self.judge = Judge(ledger.config, ledger.database)

    def store(self, documents: Sequence[Document], backlog: bool) -> list[Receipt]:
        """In the given order, and in one transaction unless a document makes qcd itself fail."""
        try:
            with self.ledger.entry(quiet=backlog) as book, ThreadPoolExecutor(1) as packer:
                # zlib frees the interpreter, so that another core packs the files while this one judges them.
                packing = [packer.submit(_pack, document) for document in documents]
                return [self._store(book, *pair, backlog) for pair in zip(documents, packing, strict=True)]
        except StoreUnavailable:
            raise
        except Exception as error:
            if len(documents) > 1:
                return [receipt for document in documents for receipt in self.store([document], backlog)]
            if documents[0].problem:
                raise
            return self.store([documents[0].set_aside(error)], backlog)

    def settle(self, at_once: Collection[int | None] = ()) -> list[Receipt]:
        """Holds the sheets whose file in the condition's mode has not come in time, and those given."""
        with self.ledger.database.reading() as connection:
            if not sheets.unjudged(connection):
                return []
        with self.ledger.entry() as book:
            return [
                self._judge_stored(book, record)
                for record in sheets.unjudged(book.connection)
                # abs(), in case the clock was put back.
                if record["id"] in at_once or abs(book.now - record["received_at"]) >= MODE_GRACE
            ]

    def rejudge(
        self,
        sheet_ids: Sequence[int],
        condition: str | None = None,
        layout: Path | None = None,
        only_held: bool = False,
    ) -> list[Receipt]:
        """Adds a judgement to each sheet. Only its first verdict under a condition reaches the alerts and trends."""
        receipts = []
        for start in range(0, len(sheet_ids), BATCH):
            with self.ledger.entry() as book:
                for sheet_id in sheet_ids[start : start + BATCH]:
                    record = sheets.get_sheet(book.connection, sheet_id)
                    if record["hold"] or not only_held:
                        receipts.append(self._judge_stored(book, _moved(record, condition), layout))
        return receipts

    def judge_waiting_for_model(self) -> list[Receipt]:
        """Judges the sheets that came before their condition had a model."""
        with self.ledger.database.reading() as connection:
            waiting = sheets.held_before_model(connection)
        return self.rejudge(waiting, only_held=True)

    def _store(self, book: AlertBook, document: Document, packing: Future[bytes | None], backlog: bool) -> Receipt:
        connection, source, sha256 = book.connection, document.origin.name, files.digest(document.data)
        if document.stamp is not None:
            files.note_arrival(connection, source, document.name, document.stamp)
        copies = [
            copy for copy in files.copies(connection, sha256) if bool(copy["sheet_id"]) == bool(document.readings)
        ]
        known = next((copy for copy in copies if (copy["source"], copy["name"]) == (source, document.name)), None)

        def add_file(**values: object) -> int:
            if known is not None:
                return int(known["id"])
            values |= {"source": source, "name": document.name, "received_at": book.now, "sha256": sha256}
            return files.add_file(connection, None if copies else packing.result(), **values)

        if document.problem is not None:
            add_file(rejection=document.problem)
            if not (backlog or known):
                watch_rejections(book, source, document.name, document.problem)
            return Receipt(document.name, "rejected", reason=document.problem)
        watch_rejections(book, source, document.name, None)
        goal = destination(document.origin.source, document.name, document.first.header)
        record, is_new = self._find_sheet(book, document, goal, backlog, copies[0]["sheet_id"] if copies else None)
        return self._add_readings(book, document, goal, record, add_file(sheet_id=record["id"]), is_new)

    def _find_sheet(
        self, book: AlertBook, document: Document, goal: Destination, backlog: bool, sheet_id: int | None
    ) -> tuple[Row, bool]:
        """The sheet that the document belongs to, and whether it had to be made."""
        measured_at = measuring_time(document.first, book.now)
        mode = self.config.conditions[goal.condition].mode if goal.condition else None
        sheet_id = (
            sheet_id
            or scans.find_repeat(book.connection, document)
            or scans.find_beginning(book.connection, document, book.now)
            or scans.find_twin(book.connection, document, goal.condition, mode, measured_at)
        )
        if sheet_id:
            return sheets.get_sheet(book.connection, sheet_id), False
        values = {
            **goal.columns(),
            "source": document.origin.name,
            "scan": scans.scan_key(document.name),
            "measured_at": measured_at,
            "received_at": book.now,
            "job": job_name(document.origin.source, document.name, document.first.header),
            "backlog": backlog,
            "defect": document.partial or goal.problem,
        }
        return {"id": insert(book.connection, schema.sheets, **values), "verdict": None, **values}, True

    def _add_readings(
        self, book: AlertBook, document: Document, goal: Destination, record: Row, file_id: int, is_new: bool
    ) -> Receipt:
        """Keeps the readings that the sheet lacks, and judges it if they can give it a better verdict."""
        connection = book.connection
        stored = [] if is_new else sheets.readings_of(connection, record["id"])
        judged = record["verdict"] not in (None, "held")
        fuller = bool(record["verdict"]) and _is_fuller(connection, document, record)
        ids = {row["position"]: row["id"] for row in stored if row["file_id"] == file_id}
        modes = {None, *(row["mode"] for row in stored)}
        for position, reading in document.readings.items():
            if position not in ids and (fuller or not judged or reading.mode not in modes):
                probes = scans.probes(reading)
                ids[position] = sheets.add_reading(connection, record["id"], file_id, position, reading, probes)
        adds_a_mode = any(reading.mode not in modes for reading in document.readings.values())
        unchanged = Receipt(document.name, "kept" if adds_a_mode else "duplicate", record["id"])
        if judged and not fuller:
            return unchanged
        record = record if judged else _moved(record, goal.condition)
        outcome = give_verdict(self.judge, connection, record, list(document.readings.values()), goal.layout)
        if outcome.hold == "mode" and record["verdict"] is None:
            return Receipt(document.name, "waiting", record["id"], reason=outcome.judgement.reasons[0])
        # One hold replaces another only when the right mode has come, and shows what else is wrong.
        if outcome.hold and record["verdict"] and (record["hold"] != "mode" or outcome.hold == "mode"):
            return unchanged
        position = next(place for place, reading in document.readings.items() if reading is outcome.reading)
        outcome = record_verdict(book, record, ids[position], document.name, outcome, fuller)
        return Receipt.of(document.name, record["id"], outcome)

    def _judge_stored(self, book: AlertBook, record: Row, layout: Path | None = None) -> Receipt:
        connection = book.connection
        stored = {scans.stored_reading(connection, row): row for row in sheets.readings_of(connection, record["id"])}
        reading, row = next(iter(stored.items()))
        # A sheet keeps the CMYK that it was given, unless it was held for them.
        keeps_cmyk = record["layout_id"] is not None and record["hold"] in (None, "model")
        if layout is None and not keeps_cmyk and (source := self.config.sources.get(record["source"])):
            layout = destination(source, row["file_name"], reading.header).layout
        if layout is None and record["layout_id"] is not None:
            cmyk = judgements.layout_cmyk(connection, record["layout_id"])
            stored = {r if r.cmyk is not None else replace(r, tones=cmyk): row for r, row in stored.items()}
        try:
            outcome = give_verdict(self.judge, connection, record, list(stored), layout)
        except (InputError, DatabaseError):
            raise
        except Exception as error:
            # Or it would be first in the queue for ever.
            outcome = held(next(iter(stored)), "screening", own_fault(row["file_name"], error))
        row = stored[outcome.reading]
        return Receipt.of(
            row["file_name"], record["id"], record_verdict(book, record, row["id"], row["file_name"], outcome)
        )


def _is_fuller(connection: Connection, document: Document, record: Row) -> bool:
    """Whether it has spectra where the judged reading had only Lab, or the rest of a table."""
    row = scans.judged_reading(connection, record)
    judged = row["patches"], bool(row["has_spectra"])
    return any(
        fullness(reading) > judged for reading in document.readings.values() if reading.mode in (row["mode"], None)
    )


def _pack(document: Document) -> bytes | None:
    return None if document.problem and len(document.data) > KEPT_REJECTION_BYTES else files.pack(document.data)


def _moved(record: Row, condition: str | None) -> Row:
    """The sheet under another condition, which mends a lack of one."""
    if condition in (None, record["condition"]):
        return record
    return {**record, "condition": condition, "defect": record["defect"] if record["condition"] else None}
