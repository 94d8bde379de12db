"""What a judged sheet means for its condition's alerts."""

from datetime import datetime, timedelta

import msgspec

from qcd.alerts import lifecycle
from qcd.alerts.book import AlertBook, Fault
from qcd.ingest.judging import Outcome
from qcd.quality import trends
from qcd.quality.records import Judgement
from qcd.store import files, sheets, versions
from qcd.store.database import Row

# One bad read is measured again at the press. This many in a row mean that nothing is being checked.
REPEATS_TO_ALERT = 3
_SLOW_CLOCK = timedelta(minutes=15)

_read_trends = msgspec.json.Decoder(trends.TrendState).decode


def trend_state(state: Row) -> trends.TrendState:
    return _read_trends(state["trends"]) if state["trends"] else trends.TrendState()


def watch_sheet(book: AlertBook, record: Row, name: str, outcome: Outcome, state: Row) -> None:
    if outcome.hold is None or record["role"] != "history":
        _watch_holds(book, record, name, outcome)
    if outcome.hold is not None or record["role"] in ("make-ready", "history"):
        return
    if record["role"] == "reference":
        _watch_instrument(book, record, outcome.judgement)
    else:
        _watch_tolerance(book, record, name, outcome.judgement)
        _watch_trends(book, record, outcome.judgement, state)


def watch_rejections(book: AlertBook, source: str, name: str, problem: str | None) -> None:
    if problem is None:
        book.reconcile([], f"{name} was read", "rejected", subject=source)
        return
    latest = files.latest_rejections(book.connection, source, REPEATS_TO_ALERT)
    if len(latest) == REPEATS_TO_ALERT and all(latest):
        message = f"The last {REPEATS_TO_ALERT} files from {source} could not be read. {name}: {problem}"
        book.report(Fault(None, "rejected", source, message))


def _watch_holds(book: AlertBook, record: Row, name: str, outcome: Outcome) -> None:
    condition, source = record["condition"], record["source"]
    if outcome.hold is not None:
        # A wrong export setting or route will hold every sheet until someone changes it, so it is said at once.
        if outcome.hold in ("mode", "route") or sheets.holds_in_a_row(book.connection, record, REPEATS_TO_ALERT):
            message = f"Sheets from {source} are being held, not judged. {name}: {outcome.judgement.reasons[0]}"
            book.report(Fault(condition, "held", source, message))
        # A sheet in the wrong mode waits for its twin, and later ones may have been judged meanwhile.
        if sheets.unjudged(book.connection) or not sheets.judged_since(book.connection, record):
            return
    for alert in book.current("held"):
        # A source that is not configured, such as `ingest`, may never send another sheet.
        same_source = alert["subject"] == source or alert["subject"] not in book.config.sources
        if same_source and alert["condition"] in (condition, None):
            book.resolve(alert, "Sheets are being judged again")


def _in_turn(book: AlertBook, record: Row, newest: datetime | None) -> datetime:
    """The sheet's time, or `newest` where it seems older only because its source's clock is slow."""
    measured_at: datetime = record["measured_at"]
    if newest is None or measured_at >= newest or record["received_at"] - measured_at > _SLOW_CLOCK:
        return measured_at
    return measured_at if sheets.is_overtaken(book.connection, record) else newest


def _watch_tolerance(book: AlertBook, record: Row, name: str, judgement: Judgement) -> None:
    alert = next(iter(book.current("tolerance", condition=record["condition"])), None)
    if alert is None and judgement.verdict != "fail":
        return
    before = msgspec.json.decode(alert["run"], type=lifecycle.Run) if alert else lifecycle.Run()
    is_open = alert is not None and not alert["resolved_at"]
    time = _in_turn(book, record, before.last_failure_at)
    run, step = lifecycle.advance(before, is_open, judgement, time)
    if step == "raise" or alert is None:
        critical = judgement.gross or run.failures_in_a_row >= lifecycle.FAILURES_TO_ESCALATE
        message = _failure_message(record, name, judgement, run.failures_in_a_row)
        fault = Fault(
            record["condition"],
            "tolerance",
            "",
            message,
            "critical" if critical else "warning",
            judgement.ink,
        )
        alert = book.report(fault, news=run.blamed_inks != before.blamed_inks)
    elif step != "wait":
        passes = lifecycle.PASSES_TO_RESOLVE if step == "resolve" else lifecycle.REOPENING_SHEETS
        alert = book.resolve(alert, f"Back in tolerance for {passes} sheets", may_reopen=step == "resolve")
    book.change(alert, run=msgspec.json.encode(run).decode())


def _failure_message(record: Row, name: str, judgement: Judgement, in_a_row: int) -> str:
    failed = f"Sheet {record['id']} ({name}) failed" + (f", {in_a_row} in a row" if in_a_row > 1 else "")
    # What to do comes first, for whoever reads no further.
    diagnosis, correction = judgement.findings.diagnosis, judgement.findings.correction
    limits = "; ".join(reason for reason in judgement.reasons if reason != diagnosis)
    return ". ".join(part.rstrip(".") for part in (failed, diagnosis, correction, limits) if part)


def _watch_trends(book: AlertBook, record: Row, judgement: Judgement, state: Row) -> None:
    condition = record["condition"]
    before = trend_state(state)
    after, signals = trends.advance(before, judgement, _in_turn(book, record, before.newest))
    packed = msgspec.json.encode(after).decode()
    versions.save_condition(book.connection, condition, trends=packed, noise_learned=trends.learned(after))
    standing = [Fault(condition, "trend", f"{s.ink or ''} {s.cause}".strip(), s.message, ink=s.ink) for s in signals]
    book.reconcile(standing, "Back at the baseline", "trend", condition=condition)


def _watch_instrument(book: AlertBook, record: Row, judgement: Judgement) -> None:
    condition, subject = record["condition"], f"reference strip on {record['source']}"
    if judgement.verdict == "fail":
        book.report(Fault(condition, "instrument", subject, f"The {subject}: {'; '.join(judgement.reasons)}"))
    elif judgement.verdict == "pass":
        book.reconcile([], f"The {subject} reads as it first did", "instrument", condition=condition, subject=subject)
