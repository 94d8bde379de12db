"""A stored sheet's verdict among the sheets around it: its role, its job's OK sheet and its instrument."""

from datetime import timedelta
from pathlib import Path

from sqlalchemy import Connection

from qcd.alerts.book import AlertBook
from qcd.ingest.alerting import watch_sheet
from qcd.ingest.documents import Document
from qcd.ingest.judging import Judge, Outcome
from qcd.ingest.routing import destination
from qcd.ingest.scans import stored_sheet
from qcd.quality.judge import compare_sheets, judge_reference
from qcd.sheet import Reading
from qcd.store import judgements, sheets, versions
from qcd.store.database import Row
from qcd.text import instrument_text, local_time

MAKE_READY_SHEETS = 10
MAKE_READY_TIME = timedelta(minutes=30)
REFERENCE_READINGS = 3


def check(judge: Judge, document: Document) -> tuple[str | None, Outcome]:
    """The document's condition and the judgement that it would get, with nothing stored."""
    goal = destination(document.origin.source, document.name, document.first.header)
    record = {"id": 0, "source": document.origin.name, **goal.columns()}
    with judge.database.reading() as connection:
        return goal.condition, give_verdict(judge, connection, record, list(document.readings.values()), goal.layout)


def give_verdict(
    judge: Judge, connection: Connection, record: Row, readings: list[Reading], layout: Path | None
) -> Outcome:
    prepared = judge.prepare(readings, record["condition"], layout, record["defect"])
    if isinstance(prepared, Outcome):
        return prepared
    reading, sheet = prepared
    is_reference = record["role"] == "reference"
    first = sheets.first_references(connection, record, sheet.cmyk, REFERENCE_READINGS) if is_reference else []
    if not first:
        outcome = judge.against_standard(reading, sheet, record["condition"], versions.condition_states(connection))
        # A reference strip's first reading is screened, since one read backwards would spoil all the later ones.
        if not is_reference or outcome.hold == "screening":
            return outcome
    judgement = judge_reference(sheet, [known for row in first if (known := stored_sheet(connection, row))])
    return Outcome(reading, judgement, sheet, "screening" if judgement.verdict == "held" else None)


def record_verdict(
    book: AlertBook, record: Row, reading_id: int, name: str, outcome: Outcome, fuller: bool = False
) -> Outcome:
    """Stores the judgement and tells the alerts. Gives the outcome with the notices that it gained.

    `fuller` says that the sheet is judged again because more of it has arrived.
    """
    connection = book.connection
    state = versions.condition_states(connection)[record["condition"]]
    # Judging again adds a record, but a sheet counts only once towards a condition's alerts and trends.
    counts = record["verdict"] is None or not judgements.has_counted(connection, record)
    counts = counts or (fuller and outcome.judgement.verdict == "fail" and record["verdict"] != "fail")
    outcome = outcome.noting(*_time_notices(record, outcome.reading))
    if counts:
        record = {**record, "role": _role(connection, record, outcome, state)}
        outcome = outcome.noting(*_instrument_notices(connection, record, outcome, state))
    judgements.add_judgement(
        connection,
        record,
        outcome.judgement,
        outcome.sheet,
        reading_id=reading_id,
        judged_at=book.now,
        hold=outcome.hold,
        baseline_version=state["baseline_version"],
        active_version=state["active_version"],
        **_from_ok_sheet(connection, record, outcome),
    )
    if counts:
        watch_sheet(book, record, name, outcome, state)
    return outcome


def _role(connection: Connection, record: Row, outcome: Outcome, state: Row) -> str:
    if record["role"] == "reference":
        return "reference"
    if record["backlog"] and state["baseline_version"]:
        chart_time = versions.get_version(connection, record["condition"], state["baseline_version"])["measured_at"]
        latest = record["measured_at"] + timedelta(days=outcome.reading.date_only)
        if chart_time and latest < chart_time:
            return "history"
    if record["job"] and outcome.judgement.verdict in ("warn", "fail"):
        before = sheets.job_start(connection, record["condition"], record["job"], MAKE_READY_SHEETS)
        early = not before or record["measured_at"] - before[0]["measured_at"] <= MAKE_READY_TIME
        unpassed = len(before) < MAKE_READY_SHEETS and all(sheet["role"] == "make-ready" for sheet in before)
        if early and unpassed and not _make_ready_is_used_up(connection, record):
            return "make-ready"
    return "production"


def _make_ready_is_used_up(connection: Connection, record: Row) -> bool:
    """Counted across jobs, or a fault could last through any number of short ones."""
    return sheets.latest_roles(connection, record, MAKE_READY_SHEETS) == ["make-ready"] * MAKE_READY_SHEETS


def _time_notices(record: Row, reading: Reading) -> list[str]:
    stated = reading.measured_at
    if stated is None or stated <= record["received_at"] or record["measured_at"] != record["received_at"]:
        return []
    return [f"its time, {local_time(stated)}, lay in the future, so the arrival time is used"]


def _instrument_notices(connection: Connection, record: Row, outcome: Outcome, state: Row) -> list[str]:
    reading, last = outcome.reading, state["last_instrument"]
    instrument = instrument_text(reading.instrument, reading.serial_number, reading.backing)
    if outcome.hold or record["role"] == "history" or instrument in ("", last):
        return []
    versions.save_condition(connection, record["condition"], last_instrument=instrument)
    return [f"the instrument changed from {last} to {instrument}"] if last else []


def _from_ok_sheet(connection: Connection, record: Row, outcome: Outcome) -> dict[str, float]:
    if not record["job"] or outcome.hold or outcome.sheet is None:
        return {}
    marked = sheets.ok_sheet(connection, record["condition"], record["job"])
    ok_sheet = marked and stored_sheet(connection, marked)
    variation = compare_sheets(outcome.sheet, ok_sheet) if ok_sheet else None
    return {"ok_mean_de00": variation.mean_de00, "ok_max_de00": variation.max_de00} if variation else {}
