"""Opens the database of a state folder, creating or migrating it first."""

import logging
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.pool import NullPool

from qcd.config import DATABASE_NAME
from qcd.errors import InputError, StoreUnavailable
from qcd.host import access, presence
from qcd.store.backup import copy_database
from qcd.store.database import (
    BEGIN_WRITING,
    STORED_REVISION,
    Database,
    StoreLost,
    make_engine,
    sole_writer,
    transaction,
)
from qcd.store.schema import REVISION

log = logging.getLogger(__name__)

_MIGRATION_SECONDS = 3600
# qcd makes these only once its database has its tables.
_SIGNS_OF_USE = ("alerts.log", "alerts.jsonl", "alerts.written")


def open_database(state_dir: Path, writable: bool = True, as_daemon: bool = False) -> Database:
    """A reader of a folder with no database yet gets an empty one in memory, and leaves nothing behind."""
    path = state_dir / DATABASE_NAME
    was_used = any(_exists(state_dir / name) for name in _SIGNS_OF_USE)
    # Before SQLite opens it: that would delete the write-ahead log of an empty file.
    if was_used and not (path.exists() and path.stat().st_size):
        raise _emptied(path)
    if writable:
        state_dir.mkdir(parents=True, exist_ok=True)
        access.create(path)
    elif not _exists(path):
        database = Database(None, writable=False)
        with database.writing() as connection:
            _upgrade(connection)
        return database
    database = Database(path, writable)
    try:
        found = known_revision(database)
    except (InputError, StoreUnavailable):
        database.close()
        raise
    if found != REVISION:
        database.close()
        if found is None and was_used:
            raise _emptied(path)
        if found is not None and not as_daemon and presence.look(state_dir):
            raise InputError(f"an older qcd daemon is using {path}: restart it, so that it upgrades the database")
        _migrate(path)
    database.revision = REVISION
    database.check_file()
    return database


def known_revision(database: Database) -> str | None:
    """None for an empty database. One of a newer qcd, or of another program, is refused."""
    with database.reading() as connection:
        found = _revision(connection)
    if found not in (None, REVISION):
        from qcd import migrations

        if found not in migrations.revisions():
            raise InputError(f"{database.path} was written by a newer qcd (revision {found}): upgrade qcd to open it")
    return found


def _emptied(path: Path) -> StoreLost:
    return StoreLost(
        f"the database {path} is empty or gone, though qcd has used this folder: put a backup in its place with "
        f"`qcd restore FILE`, or move {path.parent} away to start afresh"
    )


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except PermissionError:
        raise InputError(f"you may not read {path.parent}: join its group, and log in again") from None


def _revision(connection: Connection) -> str | None:
    """Read without Alembic, whose import would double the time of a quick command."""
    tables = connection.exec_driver_sql("SELECT name FROM sqlite_master").scalars().all()
    if "alembic_version" in tables:
        return str(STORED_REVISION.scalar(connection))
    if tables:
        raise InputError(f"{connection.engine.url.database} is not a qcd database")
    return None


def _migrate(path: Path) -> None:
    # Foreign keys stay off, or rebuilding a table would delete the rows that refer to it.
    engine = make_engine(path, "journal_mode=WAL", "synchronous=FULL", poolclass=NullPool)
    # Two processes that switch a new file to WAL at once would not wait for each other.
    lock = access.file_lock(path.with_name("migration.lock"), _MIGRATION_SECONDS)
    with lock, sole_writer(path), transaction(engine, BEGIN_WRITING) as connection:
        if _revision(connection) not in (None, REVISION):
            before = path.with_name(f"qcd-before-{REVISION}.db")
            log.warning("upgrading the database to revision %s; a copy of it as it was is kept as %s", REVISION, before)
            copy_database(path, before)
        _upgrade(connection)
        with closing(connection.exec_driver_sql("PRAGMA foreign_key_check")) as broken:
            if broken.first():
                raise InputError(f"migrating {path} would break its references, so it was left as it was")


def _upgrade(connection: Connection) -> None:
    from qcd import migrations

    migrations.upgrade(connection)
