"""The tolerance alerts of a condition, brought into line with its record after that has changed."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace

import msgspec

from qcd.alerts import lifecycle
from qcd.alerts.current import Evidence
from qcd.ingest.tolerance import by_side, fault_of, is_news, mending_message, open_runs, reopenable, run_of
from qcd.quality.records import Judgement
from qcd.station import Transaction
from qcd.store import jobs, judgements, sheets, versions
from qcd.store.alerts import closed_since, first_sheet
from qcd.store.follow_ups import FollowUp, rejudged_by
from qcd.store.records import Alert, StoredSheet
from qcd.terms import AlertKind, JobStage, Role, Verdict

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


def recount_tolerance(tx: Transaction, condition: str, why: str, follow_up: FollowUp | None = None) -> None:
    """By the last sheets that the present baseline judged. Only a correction's follow-up may raise anything."""
    recent, alerts = (
        sheets.latest_in_turn(tx.connection, condition, _REPLAYED_SHEETS),
        tx.alerts.of(condition, AlertKind.TOLERANCE),
    )
    pulls = _counted_pulls(tx, condition, [*recent, *_behind_old_alerts(tx, condition, alerts, recent)])
    changed = {follow_up.sheet_id, *rejudged_by(tx.connection, follow_up)} if follow_up else set()
    for subject in sorted({*pulls, *(alert.subject for alert in alerts)}):
        unclaimed, closed = open_runs(tx, condition, subject), _closed_after(tx, condition, subject, pulls[subject])
        # Those whose last failure is as it was keep their alerts.
        kept = {run.failed_sheet: alert for alert, run in unclaimed.items()}
        standings = _replay(pulls[subject], closed - changed - kept.keys())
        for standing in sorted(standings, key=lambda standing: standing.failure.sheet.id not in kept):
            failed, failure = standing.failure.sheet, standing.failure.judgement
            is_changed = failed.id in changed
            is_untold = bool(follow_up and failed in recent and _is_untold(tx, follow_up, standing.failure, is_changed))
            # An alert never goes back to a failure from before it opened, which has had its own.
            able = {a: run for a, run in unclaimed.items() if is_untold or first_sheet(tx.connection, a) <= failed.id}
            if alert := kept.get(failed.id) or lifecycle.continued_by(failure, able):
                del unclaimed[alert]
                _restate(tx, alert, standing, is_changed)
            elif is_untold:
                _restate(tx, next(iter(reopenable(tx, condition, subject, failure)), None), standing, is_changed)
        for alert in unclaimed:
            if not sheets.late_failure_stands(tx.connection, alert):
                tx.alerts.resolve(alert, why)


def _is_untold(tx: Transaction, follow_up: FollowUp, failure: _Pull, changed: bool) -> bool:
    """Whether the correction bears on this failure, and nobody has closed its alert since the failure came about."""
    sheet, side = failure.sheet, failure.judgement.findings.side or ""
    # A later pull of a corrected job may have turned from make-ready into production.
    if not changed and sheet.id > follow_up.sheet_id and sheet.job not in follow_up.jobs:
        return False
    since = max(follow_up.noted_at, sheet.received_at) if changed else sheet.received_at
    closed = closed_since(tx.connection, follow_up.condition, AlertKind.TOLERANCE, side, since)
    return not any(run_of(alert).is_shown_by(failure.judgement) for alert in closed)


def _closed_after(tx: Transaction, condition: str, subject: str, pulls: list[_Pull]) -> set[int | None]:
    """The ids of the failures that were the last of an alert that a person closed."""
    since = pulls[0].sheet.received_at if pulls else tx.now
    closed = closed_since(tx.connection, condition, AlertKind.TOLERANCE, subject, since)
    return {run_of(alert).failed_sheet for alert in closed}


def _behind_old_alerts(
    tx: Transaction, condition: str, alerts: list[Alert], recent: list[StoredSheet]
) -> Iterator[StoredSheet]:
    """An alert stands for as long as its ink is not printed again, so its sheets may lie far back."""
    for alert in alerts:
        failed = run_of(alert).failed_sheet
        if failed and recent and failed < recent[-1].id and not alert.resolved_at:
            yield from sheets.in_turn_through(tx.connection, condition, failed, _REPLAYED_SHEETS)


def _counted_pulls(tx: Transaction, condition: str, found: Iterable[StoredSheet]) -> dict[str, list[_Pull]]:
    """By side, oldest first."""
    baseline = versions.condition_state(tx.connection, condition).baseline_version
    pulls = defaultdict(list)
    for sheet in sorted(set(found), key=lambda sheet: sheet.id):
        counts = sheets.is_signed(sheet) or (sheet.role == Role.PRODUCTION and not _ended_its_job(tx, sheet))
        if sheet.is_judged and counts and sheet.baseline_version == baseline:
            for side in by_side(judgements.stored_judgement(tx.connection, sheet)):
                pulls[side.findings.side or ""].append(_Pull(sheet, side))
    return pulls


def _ended_its_job(tx: Transaction, sheet: StoredSheet) -> bool:
    """The last pull of a job that never came in, which has an alert of its own."""
    job = jobs.find_job(tx.connection, sheet.condition, sheet.job) if sheet.verdict == Verdict.FAIL else None
    return job is not None and job.stage == JobStage.ABANDONED and sheets.pulls_of(tx.connection, job, 1) == [sheet]


def _replay(pulls: list[_Pull], closed_after: Container[int | None]) -> list[_Standing]:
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
            run = msgspec.structs.replace(run, failed_sheet=pull.sheet.id)
            faults = [_beside(fault, judgement) for fault in faults]
            if pull.sheet.id not in closed_after:
                faults.append(_Standing(run, pull, run, pull))
        else:
            steps = [(fault, *lifecycle.advance(fault.run, True, judgement, at)) for fault in faults]
            faults = [
                replace(fault, run=run, last=pull if step == "mending" else fault.last)
                for fault, run, step in steps
                if step != "resolve"
            ]
    return faults[::-1]


def _beside(fault: _Standing, failure: Judgement) -> _Standing:
    run = lifecycle.beside(fault.run, failure)
    return fault if run == fault.run else replace(fault, run=run, last=fault.failure)


def _restate(tx: Transaction, alert: Alert | None, standing: _Standing, is_changed: bool) -> None:
    failed, last = standing.failure.sheet, standing.last.sheet
    names = [sheets.readings_of(tx.connection, sheet.id)[-1].file_name for sheet in (failed, last)]
    fault = fault_of(failed, names[0], standing.failure.judgement, standing.run_at_failure)
    evidence = Evidence(failed.id, failed.job)
    if alert is None:
        alert = tx.alerts.open(fault, evidence)
    elif is_changed or alert.resolved_at:
        alert = tx.alerts.renew(alert, fault, evidence, is_changed and is_news(tx, alert, standing.run))
    run = msgspec.structs.replace(standing.run, failure=fault.message)
    message = fault.message if last is failed else mending_message(last, names[1], standing.last.judgement, run)
    tx.alerts.change(alert, message=message, ink=fault.ink, job=failed.job, run=msgspec.json.encode(run).decode())
