"""The state of the daemon, its sources and each condition, as plain values."""

from typing import Any

import msgspec

from qcd.config import Config
from qcd.host import presence
from qcd.store import versions, views
from qcd.store.database import Database

_STOPPED, _STARTING = presence.SourceState("stopped"), presence.SourceState("starting")


def read_status(config: Config, database: Database) -> dict[str, Any]:
    daemon = presence.look(config.state_dir)
    with database.reading() as connection:
        states = versions.condition_states(connection)
        alerts = views.latest_alerts(connection, None, only_open=True)
        conditions = {
            name: {
                "mode": condition.mode,
                "baseline_version": states[name]["baseline_version"],
                "active_version": states[name]["active_version"],
                "has_aim": condition.aim is not None,
                "noise_learned": bool(states[name]["noise_learned"]),
                "last_sheet": views.last_sheet(connection, name),
            }
            for name, condition in config.conditions.items()
            if not condition.retired
        }
    sources = (
        daemon.sources if daemon and daemon.pid else dict.fromkeys(config.sources, _STARTING if daemon else _STOPPED)
    )
    problems = daemon.problems if daemon else {}
    severities = {alert["severity"] for alert in alerts}
    if "database" in problems or any(source.state == "down" for source in sources.values()):
        severities.add("critical")
    # The press is watched just as well without the dashboard.
    if problems.keys() - {"dashboard"}:
        severities.add("warning")
    health = next((severity for severity in ("critical", "warning") if severity in severities), "ok")
    return {
        "health": health if daemon else "stopped",
        "daemon": {
            "running": daemon is not None,
            "pid": daemon and daemon.pid,
            "dashboard": daemon and daemon.dashboard,
        },
        "sources": msgspec.to_builtins(sources),
        "problems": problems,
        "conditions": conditions,
        "open_alerts": alerts,
    }
