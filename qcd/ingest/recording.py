"""The third step: stores a judgement, with the sheet's role among the sheets around it."""

from datetime import timedelta

from sqlalchemy import Connection

from qcd.ingest.judging import Judged
from qcd.ingest.preparing import Outcome
from qcd.sheet import Reading
from qcd.station import Transaction
from qcd.store import judgements, sheets, versions
from qcd.store.records import StoredSheet
from qcd.terms import Role, Verdict
from qcd.text import instrument_text, local_time

MAKE_READY_SHEETS = 10
MAKE_READY_TIME = timedelta(minutes=30)


def counts(connection: Connection, record: StoredSheet, outcome: Outcome, fuller: bool) -> bool:
    """Judging again adds a record, but a sheet counts only once towards a condition's alerts and trends.

    `fuller` says that the sheet is judged again because more of it has arrived.
    """
    newly_fails = fuller and outcome.judgement.verdict == Verdict.FAIL != record.verdict
    return record.verdict is None or newly_fails or not judgements.has_counted(connection, record)


def record_judgement(
    tx: Transaction, record: StoredSheet, reading_id: int, judged: Judged, counted: bool
) -> tuple[StoredSheet, Outcome]:
    """Gives the sheet with its role, and the outcome with the notices that it gained."""
    outcome, apart = judged.outcome.noting(*_time_notices(record, judged.outcome.reading)), judged.from_ok_sheet
    if counted:
        record = record.with_changes(role=_role(tx.connection, record, judged))
        outcome = outcome.noting(*_instrument_notices(tx.connection, record, outcome))
    judgements.add_judgement(
        tx.connection,
        record,
        outcome.judgement,
        outcome.sheet,
        reading_id=reading_id,
        judged_at=tx.now,
        baseline_version=judged.basis.baseline_version,
        active_version=judged.basis.active_version,
        ok_mean_de00=apart and apart.mean_de00,
        ok_max_de00=apart and apart.max_de00,
    )
    return record, outcome


def _role(connection: Connection, record: StoredSheet, judged: Judged) -> Role:
    if record.role == Role.REFERENCE:
        return Role.REFERENCE
    if record.backlog and record.condition and (baseline := judged.basis.baseline_version):
        chart_time = versions.get_version(connection, record.condition, baseline).measured_at
        if chart_time and record.measured_at + timedelta(days=judged.outcome.reading.date_only) < chart_time:
            return Role.HISTORY
    if record.job and judged.outcome.judgement.verdict in (Verdict.WARN, Verdict.FAIL):
        before = sheets.job_start(connection, record.condition, record.job, MAKE_READY_SHEETS)
        early = not before or record.measured_at - before[0].measured_at <= MAKE_READY_TIME
        unpassed = len(before) < MAKE_READY_SHEETS and all(sheet.role == Role.MAKE_READY for sheet in before)
        if early and unpassed and not _make_ready_is_used_up(connection, record):
            return Role.MAKE_READY
    return Role.PRODUCTION


def _make_ready_is_used_up(connection: Connection, record: StoredSheet) -> bool:
    """Counted across jobs, or a fault could last through any number of short ones."""
    return sheets.latest_roles(connection, record, MAKE_READY_SHEETS) == [Role.MAKE_READY] * MAKE_READY_SHEETS


def _time_notices(record: StoredSheet, reading: Reading) -> list[str]:
    stated = reading.measured_at
    if stated is None or stated <= record.received_at or record.measured_at != record.received_at:
        return []
    return [f"its time, {local_time(stated)}, lay in the future, so the arrival time is used"]


def _instrument_notices(connection: Connection, record: StoredSheet, outcome: Outcome) -> list[str]:
    reading = outcome.reading
    instrument = instrument_text(reading.instrument, reading.serial_number, reading.backing)
    if outcome.hold or record.role == Role.HISTORY or record.condition is None:
        return []
    last = versions.condition_state(connection, record.condition).instruments or ()
    if instrument in ("", *last):
        return []
    versions.save_condition(connection, record.condition, instruments=[instrument])
    return [f"the instrument changed from {last[0]} to {instrument}"] if last else []
