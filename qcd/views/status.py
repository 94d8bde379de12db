"""The state of the daemon, its sources and each condition."""

from typing import Literal

from msgspec import Struct

from qcd.config import Config
from qcd.host import presence
from qcd.host.presence import SourceState
from qcd.store import versions, views
from qcd.store.database import Database
from qcd.store.views import DriftRow, ListedAlert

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


class Status(Struct, frozen=True):
    health: Health
    daemon: DaemonStatus
    sources: dict[str, SourceState]
    problems: dict[str, str]
    conditions: dict[str, ConditionStatus]
    open_alerts: list[ListedAlert]


def read_status(config: Config, database: Database) -> Status:
    daemon = presence.look(config.state_dir)
    with database.reading() as connection:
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
            )
            for name, condition in config.conditions.items()
            if not condition.retired
        }
    if daemon is None:
        stopped = dict.fromkeys(config.sources, SourceState("stopped"))
        return Status("stopped", DaemonStatus(), stopped, {}, conditions, alerts)
    sources = daemon.sources if daemon.pid else dict.fromkeys(config.sources, SourceState("starting"))
    running = DaemonStatus(True, daemon.pid, daemon.dashboard)
    return Status(_health(daemon, alerts), running, sources, daemon.problems, conditions, alerts)


def _health(daemon: presence.Presence, alerts: list[ListedAlert]) -> Health:
    severities = {alert.severity for alert in alerts}
    down = "database" in daemon.problems or any(source.state == "down" for source in daemon.sources.values())
    if down or "critical" in severities:
        return "critical"
    # The press is watched just as well without the dashboard.
    return "warning" if "warning" in severities or daemon.problems.keys() - {"dashboard"} else "ok"
