"""The group's stations and conditions side by side, for `qcd hub status` and the dashboard."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import Literal

import msgspec
from sqlalchemy import Connection, text

from qcd.config import Tolerances
from qcd.hub import setup
from qcd.hub.connection import Hub

# This many sheets average out the noise between pulls, and still show the press as it runs now.
INK_SHEETS = 20
_SECONDS = 10.0
# The default tolerances put a change of density and one of dot gain on one scale.
_SCALE = Tolerances()

# Each station's conditions, found by skipping through the index and not by reading every sheet.
_CONDITIONS = text("""
WITH RECURSIVE used (station, condition) AS (
    SELECT name, (SELECT min(condition) FROM sheets WHERE station = name) FROM stations
    UNION ALL
    SELECT station, (SELECT min(condition) FROM sheets s WHERE s.station = u.station AND s.condition > u.condition)
    FROM used u WHERE condition IS NOT NULL
)
SELECT u.station, u.condition, counts.*, worst.*,
    (SELECT max(measured_at) FROM sheets s WHERE (s.station, s.condition) = (u.station, u.condition)) AS last_sheet_at
FROM used u
CROSS JOIN LATERAL (
    SELECT count(*) AS sheets, count(*) FILTER (WHERE verdict = 'fail') AS failed FROM sheets s
    WHERE (s.station, s.condition) = (u.station, u.condition) AND measured_at >= :since
        AND role IN ('production', 'history') AND verdict != 'held'
) counts
LEFT JOIN LATERAL (
    SELECT ink, cause, avg(change) AS change
    FROM (
        SELECT ink_figures FROM sheets s
        WHERE (s.station, s.condition) = (u.station, u.condition) AND measured_at >= :since
            AND role IN ('production', 'history') AND verdict != 'held'
        ORDER BY measured_at DESC LIMIT :ink_sheets
    ) latest,
    jsonb_to_recordset(ink_figures) AS i (ink text, density_change float8, tvi_change float8),
    LATERAL (VALUES ('density', density_change, :density), ('dot_gain', tvi_change, :tvi)) AS c (cause, change, scale)
    WHERE change IS NOT NULL
    GROUP BY ink, cause ORDER BY abs(avg(change / scale)) DESC, ink, cause LIMIT 1
) worst ON true
WHERE u.condition IS NOT NULL
ORDER BY u.condition
""")
_OPEN_ALERTS = text("SELECT station, condition, severity FROM alerts WHERE resolved_at IS NULL")


class WorstInk(msgspec.Struct, frozen=True):
    """The largest mean change from the baseline, over the condition's latest production sheets."""

    ink: str
    cause: Literal["density", "dot_gain"]
    change: float

    def __str__(self) -> str:
        if self.cause == "density":
            return f"{self.ink} density {self.change:+z.2f}"
        return f"{self.ink} dot gain {self.change:+z.1f}"


class ConditionSummary(msgspec.Struct, frozen=True):
    condition: str
    last_sheet_at: datetime
    open_alerts: int
    # Judged production sheets in the period.
    sheets: int
    # From 0 to 1. None with nothing to count.
    within_tolerance: float | None
    worst_ink: WorstInk | None


class StationSummary(msgspec.Struct, frozen=True):
    station: str
    # By the hub's clock. None if it has never called.
    last_seen_at: datetime | None
    # If either of these two holds, its figures are old, however good they look.
    is_silent: bool
    is_catching_up: bool
    # These include the alerts that belong to no condition, such as a source that is down.
    open_alerts: int
    critical_alerts: int
    conditions: list[ConditionSummary]


class Comparison(msgspec.Struct, frozen=True):
    since: datetime
    stations: list[StationSummary]


def compare(hub: Hub, since: datetime) -> Comparison:
    """Raises HubUnavailable, within seconds, for a hub that is down or hangs."""
    with hub.transaction(_SECONDS) as connection:
        setup.require_tables(connection)
        alerts = connection.execute(_OPEN_ALERTS).all()
        conditions = _conditions(connection, since, Counter((alert.station, alert.condition) for alert in alerts))
        stations = connection.execute(text("SELECT * FROM station_status ORDER BY station")).all()
    all_open = Counter(alert.station for alert in alerts)
    critical = Counter(alert.station for alert in alerts if alert.severity == "critical")
    return Comparison(
        since,
        [
            StationSummary(name, seen_at, silent, catching_up, all_open[name], critical[name], conditions[name])
            for name, seen_at, silent, catching_up in stations
        ],
    )


def _conditions(
    connection: Connection, since: datetime, open_alerts: Counter[tuple[str, str]]
) -> dict[str, list[ConditionSummary]]:
    """By station."""
    values = {"since": since, "ink_sheets": INK_SHEETS, "density": _SCALE.density_change, "tvi": _SCALE.tvi_change}
    found = defaultdict(list)
    for row in connection.execute(_CONDITIONS, values):
        found[row.station].append(
            ConditionSummary(
                condition=row.condition,
                last_sheet_at=row.last_sheet_at,
                open_alerts=open_alerts[row.station, row.condition],
                sheets=row.sheets,
                within_tolerance=(row.sheets - row.failed) / row.sheets if row.sheets else None,
                worst_ink=WorstInk(row.ink, row.cause, row.change) if row.cause else None,
            )
        )
    return found
