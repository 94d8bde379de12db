"""What a station has to send, read from its own log of changes. Nothing here writes to the station's database."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import msgspec
from sqlalchemy import Connection, text

# In SQLite's own types, which PostgreSQL converts as it reads them from JSON.
SentRow = dict[str, Any]

_LISTED = "(SELECT value FROM json_each(:listed))"
_SHEETS = f"""
SELECT d.*, s.ok_marked_at, s.ok_marked_by FROM drift d JOIN sheets s ON s.id = d.sheet_id WHERE d.sheet_id IN {_LISTED}
"""
_INKS = f"SELECT sheet_id, ink, density_change, tvi_change FROM ink_drift WHERE sheet_id IN {_LISTED}"
_ALERTS = f"SELECT * FROM alert_history WHERE alert_id IN {_LISTED}"
_JOBS = f"SELECT name, condition, stage, inks FROM jobs WHERE name IN {_LISTED}"
# The change that deletes a job names the correction that did so.
_CHANGES = """
SELECT c.id, c.kind, c.row_id, c.job, c.deleted, k.condition
FROM changes c LEFT JOIN corrections k ON c.kind = 'job' AND k.id = c.row_id
WHERE c.id > :after ORDER BY c.id LIMIT :limit
"""
_SHEETS_OF_JOBS = f"SELECT id FROM sheets WHERE job IN {_LISTED}"


class Mark(msgspec.Struct, frozen=True):
    """A point in a database's history. After a restore its numbers are used again, but with other random tokens."""

    change: int = 0
    token: int | None = None


class DeletedJob(msgspec.Struct, frozen=True):
    job: str
    # None where it was deleted under every condition.
    condition: str | None
    # The change that deleted it.
    change: int


class Batch(msgspec.Struct, frozen=True):
    """The present rows of all that some changes touched. What retention has deleted since is in none of its lists."""

    through: int
    newest: Mark
    sheets: list[SentRow]
    alerts: list[SentRow]
    jobs: list[SentRow]
    deleted_sheets: list[int]
    deleted_alerts: list[int]
    deleted_jobs: list[DeletedJob]


class Extent(msgspec.Struct, frozen=True):
    """All that a database has ever held, even if retention has deleted it since."""

    last_sheet: int
    last_alert: int
    jobs: list[SentRow]


def identity(connection: Connection) -> str:
    return str(connection.scalar(text("SELECT identity FROM station")))


def newest_mark(connection: Connection) -> Mark:
    return Mark(*connection.execute(text("SELECT id, token FROM changes ORDER BY id DESC LIMIT 1")).first() or ())


def has_passed(connection: Connection, mark: Mark) -> bool:
    """Whether this database's history leads through the mark."""
    return mark == Mark(
        mark.change, connection.scalar(text("SELECT token FROM changes WHERE id = :id"), {"id": mark.change})
    )


def read_extent(connection: Connection) -> Extent:
    last = text("SELECT coalesce(max(row_id), 0) FROM changes WHERE kind = :kind")
    sheet, alert = (connection.execute(last, {"kind": kind}).scalar_one() for kind in ("sheet", "alert"))
    return Extent(sheet, alert, _rows(connection, _JOBS, connection.scalars(text("SELECT name FROM jobs")).all()))


def read_batch(connection: Connection, after: int, limit: int) -> Batch:
    changes = connection.execute(text(_CHANGES), {"after": after, "limit": limit}).all()

    def ids(kind: str, only_deleted: bool = False) -> list[int]:
        return [change.row_id for change in changes if change.kind == kind and (change.deleted or not only_deleted)]

    deleted_jobs = [change for change in changes if change.kind == "job" and change.deleted]
    # A deleted job's name may still be in use, on another condition or by a new job.
    namesakes = [row["id"] for row in _rows(connection, _SHEETS_OF_JOBS, {change.job for change in deleted_jobs})]
    sheets = _sheets(connection, [*ids("sheet"), *namesakes])
    jobs = {change.job for change in changes} | {sheet["job"] for sheet in sheets}
    return Batch(
        through=changes[-1].id if changes else after,
        newest=newest_mark(connection),
        sheets=sheets,
        alerts=_rows(connection, _ALERTS, ids("alert")),
        jobs=_rows(connection, _JOBS, jobs - {None}),
        deleted_sheets=ids("sheet", only_deleted=True),
        deleted_alerts=ids("alert", only_deleted=True),
        deleted_jobs=[DeletedJob(_storable(change.job), change.condition, change.id) for change in deleted_jobs],
    )


def _sheets(connection: Connection, ids: list[int]) -> list[SentRow]:
    inks = defaultdict(list)
    for ink in _rows(connection, _INKS, ids):
        inks[ink.pop("sheet_id")].append(ink)
    return [sheet | {"ink_figures": inks[sheet["sheet_id"]]} for sheet in _rows(connection, _SHEETS, ids)]


def _rows(connection: Connection, query: str, listed: Collection[object]) -> list[SentRow]:
    if not listed:
        return []
    result = connection.execute(text(query), {"listed": msgspec.json.encode(list(listed)).decode()})
    names = list(map(str, result.keys()))
    return [
        {name: _storable(value) if type(value) is str else value for name, value in zip(names, row, strict=True)}
        for row in result
    ]


def _storable(words: str) -> str:
    """PostgreSQL's text cannot hold a NUL, and one row that it refused would hold up all the others."""
    return words.replace("\0", "\N{REPLACEMENT CHARACTER}")
