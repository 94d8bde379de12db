"""Puts a backup in the database's place. The caller makes sure that no daemon runs."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy.exc import DatabaseError

from qcd.config import DATABASE_NAME
from qcd.errors import InputError
from qcd.host import access
from qcd.store.backup import copy_database
from qcd.store.database import Database, StoreDamaged
from qcd.store.opening import known_revision


def rescue(database: Database, now: datetime) -> Path | None:
    """Copies a deleted database through a connection that still has it open. None where nothing is left of it."""
    assert database.path is not None
    copy = database.path.with_name(f"qcd-rescued-{now.astimezone(UTC):%Y%m%d-%H%M%S}Z.db")
    try:
        with closing(database.reader.raw_connection()) as source, closing(sqlite3.connect(copy)) as target:
            assert source.driver_connection is not None
            source.driver_connection.backup(target)
            target.execute("PRAGMA journal_mode=DELETE")
            has_tables = target.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
            if has_tables and target.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]:
                return copy
    except (sqlite3.Error, DatabaseError):
        pass
    copy.unlink(missing_ok=True)
    return None


def restore(backup: Path, state_dir: Path, now: datetime) -> Path | None:
    """Nothing is deleted: gives the new name of the database that was there, if one was."""
    try:
        with closing(Database(backup, writable=False)) as database:
            if known_revision(database) is None:
                raise InputError(f"{backup} is empty")
    except StoreDamaged:
        raise InputError(f"{backup} is damaged, or is no backup of qcd's: try another") from None
    path, incoming = state_dir / DATABASE_NAME, state_dir / f"{DATABASE_NAME}.restored"
    copy_database(backup, incoming)
    # What the folders hold beyond the backup is then read as at a first start, which tells only of faults that stand.
    with closing(sqlite3.connect(incoming)) as connection, connection:
        connection.execute("DELETE FROM sources")
    aside = state_dir / f"qcd-replaced-{now.astimezone(UTC):%Y%m%d-%H%M%S-%f}Z.db"
    # A write-ahead log left behind would be replayed into the restored file, and ruin it.
    for suffix in ("", "-wal", "-shm", "-journal"):
        if (old := Path(f"{path}{suffix}")).exists():
            old.rename(f"{aside}{suffix}")
    incoming.rename(path)
    access.share_own_files(state_dir)
    return aside if aside.exists() else None
