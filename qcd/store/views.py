"""The views that users query, typed for qcd's own listings. No numpy: the quick commands import this."""

from datetime import UTC, datetime
from typing import Any, Literal, TypeVar

from sqlalchemy import Boolean, ColumnClause, Connection, Select, TableClause, column, select, table

from qcd.config import Severity
from qcd.store.records import Record
from qcd.store.schema import UtcTime, files, sheets
from qcd.store.statements import first, rows
from qcd.terms import AlertKind, ModelEvent, Role, Verdict

AlertState = Literal["open", "acknowledged", "silenced", "resolved"]
_Row = TypeVar("_Row", bound=Record)


class DriftRow(Record, frozen=True):
    sheet_id: int
    condition: str | None
    source: str
    file_name: str
    measured_at: datetime
    received_at: datetime
    patches: int
    verdict: Verdict
    reason: str | None
    mean_de00: float | None
    p95_de00: float | None
    max_de00: float | None
    mean_rmse: float | None
    active_mean_de00: float | None
    active_mean_rmse: float | None
    baseline_version: int | None
    active_version: int | None
    job: str | None
    role: Role
    excluded: str | None
    is_ok_sheet: bool
    ok_mean_de00: float | None
    ok_max_de00: float | None
    mode: str | None
    instrument: str | None
    serial_number: str | None


class AlertRow(Record, frozen=True):
    alert_id: int
    condition: str | None
    kind: AlertKind
    severity: Severity
    ink: str | None
    opened_at: datetime
    resolved_at: datetime | None
    message: str
    subject: str
    acknowledged_at: datetime | None
    silenced_until: datetime | None
    reopenings: int


class ListedAlert(AlertRow, frozen=True):
    state: AlertState = "open"


class VersionRow(Record, frozen=True):
    condition: str
    version: int
    created_at: datetime
    origin: str
    is_baseline: bool
    is_active: bool
    holdout_mean_de00: float | None
    holdout_mean_rmse: float | None
    kind: str
    base_version: int | None
    trained_on: str
    patches: int
    de00_from_baseline: float | None
    is_pruned: bool


class HistoryRow(Record, frozen=True):
    event_id: int
    condition: str
    time: datetime
    event: ModelEvent
    version: int | None
    replaced_version: int | None
    who: str | None
    message: str
    active_mean_de00: float | None
    candidate_mean_de00: float | None


class RejectedRow(Record, frozen=True):
    file_id: int
    source: str
    file_name: str
    received_at: datetime
    reason: str


def view(name: str, row: type[Record]) -> TableClause:
    def typed(name: str) -> UtcTime | Boolean | None:
        is_time = name.endswith(("_at", "_until")) or name == "time"
        return UtcTime() if is_time else Boolean() if name.startswith("is_") else None

    return table(name, *(column(name, typed(name)) for name in row.__struct_fields__))


drift = view("drift", DriftRow)
alert_history = view("alert_history", AlertRow)
model_versions = view("model_versions", VersionRow)
model_history = view("model_history", HistoryRow)
rejected_files = view("rejected_files", RejectedRow)


def matching(view: TableClause, **wanted: object) -> Select[Any]:
    """The view's rows with these values. None matches any."""
    return select(view).where(*(view.c[name] == value for name, value in wanted.items() if value is not None))


def latest_sheets(connection: Connection, limit: int, **wanted: object) -> list[DriftRow]:
    """Newest first."""
    query = matching(drift, **wanted).order_by(drift.c.measured_at.desc(), drift.c.sheet_id.desc())
    return rows(connection, DriftRow, query.limit(limit))


def last_sheet(connection: Connection, condition: str) -> DriftRow | None:
    """Neither a reference strip nor void. It goes by arrival, since an instrument's clock may be wrong."""
    query = (
        select(drift)
        .join(sheets, sheets.c.id == drift.c.sheet_id)
        .where(sheets.c.condition == condition, ~sheets.c.late)
    )
    query = query.where(sheets.c.role.not_in((Role.REFERENCE, Role.VOID)))
    return first(connection, DriftRow, query.order_by(sheets.c.id.desc()).limit(1))


def standing_rejections(connection: Connection, limit: int, skip: int = 0) -> list[RejectedRow]:
    """Newest first, apart from those that were dismissed, or saved again under the same name."""
    later = files.alias("later")
    saved_again = select(later.c.id).where(
        later.c.name == files.c.name, later.c.source == files.c.source, later.c.id > files.c.id
    )
    query = select(rejected_files).join(files, files.c.id == rejected_files.c.file_id)
    query = query.where(files.c.dismissed_at.is_(None), ~saved_again.exists()).order_by(files.c.id.desc())
    return rows(connection, RejectedRow, query.limit(limit).offset(skip))


def latest_alerts(
    connection: Connection, limit: int | None, only_open: bool, *, skip: int = 0, **wanted: object
) -> list[ListedAlert]:
    """The open ones first, then the newest."""
    is_open = alert_history.c.resolved_at.is_(None)
    query = matching(alert_history, **wanted).order_by(is_open.desc(), alert_history.c.alert_id.desc())
    found = rows(connection, ListedAlert, (query.where(is_open) if only_open else query).limit(limit).offset(skip))
    return [alert.with_changes(state=_alert_state(alert)) for alert in found]


def _alert_state(alert: AlertRow) -> AlertState:
    if alert.resolved_at:
        return "resolved"
    if alert.silenced_until and alert.silenced_until > datetime.now(UTC):
        return "silenced"
    return "acknowledged" if alert.acknowledged_at else "open"


def versions_of(connection: Connection, **wanted: object) -> list[VersionRow]:
    return rows(connection, VersionRow, matching(model_versions, **wanted).order_by("condition", "version"))


def history_of(connection: Connection, **wanted: object) -> list[HistoryRow]:
    return rows(connection, HistoryRow, matching(model_history, **wanted).order_by("event_id"))


def during(
    connection: Connection,
    row: type[_Row],
    time: ColumnClause[Any],
    since: datetime | None,
    until: datetime,
    limit: int,
    **wanted: object,
) -> list[_Row]:
    """The rows of the view that `time` belongs to, newest first."""
    assert isinstance(time.table, TableClause)
    query = matching(time.table, **wanted).where(time < until, *([time >= since] if since else []))
    return rows(connection, row, query.order_by(time.desc()).limit(limit))
