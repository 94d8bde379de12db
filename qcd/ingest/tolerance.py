"""The tolerance alert of each side of a condition: sheet by sheet, or afresh after the record has changed."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

import msgspec

from qcd.alerts import lifecycle
from qcd.alerts.current import Evidence, Fault
from qcd.config import Severity
from qcd.quality.records import Judgement
from qcd.quality.wording import breaches
from qcd.station import Transaction
from qcd.store import jobs, judgements, sheets, versions
from qcd.store.records import Alert, StoredSheet
from qcd.terms import AlertKind, JobStage, Role, Verdict
from qcd.text import has_passed

# Further back than an alert waits for its three passes in a row.
_REPLAYED_SHEETS = 100

_Pulls = list[tuple[StoredSheet, Judgement]]


def watch_tolerance(tx: Transaction, record: StoredSheet, name: str, judgement: Judgement) -> None:
    for side in _by_side(judgement):
        alert = _alert_of(tx, record.condition, side.findings.side or "")
        if alert is not None and alert.resolved_at and _cannot_reopen(tx, alert, side):
            tx.alerts.resolve(alert, lifecycle.STAYED_IN)
            alert = None
        if alert is not None or side.verdict == Verdict.FAIL:
            _watch_side(tx, alert, record, name, side)


def recount_tolerance(tx: Transaction, condition: str, changed_sheet: int, rejudged: Collection[int], why: str) -> None:
    """By the last sheets that the present baseline judged."""
    baseline = versions.condition_state(tx.connection, condition).baseline_version
    by_side: dict[str, _Pulls] = defaultdict(list)
    for sheet in reversed(sheets.latest_in_turn(tx.connection, condition, _REPLAYED_SHEETS)):
        counts = sheet.ok_marked_at or (sheet.role == Role.PRODUCTION and not _ended_its_job(tx, sheet))
        if sheet.is_judged and counts and sheet.baseline_version == baseline:
            for side in _by_side(judgements.stored_judgement(tx.connection, sheet)):
                by_side[side.findings.side or ""].append((sheet, side))
    for subject in sorted({*by_side, *(alert.subject for alert in tx.alerts.of(condition, AlertKind.TOLERANCE))}):
        alert, (run, since_failure) = _alert_of(tx, condition, subject), _replay(by_side[subject])
        if alert is not None and not alert.resolved_at:
            if since_failure:
                _restate(tx, alert, run, since_failure)
            elif not sheets.late_failure_stands(tx.connection, alert):
                tx.alerts.resolve(alert, why)
        # Where someone has closed it, a change to some earlier sheet is no reason to open it again.
        elif since_failure and ((failed := since_failure[0][0].id) in rejudged or failed <= changed_sheet):
            _restate(tx, None, run, since_failure)


def _cannot_reopen(tx: Transaction, alert: Alert, judgement: Judgement) -> bool:
    other_fault = judgement.verdict == Verdict.FAIL and _run_of(alert).blames_other_inks(judgement)
    return other_fault or has_passed(lifecycle.REOPENING_TIME, alert.resolved_at, tx.now)


def _run_of(alert: Alert | None) -> lifecycle.Run:
    return msgspec.json.decode(alert.run, type=lifecycle.Run) if alert and alert.run else lifecycle.Run()


def _ended_its_job(tx: Transaction, sheet: StoredSheet) -> bool:
    """The last pull of a job that never came in, which has an alert of its own."""
    job = jobs.find_job(tx.connection, sheet.condition, sheet.job) if sheet.verdict == Verdict.FAIL else None
    return job is not None and job.stage == JobStage.ABANDONED and sheets.pulls_of(tx.connection, job, 1) == [sheet]


def _by_side(judgement: Judgement) -> Iterator[Judgement]:
    if not judgement.findings.sides:
        yield judgement
    for side in judgement.findings.sides:
        reasons = tuple(breaches(side.findings.checks, side.verdict))
        yield _blaming(replace(judgement, verdict=side.verdict, reasons=reasons, findings=side.findings))


def _blaming(judgement: Judgement) -> Judgement:
    """For one side's judgement, or a stored one, which name no ink themselves."""
    return replace(judgement, ink=next((step.ink for step in judgement.findings.advice), None))


def _alert_of(tx: Transaction, condition: str | None, subject: str) -> Alert | None:
    return next(iter(tx.alerts.of(condition, AlertKind.TOLERANCE, subject)), None)


def _watch_side(tx: Transaction, alert: Alert | None, record: StoredSheet, name: str, judgement: Judgement) -> None:
    evidence, before = Evidence(record.id, record.job), _run_of(alert)
    is_open, at = alert is not None and not alert.resolved_at, record.measured_at if record.late else tx.now
    run, step = lifecycle.advance(before, is_open, judgement, at, record.late)
    if step == "raise" or alert is None:
        fault = _fault(record, name, judgement, run)
        # A silence or an acknowledgement covers only the fault that the person saw.
        muted = alert is not None and bool(alert.acknowledged_at or (alert.silenced_until or tx.now) > tx.now)
        alert = tx.alerts.report(fault, evidence, run.is_news(before) or (muted and run.is_other_fault(before)))
        run = msgspec.structs.replace(run, failure=fault.message)
    elif step == "mending":
        alert = tx.alerts.change(alert, message=_mending_message(record, name, judgement, run))
    elif step != "wait":
        passes = lifecycle.PASSES_TO_RESOLVE if step == "resolve" else lifecycle.REOPENING_SHEETS
        # For the all-clear and the history, which should say what went wrong.
        alert = tx.alerts.change(alert, message=run.failure or alert.message)
        alert = tx.alerts.resolve(alert, f"Back in tolerance for {passes} sheets", step == "resolve", evidence)
    tx.alerts.change(alert, run=msgspec.json.encode(run).decode())


def _replay(pulls: _Pulls) -> tuple[lifecycle.Run, _Pulls]:
    """The run, and the pulls that count from its last failure on. There are none where no alert should be open."""
    run, since_failure = lifecycle.Run(), _Pulls()
    for sheet, side in pulls:
        if sheet.ok_marked_at:
            # Whoever signed it has accepted how the inks on it print, and no others.
            if run.is_shown_by(side):
                run, since_failure = lifecycle.Run(), []
        elif since_failure or side.verdict == Verdict.FAIL:
            run, step = lifecycle.advance(run, bool(since_failure), _blaming(side), sheet.received_at)
            if step in ("raise", "resolve"):
                since_failure = []
            if step in ("raise", "mending"):
                since_failure.append((sheet, _blaming(side)))
    return run, since_failure


def _restate(tx: Transaction, open_alert: Alert | None, run: lifecycle.Run, since_failure: _Pulls) -> None:
    (failed, failure), (last, judgement) = since_failure[0], since_failure[-1]
    names = [sheets.readings_of(tx.connection, sheet.id)[-1].file_name for sheet in (failed, last)]
    fault = _fault(failed, names[0], failure, run)
    alert = open_alert or tx.alerts.report(fault, Evidence(failed.id, failed.job))
    message = fault.message if last is failed else _mending_message(last, names[1], judgement, run)
    run = msgspec.structs.replace(run, failure=fault.message)
    tx.alerts.change(alert, message=message, ink=fault.ink, job=failed.job, run=msgspec.json.encode(run).decode())


def _fault(record: StoredSheet, name: str, judgement: Judgement, run: lifecycle.Run) -> Fault:
    critical = judgement.gross or run.failures_in_a_row >= lifecycle.FAILURES_TO_ESCALATE
    in_a_row = f", {run.failures_in_a_row} in a row" if run.failures_in_a_row > 1 else ""
    message = f"{_title(record, name, judgement)} failed{in_a_row}. {judgement.summary}"
    severity: Severity = "critical" if critical else "warning"
    return Fault(record.condition, AlertKind.TOLERANCE, judgement.findings.side or "", message, severity, judgement.ink)


def _mending_message(record: StoredSheet, name: str, judgement: Judgement, run: lifecycle.Run) -> str:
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
