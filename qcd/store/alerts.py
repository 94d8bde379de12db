"""Alerts, their events, and the outbox of messages about them."""

from datetime import datetime

from sqlalchemy import Connection, bindparam, func, select

from qcd.store.records import Alert, LoggedEvent, QueuedMessage
from qcd.store.schema import alert_events, alerts, outbox
from qcd.store.statements import Prepared, first, rows
from qcd.terms import AlertEvent, AlertKind

# How the event begins when a person closes an alert. Release 0.1 kept no other sign of that.
CLOSED_BY = "Closed by"

_CURRENT = Prepared(select(alerts).where(alerts.c.current).order_by(alerts.c.id))
_NEWEST_EVENT = Prepared(select(func.max(alert_events.c.id)))
_UNSENT = outbox.c.sent_at.is_(None)
_UNSENT_MESSAGES = select(outbox).where(_UNSENT, outbox.c.channel == bindparam("channel")).order_by(outbox.c.id)


def current_alerts(connection: Connection) -> list[Alert]:
    """The open ones, and the resolved ones that a failure could still reopen."""
    return rows(connection, Alert, _CURRENT)


def find_alert(connection: Connection, alert_id: int) -> Alert | None:
    return first(connection, Alert, select(alerts).where(alerts.c.id == alert_id))


def closed_since(connection: Connection, condition: str, kind: AlertKind, subject: str, since: datetime) -> list[Alert]:
    """Those that a person closed."""
    closing = alert_events.c.event == AlertEvent.RESOLVED, alert_events.c.message.startswith(CLOSED_BY)
    about = alerts.c.condition == condition, alerts.c.kind == kind, alerts.c.subject == subject
    query = select(alerts).join(alert_events).where(*about, *closing, alerts.c.resolved_at >= since)
    return rows(connection, Alert, query)


def first_sheet(connection: Connection, alert: Alert) -> int:
    """The id of the earliest sheet that bore on it, or 0 if retention has deleted them all."""
    return connection.scalar(select(func.min(alert_events.c.sheet_id)).where(alert_events.c.alert_id == alert.id)) or 0


def events_after(connection: Connection, event_id: int, limit: int = 1000) -> list[LoggedEvent]:
    query = select(alert_events, alerts.c.condition, alerts.c.kind).join(alerts).where(alert_events.c.id > event_id)
    return rows(connection, LoggedEvent, query.order_by(alert_events.c.id).limit(limit))


def newest_event(connection: Connection) -> int:
    return _NEWEST_EVENT.scalar(connection) or 0


def unsent_messages(connection: Connection, channel: str) -> list[QueuedMessage]:
    return rows(connection, QueuedMessage, _UNSENT_MESSAGES, channel=channel)


def unsent_counts(connection: Connection) -> dict[str, int]:
    query = select(outbox.c.channel, func.count()).where(_UNSENT).group_by(outbox.c.channel)
    return dict(iter(connection.execute(query)))


def drop_unsent_reminders(connection: Connection, alert_id: int) -> None:
    connection.execute(outbox.delete().where(_UNSENT, outbox.c.alert_id == alert_id, outbox.c.is_reminder))


def worsened_since(connection: Connection, alert_id: int, event_id: int) -> bool:
    worse = alert_events.c.event.in_((AlertEvent.ESCALATED, AlertEvent.REOPENED))
    query = select(alert_events.c.id).where(alert_events.c.alert_id == alert_id, alert_events.c.id > event_id, worse)
    return connection.scalar(query.limit(1)) is not None
