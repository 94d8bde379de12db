"""What the dashboard's pages and the reports read, beyond the plain listings of `views` and `selection`."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import islice

import msgspec
from sqlalchemy import Connection, LargeBinary, bindparam, cast, exists, func, or_, select

from qcd.config import Severity
from qcd.store.jobs import JobRow
from qcd.store.records import Record
from qcd.store.schema import (
    alert_events,
    alerts,
    contents,
    corrections,
    files,
    findings,
    jobs,
    judgements,
    readings,
    sheets,
)
from qcd.store.selection import IS_PRODUCTION, JUDGED, Selection
from qcd.store.statements import first, rows
from qcd.store.views import AlertRow, alert_history, model_history
from qcd.terms import AlertEvent, AlertKind, Correction, ModelEvent, Role, Verdict

OFFERED_JOBS = 300
# The most markers of each kind in one period. More could not be told apart on a plot.
MOST_MARKERS = 300
# A report shows this in place of a file's name that tells of another job.
WITHHELD = "name withheld"

_MARKED = (ModelEvent.TRAINED, ModelEvent.PROMOTED, ModelEvent.APPROVED, ModelEvent.ROLLED_BACK, ModelEvent.NOTED)
_OF_THE_PRESS = sheets.c.role.not_in((Role.REFERENCE, Role.VOID))
_COUNTED = IS_PRODUCTION & (judgements.c.verdict != Verdict.HELD)
_RECENT = (
    select(sheets.c.id.label("sheet_id"), *sheets.c["measured_at", "role", "job", "side"], judgements.c.verdict)
    .select_from(JUDGED)
    .where(sheets.c.condition == bindparam("condition"), sheets.c.late.is_(False), _OF_THE_PRESS)
    .order_by(sheets.c.id.desc())
    .limit(bindparam("count"))
)
_NEWEST_FILE = (
    select(*files.c["name", "source", "received_at", "rejection"], sheets.c.condition, sheets.c.id.label("sheet_id"))
    .outerjoin(sheets)
    .where(files.c.id == select(func.max(files.c.id)).correlate(None).scalar_subquery(), files.c.dismissed_at.is_(None))
)
_RAISES = alert_events.c.who.is_(None) & alert_events.c.event.not_in((AlertEvent.RESOLVED, AlertEvent.ACKNOWLEDGED))
# A caught-up sheet raises its alert long after it was measured, and the alert belongs where the sheet is.
_RAISED_AT = func.coalesce(sheets.c.measured_at, alert_events.c.time)
_BEFORE = alert_events.alias("before")
# After a correction, an alert may go back to an older sheet. That is no news of that sheet's job.
_GOES_BACK = (alert_events.c.event == AlertEvent.UPDATED) & exists().where(
    _BEFORE.c.alert_id == alert_events.c.alert_id,
    _BEFORE.c.id < alert_events.c.id,
    _BEFORE.c.sheet_id > alert_events.c.sheet_id,
)
_NO_LONGER_FAILS = (alerts.c.kind == AlertKind.TOLERANCE) & exists().where(
    judgements.c.id == sheets.c.judgement_id, judgements.c.verdict != Verdict.FAIL
)
_RAISINGS = (
    select(_RAISED_AT.label("time"), *alert_events.c["event", "severity", "ink", "message", "sheet_id"])
    .add_columns(*alerts.c["kind", "subject"])
    .select_from(alert_events.join(alerts).outerjoin(sheets, sheets.c.id == alert_events.c.sheet_id))
    .where(_RAISES, ~_GOES_BACK, ~_NO_LONGER_FAILS)
    .order_by(alert_events.c.id.desc())
)


class RecentVerdict(Record, frozen=True):
    sheet_id: int
    measured_at: datetime
    role: Role
    job: str | None
    side: str | None
    verdict: Verdict


class OkMark(Record, frozen=True):
    sheet_id: int
    side: str | None
    ok_marked_at: datetime
    ok_marked_by: str | None


class ListedJob(JobRow, frozen=True):
    # The view has room for only the later one.
    ok_sheets: list[OkMark]

    @property
    def failed_in_make_ready(self) -> bool:
        """As release 0.1 left a job that never came in. Later releases count its last pull as production."""
        return self.outcome == "failed" and not self.sheets


class NewestFile(Record, frozen=True):
    name: str
    source: str
    received_at: datetime
    rejection: str | None
    condition: str | None
    sheet_id: int | None


class AlertStep(Record, frozen=True):
    id: int
    alert_id: int
    time: datetime
    event: AlertEvent
    ink: str | None
    message: str
    who: str | None


class Raising(Record, frozen=True):
    """An alert opening, reopening, escalating or spreading to another job, in the words of that moment."""

    time: datetime
    event: AlertEvent
    severity: Severity
    ink: str | None
    message: str
    sheet_id: int | None
    kind: AlertKind
    subject: str


class InkFault(Record, frozen=True):
    # None for a cause that the inks share.
    ink: str | None
    cause: str
    side: str | None = None


class _Advised(Record, frozen=True):
    advice: tuple[InkFault, ...] = ()


class ModelChange(Record, frozen=True):
    time: datetime
    event: ModelEvent
    message: str


class Setup(Record, frozen=True):
    mode: str | None
    instrument: str | None
    serial_number: str | None
    backing: str | None
    baseline_version: int | None
    active_version: int | None


def recent_verdicts(connection: Connection, condition: str, count: int) -> list[RecentVerdict]:
    """Oldest first."""
    return rows(connection, RecentVerdict, _RECENT, condition=condition, count=count)[::-1]


def newest_file(connection: Connection) -> NewestFile | None:
    """None once it is dismissed."""
    return first(connection, NewestFile, _NEWEST_FILE)


def kept_files(connection: Connection, file_ids: Collection[int]) -> set[int]:
    """Those whose bytes are stored, with them or with an identical file."""
    holder = files.alias()
    query = select(files.c.id).join(holder, holder.c.sha256 == files.c.sha256).where(files.c.id.in_(file_ids))
    return set(connection.scalars(query.join(contents, contents.c.file_id == holder.c.id)))


def has_job(connection: Connection, job: str) -> bool:
    return connection.scalar(select(sheets.c.id).where(sheets.c.job == job).limit(1)) is not None


def ok_marks(connection: Connection, condition: str | None, job: str) -> list[OkMark]:
    """Front and back may each have one."""
    query = select(sheets.c.id.label("sheet_id"), *sheets.c["side", "ok_marked_at", "ok_marked_by"])
    query = query.where(sheets.c.job == job, sheets.c.condition == condition, sheets.c.ok_marked_at.is_not(None))
    return rows(connection, OkMark, query.where(_OF_THE_PRESS).order_by(sheets.c.id))


def with_ok_sheets(connection: Connection, job: JobRow) -> ListedJob:
    marks = ok_marks(connection, job.condition, job.job) if job.ok_sheet_id else []
    return ListedJob(**msgspec.structs.asdict(job), ok_sheets=marks)


def misnamed_files(connection: Connection, job: str | None) -> list[str]:
    """The files of sheets that were moved to this job. Their names are likely to name the job that they left."""
    if job is None:
        return []
    left = select(corrections.c.sheet_id).where(corrections.c.action == Correction.MOVED, corrections.c.job != job)
    query = select(files.c.name).join(sheets).where(sheets.c.job == job, sheets.c.id.in_(left))
    return list(connection.scalars(query))


def job_names(connection: Connection, part: str = "") -> list[str]:
    """The newest names that hold this text, in any case. Python compares, since SQLite folds only ASCII's case."""
    names = dict.fromkeys(connection.scalars(select(jobs.c.name).order_by(jobs.c.id.desc())).all())
    return list(islice((name for name in names if part.casefold() in name.casefold()), OFFERED_JOBS))


def alert_steps(connection: Connection, alert_ids: Collection[int]) -> dict[int, list[AlertStep]]:
    """Each alert's events, oldest first."""
    query = select(alert_events).where(alert_events.c.alert_id.in_(alert_ids)).order_by(alert_events.c.id)
    steps = defaultdict(list)
    for step in rows(connection, AlertStep, query):
        steps[step.alert_id].append(step)
    return steps


def alerts_during(
    connection: Connection, condition: str | None, since: datetime | None, until: datetime
) -> list[AlertRow]:
    """The condition's alerts that were open at any time in the period, oldest first, as they were worded then."""
    alert, event = alert_history.c, alert_events.c
    said = select(event.message).where(event.alert_id == alert.alert_id, _RAISES, event.time <= until)
    message = func.coalesce(said.order_by(event.id.desc()).limit(1).scalar_subquery(), alert.message)
    query = select(*(column for column in alert if column is not alert.message), message.label("message"))
    query = query.where(alert.condition.is_not_distinct_from(condition), alert.opened_at <= until)
    if since is not None:
        query = query.where(or_(alert.resolved_at.is_(None), alert.resolved_at >= since))
    return rows(connection, AlertRow, query.order_by(alert.alert_id))


def raisings(connection: Connection, chosen: Selection) -> list[Raising]:
    """Of the condition in the period, oldest first. With a job, only what that job and its sheets raised."""
    query = _RAISINGS.where(alerts.c.condition == chosen.condition)
    if chosen.job:
        query = query.where(alert_events.c.job == chosen.job, alert_events.c.sheet_id.is_(None) | _OF_THE_PRESS)
    if chosen.since:
        query = query.where(chosen.since <= _RAISED_AT)
    if chosen.until:
        query = query.where(chosen.until > _RAISED_AT)
    return _of_job(connection, chosen.job, rows(connection, Raising, query.limit(MOST_MARKERS))[::-1])


def raised_by_sheet(connection: Connection, sheet_id: int, job: str | None) -> list[Raising]:
    """Oldest first."""
    found = rows(connection, Raising, _RAISINGS.where(alert_events.c.sheet_id == sheet_id))
    return _of_job(connection, job, found[::-1])


def _of_job(connection: Connection, job: str | None, found: list[Raising]) -> list[Raising]:
    for name in misnamed_files(connection, job):
        found = [raising.with_changes(message=raising.message.replace(name, WITHHELD)) for raising in found]
    return found


def model_changes(connection: Connection, condition: str | None, since: datetime, until: datetime) -> list[ModelChange]:
    event = model_history.c
    query = select(model_history).where(event.condition == condition, event.event.in_(_MARKED))
    query = query.where(event.time.between(since, until))
    return rows(connection, ModelChange, query.order_by(event.event_id.desc()).limit(MOST_MARKERS))[::-1]


def received_between(connection: Connection, selection: Selection) -> tuple[datetime, datetime]:
    """Alerts are dated by when their sheets arrived, which may be long after they were measured."""
    start, end = connection.execute(selection.of(func.min(sheets.c.received_at), func.max(sheets.c.received_at))).one()
    return start, end


def setups_used(connection: Connection, selection: Selection) -> list[Setup]:
    """Each combination of mode, instrument and model versions among the judged production sheets."""
    setup = (
        *readings.c["mode", "instrument", "serial_number", "backing"],
        *judgements.c["baseline_version", "active_version"],
    )
    query = selection.of(*setup).join(readings, readings.c.id == judgements.c.reading_id)
    return rows(connection, Setup, query.where(_COUNTED).distinct())


def findings_used(connection: Connection, selection: Selection) -> Iterator[bytes]:
    """The JSON of each judged production sheet, newest first, and one at a time."""
    query = selection.of(cast(findings.c.json, LargeBinary)).join(findings).where(_COUNTED)
    with connection.execute(query.order_by(sheets.c.measured_at.desc(), sheets.c.id.desc())) as found:
        yield from found.scalars()


def advised_faults(connection: Connection, sheet_ids: Collection[int]) -> dict[int, tuple[InkFault, ...]]:
    """By sheet: what each step of its advice is about."""
    query = select(sheets.c.id, findings.c.json).join(findings, findings.c.judgement_id == sheets.c.judgement_id)
    found = connection.execute(query.where(sheets.c.id.in_(sheet_ids)))
    return {sheet_id: msgspec.json.decode(text, type=_Advised).advice for sheet_id, text in found}
