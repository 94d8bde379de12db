"""What the dashboard's pages and the reports read, beyond the plain listings of `views` and `selection`."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection, bindparam, func, or_, select

from qcd.store.database import first, rows
from qcd.store.records import Record
from qcd.store.schema import alert_events, alerts, files, findings, judgements, readings, sheets
from qcd.store.selection import IS_PRODUCTION, JUDGED, Selection
from qcd.store.views import AlertRow, DriftRow, alert_history, drift, model_history
from qcd.terms import Role, Verdict

MARKED_EVENTS = ("trained", "promoted", "approved", "rolled back", "noted")
OFFERED_JOBS = 300
_SHEETS_FOR_JOBS = 15_000
# Of each kind, in one period. More could not be told apart on a plot.
MOST_MARKERS = 300

_NEWEST_FIRST = sheets.c.measured_at.desc(), sheets.c.id.desc()
_RECENT = (
    select(sheets.c.id.label("sheet_id"), sheets.c.measured_at, sheets.c.role, judgements.c.verdict)
    .select_from(JUDGED)
    .where(sheets.c.condition == bindparam("condition"), sheets.c.role != Role.REFERENCE)
    .order_by(*_NEWEST_FIRST)
    .limit(bindparam("count"))
)
_NEWEST_FILE = (
    select(*files.c["name", "source", "received_at", "rejection"], sheets.c.condition, sheets.c.id.label("sheet_id"))
    .outerjoin(sheets)
    .order_by(files.c.id.desc())
    .limit(1)
)


class RecentVerdict(Record, frozen=True):
    sheet_id: int
    measured_at: datetime
    role: Role
    verdict: Verdict


class NewestFile(Record, frozen=True):
    name: str
    source: str
    received_at: datetime
    rejection: str | None
    condition: str | None
    sheet_id: int | None


class Marker(Record, frozen=True):
    """Something that happened at a time."""

    time: datetime
    event: str
    message: str
    ink: str | None = None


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
    return first(connection, NewestFile, _NEWEST_FILE)


def latest_jobs(connection: Connection) -> list[str]:
    """To offer in a form, where any other can be typed."""
    latest = select(sheets.c.job).order_by(sheets.c.id.desc()).limit(_SHEETS_FOR_JOBS).subquery()
    return list(connection.scalars(select(latest.c.job).where(latest.c.job.is_not(None)).distinct()))[:OFFERED_JOBS]


def held_sheets(connection: Connection, count: int, skip: int) -> list[DriftRow]:
    """Newest first. By way of the index of holds, since few sheets are held."""
    holds = select(judgements.c.sheet_id).where(judgements.c.hold.is_not(None))
    query = select(drift).where(drift.c.sheet_id.in_(holds), drift.c.verdict == Verdict.HELD)
    return rows(connection, DriftRow, query.order_by(drift.c.sheet_id.desc()).limit(count).offset(skip))


def latest_events(connection: Connection, alert_id: int, count: int) -> list[Marker]:
    """Oldest first."""
    query = select(*alert_events.c["time", "event", "message"]).where(alert_events.c.alert_id == alert_id)
    return rows(connection, Marker, query.order_by(alert_events.c.id.desc()).limit(count))[::-1]


def alerts_during(
    connection: Connection, condition: str | None, since: datetime | None, until: datetime
) -> list[AlertRow]:
    """The condition's alerts that were open at any time in the period, oldest first."""
    alert = alert_history.c
    query = select(alert_history).where(alert.condition.is_not_distinct_from(condition), alert.opened_at <= until)
    if since is not None:
        query = query.where(or_(alert.resolved_at.is_(None), alert.resolved_at >= since))
    return rows(connection, AlertRow, query.order_by(alert.alert_id))


def alert_openings(connection: Connection, condition: str, since: datetime, until: datetime) -> list[Marker]:
    query = select(*alert_events.c["time", "event", "ink", "message"]).join(alerts)
    query = query.where(alerts.c.condition == condition, alert_events.c.event.in_(("opened", "reopened")))
    query = query.where(alert_events.c.time.between(since, until))
    return rows(connection, Marker, query.order_by(alert_events.c.id.desc()).limit(MOST_MARKERS))[::-1]


def model_changes(connection: Connection, condition: str, since: datetime, until: datetime) -> list[Marker]:
    event = model_history.c
    query = select(model_history).where(event.condition == condition, event.event.in_(MARKED_EVENTS))
    query = query.where(event.time.between(since, until))
    return rows(connection, Marker, query.order_by(event.event_id.desc()).limit(MOST_MARKERS))[::-1]


def received_between(connection: Connection, selection: Selection) -> tuple[datetime, datetime]:
    """Alerts are dated by when their sheets arrived, which may be long after they were measured."""
    start, end = connection.execute(selection.of(func.min(sheets.c.received_at), func.max(sheets.c.received_at))).one()
    return start, end


def ok_sheet_id(connection: Connection, selection: Selection) -> int | None:
    """Of the job, even where it was measured outside the period."""
    query = replace(selection, since=None, until=None).of(sheets.c.id).where(sheets.c.ok_marked_at.is_not(None))
    return connection.execute(query.order_by(sheets.c.ok_marked_at.desc()).limit(1)).scalar()


def setups_used(connection: Connection, selection: Selection) -> list[Setup]:
    """Each combination of mode, instrument and model versions among the judged production sheets."""
    setup = (
        *readings.c["mode", "instrument", "serial_number", "backing"],
        *judgements.c["baseline_version", "active_version"],
    )
    query = selection.of(*setup).join(readings, readings.c.id == judgements.c.reading_id)
    return rows(connection, Setup, query.where(IS_PRODUCTION, judgements.c.verdict != Verdict.HELD).distinct())


def findings_used(connection: Connection, selection: Selection) -> Iterator[str]:
    """The JSON of each judged production sheet, one at a time."""
    query = selection.of(findings.c.json).join(findings).where(IS_PRODUCTION, judgements.c.verdict != Verdict.HELD)
    yield from connection.scalars(query)
