"""The tolerance alerts of each side of a condition: sheet by sheet, or afresh after the record has changed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import msgspec

from qcd.alerts import lifecycle
from qcd.alerts.current import Evidence, Fault
from qcd.config import Severity
from qcd.quality.records import Judgement
from qcd.quality.wording import breaches
from qcd.station import Transaction
from qcd.store import jobs, judgements, sheets, versions
from qcd.store.alerts import closed_since
from qcd.store.follow_ups import FollowUp, rejudged_by
from qcd.store.records import Alert, StoredSheet
from qcd.terms import AlertKind, JobStage, Role, Verdict
from qcd.text import has_passed

# Further back than an alert waits for its three passes in a row.
_REPLAYED_SHEETS = 100


@dataclass(frozen=True)
class _Pull:
    sheet: StoredSheet
    # Of one side.
    judgement: Judgement


@dataclass(frozen=True)
class _Standing:
    """A fault that the record shows, and that has not ended."""

    run: lifecycle.Run
    # Its last failure, and the run as it stood then.
    failure: _Pull
    run_at_failure: lifecycle.Run
    # The last pull that says anything about it.
    last: _Pull


def watch_tolerance(tx: Transaction, record: StoredSheet, name: str, judgement: Judgement) -> None:
    for side in _by_side(judgement):
        subject = side.findings.side or ""
        if side.verdict == Verdict.FAIL:
            own = lifecycle.continued_by(side, _open_runs(tx, record.condition, subject))
            resolved = _reopenable(tx, record.condition, subject, side)
            _watch_side(tx, own or next(iter(resolved), None), record, name, side)
        else:
            for alert in (
                *_open_runs(tx, record.condition, subject),
                *_reopenable(tx, record.condition, subject, side),
            ):
                _watch_side(tx, alert, record, name, side)


def recount_tolerance(tx: Transaction, condition: str, why: str, follow_up: FollowUp | None = None) -> None:
    """By the last sheets that the present baseline judged. Only a correction's follow-up may raise anything."""
    recent, alerts = (
        sheets.latest_in_turn(tx.connection, condition, _REPLAYED_SHEETS),
        tx.alerts.of(condition, AlertKind.TOLERANCE),
    )
    by_side = _counted_pulls(tx, condition, [*recent, *_behind_old_alerts(tx, condition, alerts, recent)])
    changed = {follow_up.sheet_id, *rejudged_by(tx.connection, follow_up)} if follow_up else set()
    for subject in sorted({*by_side, *(alert.subject for alert in alerts)}):
        unclaimed = _open_runs(tx, condition, subject)
        for standing in _replay(by_side[subject]):
            failed = standing.failure.sheet
            if alert := lifecycle.continued_by(standing.failure.judgement, unclaimed):
                before = unclaimed.pop(alert)
                _restate(tx, alert, standing, news=failed.id in changed and standing.run.is_news(before))
            elif follow_up and failed in recent and _is_untold(tx, follow_up, standing.failure, failed.id in changed):
                resolved = _reopenable(tx, condition, subject, standing.failure.judgement)
                _restate(tx, next(iter(resolved), None), standing, news=False)
        for alert in unclaimed:
            if not sheets.late_failure_stands(tx.connection, alert):
                tx.alerts.resolve(alert, why)


def _is_untold(tx: Transaction, follow_up: FollowUp, failure: _Pull, changed: bool) -> bool:
    """Whether the correction bears on this failure, and nobody has closed its alert since the failure came about."""
    sheet, side = failure.sheet, failure.judgement.findings.side or ""
    if not changed and sheet.id > follow_up.sheet_id:
        return False
    since = max(follow_up.noted_at, sheet.received_at) if changed else sheet.received_at
    closed = closed_since(tx.connection, follow_up.condition, AlertKind.TOLERANCE, side, since)
    return not any(_run_of(alert).is_shown_by(failure.judgement) for alert in closed)


def _open_runs(tx: Transaction, condition: str | None, subject: str) -> dict[Alert, lifecycle.Run]:
    alerts = tx.alerts.of(condition, AlertKind.TOLERANCE, subject)
    return {alert: _run_of(alert) for alert in alerts if not alert.resolved_at}


def _reopenable(tx: Transaction, condition: str | None, subject: str, judgement: Judgement) -> list[Alert]:
    """The resolved alerts that can still reopen, given this sheet. It ends the others for good."""
    kept = []
    for alert in (each for each in tx.alerts.of(condition, AlertKind.TOLERANCE, subject) if each.resolved_at):
        other_fault = judgement.verdict == Verdict.FAIL and not _run_of(alert).comes_back_in(judgement)
        if other_fault or has_passed(lifecycle.REOPENING_TIME, alert.resolved_at, tx.now):
            tx.alerts.resolve(alert, lifecycle.STAYED_IN)
        else:
            kept.append(alert)
    return kept


def _behind_old_alerts(
    tx: Transaction, condition: str, alerts: list[Alert], recent: list[StoredSheet]
) -> Iterator[StoredSheet]:
    """An alert stands for as long as its ink is not printed again, so its sheets may lie far back."""
    for alert in alerts:
        failed = _run_of(alert).failed_sheet
        if failed and recent and failed < recent[-1].id and not alert.resolved_at:
            yield from sheets.in_turn_through(tx.connection, condition, failed, _REPLAYED_SHEETS)


def _counted_pulls(tx: Transaction, condition: str, found: Iterable[StoredSheet]) -> dict[str, list[_Pull]]:
    """By side, oldest first."""
    baseline = versions.condition_state(tx.connection, condition).baseline_version
    by_side = defaultdict(list)
    for sheet in sorted(set(found), key=lambda sheet: sheet.id):
        counts = sheets.is_signed(sheet) or (sheet.role == Role.PRODUCTION and not _ended_its_job(tx, sheet))
        if sheet.is_judged and counts and sheet.baseline_version == baseline:
            for side in _by_side(judgements.stored_judgement(tx.connection, sheet)):
                by_side[side.findings.side or ""].append(_Pull(sheet, side))
    return by_side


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
        # One side's findings name no ink to blame.
        ink = next((step.ink for step in side.findings.advice), None)
        yield replace(judgement, verdict=side.verdict, reasons=reasons, ink=ink, findings=side.findings)


def _watch_side(tx: Transaction, alert: Alert | None, record: StoredSheet, name: str, judgement: Judgement) -> None:
    evidence, before = Evidence(record.id, record.job), _run_of(alert)
    is_open, at = alert is not None and not alert.resolved_at, record.measured_at if record.late else tx.now
    run, step = lifecycle.advance(before, is_open, judgement, at, record.late)
    if step == "raise" or alert is None:
        fault = _fault(record, name, judgement, run)
        # A silence or an acknowledgement covers only the fault that the person saw.
        muted = alert is not None and bool(alert.acknowledged_at or (alert.silenced_until or tx.now) > tx.now)
        news = run.is_news(before) or (muted and run.is_other_fault(before))
        alert = tx.alerts.renew(alert, fault, evidence, news) if alert else tx.alerts.open(fault, evidence)
        run = msgspec.structs.replace(run, failure=fault.message, failed_sheet=record.id)
    elif step == "mending":
        alert = tx.alerts.change(alert, message=_mending_message(record, name, judgement, run))
    elif step != "wait":
        passes = lifecycle.PASSES_TO_RESOLVE if step == "resolve" else lifecycle.REOPENING_SHEETS
        # For the all-clear and the history, which should say what went wrong.
        alert = tx.alerts.change(alert, message=run.failure or alert.message)
        alert = tx.alerts.resolve(alert, f"Back in tolerance for {passes} sheets", step == "resolve", evidence)
    if run != before:
        tx.alerts.change(alert, run=msgspec.json.encode(run).decode())


def _replay(pulls: list[_Pull]) -> list[_Standing]:
    """The faults whose alerts should be open after these pulls, the one that failed last first."""
    faults: list[_Standing] = []
    for pull in pulls:
        judgement, at = pull.judgement, pull.sheet.received_at
        if sheets.is_signed(pull.sheet):
            # Whoever signed it has accepted how the inks on it print, and no others.
            faults = [fault for fault in faults if not fault.run.is_shown_by(judgement)]
        elif judgement.verdict == Verdict.FAIL:
            own = lifecycle.continued_by(judgement, dict(enumerate(fault.run for fault in faults)))
            run, _ = lifecycle.advance(lifecycle.Run() if own is None else faults.pop(own).run, True, judgement, at)
            faults.append(_Standing(run, pull, run, pull))
        else:
            steps = [(fault, *lifecycle.advance(fault.run, True, judgement, at)) for fault in faults]
            faults = [
                replace(fault, run=run, last=pull if step == "mending" else fault.last)
                for fault, run, step in steps
                if step != "resolve"
            ]
    return faults[::-1]


def _restate(tx: Transaction, alert: Alert | None, standing: _Standing, news: bool) -> None:
    failed, last = standing.failure.sheet, standing.last.sheet
    names = [sheets.readings_of(tx.connection, sheet.id)[-1].file_name for sheet in (failed, last)]
    fault = _fault(failed, names[0], standing.failure.judgement, standing.run_at_failure)
    evidence = Evidence(failed.id, failed.job)
    if alert is None:
        alert = tx.alerts.open(fault, evidence)
    elif news or alert.resolved_at:
        alert = tx.alerts.renew(alert, fault, evidence, news)
    run = msgspec.structs.replace(standing.run, failure=fault.message, failed_sheet=failed.id)
    message = fault.message if last is failed else _mending_message(last, names[1], standing.last.judgement, run)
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
