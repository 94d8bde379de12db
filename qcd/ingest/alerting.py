"""The last step: what a judged sheet means for its condition's alerts."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec

from qcd.alerts import lifecycle
from qcd.alerts.current import Evidence, Fault
from qcd.config import Config
from qcd.ingest.preparing import Outcome
from qcd.ingest.trending import watch_trends
from qcd.quality.records import Judgement
from qcd.station import Transaction
from qcd.store import files, sheets
from qcd.store.records import StoredSheet
from qcd.terms import AlertKind, Hold, Role, Verdict

# One bad read is measured again at the press. This many in a row mean that nothing is being checked.
REPEATS_TO_ALERT = 3


def watch_sheet(tx: Transaction, config: Config, record: StoredSheet, name: str, outcome: Outcome) -> None:
    judgement = outcome.judgement
    if judgement.hold is None or record.role != Role.HISTORY:
        _watch_holds(tx, config, record, name, judgement)
    if judgement.hold is None and record.role == Role.REFERENCE:
        _watch_instrument(tx, record, judgement)
    elif judgement.hold is None and record.role == Role.PRODUCTION:
        for side in by_side(judgement):
            watch_tolerance(tx, record, name, side)
        if not record.late:
            watch_trends(tx, record, judgement, outcome.reading)


def by_side(judgement: Judgement) -> Iterator[Judgement]:
    """Each side has alerts of its own."""
    if not judgement.findings.sides:
        yield judgement
    for side in judgement.findings.sides:
        blamed = next((step.ink for step in side.findings.advice), None)
        yield replace(judgement, verdict=side.verdict, findings=side.findings, ink=blamed)


def watch_rejections(tx: Transaction, source: str, name: str, problem: str | None) -> None:
    if problem is None:
        tx.alerts.resolve_all(None, AlertKind.REJECTED, f"{name} was read", source)
        return
    latest = files.latest_rejections(tx.connection, source, REPEATS_TO_ALERT)
    if len(latest) == REPEATS_TO_ALERT and all(latest):
        message = f"The last {REPEATS_TO_ALERT} files from {source} could not be read. {name}: {problem}"
        tx.alerts.report(Fault(None, AlertKind.REJECTED, source, message))


def _watch_holds(tx: Transaction, config: Config, record: StoredSheet, name: str, judgement: Judgement) -> None:
    condition, source, hold = record.condition, record.source, judgement.hold
    if hold is not None:
        # A wrong export setting or route will hold every sheet until someone changes it, so it is said at once.
        if hold in (Hold.MODE, Hold.ROUTE) or sheets.holds_in_a_row(tx.connection, record, REPEATS_TO_ALERT):
            message = f"Sheets from {source} are being held, not judged. {name}: {judgement.reasons[0]}"
            tx.alerts.report(Fault(condition, AlertKind.HELD, source, message), Evidence(record.id, record.job))
        # A sheet in the wrong mode waits for its twin, and later ones may have been judged meanwhile.
        if sheets.unjudged(tx.connection) or not sheets.judged_since(tx.connection, record):
            return
    for alert in () if record.late else (*tx.alerts.of(None, AlertKind.HELD), *tx.alerts.of(condition, AlertKind.HELD)):
        # A source that is not configured, such as `ingest`, may never send another sheet.
        if alert.subject == source or alert.subject not in config.sources:
            tx.alerts.resolve(alert, "Sheets are being judged again")


def watch_tolerance(tx: Transaction, record: StoredSheet, name: str, judgement: Judgement) -> None:
    subject, evidence = judgement.findings.side or "", Evidence(record.id, record.job)
    alert = next(iter(tx.alerts.of(record.condition, AlertKind.TOLERANCE, subject)), None)
    if alert is None and judgement.verdict != Verdict.FAIL:
        return
    before = msgspec.json.decode(alert.run, type=lifecycle.Run) if alert and alert.run else lifecycle.Run()
    is_open = alert is not None and not alert.resolved_at
    run, step = lifecycle.advance(
        before, is_open, judgement, record.measured_at if record.late else tx.now, record.late
    )
    sheet = f"Sheet {record.id} ({name}{f', {subject}' if subject else ''})"
    if step == "raise" or alert is None:
        critical = judgement.gross or run.failures_in_a_row >= lifecycle.FAILURES_TO_ESCALATE
        in_a_row = f", {run.failures_in_a_row} in a row" if run.failures_in_a_row > 1 else ""
        message = f"{sheet} failed{in_a_row}. {judgement.summary}"
        run = msgspec.structs.replace(run, failure=message)
        fault = Fault(record.condition, AlertKind.TOLERANCE, subject, message, ink=judgement.ink)
        alert = tx.alerts.report(
            replace(fault, severity="critical") if critical else fault, evidence, run.is_news(before)
        )
    elif step == "mending":
        alert = tx.alerts.change(alert, message=_mending_message(sheet, judgement, run))
    elif step != "wait":
        passes = lifecycle.PASSES_TO_RESOLVE if step == "resolve" else lifecycle.REOPENING_SHEETS
        # For the all-clear and the history, which should say what went wrong.
        alert = tx.alerts.change(alert, message=run.failure or alert.message)
        alert = tx.alerts.resolve(alert, f"Back in tolerance for {passes} sheets", step == "resolve", evidence)
    tx.alerts.change(alert, run=msgspec.json.encode(run).decode())


def _mending_message(sheet: str, judgement: Judgement, run: lifecycle.Run) -> str:
    """In place of the failure's advice, which has been followed and may now be the wrong way round."""
    wanted = lifecycle.PASSES_TO_RESOLVE - run.passes_in_a_row
    parts = (
        f"{sheet} is within tolerance again" + (", but near a limit" if judgement.verdict == Verdict.WARN else ""),
        judgement.findings.correction,
        f"The alert ends after {wanted} more {'passes' if wanted > 1 else 'pass'}",
    )
    return ". ".join(part.rstrip(".") for part in parts if part)


def _watch_instrument(tx: Transaction, record: StoredSheet, judgement: Judgement) -> None:
    condition, subject = record.condition, f"reference strip on {record.source}"
    if judgement.verdict == Verdict.FAIL:
        message = f"The {subject}: {'; '.join(judgement.reasons)}"
        tx.alerts.report(Fault(condition, AlertKind.INSTRUMENT, subject, message), Evidence(record.id))
    elif judgement.verdict == Verdict.PASS and not record.late:
        tx.alerts.resolve_all(condition, AlertKind.INSTRUMENT, f"The {subject} reads as it first did", subject)
