"""Jobs, and what people did to the record. No numpy: `qcd jobs list` imports this."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, bindparam, func, literal, select

from qcd.inks import Inks
from qcd.store.records import Record, StoredFile, StoredJob
from qcd.store.schema import alert_events, alerts, changes, corrections, deleted_files, files, jobs, sheets
from qcd.store.statements import Prepared, first, insert, rows, update
from qcd.store.views import view
from qcd.terms import Correction, JobStage, Role


class JobRow(Record, frozen=True):
    job: str
    condition: str | None
    first_at: datetime
    last_at: datetime
    sheets: int
    make_ready: int
    failed: int
    held: int
    within_tolerance: float | None
    ok_sheet_id: int | None
    outcome: str
    ok_marked_at: datetime | None
    ok_marked_by: str | None
    # As JSON.
    inks: str | None


class CorrectionRow(Record, frozen=True):
    correction_id: int
    time: datetime
    who: str
    action: Correction
    condition: str | None
    job: str | None
    sheet_id: int | None
    file_id: int | None
    message: str
    note: str | None


job_history = view("job_history", JobRow)
correction_history = view("correction_history", CorrectionRow)

_JOBS = select(jobs)
_JOB = Prepared(_JOBS.where(jobs.c.name == bindparam("job"), jobs.c.condition == bindparam("condition")))
_DELETED = Prepared(select(deleted_files.c.by_person).where(deleted_files.c.sha256 == bindparam("sha256")))
_DELETED_THROUGH = Prepared(
    select(func.max(corrections.c.deleted_through)).where(
        corrections.c.job == bindparam("job"),
        corrections.c.action == Correction.DELETED,
        corrections.c.condition.is_(None) | (corrections.c.condition == bindparam("condition")),
    )
)
_IN_MAKE_READY = Prepared(_JOBS.where(jobs.c.stage == JobStage.MAKE_READY).order_by(jobs.c.id))


def find_job(connection: Connection, condition: str | None, job: str | None) -> StoredJob | None:
    return first(connection, StoredJob, _JOB, condition=condition, job=job) if job and condition else None


def add_job(connection: Connection, condition: str, name: str, inks: Inks = ()) -> StoredJob:
    stage = JobStage.DECLARED
    job_id = insert(connection, jobs, condition=condition, name=name, stage=stage, inks=inks or None)
    return StoredJob(job_id, condition, name, stage, inks or None)


def save_job(connection: Connection, job: StoredJob, **values: object) -> None:
    update(connection, jobs, job.id, **values)


def in_make_ready(connection: Connection) -> list[StoredJob]:
    return rows(connection, StoredJob, _IN_MAKE_READY)


def came_in_after(connection: Connection, job: StoredJob) -> int:
    """How many of its condition's jobs have been running since its last sheet."""
    last = select(func.max(sheets.c.id)).where(sheets.c.job == job.name, sheets.c.condition == job.condition)
    later = select(sheets.c.job).where(sheets.c.id > (connection.scalar(last) or 0))
    names = later.where(sheets.c.condition == job.condition, ~sheets.c.late)
    running = jobs.c.stage == JobStage.RUNNING, jobs.c.condition == job.condition, jobs.c.name.in_(names)
    return connection.scalar(select(func.count()).where(*running)) or 0


def latest_jobs(
    connection: Connection, limit: int, skip: int = 0, search: str | None = None, condition: str | None = None
) -> list[JobRow]:
    """Newest first. `search` is any part of the name, in any case."""
    # Only the jobs on this page are summed. SQLite's own LIKE knows the case of ASCII letters alone.
    newest = select(sheets.c.job).where(
        sheets.c.job.is_not(None), *([sheets.c.condition == condition] * bool(condition))
    )
    names = connection.scalars(newest.group_by(sheets.c.job).order_by(func.max(sheets.c.id).desc())).all()
    names = [name for name in names if (search or "").casefold() in name.casefold()][skip : skip + limit]
    query = select(job_history).where(job_history.c.job.in_(names))
    found = rows(connection, JobRow, query.where(*([job_history.c.condition == condition] * bool(condition))))
    return sorted(found, key=lambda row: names.index(row.job))


def job_rows(connection: Connection, job: str) -> list[JobRow]:
    """One for each condition that it was printed under."""
    return rows(connection, JobRow, select(job_history).where(job_history.c.job == job).order_by("first_at"))


def add_correction(connection: Connection, **values: object) -> int:
    return insert(connection, corrections, **values)


def corrections_of(connection: Connection, job: str | None = None, sheet_id: int | None = None) -> list[CorrectionRow]:
    """Oldest first."""
    chosen = correction_history.c.job == job if sheet_id is None else correction_history.c.sheet_id == sheet_id
    return rows(connection, CorrectionRow, select(correction_history).where(chosen).order_by("correction_id"))


def sheet_ids_of(connection: Connection, job: str, condition: str | None = None) -> dict[int, str | None]:
    """All its sheets, the void ones too, each with its condition."""
    query = select(sheets.c.id, sheets.c.condition).where(sheets.c.job == job, sheets.c.role != Role.REFERENCE)
    found = connection.execute(query.order_by(sheets.c.id))
    return {sheet_id: own for sheet_id, own in found if condition in (None, own)}


def conditions_of(connection: Connection, job: str, condition: str | None = None) -> set[str | None]:
    """Those that know the job, even if retention has deleted all its sheets. Empty if there is no such job."""
    known = connection.scalars(select(jobs.c.condition).where(jobs.c.name == job))
    return {own for own in (*known, *sheet_ids_of(connection, job).values()) if condition in (None, own)}


def delete_job(
    connection: Connection, job: str, condition: str | None, rejected_ids: list[int], correction_id: int
) -> None:
    """With its sheets and their files, which are remembered so that they are not read in again."""
    of_job = [
        sheets.c.job == job,
        sheets.c.role != Role.REFERENCE,
        *[sheets.c.condition == condition] * bool(condition),
    ]
    own_files = files.c.sheet_id.in_(select(sheets.c.id).where(*of_job)) | files.c.id.in_(rejected_ids)
    digests = select(files.c.sha256, literal(True)).where(own_files)
    connection.execute(deleted_files.insert().prefix_with("OR REPLACE").from_select(["sha256", "by_person"], digests))
    gone = select(literal("sheet"), sheets.c.id, literal(True)).where(*of_job)
    connection.execute(changes.insert().from_select(["kind", "row_id", "deleted"], gone))
    # The correction tells the hub which condition is meant.
    insert(connection, changes, kind="job", job=job, deleted=True, row_id=correction_id)
    _strike_names(connection, job, connection.scalars(select(files.c.name).where(own_files)).all())
    connection.execute(files.delete().where(files.c.id.in_(rejected_ids)))
    connection.execute(sheets.delete().where(*of_job))
    connection.execute(jobs.delete().where(jobs.c.name == job, *[jobs.c.condition == condition] * bool(condition)))


def _strike_names(connection: Connection, job: str, names: Sequence[str]) -> None:
    """Of a job's files, in its alerts. What those say of the press stays."""
    its_alerts = alerts.c.id.in_(select(alert_events.c.alert_id).where(alert_events.c.job == job))
    for table, texts, own in (
        (alerts, ("message", "run"), its_alerts),
        (alert_events, ("message",), alert_events.c.job == job),
    ):
        struck = {text: func.replace(table.c[text], bindparam("name"), "deleted") for text in texts}
        if names:
            connection.execute(table.update().where(own).values(struck), [{"name": name} for name in names])


def deleted_through(connection: Connection, condition: str | None, job: str) -> datetime | None:
    """When the last of the job's deleted sheets was measured."""
    last: datetime | None = _DELETED_THROUGH.scalar(connection, job=job, condition=condition)
    return last


def deleted_by_person(connection: Connection, sha256: bytes) -> bool | None:
    """False for a file that retention deleted, and None for one that was never deleted."""
    by_person: bool | None = _DELETED.scalar(connection, sha256=sha256)
    return by_person


def move_events(connection: Connection, sheet_id: int, job: str) -> None:
    """The alert events that a sheet brought about go with it, so that they leave its old job's report."""
    connection.execute(alert_events.update().where(alert_events.c.sheet_id == sheet_id).values(job=job))


def rejected_files(connection: Connection) -> list[StoredFile]:
    return rows(connection, StoredFile, select(files).where(files.c.sheet_id.is_(None)))


def dismiss_file(connection: Connection, file_id: int, now: datetime) -> None:
    update(connection, files, file_id, dismissed_at=now)
