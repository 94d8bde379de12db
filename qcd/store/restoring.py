"""Puts a backup in the database's place. The caller makes sure that no daemon runs."""

from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from qcd.config import DATABASE_NAME
from qcd.errors import InputError
from qcd.host import access
from qcd.store.backup import copy_database
from qcd.store.database import Database, StoreDamaged
from qcd.store.opening import known_revision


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
    aside = state_dir / f"qcd-replaced-{now.astimezone(UTC):%Y%m%d-%H%M%S-%f}Z.db"
    # A write-ahead log left behind would be replayed into the restored file, and ruin it.
    for suffix in ("", "-wal", "-shm", "-journal"):
        if (old := Path(f"{path}{suffix}")).exists():
            old.rename(f"{aside}{suffix}")
    incoming.rename(path)
    access.share_own_files(state_dir)
    return aside if aside.exists() else None
