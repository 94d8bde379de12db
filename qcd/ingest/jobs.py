"""Keeps each job's stage and its sheets' roles, and tells of the jobs that never come in."""

from datetime import datetime

from sqlalchemy import Connection

from qcd.alerts.current import Evidence, Fault
from qcd.inks import Inks
from qcd.quality import jobs as rules
from qcd.quality.records import Judgement
from qcd.station import Transaction
from qcd.store import jobs, judgements, sheets
from qcd.store.records import StoredJob, StoredSheet
from qcd.terms import AlertKind, JobStage, Role, Verdict
from qcd.text import has_passed

# The alert about a job that never came in stays until so many later ones have.
_JOBS_TO_RESOLVE = 3


def role_in_job(tx: Transaction, record: StoredSheet, judgement: Judgement, inks: Inks) -> Role:
    """For a newly judged sheet, which also ends any other job that its press had in make-ready."""
    connection, condition = tx.connection, record.condition
    assert condition is not None
    for other in () if record.late else jobs.in_make_ready(connection):
        if other.condition == condition and other.name != record.job:
            restage(tx, other, has_ended=True)
    if record.job is None:
        return Role.PRODUCTION
    job = jobs.find_job(connection, condition, record.job) or jobs.add_job(connection, condition, record.job, inks)
    record = record.with_changes(verdict=judgement.verdict, side=judgement.findings.side)
    if job.stage == JobStage.RUNNING and not (
        record.verdict == Verdict.FAIL and _may_be_make_ready(connection, job, record)
    ):
        return Role.PRODUCTION
    pulls = _in_order([*(sheet for sheet in sheets.pulls_of(connection, job) if sheet.id != record.id), record])
    stage, roles = rules.replay([*map(_pull, pulls)], has_ended=False)
    _give_roles(connection, pulls, roles)
    _move_on(tx, job, stage, record)
    return roles[pulls.index(record)]


def restage(tx: Transaction, job: StoredJob, has_ended: bool = False) -> None:
    """Works out the job's stage and its sheets' roles afresh."""
    pulls = _in_order(sheets.pulls_of(tx.connection, job))
    stage, roles = rules.replay([_pull(sheet) for sheet in pulls], has_ended or job.stage == JobStage.ABANDONED)
    _give_roles(tx.connection, pulls, roles)
    _move_on(tx, job, stage if pulls else JobStage.DECLARED, pulls[-1] if pulls else None)


def quiet_jobs(connection: Connection, now: datetime) -> list[StoredJob]:
    """Those in make-ready whose last pull is too long ago."""
    quiet = []
    for job in jobs.in_make_ready(connection):
        pulls = sheets.pulls_of(connection, job, 1)
        last_at = max((pull.measured_at if pull.backlog else pull.received_at for pull in pulls), default=None)
        if has_passed(rules.QUIET, last_at, now):
            quiet.append(job)
    return quiet


def _may_be_make_ready(connection: Connection, job: StoredJob, record: StoredSheet) -> bool:
    """Though its job has come in: it may have been printed before that, or begin a reprint or a side."""
    last = sheets.pulls_of(connection, job, 1)
    return record.late or any(pull.side != record.side or rules.is_new_run(_pull(pull), _pull(record)) for pull in last)


def _in_order(pulls: list[StoredSheet]) -> list[StoredSheet]:
    return sorted(pulls, key=lambda pull: pull.measured_at) if any(pull.late for pull in pulls) else pulls


def _pull(sheet: StoredSheet) -> rules.JobPull:
    assert sheet.verdict is not None
    return rules.JobPull(sheet.measured_at, sheet.verdict, sheet.ok_marked_at is not None, sheet.side)


def _give_roles(connection: Connection, pulls: list[StoredSheet], roles: list[Role]) -> None:
    for sheet, role in zip(pulls, roles, strict=True):
        if role != sheet.role:
            sheets.save_sheet(connection, sheet.id, role=role)


def _failure_message(connection: Connection, job: StoredJob) -> str:
    pulls = sheets.pulls_of(connection, job)
    failed = [pull for pull in pulls if pull.verdict == Verdict.FAIL]
    subject = "never came into tolerance" if failed == pulls else "has a run or a side that never came into tolerance"
    summary = judgements.stored_judgement(connection, failed[-1]).summary
    return f"Job {job.name} {subject}. Its last pull, sheet {failed[-1].id}, failed. {summary}"


def _move_on(tx: Transaction, job: StoredJob, stage: JobStage, last: StoredSheet | None) -> None:
    # An alert that stands is kept true, though the stage is the same.
    if stage == job.stage and not tx.alerts.of(job.condition, AlertKind.JOB, job.name):
        return
    jobs.save_job(tx.connection, job, stage=stage)
    evidence = Evidence(last.id if last else None, job.name)
    if stage == JobStage.ABANDONED and last is not None:
        fault = Fault(job.condition, AlertKind.JOB, job.name, _failure_message(tx.connection, job))
        tx.alerts.report(fault, evidence, news=stage != job.stage)
    elif stage != JobStage.MAKE_READY:
        outcome = "has come in" if stage == JobStage.RUNNING else "has no failed pull any more"
        for alert in tx.alerts.of(job.condition, AlertKind.JOB, job.name):
            tx.alerts.resolve(alert, f"Job {job.name} {outcome}", evidence=evidence)
    for alert in tx.alerts.of(job.condition, AlertKind.JOB):
        failed = jobs.find_job(tx.connection, job.condition, alert.subject)
        if failed and jobs.came_in_after(tx.connection, failed) >= _JOBS_TO_RESOLVE:
            tx.alerts.resolve(alert, f"{_JOBS_TO_RESOLVE} later jobs have come in. This one stays on record as failed")
