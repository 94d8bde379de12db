"""Opens and resolves the alerts about qcd itself, and sends reminders. It writes only if there is news."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

from qcd.alerts import lifecycle
from qcd.alerts.channels import Message
from qcd.alerts.current import CurrentAlerts, Fault
from qcd.config import Config
from qcd.daemon import monitors
from qcd.daemon.intake import Intake
from qcd.hub.forwarder import HubState
from qcd.station import Station
from qcd.store import sheets
from qcd.store.records import Alert
from qcd.terms import AlertKind
from qcd.text import has_passed

log = logging.getLogger(__name__)

# A fault that has begun three times within an hour is over only when it has stayed away for a while.
_FLAPS, _FLAPPING_SECONDS, CALM_SECONDS = 3, 3600.0, 600.0
# A database that takes nothing for this long is worth a message, though no alert can be recorded.
UNSTORED_SECONDS = 60.0
_BETWEEN_BATCHES = timedelta(seconds=5)


class Watch:
    def __init__(self, tell: Callable[[Message], None]) -> None:
        self._tell = tell
        self._began: dict[tuple[str, str], deque[float]] = defaultdict(lambda: deque(maxlen=_FLAPS))
        self._seen_at: dict[tuple[str, str], float] = {}
        self._unstored_since: float | None = None
        self._told = False

    def look(self, station: Station, intakes: Mapping[str, Intake], hub: HubState) -> None:
        self._watch_store(next((intake.store_fault for intake in intakes.values() if intake.store_fault), None))
        with station.reading() as connection:
            now = datetime.now(UTC)
            alerts = CurrentAlerts(connection, station.config, now)
            reminding = bool(alerts.reminders_due()) and not _amid_old_files(connection, now, intakes)
        # Before the faults, so that a source that comes up in between is not taken to be well.
        states = {name: intake.state().state for name, intake in intakes.items()}
        faults = [*monitors.disk_faults(station.config, bool(alerts.of(None, AlertKind.DISK)))]
        if hub.overdue:
            faults.append(Fault(None, AlertKind.HUB, "hub", f"The hub has had nothing for an hour: {hub.problem}"))
        for intake in intakes.values():
            faults += monitors.source_faults(intake, station.config.working_hours, now)
        self._seen_at |= {(fault.kind, fault.subject): time.monotonic() for fault in faults}
        new = [fault for fault in faults if not any(map(fault.is_of, alerts.all()))]
        if not (new or reminding or self._ended(station.config, alerts, faults, states)):
            return
        with station.transaction() as tx:
            for fault in new:
                tx.alerts.report(fault)
            for alert, message in self._ended(station.config, tx.alerts, faults, states):
                tx.alerts.resolve(alert, message)
            if reminding:
                tx.alerts.remind()
        for fault in new:
            log.warning("%s", fault.message)
            self._began[fault.kind, fault.subject].append(time.monotonic())

    def _ended(
        self, config: Config, alerts: CurrentAlerts, faults: list[Fault], states: Mapping[str, str]
    ) -> list[tuple[Alert, str]]:
        ended = []
        for alert in alerts.all():
            condition = config.conditions.get(alert.condition or "")
            if alert.condition is not None and condition is None:
                ended.append((alert, "The condition is no longer in the configuration"))
            elif condition is not None and condition.retired and alert.kind != AlertKind.HELD:
                ended.append((alert, "The condition was retired"))
            elif alert.resolved_at and has_passed(lifecycle.REOPENING_TIME, alert.resolved_at, datetime.now(UTC)):
                ended.append((alert, lifecycle.STAYED_IN))
            elif monitors.is_over(alert, faults, states) and not self._is_flapping(alert.kind, alert.subject):
                ended.append((alert, f"The fault has ended. It was: {alert.message}"))
        return ended

    def _is_flapping(self, kind: str, subject: str) -> bool:
        began = self._began[kind, subject]
        often = len(began) == _FLAPS and began[-1] - began[0] < _FLAPPING_SECONDS
        return often and kind != AlertKind.OVERDUE and time.monotonic() - self._seen_at[kind, subject] < CALM_SECONDS

    def _watch_store(self, fault: str | None) -> None:
        if fault is None:
            if self._told:
                self._tell(Message("resolved", "qcd: sheets are being stored again", "Those that waited come first."))
            self._unstored_since, self._told = None, False
        elif self._unstored_since is None:
            self._unstored_since = time.monotonic()
        elif not self._told and time.monotonic() - self._unstored_since > UNSTORED_SECONDS:
            self._tell(Message("critical", "qcd: no sheet can be stored", f"They wait unjudged: {fault}"))
            self._told = True


def _amid_old_files(connection: Connection, now: datetime, intakes: Mapping[str, Intake]) -> bool:
    """At a first start or during `qcd ingest`, whose quiet alerts may yet resolve."""
    if any(intake.has_backlog and intake.busy for intake in intakes.values()):
        return True
    newest = sheets.newest_sheet(connection)
    return newest is not None and newest.backlog and abs(now - newest.received_at) < _BETWEEN_BATCHES
