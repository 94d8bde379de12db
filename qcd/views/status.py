"""The state of the daemon, its sources and each condition."""

from typing import Literal

from msgspec import Struct

from qcd.config import Config
from qcd.host import presence
from qcd.host.presence import SourceState
from qcd.store import versions, views
from qcd.store.database import Database
from qcd.store.views import DriftRow, ListedAlert
from qcd.views.doubts import Doubt, find_doubts

Health = Literal["ok", "warning", "critical", "stopped"]


class DaemonStatus(Struct, frozen=True):
    running: bool = False
    pid: int | None = None
    dashboard: str | None = None


class ConditionStatus(Struct, frozen=True):
    mode: str
    baseline_version: int | None
    active_version: int | None
    has_aim: bool
    noise_learned: bool
    last_sheet: DriftRow | None
    doubts: list[Doubt]


class Status(Struct, frozen=True):
    health: Health
    daemon: DaemonStatus
    sources: dict[str, SourceState]
    problems: dict[str, str]
    conditions: dict[str, ConditionStatus]
    open_alerts: list[ListedAlert]


def read_status(config: Config, database: Database) -> Status:
    daemon = presence.look(config.state_dir)
    unreported = dict.fromkeys(config.sources, SourceState("starting" if daemon else "stopped"))
    sources = daemon.sources if daemon and daemon.pid else unreported
    with database.reading() as connection:
        doubts = find_doubts(connection, config, sources, daemon.problems.get("database") if daemon else None)
        states = versions.condition_states(connection)
        alerts = views.latest_alerts(connection, None, only_open=True)
        conditions = {
            name: ConditionStatus(
                condition.mode,
                states[name].baseline_version,
                states[name].active_version,
                condition.aim is not None,
                bool(states[name].noise_learned),
                views.last_sheet(connection, name),
                doubts[name],
            )
            for name, condition in config.conditions.items()
            if not condition.retired
        }
    if daemon is None:
        return Status("stopped", DaemonStatus(), sources, {}, conditions, alerts)
    running = DaemonStatus(True, daemon.pid, daemon.dashboard)
    return Status(_health(daemon, alerts), running, sources, daemon.problems, conditions, alerts)


def _health(daemon: presence.Presence, alerts: list[ListedAlert]) -> Health:
    severities = {alert.severity for alert in alerts}
    down = "database" in daemon.problems or any(source.state == "down" for source in daemon.sources.values())
    if down or "critical" in severities:
        return "critical"
    if any(source.catching_up for source in daemon.sources.values()):
        return "warning"
    # The press is watched just as well without the dashboard.
    return "warning" if "warning" in severities or daemon.problems.keys() - {"dashboard"} else "ok"
