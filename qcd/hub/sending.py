"""Sends a station's changes. A batch and the note of how far it reaches are one transaction, so each counts once."""

import socket
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, text

from qcd.hub import changes, setup
from qcd.hub.changes import Batch, Extent, Mark, SentRow
from qcd.hub.connection import Hub, HubUnavailable
from qcd.store.database import Database

# A batch is then under a megabyte, which even a slow line carries before the deadline.
BATCH_CHANGES = 1000
BATCH_SECONDS = 60.0

# The lock makes the daemon and `qcd hub sync` take turns. Row-level security hides a row that the role may not write.
_CLAIM = text(
    "SELECT identity, place, sent_through, newest_change, newest_token FROM stations WHERE name = :station FOR UPDATE"
)
_NOTE = text(
    "UPDATE stations SET identity = :identity, place = :place, seen_at = now(), sent_through = :through,"
    " newest_change = :change, newest_token = :token WHERE name = :station"
)
# By name, since the hub may still have sheets of the job that retention took from the station.
_DELETE_JOB = text(
    "DELETE FROM sheets WHERE station = :station AND job = :job AND sent_through < :change"
    " AND (CAST(:condition AS text) IS NULL OR condition = :condition)"
)


class Sent(NamedTuple):
    sheets: int
    alerts: int
    # The station's newest change, if the hub now has them all.
    complete_at: Mark | None


class _Known(NamedTuple):
    """What the hub knows of a station."""

    identity: str | None
    place: str | None
    sent_through: int
    newest: Mark


class Sender:
    def __init__(self, hub: Hub, station: str, database: Database) -> None:
        self._hub, self._station, self._database = hub, station, database
        self._place = f"{socket.gethostname()}, {database.path and database.path.resolve().parent}"

    def send_all(self, take_over: bool = False) -> Sent:
        sheets = alerts = 0
        while True:
            sent = self.send_batch(take_over)
            sheets, alerts, take_over = sheets + sent.sheets, alerts + sent.alerts, False
            if sent.complete_at is not None:
                return Sent(sheets, alerts, sent.complete_at)

    def send_batch(self, take_over: bool = False) -> Sent:
        """With `take_over`, this database becomes the station even where another one has the name."""
        with self._hub.transaction(BATCH_SECONDS) as hub:
            setup.make_tables(hub)
            known = self._claim(hub)
            # No word is exchanged with the hub during this read, so one that hangs holds nothing at the station.
            with self._database.reading() as own:
                identity = changes.identity(own)
                goes_on = known.identity in (None, identity) and changes.has_passed(own, known.newest)
                if not (goes_on or take_over):
                    self._require_restored(known, identity)
                extent = None if goes_on else changes.read_extent(own)
                batch = changes.read_batch(own, known.sent_through if goes_on else 0, BATCH_CHANGES)
            if extent is not None:
                self._forget_beyond(hub, extent)
            self._write(hub, batch)
            note = {"identity": identity, "place": self._place, "through": batch.through, "station": self._station}
            hub.execute(_NOTE, note | msgspec.structs.asdict(batch.newest))
        return Sent(
            len(batch.sheets), len(batch.alerts), batch.newest if batch.through == batch.newest.change else None
        )

    def _claim(self, hub: Connection) -> _Known:
        name = {"station": self._station}
        # The hub's owner needs no `qcd hub add`.
        if hub.scalar(text("SELECT has_table_privilege('stations', 'INSERT')")):
            hub.execute(text("INSERT INTO stations (name) VALUES (:station) ON CONFLICT DO NOTHING"), name)
        may_write = hub.scalar(text("SELECT has_table_privilege('sheets', 'INSERT')"))
        if (row := hub.execute(_CLAIM, name).first() if may_write else None) is None:
            raise HubUnavailable(
                f"the hub does not let this role write as the station {self._station}: "
                "check hub.station, and use the URL that `qcd hub add` gave for it"
            )
        return _Known(row.identity, row.place, row.sent_through, Mark(row.newest_change, row.newest_token))

    def _require_restored(self, known: _Known, identity: str) -> None:
        """A copy of a station on another computer looks like a restore too, and the two would undo each other."""
        if (known.identity, known.place) != (identity, self._place):
            raise HubUnavailable(
                f"the hub has another station named {self._station} ({known.place}): give this one a name of its own. "
                "If this one replaces it, `qcd hub sync --take-over` drops at the hub what this one does not have"
            )

    def _forget_beyond(self, hub: Connection, extent: Extent) -> None:
        """Drops what a restore undid. Rows whose ids were used again are replaced when every change is sent anew."""
        values = {"station": self._station, "sheet": extent.last_sheet, "alert": extent.last_alert}
        hub.execute(text("DELETE FROM sheets WHERE station = :station AND sheet_id > :sheet"), values)
        hub.execute(text("DELETE FROM alerts WHERE station = :station AND alert_id > :alert"), values)
        hub.execute(text("DELETE FROM jobs WHERE station = :station"), values)
        self._replace(hub, "jobs", "name", extent.jobs, [])

    def _write(self, hub: Connection, batch: Batch) -> None:
        for deleted in batch.deleted_jobs:
            hub.execute(_DELETE_JOB, {"station": self._station} | msgspec.structs.asdict(deleted))
        sheets = [sheet | {"sent_through": batch.through} for sheet in batch.sheets]
        self._replace(hub, "sheets", "sheet_id", sheets, batch.deleted_sheets)
        self._replace(hub, "alerts", "alert_id", batch.alerts, batch.deleted_alerts)
        self._replace(hub, "jobs", "name", batch.jobs, [deleted.job for deleted in batch.deleted_jobs])

    def _replace(
        self, hub: Connection, table: str, key: str, rows: list[SentRow], deleted: list[int] | list[str]
    ) -> None:
        if keys := [*deleted, *(row[key] for row in rows)]:
            delete = f"DELETE FROM {table} WHERE station = :station AND {key} = ANY(:keys)"
            hub.execute(text(delete), {"station": self._station, "keys": keys})
        if rows:
            # As one JSON text, since COPY is not allowed under row-level security.
            insert = f"INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, CAST(:rows AS json))"
            encoded = msgspec.json.encode([row | {"station": self._station} for row in rows])
            hub.execute(text(insert), {"rows": encoded.decode()})
