"""The last step: what a judged sheet means for its condition's alerts."""

from datetime import datetime, timedelta

import msgspec

from qcd.alerts import lifecycle
from qcd.alerts.current import Fault
from qcd.config import Config
from qcd.quality import trends
from qcd.quality.records import Judgement
from qcd.station import Transaction
from qcd.store import files, sheets, versions
from qcd.store.records import ConditionState, StoredSheet
from qcd.terms import AlertKind, Hold, Role, Verdict

# One bad read is measured again at the press. This many in a row mean that nothing is being checked.
REPEATS_TO_ALERT = 3
_SLOW_CLOCK = timedelta(minutes=15)


def trend_state(state: ConditionState) -> trends.TrendState:
    return trends.read_state(state.trends)


def watch_sheet(tx: Transaction, config: Config, record: StoredSheet, name: str, judgement: Judgement) -> None:
    if judgement.hold is None or record.role != Role.HISTORY:
        _watch_holds(tx, config, record, name, judgement)
    if judgement.hold is None and record.role == Role.REFERENCE:
        _watch_instrument(tx, record, judgement)
    elif judgement.hold is None and record.role == Role.PRODUCTION:
        _watch_tolerance(tx, record, name, judgement)
        _watch_trends(tx, record, judgement)


def watch_rejections(tx: Transaction, source: str, name: str, problem: str | None) -> None:
    if problem is None:
        tx.alerts.resolve_all(None, AlertKind.REJECTED, f"{name} was read", source)
        return
    latest = files.latest_rejections(tx.connection, source, REPEATS_TO_ALERT)
    if len(latest) == REPEATS_TO_ALERT and all(latest):
        message = f"The last {REPEATS_TO_ALERT} files from {source} could not be read. {name}: {problem}"
        tx.alerts.report(Fault(None, AlertKind.REJECTED, source, message))


def _watch_holds(tx: Transaction, config: Config, record: StoredSheet, name: str, judgement: Judgement) -> None:
    condition, source = record.condition, record.source
    if judgement.hold is not None:
        # A wrong export setting or route will hold every sheet until someone changes it, so it is said at once.
        if judgement.hold in (Hold.MODE, Hold.ROUTE) or sheets.holds_in_a_row(tx.connection, record, REPEATS_TO_ALERT):
            message = f"Sheets from {source} are being held, not judged. {name}: {judgement.reasons[0]}"
            tx.alerts.report(Fault(condition, AlertKind.HELD, source, message))
        # A sheet in the wrong mode waits for its twin, and later ones may have been judged meanwhile.
        if sheets.unjudged(tx.connection) or not sheets.judged_since(tx.connection, record):
            return
    for alert in (*tx.alerts.of(None, AlertKind.HELD), *tx.alerts.of(condition, AlertKind.HELD)):
        # A source that is not configured, such as `ingest`, may never send another sheet.
        if alert.subject == source or alert.subject not in config.sources:
            tx.alerts.resolve(alert, "Sheets are being judged again")


def _in_turn(tx: Transaction, record: StoredSheet, newest: datetime | None) -> datetime:
    """The sheet's time, or `newest` where it seems older only because its source's clock is slow."""
    measured_at = record.measured_at
    if newest is None or measured_at >= newest or record.received_at - measured_at > _SLOW_CLOCK:
        return measured_at
    return measured_at if sheets.is_overtaken(tx.connection, record) else newest


def _watch_tolerance(tx: Transaction, record: StoredSheet, name: str, judgement: Judgement) -> None:
    alert = next(iter(tx.alerts.of(record.condition, AlertKind.TOLERANCE)), None)
    if alert is None and judgement.verdict != Verdict.FAIL:
        return
    before = msgspec.json.decode(alert.run, type=lifecycle.Run) if alert and alert.run else lifecycle.Run()
    is_open = alert is not None and not alert.resolved_at
    time = _in_turn(tx, record, before.last_failure_at)
    run, step = lifecycle.advance(before, is_open, judgement, time)
    if step == "raise" or alert is None:
        critical = judgement.gross or run.failures_in_a_row >= lifecycle.FAILURES_TO_ESCALATE
        message = _failure_message(record, name, judgement, run.failures_in_a_row)
        fault = Fault(
            record.condition, AlertKind.TOLERANCE, "", message, "critical" if critical else "warning", judgement.ink
        )
        alert = tx.alerts.report(fault, news=run.blamed_inks != before.blamed_inks)
    elif step != "wait":
        passes = lifecycle.PASSES_TO_RESOLVE if step == "resolve" else lifecycle.REOPENING_SHEETS
        alert = tx.alerts.resolve(alert, f"Back in tolerance for {passes} sheets", may_reopen=step == "resolve")
    tx.alerts.change(alert, run=msgspec.json.encode(run).decode())


def _failure_message(record: StoredSheet, name: str, judgement: Judgement, in_a_row: int) -> str:
    failed = f"Sheet {record.id} ({name}) failed" + (f", {in_a_row} in a row" if in_a_row > 1 else "")
    return f"{failed}. {judgement.summary}"


def _watch_trends(tx: Transaction, record: StoredSheet, judgement: Judgement) -> None:
    condition = record.condition
    assert condition is not None
    before = trend_state(versions.condition_state(tx.connection, condition))
    step = trends.advance(before, judgement, trends.Pull(record.measured_at, record.job))
    after, packed = step.state, trends.write_state(step.state)
    versions.save_condition(tx.connection, condition, trends=packed, noise_learned=trends.learned(after))
    standing = [Fault(condition, AlertKind.TREND, s.subject, s.message, ink=s.ink) for s in step.signals]
    endings = {end.subject: end.message for end in step.ended}
    for alert in tx.alerts.of(condition, AlertKind.TREND):
        if not any(fault.is_of(alert) for fault in standing):
            tx.alerts.resolve(alert, endings.get(alert.subject, trends.STARTED_AFRESH))
    for fault in standing:
        tx.alerts.report(fault)


def _watch_instrument(tx: Transaction, record: StoredSheet, judgement: Judgement) -> None:
    condition, subject = record.condition, f"reference strip on {record.source}"
    if judgement.verdict == Verdict.FAIL:
        tx.alerts.report(
            Fault(condition, AlertKind.INSTRUMENT, subject, f"The {subject}: {'; '.join(judgement.reasons)}")
        )
    elif judgement.verdict == Verdict.PASS:
        tx.alerts.resolve_all(condition, AlertKind.INSTRUMENT, f"The {subject} reads as it first did", subject)
