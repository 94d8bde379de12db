"""Verified copies of a database that is in use."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from qcd.errors import StoreUnavailable
from qcd.host import access

_DATED = "qcd-????????-??????Z.db"
_LOCK_SECONDS = 3600


def copy_database(source: Path, target: Path, stopping: Callable[[], bool] | None = None) -> None:
    """`target` appears only once it is whole, on disk, and has passed SQLite's integrity check."""
    unfinished = target.with_name(".qcd-backup.part")
    for left_by_a_kill in target.parent.glob(f"{unfinished.name}*"):
        left_by_a_kill.unlink()
    try:
        access.create(unfinished, 0o640)
        _execute(source, stopping, "VACUUM INTO ?", str(unfinished.absolute()))
        if (result := _execute(unfinished, stopping, "PRAGMA integrity_check")) != [("ok",)]:
            raise sqlite3.DatabaseError(result[0][0])
        with unfinished.open("r+b") as file:
            os.fsync(file.fileno())
        unfinished.replace(target)
    except (sqlite3.Error, OSError) as error:
        raise StoreUnavailable(f"cannot copy {source} to {target.parent}: {error}") from error
    finally:
        unfinished.unlink(missing_ok=True)


def _execute(path: Path, stopping: Callable[[], bool] | None, sql: str, *values: str) -> list[tuple[str]]:
    with closing(sqlite3.connect(path, timeout=30)) as connection:
        connection.set_progress_handler(stopping, 100_000)
        return connection.execute(sql, values).fetchall()


def dated_name(folder: Path, now: datetime) -> Path:
    """In UTC, so that the names sort by age on the night that the clocks change."""
    return folder / f"qcd-{now.astimezone(UTC):%Y%m%d-%H%M%S}Z.db"


def dated_backups(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted(folder.glob(_DATED))


def back_up(source: Path, target: Path, keep: int | None = None, stopping: Callable[[], bool] | None = None) -> None:
    """With `keep`, only that many dated backups of this database stay in the folder, once this one is safe."""
    # The daemon and a command would otherwise write the same unfinished file.
    with access.file_lock(source.with_name("backup.lock"), _LOCK_SECONDS):
        if not (source.exists() and source.stat().st_size):
            raise StoreUnavailable(f"the database {source} is empty: put a backup in its place with `qcd restore FILE`")
        access.make_folder(target.parent)
        copy_database(source, target, stopping)
    if keep is not None:
        # After the clock was put back, the new one is not the last by name.
        others = [path for path in reversed(dated_backups(target.parent)) if path != target]
        lineage = _lineage(target)
        for old in [path for path in others if _is_covered(_lineage(path), lineage)][keep - 1 :]:
            old.unlink(missing_ok=True)


class _Lineage(NamedTuple):
    # None in the databases of release 0.1.
    station: str | None
    sheets_ever: int


def _lineage(backup: Path) -> _Lineage:
    station, sheets_ever = None, 0
    uri = f"{backup.absolute().as_uri()}?immutable=1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
        (sheets_ever,) = connection.execute("SELECT total(seq) FROM sqlite_sequence WHERE name = 'sheets'").fetchone()
        (station,) = connection.execute("SELECT max(identity) FROM station").fetchone()
    return _Lineage(station, int(sheets_ever))


def _is_covered(old: _Lineage, new: _Lineage) -> bool:
    """A database that was started afresh, or restored from further back, does not stand in for an older backup."""
    return old.station in (None, new.station) and old.sheets_ever <= new.sheets_ever
