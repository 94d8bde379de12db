"""Connections and transactions."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Text, create_engine, event, text
from sqlalchemy.exc import DatabaseError, OperationalError
from sqlalchemy.pool import StaticPool

from qcd.errors import StoreUnavailable
from qcd.host import access
from qcd.store.statements import Prepared

BUSY_SECONDS = 10.0
# For another thread of this process, which may be rebuilding a model, or waiting for the database itself.
_TURN_SECONDS = 30.0
_CLOSING_SECONDS = 1.0

_BEGIN_READING, BEGIN_WRITING = Prepared(text("BEGIN").columns()), Prepared(text("BEGIN IMMEDIATE").columns())
STORED_REVISION = Prepared(text("SELECT version_num FROM alembic_version").columns(version_num=Text))


class StoreMigrated(StoreUnavailable):
    """A newer qcd has changed its tables."""


class StoreReadOnly(StoreUnavailable):
    """SQLite could open the database, or its -wal or -shm file, only for reading."""


class StoreDamaged(StoreUnavailable):
    """Waiting will not mend it."""


class StoreLost(StoreDamaged):
    """Its file was deleted, emptied or replaced."""


@contextmanager
def sole_writer(path: Path | None) -> Iterator[None]:
    """Held from BEGIN until the checkpoint that COMMIT may run has ended, which SQLite's own lock is not.

    In SQLite before 3.51.3, 3.50.7 and 3.44.6, a checkpoint that overlaps another connection's write can later
    lose committed pages: see its test/walrestart.test.
    """
    with ExitStack() as held:
        try:
            if path is not None:
                lock = access.file_lock(path.with_name("write.lock"), BUSY_SECONDS)
                held.enter_context(lock.acquire(poll_interval=0.002))
        except OSError as error:
            cause = "database is locked" if isinstance(error, TimeoutError) else error.strerror
            raise StoreUnavailable(f"cannot use the database {path}: {cause}") from error
        yield


def make_engine(path: Path | None, *pragmas: str, **pool: Any) -> Engine:
    """An engine that leaves BEGIN to its caller, since the driver sends none before SELECT or DDL."""
    engine = create_engine(
        URL.create("sqlite", database=None if path is None else str(path)),
        connect_args={"timeout": BUSY_SECONDS, "check_same_thread": False, "isolation_level": None},
        **pool,
    )

    @event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, _: object) -> None:
        for pragma in pragmas:
            connection.execute(f"PRAGMA {pragma}")

    return engine


@contextmanager
def transaction(engine: Engine, begin: Prepared) -> Iterator[Connection]:
    try:
        with engine.begin() as connection:
            begin.run(connection, {})
            yield connection
    except DatabaseError as error:
        # Its other subclasses, such as a broken constraint, are faults of qcd's that waiting would not mend.
        if type(error) not in (OperationalError, DatabaseError):
            raise
        if type(error) is DatabaseError:
            problem = f"the database {engine.url.database} is damaged ({error.orig})"
            raise StoreDamaged(f"{problem}: put a backup in its place with `qcd restore FILE`") from error
        is_read_only = getattr(error.orig, "sqlite_errorcode", None) == sqlite3.SQLITE_READONLY
        kind = StoreReadOnly if is_read_only else StoreUnavailable
        raise kind(f"cannot use the database {engine.url.database}: {error.orig}") from error


class Database:
    """One connection writes, for all threads in turn; any number read. With no path, it lives in memory."""

    def __init__(self, path: Path | None, writable: bool = True) -> None:
        self.path = path
        self.writable = writable
        # Of its tables, once that is known. Nothing is written to a database that has moved on.
        self.revision: str | None = None
        # FULL, because NORMAL can lose committed rows when the power fails.
        # WAL is asked for each time, because a restored backup is not in that mode.
        settings = ("journal_mode=WAL", "foreign_keys=ON", "synchronous=FULL", "journal_size_limit=16777216")
        self.writer = make_engine(path, *settings, poolclass=StaticPool)
        # Each reader has a cache of its own, in kB, and the system's cache is nearly as quick.
        self.reader = make_engine(path, "query_only=ON", "cache_size=-500", max_overflow=-1) if path else self.writer
        self._turn = threading.Lock()
        self._inode: int | None = None
        self._thread = threading.local()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that commits at the end. Inside another one, it is part of that one."""
        if (ongoing := getattr(self._thread, "connection", None)) is not None:
            yield ongoing
            return
        if not self._turn.acquire(timeout=_TURN_SECONDS):
            raise StoreUnavailable(f"cannot use the database {self.path}: database is locked")
        try:
            self.check_file()
            with sole_writer(self.path), transaction(self.writer, BEGIN_WRITING) as connection:
                self._thread.connection = connection
                self.check_revision(connection)
                yield connection
            # SQLite commits to a deleted file without a word.
            self.check_file()
        except StoreReadOnly:
            # They stay so until all connections are closed. Another user's new -wal file is so for only a moment.
            self.reader.dispose()
            self.writer.dispose()
            raise
        finally:
            self._thread.connection = None
            self._turn.release()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One snapshot. Keep it short: the write-ahead log grows while a reader holds one."""
        joined = self.path is None or getattr(self._thread, "connection", None) is not None
        with self.writing() if joined else transaction(self.reader, _BEGIN_READING) as connection:
            yield connection

    def check_file(self) -> None:
        """Raises StoreLost unless the path still leads to the file that it led to when the revision became known."""
        if self.path is None or self.revision is None:
            return
        try:
            status = self.path.stat()
            self._inode = status.st_ino if self._inode is None else self._inode
            is_lost = status.st_ino != self._inode or not status.st_size
        except FileNotFoundError:
            is_lost = True
        except OSError as error:
            raise StoreUnavailable(f"cannot use the database {self.path}: {error.strerror}") from error
        if is_lost:
            problem = f"the database {self.path} was deleted, emptied or replaced while it was in use"
            raise StoreLost(f"{problem}: put a backup in its place with `qcd restore FILE`")

    def check_revision(self, connection: Connection) -> None:
        if self.revision is None:
            return
        if (found := STORED_REVISION.scalar(connection)) != self.revision:
            raise StoreMigrated(f"a newer qcd has migrated {self.path} to revision {found}: run that qcd instead")

    def close(self) -> None:
        """The writer stays open while another thread is using it, since closing it then can crash the process."""
        self.reader.dispose()
        if self._turn.acquire(timeout=_CLOSING_SECONDS):
            try:
                self.writer.dispose()
            finally:
                self._turn.release()
