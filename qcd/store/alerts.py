"""Alerts, their events, and the outbox of messages about them."""

from sqlalchemy import Connection, bindparam, func, select

from qcd.store.records import Alert, LoggedEvent, QueuedMessage
from qcd.store.schema import alert_events, alerts, outbox
from qcd.store.statements import Prepared, first, rows
from qcd.terms import AlertEvent

_CURRENT = Prepared(select(alerts).where(alerts.c.current).order_by(alerts.c.id))
_NEWEST_EVENT = Prepared(select(func.max(alert_events.c.id)))
_UNSENT = outbox.c.sent_at.is_(None)
_UNSENT_MESSAGES = select(outbox).where(_UNSENT, outbox.c.channel == bindparam("channel")).order_by(outbox.c.id)


def current_alerts(connection: Connection) -> list[Alert]:
    """The open ones, and the resolved ones that a failure could still reopen."""
    return rows(connection, Alert, _CURRENT)


def find_alert(connection: Connection, alert_id: int) -> Alert | None:
    return first(connection, Alert, select(alerts).where(alerts.c.id == alert_id))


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
