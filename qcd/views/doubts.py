"""Why a condition's last verdict may not be the press as it runs now."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from enum import StrEnum

from msgspec import Struct
from sqlalchemy import Connection

from qcd.config import Config, Source
from qcd.host.presence import SourceState
from qcd.ingest.routing import destination
from qcd.store import alerts, files, sheets, views
from qcd.store.records import Alert
from qcd.terms import AlertKind

# Only so many of the latest rejections are looked at. A source that has rejected more in a row has an alert for them.
_REJECTIONS = 50


class DoubtKind(StrEnum):
    STOPPED = "stopped"
    DATABASE = "database"
    SOURCE_DOWN = "source down"
    UNREADABLE = "unreadable"
    OVERDUE = "overdue"
    CATCHING_UP = "catching up"
    WAITING = "waiting"


class Doubt(Struct, frozen=True):
    kind: DoubtKind
    source: str | None
    text: str
    since: datetime | None = None


def find_doubts(
    connection: Connection, config: Config, states: Mapping[str, SourceState], database_problem: str | None
) -> dict[str, list[Doubt]]:
    """For each condition, from the sources that feed it."""
    doubts: dict[str, list[Doubt]] = {name: [] for name in config.conditions}
    current, rejections = alerts.current_alerts(connection), views.standing_rejections(connection, _REJECTIONS)
    for name, source in config.sources.items():
        state = states.get(name, SourceState("stopped"))
        general = list(_of_source(name, state, [alert for alert in current if alert.subject == name]))
        for condition in _fed_by(source) & doubts.keys():
            doubts[condition] += general
            own = (row for row in rejections if row.source == name and condition in _fed_by(source, row.file_name))
            if (row := next(own, None)) and not files.has_sheet_after(connection, row.file_id, name, condition):
                # A file is rejected only once it has stopped changing, so it may be older than the last sheet.
                text = f"The file {row.file_name} could not be read: {row.reason}"
                doubts[condition].append(Doubt(DoubtKind.UNREADABLE, name, text, row.received_at))
            for file in state.waiting_for:
                if condition in _fed_by(source, file):
                    doubts[condition].append(Doubt(DoubtKind.WAITING, name, f"{file} is still being written."))
    for sheet in sheets.unjudged(connection):
        if sheet.condition in doubts:
            text = f"A sheet is waiting for its file in {config.conditions[sheet.condition].mode}."
            doubts[sheet.condition].append(Doubt(DoubtKind.WAITING, sheet.source, text, sheet.received_at))
    if database_problem is not None:
        for found in doubts.values():
            found.insert(0, Doubt(DoubtKind.DATABASE, None, f"No sheet can be stored: {database_problem}."))
    return doubts


def _fed_by(source: Source, file_name: str | None = None) -> set[str]:
    """The conditions that a source's files, or this one by its name alone, may belong to."""
    by_name_alone = not any(route.header for route in source.routes)
    if file_name and by_name_alone and (condition := destination(source, file_name, "").condition):
        return {condition}
    return {route.condition for route in source.routes} | ({source.condition} if source.condition else set())


def _of_source(name: str, state: SourceState, own_alerts: list[Alert]) -> Iterator[Doubt]:
    standing = {alert.kind: alert for alert in own_alerts if alert.condition is None and not alert.resolved_at}
    if state.state == "stopped":
        yield Doubt(DoubtKind.STOPPED, name, f"The daemon is not watching {name}, so no new sheet is judged.")
    elif state.state == "starting":
        yield Doubt(DoubtKind.STOPPED, name, f"The source {name} is still starting.")
    elif state.state == "down":
        since = standing[AlertKind.SOURCE].opened_at if AlertKind.SOURCE in standing else None
        yield Doubt(DoubtKind.SOURCE_DOWN, name, f"The source {name} is down: {state.detail}.", since)
    elif overdue := standing.get(AlertKind.OVERDUE):
        yield Doubt(DoubtKind.OVERDUE, name, f"{overdue.message}.", overdue.opened_at)
    if state.catching_up:
        text = f"The source {name} is catching up, with {state.catching_up:,} files to go. New sheets go first."
        yield Doubt(DoubtKind.CATCHING_UP, name, text)
