"""Every change to an alert: its row, its event for the logs and its messages, in the caller's transaction."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import get_args

from msgspec.structs import asdict
from sqlalchemy import Connection

from qcd.config import Config, Severity
from qcd.errors import InputError
from qcd.store import alerts as stored
from qcd.store.records import Alert
from qcd.store.schema import alert_events, alerts, outbox
from qcd.store.statements import insert, update
from qcd.terms import AlertEvent, AlertKind
from qcd.text import has_passed, local_time, printable

_LONG_AGO = datetime(1970, 1, 2, tzinfo=UTC)
_RANK = {severity: rank for rank, severity in enumerate(get_args(Severity))}


@dataclass(frozen=True)
class Fault:
    """Condition, kind and subject identify it: `report` takes the same fault raised again for the same alert."""

    condition: str | None
    kind: AlertKind
    subject: str
    message: str
    severity: Severity = "warning"
    ink: str | None = None

    def is_of(self, alert: Alert) -> bool:
        return (alert.condition, alert.kind, alert.subject) == (self.condition, self.kind, self.subject)


@dataclass(frozen=True)
class Evidence:
    """The sheet that brought an event about, and its job, in whose report the event belongs."""

    sheet_id: int | None = None
    job: str | None = None


class CurrentAlerts:
    """With `quiet`, events are recorded but no message is queued until `remind` finds the alert still open."""

    def __init__(self, connection: Connection, config: Config, now: datetime, quiet: bool = False) -> None:
        self._connection, self._config, self._now, self._quiet = connection, config, now, quiet
        self._by_id = {alert.id: alert for alert in stored.current_alerts(connection)}

    def all(self) -> list[Alert]:
        return list(self._by_id.values())

    def of(self, condition: str | None, kind: AlertKind, subject: str | None = None) -> list[Alert]:
        """With no subject, those of any."""
        about = (alert for alert in self._by_id.values() if (alert.condition, alert.kind) == (condition, kind))
        return [alert for alert in about if subject in (None, alert.subject)]

    def report(self, fault: Fault, evidence: Evidence | None = None, news: bool = False) -> Alert:
        alert = next(filter(fault.is_of, self._by_id.values()), None)
        return self.renew(alert, fault, evidence, news) if alert else self.open(fault, evidence)

    def open(self, fault: Fault, evidence: Evidence | None = None) -> Alert:
        alert = Alert(id=0, opened_at=self._now, job=evidence.job if evidence else None, **vars(fault))
        alert_id = insert(self._connection, alerts, **asdict(alert) | {"id": None})
        alert = self._by_id[alert_id] = alert.with_changes(id=alert_id)
        return self._announce(self._record(alert, AlertEvent.OPENED, fault.message, evidence), AlertEvent.OPENED)

    def renew(self, alert: Alert, fault: Fault, evidence: Evidence | None = None, news: bool = False) -> Alert:
        """Reopens or escalates, as it also does for `news`. Otherwise a sheet only keeps the message true."""
        job = evidence.job if evidence else None
        worse, reopened = _RANK[fault.severity] > _RANK[alert.severity], alert.resolved_at is not None
        other_ink = fault.ink != alert.ink and (worse or fault.ink is not None)
        if self._silenced(alert) and (news or other_ink or (worse and job != alert.job)):
            # A silence covers only the fault that was silenced.
            alert, news = self.change(alert, silenced_until=None), True
        if not (reopened or worse or news):
            return self._refresh(alert, fault, evidence) if evidence else alert
        event = AlertEvent.REOPENED if reopened else AlertEvent.ESCALATED
        alert = self.change(
            alert,
            # It stays as severe for as long as the channels of that severity await its all-clear.
            severity=fault.severity if worse or (reopened and not alert.announced_at) else alert.severity,
            ink=fault.ink,
            job=job,
            message=fault.message,
            resolved_at=None,
            acknowledged_at=None,
            reopenings=alert.reopenings + reopened,
        )
        self._record(alert, event, fault.message, evidence)
        # Someone who was never told of the resolution need not hear of the reopening.
        return self._announce(alert, event) if worse or news or not alert.announced_at else alert

    def resolve(self, alert: Alert, message: str, may_reopen: bool = False, evidence: Evidence | None = None) -> Alert:
        if not alert.resolved_at:
            alert = self._record(self.change(alert, resolved_at=self._now), AlertEvent.RESOLVED, message, evidence)
        # A fault that comes and goes gets its all-clear only when it is over for good.
        if alert.announced_at and not (may_reopen and alert.reopenings):
            recalled = "" if alert.message in message else f"\nThe alert was: {alert.message}"
            self._queue(alert, AlertEvent.RESOLVED, message + recalled)
            alert = self.change(alert, announced_at=None)
        return alert if may_reopen else self.change(alert, current=False)

    def resolve_all(self, condition: str | None, kind: AlertKind, message: str, subject: str | None = None) -> None:
        for alert in self.of(condition, kind, subject):
            self.resolve(alert, message)

    def acknowledge(self, alert_id: int, who: str, note: str, seen_event: int | None = None) -> None:
        """`seen_event` is the last one that the person saw. A note is kept even where the alert has just resolved."""
        alert = self._as_seen(alert_id, note, seen_event)
        if not alert.resolved_at:
            alert = self.change(alert, acknowledged_at=self._now)
        self._record(alert, AlertEvent.ACKNOWLEDGED, _noted(f"Acknowledged by {who}", note), who=who)

    def silence(self, alert_id: int, until: datetime, who: str, note: str, seen_event: int | None = None) -> None:
        if until <= self._now:
            raise InputError(f"a silence must end in the future, not at {local_time(until)}")
        alert = self._as_seen(alert_id, note, seen_event)
        if alert.resolved_at:
            self.acknowledge(alert_id, who, note)
            return
        message = _noted(f"Silenced until {local_time(until)} by {who}", note)
        self._record(self.change(alert, silenced_until=until), AlertEvent.ACKNOWLEDGED, message, who=who)

    def lift_silence(self, alert_id: int, who: str) -> None:
        if (alert := self._by_id.get(alert_id)) is None or not self._silenced(alert):
            raise InputError(f"alert {alert_id} is not silenced")
        self._record(self.change(alert, silenced_until=None), AlertEvent.UPDATED, f"Silence lifted by {who}", who=who)

    def close(self, alert_id: int, who: str, note: str) -> None:
        self.resolve(self._as_seen(alert_id, "", None), f"{stored.CLOSED_BY} {who}: {note}")

    def reminders_due(self) -> list[Alert]:
        period = timedelta(hours=self._config.alerts.remind_hours)
        return [
            alert
            for alert in self._by_id.values()
            if not (alert.resolved_at or alert.acknowledged_at or self._silenced(alert))
            and has_passed(period, alert.announced_at, self._now)
        ]

    def remind(self) -> None:
        for alert in self.reminders_due():
            # A channel that has been dead for weeks needs one reminder, not all that it missed.
            stored.drop_unsent_reminders(self._connection, alert.id)
            self._announce(alert, None if alert.announced_at else AlertEvent.OPENED)

    def change(self, alert: Alert, **changes: object) -> Alert:
        update(self._connection, alerts, alert.id, **changes)
        alert = self._by_id[alert.id] = alert.with_changes(**changes)
        if not alert.current:
            del self._by_id[alert.id]
        return alert

    def _as_seen(self, alert_id: int, note: str, seen_event: int | None) -> Alert:
        if (alert := stored.find_alert(self._connection, alert_id)) is None:
            raise InputError(f"there is no alert {alert_id}")
        if alert.resolved_at and not note:
            raise InputError(f"alert {alert_id} is already resolved")
        if not alert.resolved_at and seen_event and stored.worsened_since(self._connection, alert_id, seen_event):
            raise InputError(
                f"alert {alert_id} has got worse since you saw it, so read it again first: {alert.message}"
            )
        return alert

    def _refresh(self, alert: Alert, fault: Fault, evidence: Evidence) -> Alert:
        new_job, ink = evidence.job not in (None, alert.job), fault.ink or alert.ink
        if new_job or fault.message != alert.message:
            alert = self.change(alert, message=fault.message, ink=ink, job=evidence.job or alert.job)
        return self._record(alert, AlertEvent.UPDATED, fault.message, evidence) if new_job else alert

    def _record(
        self, alert: Alert, event: AlertEvent, message: str, evidence: Evidence | None = None, who: str | None = None
    ) -> Alert:
        shown = {"severity": alert.severity, "ink": alert.ink, "message": message, **vars(evidence or Evidence())}
        insert(self._connection, alert_events, alert_id=alert.id, time=self._now, event=event, who=who, **shown)
        return alert

    def _silenced(self, alert: Alert) -> bool:
        return bool(alert.silenced_until and alert.silenced_until > self._now)

    def _announce(self, alert: Alert, event: AlertEvent | None) -> Alert:
        """With no event, it is a reminder."""
        if self._quiet or self._silenced(alert):
            # A reminder is due as soon as it may be sent, and whoever was told still gets the all-clear.
            return self.change(alert, announced_at=alert.announced_at and _LONG_AGO)
        self._queue(alert, event, alert.message)
        return self.change(alert, announced_at=self._now)

    def _queue(self, alert: Alert, event: AlertEvent | None, text: str) -> None:
        if self._silenced(alert):
            return
        about = " ".join(filter(None, (alert.condition, alert.kind)))
        severity = "resolved" if event == AlertEvent.RESOLVED else alert.severity
        footer = ", ".join(
            filter(None, (severity.capitalize(), alert.job and f"job {alert.job}", local_time(self._now)))
        )
        for name, channel in self._config.channels.items():
            concerned = not channel.conditions or alert.condition in (None, *channel.conditions)
            if concerned and _RANK[alert.severity] >= _RANK[channel.min_severity]:
                insert(
                    self._connection,
                    outbox,
                    channel=name,
                    alert_id=alert.id,
                    queued_at=self._now,
                    severity=severity,
                    title=printable(f"qcd: {about} alert {alert.id} {event or 'still open'}"),
                    body="\n".join(map(printable, [*text.split("\n"), footer])),
                    attempts=0,
                    is_reminder=event is None,
                )


def _noted(action: str, note: str) -> str:
    return f"{action}: {note}" if note else action
