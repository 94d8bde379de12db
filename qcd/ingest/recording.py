"""The third step: stores a judgement, with the sheet's role among the sheets around it, and goes on to the last."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection

from qcd.config import Config
from qcd.ingest import alerting
from qcd.ingest.jobs import role_in_job
from qcd.ingest.judging import Judged
from qcd.ingest.preparing import Outcome
from qcd.station import Transaction
from qcd.store import judgements, versions
from qcd.store.records import StoredSheet
from qcd.terms import Role, Unjudged, Verdict
from qcd.text import instrument_text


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


def _counts(connection: Connection, record: StoredSheet, outcome: Outcome, fuller: bool) -> bool:
    """Judging again adds a record, but a sheet counts only once towards a condition's alerts and trends.

    `fuller` says that the sheet is judged again because more of it has arrived.
    """
    if record.role == Role.VOID or (outcome.hold is not None and outcome.hold == record.hold):
        return False
    newly_fails = fuller and outcome.judgement.verdict == Verdict.FAIL != record.verdict
    return record.verdict is None or newly_fails or not judgements.has_counted(connection, record)


def record_and_alert(
    tx: Transaction,
    config: Config,
    record: StoredSheet,
    reading_id: int,
    name: str,
    judged: Judged,
    fuller: bool = False,
    ends_holds: bool = True,
) -> Receipt:
    outcome = judged.outcome
    counted = _counts(tx.connection, record, outcome, fuller)
    if counted:
        record = record.with_changes(role=_role(tx, record, judged))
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
        ok_sheet_id=judged.basis.ok_sheet and judged.basis.ok_sheet.id,
        job_inks=judged.basis.inks or None,
    )
    if counted:
        alerting.watch_sheet(tx, config, record, name, outcome, ends_holds)
    judgement = outcome.judgement
    reason = "; ".join(dict.fromkeys((*judgement.reasons, *judgement.findings.notices))) or None
    return Receipt(name, judgement.verdict, record.id, judgement.mean_de00, reason)


def _role(tx: Transaction, record: StoredSheet, judged: Judged) -> Role:
    if record.role == Role.REFERENCE:
        return Role.REFERENCE
    if record.backlog and record.condition and (baseline := judged.basis.baseline_version):
        chart_time = versions.get_version(tx.connection, record.condition, baseline).measured_at
        if chart_time and record.measured_at + timedelta(days=judged.outcome.reading.date_only) < chart_time:
            return Role.HISTORY
    if judged.outcome.hold:
        return Role.PRODUCTION
    return role_in_job(tx, record, judged.outcome.judgement, judged.basis.inks)


def _instrument_notices(connection: Connection, record: StoredSheet, outcome: Outcome) -> list[str]:
    """Only an instrument's first sheet gets one: from then on the trends keep its offset apart."""
    reading = outcome.reading
    instrument = instrument_text(reading.instrument, reading.serial_number, reading.backing)
    if outcome.hold or not instrument or record.role == Role.HISTORY or record.condition is None:
        return []
    known = versions.condition_state(connection, record.condition).instruments or ()
    if instrument in known:
        return []
    versions.save_condition(connection, record.condition, instruments=[*known, instrument])
    return [f"the instrument changed from {known[-1]} to {instrument}"] if known else []
