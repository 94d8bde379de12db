"""Runs a user's own SQL, which may read anything in the database and change nothing, there or elsewhere."""

import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from typing import Any

from qcd.errors import InputError
from qcd.store.database import Database

MAX_ROWS = 1_000_000

Parameters = Sequence[Any] | Mapping[str, Any]

_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_DESCRIBING = {"table_info", "table_xinfo", "table_list", "index_list", "index_info", "foreign_key_list"}
_STORED_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}\+00:00")
_STEPS_BETWEEN_SIGNALS = 100_000


def run_query(database: Database, sql: str, parameters: Parameters = ()) -> tuple[list[str], list[dict[str, object]]]:
    """The columns' names, and the rows. Stored times become datetimes, and blobs hexadecimal text."""
    with database.reading() as connection, _only_reading(connection.connection.driver_connection) as cursor:
        found = cursor.execute(sql, parameters).fetchmany(MAX_ROWS + 1)
        names = _distinct([column[0] for column in cursor.description or ()])
    if not names:
        raise InputError("the SQL holds no query: try SELECT * FROM drift LIMIT 10")
    if len(found) > MAX_ROWS:
        raise InputError(f"the query gives more than {MAX_ROWS:,} rows: add WHERE or LIMIT")
    return names, [dict(zip(names, map(_typed, row), strict=True)) for row in found]


@contextmanager
def _only_reading(connection: Any) -> Iterator[sqlite3.Cursor]:
    connection.set_authorizer(_authorise)
    # Python sees Ctrl-C only while Python code runs.
    connection.set_progress_handler(lambda: False, _STEPS_BETWEEN_SIGNALS)
    try:
        with closing(connection.cursor()) as cursor:
            yield cursor
    except (sqlite3.Error, UnicodeEncodeError) as error:
        code = getattr(error, "sqlite_errorcode", None)
        if code == sqlite3.SQLITE_INTERRUPT:
            raise KeyboardInterrupt from None
        if code in (sqlite3.SQLITE_AUTH, sqlite3.SQLITE_READONLY):
            raise InputError("the database is read-only here: only a query such as SELECT may run") from None
        raise InputError(f"bad SQL: {error}") from None
    finally:
        connection.set_authorizer(None)
        connection.set_progress_handler(None, 0)


def _authorise(action: int, subject: str | None, *_: object) -> int:
    name = (subject or "").lower()
    allowed = (
        action in _READING
        or (action == sqlite3.SQLITE_PRAGMA and name in _DESCRIBING)
        # SQLite asks this when it first opens json_each and its like. It refuses a real update by itself.
        or (action == sqlite3.SQLITE_UPDATE and name == "sqlite_master")
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _distinct(names: list[str]) -> list[str]:
    """A join may give two columns one name, and neither may be lost."""
    distinct: dict[str, None] = {}
    for name in names:
        while name in distinct:
            name += "_"
        distinct[name] = None
    return list(distinct)


def _typed(value: object) -> object:
    if isinstance(value, str) and _STORED_TIME.fullmatch(value):
        try:
            return datetime.fromisoformat(value)
        except ValueError:
            return value
    return value.hex() if isinstance(value, bytes) else value
