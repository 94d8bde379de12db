"""The tolerance alerts of each side of a condition, sheet by sheet."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec

from qcd.alerts import lifecycle
from qcd.alerts.current import Evidence, Fault
from qcd.config import Severity
from qcd.quality.records import Judgement
from qcd.quality.wording import breaches
from qcd.station import Transaction
from qcd.store.records import Alert, StoredSheet
from qcd.terms import AlertKind, Verdict
from qcd.text import has_passed


def watch_tolerance(tx: Transaction, record: StoredSheet, name: str, judgement: Judgement) -> None:
    for side in by_side(judgement):
        subject = side.findings.side or ""
        if side.verdict == Verdict.FAIL:
            runs = open_runs(tx, record.condition, subject)
            own = lifecycle.continued_by(side, runs)
            for alert, run in runs.items():
                if alert != own and not record.late and (now := lifecycle.beside(run, side)) != run:
                    tx.alerts.change(alert, message=run.failure or alert.message, run=msgspec.json.encode(now).decode())
            resolved = reopenable(tx, record.condition, subject, side)
            _watch_side(tx, own or next(iter(resolved), None), record, name, side)
        else:
            for alert in (
                *open_runs(tx, record.condition, subject),
                *reopenable(tx, record.condition, subject, side),
            ):
                _watch_side(tx, alert, record, name, side)


def open_runs(tx: Transaction, condition: str | None, subject: str) -> dict[Alert, lifecycle.Run]:
    alerts = tx.alerts.of(condition, AlertKind.TOLERANCE, subject)
    return {alert: run_of(alert) for alert in alerts if not alert.resolved_at}


def reopenable(tx: Transaction, condition: str | None, subject: str, judgement: Judgement) -> list[Alert]:
    """The resolved alerts that can still reopen, given this sheet. It ends the others for good."""
    kept = []
    for alert in (each for each in tx.alerts.of(condition, AlertKind.TOLERANCE, subject) if each.resolved_at):
        other_fault = judgement.verdict == Verdict.FAIL and not run_of(alert).comes_back_in(judgement)
        if other_fault or has_passed(lifecycle.REOPENING_TIME, alert.resolved_at, tx.now):
            tx.alerts.resolve(alert, lifecycle.STAYED_IN)
        else:
            kept.append(alert)
    return kept


def run_of(alert: Alert | None) -> lifecycle.Run:
    return msgspec.json.decode(alert.run, type=lifecycle.Run) if alert and alert.run else lifecycle.Run()


def by_side(judgement: Judgement) -> Iterator[Judgement]:
    if not judgement.findings.sides:
        yield judgement
    for side in judgement.findings.sides:
        reasons = tuple(breaches(side.findings.checks, side.verdict))
        # One side's findings name no ink to blame.
        ink = next((step.ink for step in side.findings.advice), None)
        yield replace(judgement, verdict=side.verdict, reasons=reasons, ink=ink, findings=side.findings)


def _watch_side(tx: Transaction, alert: Alert | None, record: StoredSheet, name: str, judgement: Judgement) -> None:
    evidence, before = Evidence(record.id, record.job), run_of(alert)
    is_open, at = alert is not None and not alert.resolved_at, record.measured_at if record.late else tx.now
    run, step = lifecycle.advance(before, is_open, judgement, at, record.late)
    if step == "raise" or alert is None:
        fault = fault_of(record, name, judgement, run)
        if alert is None:
            alert = tx.alerts.open(fault, evidence)
        else:
            alert = tx.alerts.renew(alert, fault, evidence, is_news(tx, alert, run))
        run = msgspec.structs.replace(run, failure=fault.message, failed_sheet=record.id)
    elif step == "mending":
        alert = tx.alerts.change(alert, message=mending_message(record, name, judgement, run))
    elif step != "wait":
        passes = lifecycle.PASSES_TO_RESOLVE if step == "resolve" else lifecycle.REOPENING_SHEETS
        # For the all-clear and the history, which should say what went wrong.
        alert = tx.alerts.change(alert, message=run.failure or alert.message)
        alert = tx.alerts.resolve(alert, f"Back in tolerance for {passes} sheets", step == "resolve", evidence)
    if run != before:
        tx.alerts.change(alert, run=msgspec.json.encode(run).decode())


def is_news(tx: Transaction, alert: Alert, run: lifecycle.Run) -> bool:
    """A silence or an acknowledgement covers only the fault that the person saw."""
    before, muted = run_of(alert), alert.acknowledged_at or (alert.silenced_until or tx.now) > tx.now
    return run.is_news(before) or (bool(muted) and run.is_other_fault(before))


def fault_of(record: StoredSheet, name: str, judgement: Judgement, run: lifecycle.Run) -> Fault:
    critical = judgement.gross or run.failures_in_a_row >= lifecycle.FAILURES_TO_ESCALATE
    in_a_row = f", {run.failures_in_a_row} in a row" if run.failures_in_a_row > 1 else ""
    message = f"{_title(record, name, judgement)} failed{in_a_row}. {judgement.summary}"
    severity: Severity = "critical" if critical else "warning"
    return Fault(record.condition, AlertKind.TOLERANCE, judgement.findings.side or "", message, severity, judgement.ink)


def mending_message(record: StoredSheet, name: str, judgement: Judgement, run: lifecycle.Run) -> str:
    """In place of the failure's advice, which has been followed and may now be the wrong way round."""
    wanted = lifecycle.PASSES_TO_RESOLVE - run.passes_in_a_row
    near = ", but near a limit" if judgement.verdict == Verdict.WARN else ""
    parts = (
        f"{_title(record, name, judgement)} is within tolerance again{near}",
        judgement.findings.correction,
        f"The alert ends after {wanted} more {'passes' if wanted > 1 else 'pass'}",
    )
    return ". ".join(part.rstrip(".") for part in parts if part)


def _title(record: StoredSheet, name: str, judgement: Judgement) -> str:
    return f"Sheet {record.id} ({', '.join(filter(None, (name, judgement.findings.side)))})"
